"""P-values and slopes that are computed when they are read, and that never need the table then.

The paired columns are copied, which costs least. If they are too large for that, they are read at
once, and only a few numbers are kept for each column and for each pair with gaps.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from corrsieve.measures.columns import read_across
from corrsieve.measures.measure import Measure
from corrsieve.measures.moments import Moments, to_units
from corrsieve.measures.significance.atoms import N_ATOMS, inverse
from corrsieve.measures.significance.profiles import (
    CACHED_VALUES,
    fitted,
    summaries,
    take_out_means,
)
from corrsieve.measures.significance.tails import deflated, thinned
from corrsieve.measures.verdicts import Overlap
from corrsieve.runtime.threads import Team, single_threaded_blas, spans
from corrsieve.tables.source import Source, pick_across
from corrsieve.tables.storage import held, is_sparse

# By name, an array with a value or a row for each pair.
Facts = dict[str, np.ndarray]

_BATCH = 2048
# Up to here, float32 moves a p-value by under 0.3%.
_MOST_ROWS_FOR_FLOAT32 = 10_000
_WORKING_BYTES_PER_VALUE = 48


class Examiner:
    """Reads the columns `ids`, which are counted through the sources, for `tails` or `slopes`.

    It works in `room` bytes, and keeps a copy of up to `most_copied`.
    """

    def __init__(
        self,
        measure: Measure,
        sources: Sequence[Source],
        ids: np.ndarray,
        team: Team,
        *,
        tails: bool,
        slopes: bool,
        room: float,
        most_copied: float,
    ) -> None:
        # The overlap holds the tables.
        self.measure = replace(measure, overlap=Overlap(1, [], measure.is_gap))
        self.tails, self.slopes, self._room = tails, slopes, room
        fitting = int(room // (_WORKING_BYTES_PER_VALUE * max(measure.n_rows, CACHED_VALUES)))
        self._team = Team(max(1, min(team.size, fitting)))
        sizes = np.concatenate([*map(_bytes, sources)])
        self._slots = None
        if len(ids) < len(sizes):
            self._slots = np.zeros(len(sizes), np.int32)
            self._slots[ids] = np.arange(len(ids))
        self.sources, self._places = list(sources), ids
        self._has_copy = sizes[ids].sum() <= most_copied
        if self._has_copy:
            self.sources = [_detached(each, sources) for each in pick_across(sources, ids)]
            self._places = np.arange(len(ids))
        precision = np.float32 if measure.n_rows <= _MOST_ROWS_FOR_FLOAT32 else np.float64
        self._atoms = np.zeros((len(ids) * tails, 2, N_ATOMS), precision)
        self._means, self._spreads = np.zeros((2, len(ids)))
        self._is_known = np.zeros(len(ids), bool)

    def evidence(self, left: np.ndarray, right: np.ndarray, n: np.ndarray) -> "Evidence":
        """For pairs of ids."""
        if self._slots is not None:
            left, right = self._slots[left], self._slots[right]
        if self._has_copy:
            return Evidence(self, left, right, None)
        facts, detached = self.examine(left, right, n), copy(self)
        detached.sources = []
        return Evidence(detached, left, right, facts)

    def examine(self, left: np.ndarray, right: np.ndarray, n: np.ndarray) -> Facts:
        """All the reading that `conclude` needs. The columns are places in `ids`."""
        has_gaps = n < self.measure.n_rows
        doubtful = self.measure.freedom.varies(has_gaps)
        if self.tails or self.slopes:
            doubtful = doubtful | has_gaps
            self._profile(left, right)
        if not doubtful.any():
            return {}
        facts: Facts = {"is_examined": doubtful}
        for pairs, found in self._examine_pairs(left, right, np.flatnonzero(doubtful)):
            for name, values in found.items():
                if name not in facts:
                    facts[name] = np.ones((len(left), *values.shape[1:]))
                facts[name][pairs] = values
        return facts

    def conclude(self, evidence: "Evidence", r: np.ndarray, n: np.ndarray) -> Facts:
        """`p_value`, and `slope` and `slope_error` if they are wanted."""
        batches = spans(len(r), _BATCH) or [slice(0)]
        parts = self._team.map(lambda at: self._conclude(evidence[at], r[at], n[at]), batches)
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _conclude(self, evidence: "Evidence", r: np.ndarray, n: np.ndarray) -> Facts:
        facts, freedom = evidence.facts or {}, self.measure.freedom

        def known(name: str, otherwise: Any) -> np.ndarray:
            return np.where(facts["is_examined"], facts[name], otherwise) if facts else otherwise

        dimensions = known("dimensions", freedom.dimensions(n))
        ends = np.array([evidence.left, evidence.right])
        if self.tails:
            means, spreads = self._means[ends], self._spreads[ends]
            tested, fitted_too = r, int(not self.measure.intercept)
            if fitted_too:  # Independent columns have any cosine, so it is their r that is tested.
                lengths = np.hypot(means, spreads)
                shift, stretch = (np.prod(part / lengths, axis=0) for part in (means, spreads))
                tested = known("centred", (r - shift) * inverse(stretch, 1e-12)).clip(-1, 1)
            # A normal law's r is put on the scale of Pearson's, which has n - 1 dimensions.
            scale = np.sqrt(dimensions / np.maximum(n - 1, 1)) if freedom.normal else 1
            x, y = (self._atoms[end].transpose(1, 2, 0) for end in ends)
            if facts:
                x, y = map(thinned, (x, y), facts["variances"].T)
            tested = np.minimum(deflated(x, y, tested * scale) / scale, np.abs(r))
            result = {"p_value": freedom.p_value(tested, dimensions - fitted_too)}
        else:
            result = {"p_value": freedom.p_value(r, dimensions)}
        if self.slopes:
            lengths = np.hypot(self._means[ends] * (not self.measure.centre), self._spreads[ends])
            ratio = known("ratio", lengths[0] * inverse(lengths[1]))
            degrees = np.where(dimensions > 1, dimensions - 1, np.nan)
            result["slope"] = r * ratio
            result["slope_error"] = ratio * np.sqrt((1 - r) * (1 + r) / degrees)
        return result

    def _profile(self, left: np.ndarray, right: np.ndarray) -> None:
        slots = np.flatnonzero(used(len(self._places), left, right) & ~self._is_known)
        for source in pick_across(self.sources, self._places[slots]) if len(slots) else ():
            sizes = _bytes(source) * (1 + self.measure.copy_bytes // 4)
            cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // self._room)) + 1
            for columns in np.split(np.arange(len(source)), cuts):
                with single_threaded_blas():
                    part = source.pick(columns).loaded()
                    found = summaries(self.measure, part, self._team, self.tails)
                for group, summary in found:
                    at = slots[columns[group]]
                    self._means[at], self._spreads[at] = summary.mean, summary.spread
                    if self.tails:
                        self._atoms[at] = summary.atoms
                    self._is_known[at] = True
            slots = slots[len(source) :]

    def _examine_pairs(self, left: np.ndarray, right: np.ndarray, pairs: np.ndarray) -> Any:
        """Groups of these pairs, each with its facts."""
        measure, own, other = self.measure, left[pairs], right[pairs]
        slots = np.flatnonzero(used(len(self._places), own, other))
        if len(slots) > max(2, self._room / (_WORKING_BYTES_PER_VALUE * measure.n_rows)):
            # Cutting by columns keeps together the pairs that share them.
            wider = max(own, other, key=np.ptp)
            early = wider <= (int(wider.min()) + int(wider.max())) // 2
            yield from self._examine_pairs(left, right, pairs[early])
            yield from self._examine_pairs(left, right, pairs[~early])
            return
        picked = pick_across(self.sources, self._places[slots])
        recoded = [measure.recode(source, self._team, False) for source in picked]
        shared = _SharedRows(self, read_across(recoded, np.arange(len(slots))))
        own, other = slots.searchsorted(own), slots.searchsorted(other)
        batches = spans(len(pairs), CACHED_VALUES // measure.n_rows + 1)
        with single_threaded_blas():
            found = self._team.map(lambda at: shared.facts(own[at], other[at]), batches)
        yield from zip((pairs[at] for at in batches), found, strict=True)


@dataclass(frozen=True)
class Evidence:
    """Some pairs of an examiner's columns, with their `facts` unless it has a copy to read."""

    examiner: Examiner
    left: np.ndarray
    right: np.ndarray
    facts: Facts | None

    def __getitem__(self, which: Any) -> Self:
        facts = self.facts and {name: values[which] for name, values in self.facts.items()}
        return replace(self, left=self.left[which], right=self.right[which], facts=facts)

    def columns(self, r: np.ndarray, n: np.ndarray) -> Facts:
        facts = (
            self.examiner.examine(self.left, self.right, n) if self.facts is None else self.facts
        )
        return self.examiner.conclude(replace(self, facts=facts), r, n)


