"""One pass over the pairs of columns that are on the card together."""

import torch

from corrsieve.engine.collectors import Collector
from corrsieve.engine.job import Advance, Job
from corrsieve.engine.scope import Scope
from corrsieve.engine.screens.gpu import kernels
from corrsieve.engine.screens.gpu.selection import BYTES_PER_PAIR, Selection
from corrsieve.engine.screens.gpu.sketches import Sketches
from corrsieve.engine.screens.gpu.tiling import Block, Tiling
from corrsieve.engine.screens.gpu.units import Units

_MOST_SURVIVORS = 1 << 24


class Sweep:
    """Half of `room` is for the survivors of one block, and half for the pairs that are kept."""

    def __init__(
        self, units: Units, scope: Scope, collector: Collector, job: Job, room: float
    ) -> None:
        card, self._tiling = units.card, Tiling(scope)
        self._units, self._sign, self._window = units, collector.sign, scope.window
        self._selection = Selection(collector, self._tiling, job, card, room / 2)
        self._vectors = torch.searchsorted(units.ids, self._selection.ids)
        self._sketches = Sketches(units, self._vectors, self._selection.padding)
        self._meetings = card.send(self._tiling.starts), card.send(self._tiling.counts)
        if scope.window is not None:
            self._places = card.send(scope.places[self._tiling.ids])
        # A survivor may count for both of its columns. Those of a single tile must always fit.
        fitting = min(int(room / 2 / (2 * BYTES_PER_PAIR)), _MOST_SURVIVORS, 2 * scope.pairs)
        capacity = max(fitting, kernels.TILE**2)
        self._lefts, self._rights = (
            torch.empty(capacity, dtype=torch.int32, device=card.device) for _ in range(2)
        )

    def run(self, advance: Advance) -> int:
        """Returns the number of pairs that were checked."""
        checked, capacity = 0, len(self._lefts)
        waiting = [*self._tiling.blocks(self._sketches.codes.shape[1])][::-1]
        while waiting:
            count = self._scan(block := waiting.pop())
            if count > capacity:
                waiting += block.cut(2 * count // capacity)[::-1]
                advance(0)
            else:
                checked += self._check(count)
                advance(self._tiling.share(block))
        self._selection.finish()
        return checked

    def _scan(self, block: Block) -> int:
        """List a block's survivors, if they fit, and count them."""
        codes = self._sketches.codes
        total = torch.zeros(1, dtype=torch.int64, device=codes.device)
        kernels.launch(
            kernels.scan_tiles,
            len(block.tiles) * len(block.steps),
            codes,
            *self._sketches.limits(self._selection.bars),
            *(self._lefts, self._rights, total, len(self._lefts)),
            *(*self._meetings, self._tiling.turn),
            *(block.tiles.start, block.steps.start, len(block.steps)),
            DEPTH=codes.shape[1],
            SIGN=self._sign,
            **kernels.SCAN_SHAPE,
        )
        return int(total)

    def _check(self, count: int) -> int:
        """Check and pass on those survivors that are in the scope, and count them."""
        left, right = self._lefts[:count].long(), self._rights[:count].long()
        allowed = left < right
        if self._window is not None:
            allowed &= (self._places[left] - self._places[right]).abs() <= self._window
        places = torch.nonzero(allowed)[:, 0]
        if len(places):
            left, right = left[places], right[places]
            r = self._units.check(self._vectors[left], self._vectors[right])
            self._selection.take(left, right, r)
        return len(places)
