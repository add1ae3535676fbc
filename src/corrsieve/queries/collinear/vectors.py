"""A table's columns as unit vectors whose products are their r, all on the same rows."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from corrsieve.engine.screens.blas import exact_tile
from corrsieve.errors import InputError, TooLargeError
from corrsieve.measures.measure import Measure
from corrsieve.measures.moments import Moments
from corrsieve.measures.products import is_product
from corrsieve.measures.verdicts import count_gaps
from corrsieve.queries.request import Request
from corrsieve.queries.scores import sums_of
from corrsieve.runtime.progress import Progress
from corrsieve.runtime.threads import spans
from corrsieve.tables.storage import ALL, read_block, read_columns
from corrsieve.tables.views import pick_columns

FLAT = "constant on the rows without gaps"
# Time grows with the cube of the table's shorter side, and at this length it takes minutes.
_LONGEST_SHORT_SIDE = 10_000
# Up to this VIF, the rounding of the matrix of r leaves nine digits. Beyond it the rows are read.
_WELL_CONDITIONED = 1e5


def request_for(data: Any, options: Any, declared: type) -> Request:
    for name in ("window", "loci", "min_overlap", "client"):
        if (value := options.get(name)) is not None and (name, str(value)) != ("window", "all"):
            raise InputError(
                f"{name} does not go with VIFs, which fit all columns on the same rows at once"
            )
    request = Request(data, options | {"window": "all"}, declared)
    request.require_numbers()
    if not is_product(measure := request.job.measure):
        raise InputError(f"VIFs come from a regression, and method {measure.name!r} has none")
    if (side := min(len(request.sources[0]), measure.n_rows)) > _LONGEST_SHORT_SIDE:
        raise TooLargeError(
            f"VIFs need at most {_LONGEST_SHORT_SIDE:,} rows or at most so many columns, and the "
            f"table is {measure.n_rows:,} × {len(request.sources[0]):,}. Drop correlated ones"
        )
    request.job.budget.require(8 * 6 * side**2)
    return request


def _plain_matrix(request: Request) -> np.ndarray | None:
    """The matrix of r of a tall table in which every column is usable and has no gap."""
    source, job = request.sources[0], request.job
    if not 1 < len(source) < job.n_rows or count_gaps(source.matrix, Measure.is_gap).any():
        return None
    matrix = exact_tile([source], job).r
    return None if np.isnan(matrix).any() else matrix


class Vectors:
    """The `usable` columns of a request, numbered from 0, on the `n_rows` rows without a gap.

    Attributes
    ----------
    verdicts, c2 : ndarray of shape (n_columns,)
        Of all the request's columns, on the rows that each pair shares.
    dimensions : int
        The most columns that can be independent on those rows.
    largest_vif : float
        Beyond this, what is left of a column is the rounding of the table's numbers.
    """

    def __init__(self, request: Request) -> None:
        self._job, self._table, self._progress = request.job, request.table, request.progress
        if (matrix := _plain_matrix(request)) is None:
            sums = sums_of(request)
            self.verdicts, self.c2 = sums.verdicts, np.where(sums.verdicts == 0, sums.c2, np.nan)
        else:
            self.verdicts, self.c2 = np.zeros(len(matrix), np.int8), np.vecdot(matrix, matrix)
        self._matrix, self.usable = matrix, np.flatnonzero(self.verdicts == 0)
        self._source = request.sources[0].pick(self.usable)
        measure, dtype = self._job.measure, self._source.matrix.dtype
        self.largest_vif = 1e11 if dtype.kind == "f" and dtype.itemsize < 8 else 1e14
        self._recoded = measure.recode(self._source, self._job.team, False)
        self._complete = self._complete_rows()
        self.n_rows = int(np.count_nonzero(self._complete))
        self.dimensions = self.n_rows - measure.freedom.fitted
        self.height = min(self.n_rows, len(self))

    def __len__(self) -> int:
        return len(self.usable)

    def blocks(self, order: np.ndarray, width: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Up to `width` of these columns at a time, and their vectors as rows. Flat ones are 0."""
        with Progress("Fitting", self._progress) as bar:
            for span in spans(len(order), max(width, self._job.slab // self.n_rows // 4)):
                columns = order[span]
                if len(self) <= self.n_rows:
                    vectors = self._factor[columns]
                else:
                    ascending = np.sort(columns)
                    vectors = np.hstack([*self._units(ascending)])[ascending.searchsorted(columns)]
                yield from ((columns[part], vectors[part]) for part in spans(len(columns), width))
                bar.advance(len(columns) / len(order))

    def scales(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For ascending columns: what turns their values into their vectors, and their means.

        The vectors of a method that is not linear stand for themselves.
        """
        measure, scales, means = self._job.measure, np.ones(len(columns)), np.zeros(len(columns))
        width = max(self.height, self._job.slab // self.n_rows)
        for span in spans(len(columns) * measure.linear, width):
            moments = self._moments(columns[span])
            scales[span] = moments.scale * moments.inverse_length
            raw = self._runs_of(self._source.pick(columns[span]).matrix)
            means[span] = sum(np.nansum(run / self.n_rows, axis=1) for run in raw)
        return scales, means * measure.intercept

    @cached_property
    def _factor(self) -> np.ndarray:
        """A triangle whose rows have the same products as the columns, and are shorter."""
        from scipy.linalg import lapack, qr

        if self._complete.all() and 0 < len(self) < self.dimensions:
            matrix = (
                exact_tile([self._source], self._job).r if self._matrix is None else self._matrix
            )
            factor, failed = lapack.dpotrf(matrix, lower=True)
            if not failed:
                inverse = lapack.dtrtri(factor, lower=True)[0]
                if np.vecdot(inverse.T, inverse.T).max() < _WELL_CONDITIONED:
                    return np.ascontiguousarray(factor)
        factor = np.empty((len(self), 0))
        for run in self._units(np.arange(len(self))):
            stacked = np.hstack([factor, run]).T
            factor = qr(stacked, overwrite_a=True, mode="raw", check_finite=False)[1].T
        return factor

    def _units(self, columns: np.ndarray) -> Iterator[np.ndarray]:
        moments = self._moments(columns)
        for run in self._runs(columns):
            moments.standardise(run, gappy=False)
            yield run

    def _moments(self, columns: np.ndarray) -> Moments:
        centre = self._job.measure.centre
        return Moments.merge([Moments.of(run, centre) for run in self._runs(columns)], centre)

    def _runs(self, columns: np.ndarray) -> Iterator[np.ndarray]:
        """Ascending columns as the measure fits them to the complete rows, in runs of those."""
        measure, matrix = self._job.measure, pick_columns(self._recoded, columns)
        if not measure.reshapes and (measure.linear or self._complete.all()):
            yield from self._runs_of(matrix)
            return
        self._job.budget.require(3 * 8 * measure.n_rows * len(columns))
        whole = read_columns(matrix)
        whole[:, ~self._complete] = np.nan
        yield measure.refit(whole)[:, self._complete]

    def _runs_of(self, matrix: Any) -> Iterator[np.ndarray]:
        height = max(self._job.slab // matrix.shape[1], 2 * min(matrix.shape))
        for rows in spans(matrix.shape[0], height):
            if (complete := self._complete[rows]).any():
                run = read_columns(matrix, rows)
                yield run if complete.all() else run[:, complete]

    def _complete_rows(self) -> np.ndarray:
        n_rows, width = self._job.n_rows, len(self)
        gaps, complete = count_gaps(self._recoded, Measure.is_gap), np.ones(n_rows, bool)
        gappy = np.flatnonzero(gaps)
        for span in spans(len(gappy), self._job.slab // n_rows + 1):
            block = read_block(pick_columns(self._recoded, gappy[span]), ALL, ALL)
            complete &= np.isfinite(block).all(axis=1)
        left = np.count_nonzero(complete)
        if len(gappy) and left <= (width if width < n_rows else n_rows / 2):
            worst = gappy[np.argsort(-gaps[gappy], kind="stable")[:3]]
            names = map(self._table.name_of, self._table.positions[self.usable[worst]])
            raise InputError(
                f"only {left:,} of {n_rows:,} rows have no gap, which is too few for the VIFs of "
                f"{width:,} columns. Fill the gaps, or leave out the columns that have the most, "
                f"such as {', '.join(map(repr, names))}"
            )
        return complete