class _SharedRows:
    """Facts about pairs of recoded columns on the rows that they share."""

    def __init__(self, examiner: Examiner, columns: np.ndarray) -> None:
        self._examiner, self._columns = examiner, columns
        measure, self._present = examiner.measure, np.isfinite(columns)
        if examiner.tails:
            self._units = fitted(measure.reshape, columns.copy())[0]
            take_out_means(measure, self._units)
            self._units *= np.sqrt(to_units(self._units, centre=True).present)[:, None]

    def facts(self, left: np.ndarray, right: np.ndarray) -> Facts:
        examiner, measure = self._examiner, self._examiner.measure
        shared = self._present[left] & self._present[right]
        n = np.count_nonzero(shared, axis=1)

        def columns() -> list[np.ndarray]:
            return [np.where(shared, self._columns[end], np.nan) for end in (left, right)]

        facts = {"dimensions": measure.freedom.dimensions(n)}
        if measure.freedom.varies(n < measure.n_rows).any():
            facts["dimensions"] = measure.freedom.pair_dimensions(*columns())
        if examiner.tails:
            x, y = (self._units[end] * shared for end in (left, right))
            means = np.array([x.sum(axis=1), y.sum(axis=1)]) / n
            variances = np.maximum(np.array([np.vecdot(x, x), np.vecdot(y, y)]) / n - means**2, 0)
            facts["variances"] = variances.T
            if not measure.intercept:
                covariance = np.vecdot(x, y) / n - means.prod(axis=0)
                facts["centred"] = covariance * inverse(np.sqrt(variances.prod(axis=0)), 1e-12)
        if examiner.slopes:
            own, other = (_length(measure, side) for side in columns())
            facts["ratio"] = own * inverse(other)
        return facts


