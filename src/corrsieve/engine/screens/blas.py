"""The plain screen: float64 BLAS tiles, summed over runs of rows. It does not import Numba.

It serves small tables, tall ones, and CPUs that have no int8 kernel. Its products are exact as
they stand, but for pairs whose gaps leave little of a column, or change its ranks.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from corrsieve.engine.candidates import Candidates
from corrsieve.engine.collectors import Collector
from corrsieve.engine.job import Job, count_pairs
from corrsieve.measures.formulas import (
    PARTNER_BITS,
    STEPS,
    strength_of,
)
from corrsieve.measures.moments import Moments, read_columns
from corrsieve.measures.ranks import rank_again
from corrsieve.measures.tiles import RUN_VALUES, SLAB_VALUES, TILE, Columns, Tile, correlate
from corrsieve.runtime.threads import Team, even_spans, spans

# The products within so few columns cost less than measuring them in a pass of its own.
_NARROW = 256


class PlainScreen:
    kernel, bridges = "blas", "none"

    def __init__(self, matrices: Sequence[Any], job: Job) -> None:
        self._matrices, self._job = matrices, job
        firsts = [0, matrices[0].shape[1]]
        runs = [
            (side, span)
            for side, matrix in enumerate(matrices)
            for span in even_spans(matrix.shape[1], TILE)
        ]
        outer, inner = self._teams(len(runs))
        at_once = len(runs) == 1 or sum(matrix.shape[1] for matrix in matrices) <= _NARROW
        self.runs = outer.map(
            lambda run: Columns(matrices[run[0]], run[1], firsts[run[0]], job, inner, at_once), runs
        )
        moments = Moments(
            *map(np.concatenate, zip(*(run.moments for run in self.runs), strict=True))
        )
        self.verdicts = job.judge(moments.present, moments.nonzero, moments.squares > 0)

    def _teams(self, count: int) -> tuple[Team, Team]:
        """Threads go to the tiles if there are enough of them, and otherwise to their rows."""
        team = self._job.team
        by_tile = count >= 4 * team.size or self._job.n_rows * TILE <= SLAB_VALUES
        return (team, Team(1)) if by_tile else (Team(1), team)

    def check(self, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        job, r, n = self._job, np.empty(len(left)), np.empty(len(left), np.int64)
        for batch in spans(len(left), max(1, RUN_VALUES // job.n_rows)):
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
