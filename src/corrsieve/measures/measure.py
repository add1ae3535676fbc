"""Pearson's r and the cosine, and what every other method may change about them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from corrsieve.measures.design import Design
from corrsieve.measures.filling import with_means
from corrsieve.measures.integers import near_zero
from corrsieve.measures.moments import Moments, to_units
from corrsieve.measures.significance import Freedom
from corrsieve.measures.verdicts import Overlap, Verdict, basic_verdicts, find_rare
from corrsieve.runtime.threads import Team, spans
from corrsieve.tables.source import Source
from corrsieve.tables.storage import ALL, Matrix, held, read_block, read_columns
from corrsieve.tables.views import pick_columns

if TYPE_CHECKING:
    from corrsieve.measures.tiles import Block, Tile

_CACHED_VALUES = 1 << 15

# Writes r and n for the pairs (left, right). An n of -1 leaves a pair to `Measure.correlate`.
PairKernel = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], None]


class Proxy(NamedTuple):
    """What screens see of a measure that is no cosine: r is within 1 - slope of slope · its r."""

    measure: "Measure"
    slope: float


class Prepared(NamedTuple):
    """A source's columns as screens take them.

    Attributes
    ----------
    values : Matrix
        For complete columns, r is the cosine of these, after centring if the measure's `centre`.
    recoded : Matrix
        What `values` were reshaped from, and what a pair with gaps is fitted to again.
    drift : ndarray of shape (n_columns,)
        Fitting a column again on N of its rows, without L others, moves its `values` there by a
        length of at most drift · L · √N, apart from that centring and a change of scale.
        Where no bound is known, it is at least the column's length.
    leverage : ndarray of shape (n_columns,)
        With a design: `Design.leverage` of each column's gaps. A column that loses the squares E to
        a partner's gaps moves, besides, by at most √(E · partner's / (1 - partner's - own)).
    levels : ndarray of shape (n_columns,) or None
        As in `Source`.
    """

    values: Matrix
    recoded: Matrix
    drift: np.ndarray
    leverage: np.ndarray
    levels: np.ndarray | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class _PartialFreedom(Freedom):
    """On the rows that a pair shares, a covariate may have become constant or a repeat."""

    design: Design

    def varies(self, has_gaps: np.ndarray) -> np.ndarray:
        return has_gaps

    def pair_dimensions(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        present = np.isfinite(x)
        return np.maximum(present.sum(axis=1) * self.efficiency - self.design.ranks(present), 1)


@dataclass(frozen=True, eq=False)
class Measure:
    """Pearson's r, as one call's options define it. Every other method is a subclass.

    A column is *recoded*, which keeps zeros and gaps where they are, and then maybe *reshaped*
    into a dense vector. r is the cosine of two such vectors, each made on the rows that they share.
    """

    n_rows: int
    overlap: Overlap
    min_nonzero: int
    design: Design | None = None
    # Whether gaps count as their columns' means.
    fills: bool = False

    name: ClassVar[str] = "pearson"
    intercept: ClassVar[bool] = True
    default_sign: ClassVar[str] = "both"
    takes: ClassVar[tuple[str, ...]] = ("sample_weight", "control")
    # Whether `recode` gives signed ranks, which compiled code can take again on shared rows.
    ranks: ClassVar[bool] = False
    # Whether losing rows changes only a column's mean and length, which tiles allow for exactly.
    linear: ClassVar[bool] = True
    # Whether text columns are read for it, and whether any were. With categories no cosine bounds
    # r, so every pair is visited by `tile`, and the law of r under chance is not known.
    takes_labels: ClassVar[bool] = False
    has_categories: ClassVar[bool] = False

    @classmethod
    def suited_to(cls, sources: Sequence[Source], options: Mapping[str, Any]) -> "type[Measure]":
        """The class for these columns. It may refuse options that they give no meaning."""
        return cls

    @classmethod
    def default_min_nonzero(cls, n_rows: int) -> int:
        return 3 if cls.intercept and n_rows >= 100 else 1

    @staticmethod
    def is_gap(values: np.ndarray) -> np.ndarray:
        return ~np.isfinite(values)

    @property
    def min_overlap(self) -> int:
        return self.overlap.least

    @property
    def reshapes(self) -> bool:
        return self.design is not None

    @property
    def has_covariates(self) -> bool:
        return self.design is not None and self.design.rank > 1

    @property
    def is_plain(self) -> bool:
        """Whether it is Pearson's r of the values as they are, or with their gaps filled."""
        return self.linear and self.centre

    @property
    def proxy(self) -> Proxy | None:
        """If there is one, the cosine of prepared columns is its r and not this measure's."""
        return None

    @property
    def has_pair_kernel(self) -> bool:
        return self.has_covariates and self.linear

    @property
    def centre(self) -> bool:
        """Whether prepared columns are still to be centred."""
        return self.intercept and not self.reshapes

    @property
    def stays_sparse(self) -> bool:
        """Whether r follows from the recoded non-zeros, times the design's roots."""
        return (self.linear and not self.has_covariates) or not self.reshapes

    @property
    def axis(self) -> np.ndarray | None:
        """The vector along which prepared columns have their means, unless it is all ones."""
        return self.design.roots if self.design and self.stays_sparse and self.intercept else None

    @property
    def copy_bytes(self) -> int:
        """What preparing allocates for each value."""
        return 8 * self.reshapes

    @property
    def freedom(self) -> Freedom:
        if self.design is None:
            return Freedom(1.0, int(self.intercept))
        if self.has_covariates:
            return _PartialFreedom(self.design.efficiency, self.design.rank, design=self.design)
        return Freedom(self.design.efficiency, int(self.intercept))

    def recode(self, source: Source, team: Team, compiled: bool) -> Matrix:
        """The columns as numbers. Numba is loaded anyway if `compiled`."""
        return self.filled(self._exact_floats(source), team, compiled)

    def filled(self, matrix: Matrix, team: Team, load: bool) -> Matrix:
        """With means for gaps, if the measure `fills`. A stored matrix is read now if `load`."""
        matrix = held(matrix) if load or self.reshapes else matrix
        if isinstance(matrix, np.ndarray):
            matrix = np.require(np.asarray(matrix), requirements="A")
        if not self.fills:
            return matrix
        return with_means(matrix, self.is_gap, self.design.roots if self.design else None, team)

    def _exact_floats(self, source: Source) -> Matrix:
        """Numbers that lose nothing as float64."""
        if not self.intercept:
            return source.matrix
        if not source.large_integers:
            return near_zero(source.matrix)
        matrix = held(source.matrix).copy(order="F")
        for column, exact in source.large_integers.items():
            shifted = near_zero(exact.compressed()[:, None])
            matrix[~np.ma.getmaskarray(exact), column] = read_block(shifted, ALL, ALL)[:, 0]
        return matrix

    def reshape(self, columns: np.ndarray) -> np.ndarray:
        """Recoded columns, one to a row, as their vectors. Gaps are NaN. May work in place."""
        return self.design.residuals(columns, self.intercept) if self.design else columns

    def refit(self, columns: np.ndarray) -> np.ndarray:
        """As `reshape`, for columns that have lost rows since they were recoded."""
        return self.reshape(columns)

    def prepare(self, source: Source, team: Team, compiled: bool = False) -> Prepared:
        """Compiled code needs the columns in memory. Otherwise stored ones may stay on disk."""
        matrix, (drift, leverage) = self.recode(source, team, compiled), np.zeros((2, len(source)))
        if not self.reshapes:
            return Prepared(matrix, matrix, drift, leverage, source.levels)
        vectors = np.empty(matrix.shape[::-1])

        def reshape(span: slice) -> None:
            vectors[span] = columns = self.reshape(read_columns(matrix, ALL, span))
            if not self.linear:
                drift[span] = np.fmax.reduce(np.abs(columns), axis=1, initial=0) * self.n_rows**0.5
            elif self.design is not None and self.intercept and np.isnan(columns.sum()):
                leverage[span] = self.design.leverage(np.isfinite(columns))

        team.map(reshape, spans(len(source), 2 * _CACHED_VALUES // self.n_rows + 1))
        return Prepared(vectors.T, matrix, drift, leverage)

    def correlate(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The definition: r, or NaN, and n for pairs of recoded columns, which it writes over."""
        gaps = ~(np.isfinite(x) & np.isfinite(y))
        x[gaps] = y[gaps] = np.nan
        x, y = self.refit(x), self.refit(y)
        own, other = to_units(x, self.centre), to_units(y, self.centre)
        varies = (own.squares > 0) & (other.squares > 0)
        return np.where(varies, (x * y).sum(axis=1), np.nan), own.present

    def tile(self, left: "Block", right: "Block", team: Team) -> "Tile":
        """All the pairs between two blocks, for a measure that `has_categories`."""
        raise NotImplementedError

    def pair_kernel(self, columns: np.ndarray) -> PairKernel:
        """A compiled `correlate` for pairs among these recoded columns, which it may write over."""
        from corrsieve.measures.kernels.partial import correlate_pairs

        assert self.design is not None
        units = self.reshape(columns)
        owners, rows = np.nonzero(gaps := np.isnan(units))
        to_units(units, centre=False)
        units[gaps], starts = np.nan, np.searchsorted(owners, np.arange(len(units) + 1))
        return partial(correlate_pairs, (units, starts, rows.copy(), self.design.basis.T.copy()))

    def judge(
        self, recoded: Matrix, present: np.ndarray, varies: np.ndarray, nonzero: Any = None
    ) -> np.ndarray:
        """Each column's `Verdict`. Counts of the recoded non-zeros spare a look at most columns."""
        verdicts, least = basic_verdicts(present, varies, self.n_rows), self.min_nonzero
        self.mark_explained(recoded, verdicts)
        usable = verdicts == Verdict.USABLE
        if (present[usable] < self.n_rows).any():
            verdicts[usable & (present < self.min_overlap)] = Verdict.SHORT
        if least > 1:
            if nonzero is not None:
                verdicts[usable & (nonzero < least)] = Verdict.RARE
                usable &= (nonzero >= least) & (present - nonzero < least) & self.intercept
            doubtful = np.flatnonzero(usable)
            rare = find_rare(recoded, doubtful, least, Measure.is_gap, not self.intercept)
            verdicts[rare] = Verdict.RARE
        return verdicts

    def mark_explained(self, matrix: Matrix, verdicts: np.ndarray) -> None:
        """Tell apart, in place, the columns that seem constant only once they are fitted."""
        if not self.has_covariates:
            return
        flat = np.flatnonzero(np.isin(verdicts, [Verdict.CONSTANT, Verdict.CONSTANT_BUT_FOR_GAPS]))
        for span in spans(len(flat), 16 * _CACHED_VALUES // self.n_rows + 1):
            moments = Moments.of(read_columns(pick_columns(matrix, flat[span])), centre=False)
            verdicts[flat[span][moments.low < moments.high]] = Verdict.EXPLAINED_BY_THE_COVARIATES

    def reason(self, verdict: int) -> str:
        if verdict == Verdict.SHORT:
            return f"fewer than {self.min_overlap} values (min_overlap)"
        if verdict == Verdict.RARE:
            what = "values other than its commonest" if self.intercept else "non-zero values"
            return f"fewer than {self.min_nonzero} {what} (min_nonzero)"
        return Verdict(verdict).reason


class Cosine(Measure):
    """Opposite vectors are no duplicates, so pairs rank by r and not by |r|."""

    name, intercept, default_sign = "cosine", False, "positive"
    takes = ("sample_weight",)
