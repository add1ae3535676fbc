"""The plain screen: float64 BLAS tiles, summed over runs of rows. It does not import Numba.

It serves small tables, tall ones, and CPUs that have no int8 kernel. Its products are exact as
they stand, but for pairs whose gaps leave little of a column, or change its ranks.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from corrsieve.kernels.formulas import (
    PARTNER_BITS,
    STEPS,
    chord_of,
    radius_of,
    strength_of,
)
from corrsieve.runtime.threads import Team, spans
from corrsieve.search.candidates import Candidates
from corrsieve.search.collectors import Collector
from corrsieve.search.job import Job, count_pairs
from corrsieve.search.ranks import rank_again
from corrsieve.search.standardise import Moments, read_block, read_columns

TILE = 512
_SLAB_VALUES = 1 << 21
_RUN_VALUES = 1 << 17
# Sums of products give r to about 1e-14 while centring leaves this share of the squares.
_WELL_CONDITIONED = 0.1


class Tile(NamedTuple):
    """r for a block of pairs, NaN for too few shared rows. `radius` and `n` may be scalars."""

    r: np.ndarray
    radius: Any
    n: Any


class Columns:
    """A run of a matrix's columns, read as unit vectors."""

    def __init__(self, matrix: Any, span: slice, first_id: int, job: Job, team: Team) -> None:
        self.matrix, self.span = matrix, span
        self.ids = np.arange(span.start, span.stop) + first_id
        self._kept: tuple[np.ndarray, Any] | None = None
        if job.n_rows * len(self.ids) <= _SLAB_VALUES:
            values = read_columns(matrix, slice(0, job.n_rows), span)
            finite = np.isfinite(values)
            self.moments = Moments.of(values, job.centre)
            values *= self.moments.inverse_length[:, None]
            self._kept = values, finite
        else:

            def measure(rows: slice) -> Moments:
                runs = [Moments.of(run, job.centre) for run in self._runs(rows, len(self.ids))]
                return Moments.merge(runs, job.centre)

            slabs = spans(job.n_rows, _SLAB_VALUES // len(self.ids))
            self.moments = Moments.merge(team.map(measure, slabs), job.centre)
        self.gappy = np.flatnonzero(self.moments.present < job.n_rows)

    @property
    def is_kept(self) -> bool:
        return self._kept is not None

    def units(self, rows: slice, width: int) -> Any:
        """Runs of rows, each as unit vectors and as 1 where the `gappy` columns have a value."""
        if self._kept is not None:
            for run in _cut(rows, width):
                yield self._kept[0][:, run], self._kept[1][self.gappy, run].astype(np.float64)
            return
        for values in self._runs(rows, width):
            gaps = self.moments.standardise(values, gappy=len(self.gappy) > 0)
            yield values, values[:0] if gaps is None else 1.0 - gaps[self.gappy]

    def _runs(self, rows: slice, width: int) -> Any:
        slab = read_block(self.matrix, rows, self.span)
        for run in _cut(slice(0, len(slab)), width):
            yield read_columns(slab, run, slice(None))


def _cut(rows: slice, width: int) -> list[slice]:
    runs = spans(rows.stop - rows.start, max(2048, _RUN_VALUES // width))
    return [slice(run.start + rows.start, run.stop + rows.start) for run in runs]


def correlate(left: Columns, right: Columns, job: Job, team: Team) -> Tile:
    """All the pairs between two runs of columns, which may be the same one."""
    width = max(len(left.ids), len(right.ids))

    def add(first: list[np.ndarray], second: list[np.ndarray]) -> list[np.ndarray]:
        return [np.add(x, y, out=x) for x, y in zip(first, second, strict=True)]

    def sums_of(rows: slice) -> list[np.ndarray]:
        runs = left.units(rows, width)
        if right is left:
            return reduce(add, (_sums(*run, *run) for run in runs))
        pairs = zip(runs, right.units(rows, width), strict=True)
        return reduce(add, (_sums(*own, *other) for own, other in pairs))

    slabs = spans(job.n_rows, _SLAB_VALUES // width)
    groups = (team.map(sums_of, slabs[group]) for group in spans(len(slabs), 8 * team.size))
    product, *masked = reduce(add, (sums for group in groups for sums in group))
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


class PlainScreen:
    kernel, bridges = "blas", "none"

    def __init__(self, matrices: Sequence[Any], job: Job) -> None:
        self._matrices, self._job = matrices, job
        firsts = [0, matrices[0].shape[1]]
        runs = [
            (side, span)
            for side, matrix in enumerate(matrices)
            for span in spans(matrix.shape[1], TILE)
        ]
        outer, inner = self._teams(len(runs))
        self.runs = outer.map(
            lambda run: Columns(matrices[run[0]], run[1], firsts[run[0]], job, inner), runs
        )
        moments = Moments(
            *map(np.concatenate, zip(*(run.moments for run in self.runs), strict=True))
        )
        self.verdicts = job.judge(moments.present, moments.nonzero, moments.squares > 0)

    def _teams(self, count: int) -> tuple[Team, Team]:
        """Threads go to the tiles if there are enough of them, and otherwise to their rows."""
        team = self._job.team
        by_tile = count >= 4 * team.size or self._job.n_rows * TILE <= _SLAB_VALUES
        return (team, Team(1)) if by_tile else (Team(1), team)

    def check(self, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        job, r, n = self._job, np.empty(len(left)), np.empty(len(left), np.int64)
        for batch in spans(len(left), max(1, _RUN_VALUES // job.n_rows)):
            columns = self._whole(np.concatenate([left[batch], right[batch]]))
            x, y = np.split(columns, 2)
            gaps = ~(np.isfinite(x) & np.isfinite(y))
            x[gaps] = y[gaps] = np.nan
            columns = rank_again(columns) if job.method == "spearman" else columns
            moments = Moments.of(columns, job.centre)
            columns *= np.where(moments.squares > 0, moments.inverse_length, np.nan)[:, None]
            r[batch], n[batch] = (
                np.multiply(*np.split(columns, 2)).sum(axis=1),
                moments.present[: len(x)],
            )
        return r, n

    def _whole(self, ids: np.ndarray) -> np.ndarray:
        width, rows = self._matrices[0].shape[1], slice(0, self._job.n_rows)
        distinct, places = np.unique(ids, return_inverse=True)
        homes = (
            divmod(id_, width) if id_ < width else (1, id_ - width) for id_ in distinct.tolist()
        )
        columns = [
            read_columns(self._matrices[side], rows, slice(at, at + 1)) for side, at in homes
        ]
        return np.concatenate(columns)[places]

    def scan(
        self,
        left: np.ndarray,
        right: np.ndarray | None,
        collector: Collector,
        advance: Callable[[float], None],
    ) -> Counter[str]:
        width = self._matrices[0].shape[1]
        own = [run for run in self.runs if run.ids[0] < width]
        if right is None:
            tiles = [(first, second) for at, first in enumerate(own) for second in own[at:]]
        else:
            tiles = [(first, second) for first in own for second in self.runs[len(own) :]]
        outer, inner = self._teams(len(tiles))

        def visit(runs: tuple[Columns, Columns]) -> int:
            first, second = runs
            r, radius, n = self._tile(first, second, inner)
            r[self.verdicts[first.ids] > 0] = np.nan
            r[:, self.verdicts[second.ids] > 0] = np.nan
            offered = offer_tile(Tile(r, radius, n), first.ids, second.ids, collector)
            advance(1 / len(tiles))
            return offered

        offered = sum(outer.map(visit, tiles))
        return Counter(visited=count_pairs(left, right), survived=offered, exact=offered)

    def _tile(self, first: Columns, second: Columns, team: Team) -> Tile:
        return correlate(first, second, self._job, team)


def offer_tile(tile: Tile, left: np.ndarray, right: np.ndarray, collector: Collector) -> int:
    """Offer what matters among ascending columns, which are the same on both sides or none are."""
    same = left[0] == right[0]
    if same:
        repeated = np.eye if collector.directed else np.tri
        np.putmask(tile.r, repeated(len(left), dtype=bool), np.nan)
    offered = _offer(tile, left, right, collector)
    if collector.directed and not same:
        offered += _offer(Tile(*map(np.transpose, tile)), right, left, collector)
    return offered


def _offer(tile: Tile, left: np.ndarray, right: np.ndarray, collector: Collector) -> int:
    """Offer the pairs that reach their bar, and that enough others in the tile do not outdo."""
    strength = strength_of(tile.r, collector.sign)
    best = strength + tile.radius if np.ndim(tile.radius) else strength
    margin = 1 / STEPS + (0 if np.ndim(tile.radius) else 2 * tile.radius)
    floor = (collector.bars[left] >> PARTNER_BITS)[:, None] / STEPS
    wanted = best >= floor - margin
    k = collector.quota
    if k and np.count_nonzero(wanted) > 4 * k * (len(left) if collector.directed else 1):
        worst = strength - tile.radius if np.ndim(tile.radius) else strength
        # Negated, so that undefined pairs sort last. A large tile's best rows are enough.
        weakness = np.where(tile.radius < 2, -worst, np.nan) if np.ndim(tile.radius) else -worst
        if not collector.directed:
            weakness = np.fmin.reduce(weakness, axis=1) if 4 * k < len(left) else weakness.ravel()
        weakness.partition(k - 1, axis=-1)
        wanted &= ~(best < -weakness[..., k - 1 : k] - margin)
    rows, columns = np.divmod(np.flatnonzero(wanted), len(right))
    fields = (field[rows, columns] if np.ndim(field) else field for field in tile)
    own, other = left[rows], right[columns]
    if not collector.directed:
        own, other = np.minimum(own, other), np.maximum(own, other)
    collector.offer(Candidates.of(own, other, *fields))
    return len(rows)
