"""Float64 BLAS tiles of correlations, summed over runs of rows, with or without gaps."""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from corrsieve.engine.job import Job
from corrsieve.measures.formulas import (
    chord_of,
    radius_of,
)
from corrsieve.measures.moments import Moments, read_block, read_columns
from corrsieve.measures.shifted import Band, is_sound, multiply_bands, sample_rows, typical_values
from corrsieve.runtime.threads import Team, spans

TILE = 512
SLAB_VALUES = 1 << 21
RUN_VALUES = 1 << 17
# Sums of products give r to about 1e-14 while centring leaves this share of the squares.
_WELL_CONDITIONED = 0.1


class Tile(NamedTuple):
    """r for a block of pairs, NaN for too few shared rows. `radius` and `n` may be scalars."""

    r: np.ndarray
    radius: Any
    n: Any


class Columns:
    """A run of a matrix's columns, read as unit vectors.

    With `at_once`, a tall run tries to get its own `correlations` from the pass that measures it.
    """

    def __init__(
        self, matrix: Any, span: slice, first_id: int, job: Job, team: Team, at_once: bool = False
    ) -> None:
        self.correlations: np.ndarray | None = None
        self.matrix, self.span = matrix, span
        self.ids = np.arange(span.start, span.stop) + first_id
        self._kept: tuple[np.ndarray, Any] | None = None
        if job.n_rows * TILE <= SLAB_VALUES or job.n_rows * len(self.ids) <= _slab_values(job):
            values = read_columns(matrix, slice(0, job.n_rows), span)
            finite = np.isfinite(values)
            self.moments = Moments.of(values, job.centre)
            values *= self.moments.inverse_length[:, None]
            self._kept = values, finite
        elif not (at_once and self._correlate_at_once(job, team)):
            self.moments = self._measure(slice(None), job, team)
        self.gappy = np.flatnonzero(self.moments.present < job.n_rows)

    def _measure(self, which: Any, job: Job, team: Team) -> Moments:
        def measure(rows: slice) -> Moments:
            runs = self._runs(rows, len(self.ids), which)
            return Moments.merge([Moments.of(run, job.centre) for run in runs], job.centre)

        slabs = spans(job.n_rows, _slab_values(job) // len(self.ids))
        return Moments.merge(team.map(measure, slabs), job.centre)

    def _correlate_at_once(self, job: Job, team: Team) -> bool:
        sample, width = sample_rows(self.matrix), len(self.ids)
        if not np.isfinite(sample).all():
            return False
        pivots = typical_values(sample) * job.centre

        with np.errstate(all="ignore"):
            products, sums = _shifted_products([(self, pivots)], job, team)
            raw, means = products.diagonal().copy(), sums * job.centre / job.n_rows
            products -= job.n_rows * np.outer(means, means)
            sound = is_sound(raw, products.diagonal())
        present, nonzero = np.full(width, job.n_rows), np.count_nonzero(sample, axis=0)
        unknown, squares = np.full(width, np.nan), products.diagonal().copy()
        moments = Moments(
            present, nonzero, unknown, unknown, np.ones(width), pivots, means, squares
        )
        if len(doubtful := np.flatnonzero(~sound | (moments.nonzero < job.min_nonzero))):
            measured = self._measure(doubtful, job, team)
            if (~sound[doubtful] & (measured.squares > 0)).any():
                return False
            moments.present[doubtful], moments.nonzero[doubtful] = measured[:2]
            moments.squares[~sound] = products[~sound] = products[:, ~sound] = 0
        self.moments = moments
        self.correlations = products * np.outer(moments.inverse_length, moments.inverse_length)
        return True

    def units(self, rows: slice, width: int) -> Any:
        """Runs of rows, each as unit vectors and as 1 where the `gappy` columns have a value."""
        if self._kept is not None:
            for run in _cut(rows, width):
                yield self._kept[0][:, run], self._kept[1][self.gappy, run].astype(np.float64)
            return
        for values in self._runs(rows, width):
            gaps = self.moments.standardise(values, gappy=len(self.gappy) > 0)
            yield values, values[:0] if gaps is None else 1.0 - gaps[self.gappy]

    def _runs(self, rows: slice, width: int, which: Any = slice(None)) -> Any:
        slab = read_block(self.matrix, rows, self.span)
        for run in _cut(slice(0, len(slab)), width):
            yield read_columns(slab, run, which)


def _slab_values(job: Job) -> int:
    """How much a thread reads at a time."""
    return min(SLAB_VALUES, max(job.memory // 256, 1 << 16))


def _cut(rows: slice, width: int) -> list[slice]:
    runs = spans(rows.stop - rows.start, max(2048, RUN_VALUES // width))
    return [slice(run.start + rows.start, run.stop + rows.start) for run in runs]


def _add(first: list[np.ndarray], second: list[np.ndarray]) -> list[np.ndarray]:
    return [np.add(x, y, out=x) for x, y in zip(first, second, strict=True)]


def _sum_slabs(
    sums_of: Callable[[slice], list[np.ndarray]], job: Job, width: int, team: Team
) -> list[np.ndarray]:
    """Add in the order of the rows, whatever the number of threads."""
    slabs = spans(job.n_rows, _slab_values(job) // width)
    groups = (team.map(sums_of, slabs[group]) for group in spans(len(slabs), 8 * team.size))
    return reduce(_add, (sums for group in groups for sums in group))


def _shifted_products(runs: list[tuple[Columns, np.ndarray]], job: Job, team: Team) -> list[Any]:
    """The products of one or two runs less their pivots, and the sums of the first."""

    def multiply(rows: slice) -> list[np.ndarray]:
        bands = [Band(run.matrix, rows, run.span, pivots) for run, pivots in runs]
        return [*multiply_bands(bands, job.n_rows, None)]

    return _sum_slabs(multiply, job, sum(len(pivots) for _, pivots in runs), team)


def correlate(left: Columns, right: Columns, job: Job, team: Team) -> Tile:
    """All the pairs between two runs of columns, which may be the same one."""
    if right is left and left.correlations is not None:
        return Tile(left.correlations.copy(), 0.0, job.n_rows)
    if left.correlations is not None and right.correlations is not None:
        x, y = left.moments, right.moments
        with np.errstate(all="ignore"):
            r = _shifted_products([(left, x.pivot), (right, y.pivot)], job, team)[0]
            r -= job.n_rows * np.outer(x.mean, y.mean)
            return Tile(r * np.outer(x.inverse_length, y.inverse_length), 0.0, job.n_rows)
    width = max(len(left.ids), len(right.ids))

    def sums_of(rows: slice) -> list[np.ndarray]:
        runs = left.units(rows, width)
        if right is left:
            return reduce(_add, (_sums(*run, *run) for run in runs))
        pairs = zip(runs, right.units(rows, width), strict=True)
        return reduce(_add, (_sums(*own, *other) for own, other in pairs))

    product, *masked = _sum_slabs(sums_of, job, width, team)
    if not masked:
        return Tile(product, 0.0, job.n_rows)
    n = np.minimum.outer(left.moments.present, right.moments.present)
    n[np.ix_(left.gappy, right.gappy)] = masked[4]
    own = _on_shared_rows(left, right.gappy, masked[0], masked[1], n, job)
    other = [part.T for part in _on_shared_rows(right, left.gappy, masked[2], masked[3], n.T, job)]
    r = (product - own[0] * other[0]) * own[1] * other[1]
    chord = own[2] + other[2]
    r[chord >= 2] = 0
    radius = radius_of(r, np.minimum(chord, 2))
    r[n < job.min_overlap] = np.nan
    return Tile(r, radius, n)


def _sums(x: np.ndarray, x_present: np.ndarray, y: np.ndarray, y_present: np.ndarray) -> list[Any]:
    if not len(x_present) and not len(y_present):
        return [x @ y.T]
    own = [x @ y_present.T, (x * x) @ y_present.T]
    other = [part.copy() for part in own] if y is x else [y @ x_present.T, (y * y) @ x_present.T]
    return [x @ y.T, *own, *other, x_present @ y_present.T]


def _on_shared_rows(
    columns: Columns,
    gappy: np.ndarray,
    sums: np.ndarray,
    squares: np.ndarray,
    n: np.ndarray,
    job: Job,
) -> list[np.ndarray]:
    """For each partner: the columns' sum over sqrt(n), their inverse length, and their error."""
    offset, inverse, chord = np.zeros(n.shape), np.ones(n.shape), np.zeros(n.shape)
    shared = np.maximum(n[:, gappy], 1)
    offset[:, gappy] = centring = sums / np.sqrt(shared) * job.centre
    spread = np.maximum(squares - centring**2, 1e-200)
    inverse[:, gappy] = 1 / np.sqrt(spread)
    rounding = np.sqrt((job.n_rows + 16) * 2.0**-50 * (squares + 1e-100) / spread)
    sine = np.where(spread >= _WELL_CONDITIONED * (squares + 1e-100), 0, rounding)
    if job.method == "spearman":
        lost = columns.moments.present[:, None] - shared
        drift = job.drift * columns.moments.inverse_length[:, None]
        sine += drift * np.maximum(lost, 0) * np.sqrt(shared / spread)
    chord[:, gappy] = chord_of(np.minimum(sine, 1))
    return [offset, inverse, chord]
