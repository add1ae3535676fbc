"""Among near copies, rounded columns tell no pair from another. Their differences do.

Turn each column of a crowd towards its leader, and let d be what is left after taking the leader
away. Then |r| = 1 - |d_i - d_j|²/2, which one float32 product gives to a few digits of 1 - |r|.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from corrsieve.engine.collectors import Collector
from corrsieve.engine.grades import OPEN, grade
from corrsieve.engine.scope import Scope
from corrsieve.engine.screens.blas import offer_tile
from corrsieve.engine.screens.sieve.band import Strips
from corrsieve.engine.screens.sieve.draft import Draft
from corrsieve.engine.screens.sieve.kernels.scan import STRIP
from corrsieve.measures.tiles import Tile
from corrsieve.runtime.threads import even_spans

# Columns this alike are closer to each other than to their own int8 sketches.
_ALIKE = 0.9997
_PROBES = [STRIP // 3, 2 * STRIP // 3, STRIP - 1]
_BLOCK_VALUES = 1 << 19


class _Block(NamedTuple):
    """Ascending columns that face one way. A row of `rests` is d, then -|d|²/2 and 1."""

    ids: np.ndarray
    facing: int
    rests: np.ndarray
    spread: float

    def some(self, wanted: np.ndarray) -> "_Block":
        return (
            self if wanted.all() else self._replace(ids=self.ids[wanted], rests=self.rests[wanted])
        )


class Crowds:
    """`labels` has, for the strips of each side, the crowd that they belong to or -1."""

    def __init__(self, draft: Draft, sides: list[Strips], scope: Scope) -> None:
        self._draft, self._sides, self._scope = draft, sides, scope
        tight = np.concatenate([self._are_tight(strips) for strips in sides])
        self._heads = np.concatenate([strips.ids[:, 0] for strips in sides])
        labels = np.full(len(tight), -1)
        while len(free := np.flatnonzero(tight & (labels < 0))):
            leader = self._heads[free[:1]].repeat(len(free))
            labels[free[self._alike(leader, self._heads[free])]] = labels[free[0]] = free[0]
        self.labels = np.split(labels, [len(sides[0])])[: len(sides)]

    def _alike(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.abs(self._draft.estimate(left, right).r) > _ALIKE

    def _are_tight(self, strips: Strips) -> np.ndarray:
        tight = strips.high[0] - strips.low[0] + 2 * strips.error < np.arccos(_ALIKE)
        ids = strips.ids[tight]
        alike = self._alike(ids[:, 0].repeat(len(_PROBES)), ids[:, _PROBES].ravel())
        tight[tight] = alike.reshape(-1, len(_PROBES)).all(axis=1)
        return tight

    def covers(self, rows: slice, part: slice) -> np.ndarray:
        """For each pair of a left and a right strip, whether `offer` does it."""
        own = self.labels[0][rows, None]
        return (own >= 0) & (own == self.labels[-1][part])

    def offer(self, collector: Collector) -> int:
        """Offer what matters within each crowd. Returns how many pairs those have."""
        pairs = 0
        for label in np.intersect1d(self.labels[0], self.labels[-1]).tolist():
            if label < 0:
                continue
            sides = zip(self._sides, self.labels, strict=True)
            members = [np.unique(strips.ids[labels == label]) for strips, labels in sides]
            leader = self._draft.exact_units(self._heads[label : label + 1])[0]
            blocks = [self._blocks(ids, leader) for ids in members]
            tiles = self._tiles(blocks[0], blocks[-1], collector)
            self._draft.team.map(lambda pair: self._offer(*pair, collector), tiles)
            pairs += self._scope.over(*members).pairs
        return pairs

    def _blocks(self, ids: np.ndarray, leader: np.ndarray) -> list[_Block]:
        job = self._draft.job

        def cut(span: slice) -> list[_Block]:
            units = self._draft.exact_units(ids[span])
            facing = np.where(units @ leader < 0, -1, 1)
            rests = (units * facing[:, None] - leader)[:, : job.n_rows]
            squares = np.vecdot(rests, rests)
            rests = np.column_stack([rests, -squares / 2, np.ones(len(rests))]).astype(np.float32)
            ways = [(way, facing == way) for way in np.unique(facing).tolist()]
            return [
                _Block(ids[span][at], way, rests[at], squares[at].max() ** 0.5) for way, at in ways
            ]

        runs = even_spans(len(ids), min(job.tuning.tile, _BLOCK_VALUES // job.n_rows + 1))
        return [block for blocks in self._draft.team.map(cut, runs) for block in blocks]

    def _tiles(
        self, own: list[_Block], others: list[_Block], collector: Collector
    ) -> Iterator[tuple[_Block, _Block]]:
        """The pairs of blocks that their spreads leave in doubt, which copies never do for long.

        Early columns come first, since they win ties.
        """
        facts = np.array([(each.ids[0], each.facing, each.spread) for each in others]).T
        firsts, bars = facts[0].astype(np.int64), np.full(len(others), OPEN)
        for at, block in enumerate(own):
            opposed = collector.sign * block.facing * facts[1] < 0
            best = np.where(opposed, (block.spread + facts[2]) ** 2 / 2 - 1, 1) + self._rounding(0)
            wanted = _may_matter(best, block, firsts, bars, collector)
            wanted[: at if own is others else 0] = False
            for to in np.flatnonzero(wanted):
                bars[to] = collector.bars[others[to].ids].min()
                if _may_matter(best[to], block, firsts[to], bars[to], collector):
                    yield _cropped(best[to], block, others[to], collector)

    def _rounding(self, spread: float) -> float:
        return (self._draft.job.n_rows + 16) * (2.0**-52 + 2.0**-24 * spread**2)

    def _offer(self, left: _Block, right: _Block, collector: Collector) -> None:
        swapped, facing = left.rests.copy(), left.facing * right.facing
        swapped[:, -2:] = left.rests[:, :-3:-1]
        shortfalls, radius = swapped @ right.rests.T, self._rounding(left.spread + right.spread)
        opposed = collector.sign * facing < 0
        best = -1 - float(shortfalls.min()) if opposed else 1 + float(shortfalls.max())
        if _may_matter(
            best + radius, left, right.ids[0], collector.bars[right.ids].min(), collector
        ):
            r = np.add(shortfalls, 1, dtype=np.float64)
            if self._scope.window is not None:
                r[~self._scope.allows(left.ids[:, None], right.ids)] = np.nan
            offer_tile(Tile(r if facing > 0 else -r, radius, 0), left.ids, right.ids, collector)


def _may_matter(best: Any, block: _Block, firsts: Any, bars: Any, collector: Collector) -> Any:
    """Whether a pair of `block` with blocks that have these first ids and lowest bars could."""
    own = grade(best, firsts) >= collector.bars[block.ids].min()
    return own | (grade(best, block.ids[0]) >= bars)


def _cropped(
    best: float, left: _Block, right: _Block, collector: Collector
) -> tuple[_Block, _Block]:
    """The columns of two blocks that may have a pair that matters, if none is above `best`."""
    if left is right:
        return left, right
    own, other = (
        _may_matter(best, partners, block.ids, collector.bars[block.ids], collector)
        for block, partners in ((left, right), (right, left))
    )
    # Another thread may have raised a bar since, and a tile must not be empty.
    own[0] = other[0] = True
    return left.some(own), right.some(other)
