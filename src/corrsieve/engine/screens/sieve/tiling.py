"""Runs the tile kernel over sketched columns, one visit at a time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from corrsieve.engine.candidates import Candidates, new_output
from corrsieve.engine.scope import Scope
from corrsieve.engine.screens.sieve.bridges import Bridges
from corrsieve.engine.screens.sieve.draft import Draft
from corrsieve.engine.screens.sieve.gaps import Gaps
from corrsieve.engine.screens.sieve.kernels import scan as kernel
from corrsieve.engine.screens.sieve.kernels.scan import STRIP
from corrsieve.engine.screens.sieve.kernels.sketches import NOTES, REST, SCALE
from corrsieve.simd.arrays import aligned, padded
from corrsieve.simd.tiles import COLUMNS, ROWS, TARGET

_PANEL_BYTES = 400_000
_WIDEST_PANEL = 12 * STRIP
_NO_DIAGONAL = 1 << 40


class Lineup(NamedTuple):
    """Columns in the order that tiles take them: their rows in the sketch, and their ids."""

    slots: np.ndarray
    ids: np.ndarray


class Visit(NamedTuple):
    """A panel of right columns, the left strips to visit it, and which of its strips they visit."""

    panel: slice
    strips: np.ndarray
    visits: np.ndarray


def pair_cost(depth: int) -> float:
    """Nanoseconds for one pair in a tile."""
    return (depth + 8) / TARGET.products_per_ns


class Tiling:
    def __init__(self, draft: Draft, gaps: Gaps, bridges: Bridges, ids: np.ndarray) -> None:
        self.draft, self.bridges, self._ids, self._signed = draft, bridges, ids, not gaps.usual
        self.sketch = sketch = bridges.sketch(draft, ids, bridges.whole and gaps.usual > 0)
        gaps.widen(sketch.notes, ids)
        fitting = _PANEL_BYTES // (len(sketch.planes) * bridges.depth)
        # A panel is whole strips, or else a whole number of panels make a strip.
        narrow = STRIP // 2 if fitting >= STRIP // 2 else COLUMNS
        self.panel_width = min(_WIDEST_PANEL, fitting // STRIP * STRIP) or narrow

    def line_up(self, strips: np.ndarray, count: int) -> Lineup:
        """Put like notes together in each strip, since a tile is first tested by its largest."""
        notes = self.sketch.notes
        keys = notes[:, SCALE]
        if not self.bridges.whole:
            keys = np.rint(8 * np.log(keys / np.float32(self.bridges.finest_step))) + notes[:, REST]
        keys = keys[strips].astype(np.float32)
        keys.ravel()[count:] = np.inf
        slots = np.take_along_axis(strips, np.argsort(keys, axis=1), axis=1).ravel()[:count]
        return Lineup(slots, self._ids[slots])

    def pack(self, lineup: Lineup, panel: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Some columns as tiles take them: interleaved sketches, their notes and their ids."""
        planes, ids = self.sketch.planes, lineup.ids[panel]
        width = padded(len(ids), COLUMNS)
        words = aligned((len(planes), width // COLUMNS, planes.shape[2] // 4, COLUMNS), np.uint32)
        notes = aligned((NOTES + 1, width), np.float32)
        kernel.pack_panel(
            planes.view(np.uint32), self.sketch.notes, lineup.slots[panel], (words, notes)
        )
        return words, notes, ids

    def run(
        self,
        left: Lineup,
        right: Lineup,
        visit: Visit,
        scope: Scope,
        bars: np.ndarray,
        sign: int,
        batch: int,
        offer: Callable[[Candidates], None] | None,
    ) -> np.ndarray:
        """Offer a visit's candidates about `batch` at a time, or only count survivors."""
        words, notes, ids = self.pack(right, visit.panel)
        out = new_output(batch + ROWS * len(ids))
        state, scratch = np.zeros(kernel.COUNTERS, np.int64), kernel.new_scratch()
        place = visit.strips, visit.visits, visit.panel.start if left is right else _NO_DIAGONAL
        rule = bars, sign, sign * self._signed, 1 + 8 * self.bridges.square_error, offer is None
        operands = (
            tuple(self.sketch),
            tuple(left),
            (words, notes, ids),
            place,
            rule,
            scope.rule,
            self.draft.table,
        )
        while state[kernel.CURSOR] < len(visit.strips) * STRIP:
            count = kernel.scan(*operands, scratch, state, out)
            if count and offer:
                found = Candidates.of(*(array[:count] for array in out))
                offer(self.draft.sifted(found, bars, sign))
        return state