def used(width: int, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Which columns are in some pair."""
    marks = np.zeros(width, bool)
    marks[left] = marks[right] = True
    return marks


def _length(measure: Measure, columns: np.ndarray) -> np.ndarray:
    vectors, scale = fitted(measure.refit, columns)
    moments = Moments.of(vectors, measure.centre)
    return np.sqrt(moments.squares) / moments.scale / scale


def _bytes(source: Source) -> np.ndarray:
    """What each column takes in memory."""
    matrix = source.matrix
    if is_sparse(matrix):
        return np.diff(matrix.indptr) * np.int64(matrix.dtype.itemsize + matrix.indices.itemsize)
    return np.full(len(source), source.n_rows * matrix.dtype.itemsize)


def _detached(picked: Source, originals: Sequence[Source]) -> Source:
    """The same columns, in memory of their own."""
    matrix = held(picked.matrix)
    if not isinstance(picked.matrix, np.ndarray):
        matrix = matrix.copy() if is_sparse(matrix) else np.array(matrix)
    elif any(
        isinstance(each.matrix, np.ndarray) and np.may_share_memory(matrix, each.matrix)
        for each in originals
    ):
        matrix = np.array(matrix)
    large = {column: exact.copy() for column, exact in picked.large_integers.items()}
    return replace(picked, matrix=matrix, large_integers=large)
