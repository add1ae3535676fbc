"""A scope's columns in tiles, and the order in which tiles meet."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from corrsieve.engine.scope import Scope
from corrsieve.engine.screens.gpu.kernels import TILE
from corrsieve.runtime.threads import even_spans

# Neighbouring tiles meet nearly the same others. So many bytes of those stay in a card's cache.
_CACHED_BYTES = 16 << 20
# So many programs keep a card busy.
_BUSY = 4096
# The first step is taken in pieces that end here, so that a bar is found from few pairs.
_FIRST_TILES = 1, 32


class Block(NamedTuple):
    """Some steps of some left tiles, which are one launch of the kernel."""

    tiles: range
    steps: range

    def cut(self, count: int) -> list[Self]:
        """Up to `count` pieces, and at least two unless it is a single step of a single tile."""
        field, whole = ("steps", self.steps) if len(self.steps) > 1 else ("tiles", self.tiles)
        pieces = even_spans(len(whole), max(1, len(whole) // count))
        return [self._replace(**{field: whole[piece]}) for piece in pieces]


class Tiling:
    """Columns lie in *slots*: side by side, by place within a side, and padded to full tiles.

    At each step below `counts[t]`, left tile t meets tile `starts[t]` + (step + `turn`·t) mod
    `counts[t]`. The turn gives every column of a rectangle some partners early. A pair of the scope
    is met exactly once with its earlier slot on the left. Pairs outside it may be met too.
    """

    def __init__(self, scope: Scope) -> None:
        sides = scope.sides
        if scope.window is not None:
            sides = [side[np.argsort(scope.places[side], kind="stable")] for side in sides]
        padded = [np.pad(side, (0, -len(side) % TILE), "edge") for side in sides]
        self.ids = np.concatenate(padded, dtype=np.int64)
        self.padding = np.concatenate(
            [np.arange(len(full)) >= len(side) for full, side in zip(padded, sides, strict=True)]
        )
        own, others = padded[0].reshape(-1, TILE), padded[-1].reshape(-1, TILE)
        starts, stops = np.zeros(len(own), int), np.full(len(own), len(others))
        if scope.window is not None:
            places, window = scope.rule
            starts = places[others[:, -1]].searchsorted(places[own[:, 0]] - window)
            stops = places[others[:, 0]].searchsorted(places[own[:, -1]] + window, "right")
        self.turn = int(scope.right is not None)
        starts = starts if self.turn else np.arange(len(own))
        self.counts = (stops - starts).astype(np.int32)
        self.starts = (starts + self.turn * len(own)).astype(np.int32)

    def blocks(self, depth: int) -> Iterator[Block]:
        """Each is at most as large as all before it, so bars rise before most of the work."""
        tiles, end = len(self.counts), int(self.counts.max())
        edges = [0, *(edge for edge in _FIRST_TILES if edge < tiles), tiles]
        yield from (Block(range(*ends), range(1)) for ends in pairwise(edges))
        start, most = 1, max(_CACHED_BYTES // (TILE * depth), _BUSY // tiles, 8)
        while start < end:
            busy, stop = np.flatnonzero(self.counts > start), min(2 * start, start + most, end)
            yield Block(range(busy[0], busy[-1] + 1), range(start, stop))
            start = stop

    def share(self, block: Block) -> float:
        """The part of all the work that a block is."""
        left = self.counts[block.tiles.start : block.tiles.stop] - block.steps.start
        return float(left.clip(0, len(block.steps)).sum() / self.counts.sum())
