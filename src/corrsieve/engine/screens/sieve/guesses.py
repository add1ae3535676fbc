"""A first bar for each column, near its last one, from a sample of partners.

The j-th best of a share of the partners is seldom above the k-th best of them all. The few columns
for which it was are searched again, so no result depends on the guess.
"""

import math
from typing import NamedTuple

import numpy as np

from corrsieve.engine.collectors import Collector
from corrsieve.engine.grades import CLOSED
from corrsieve.engine.scope import Scope
from corrsieve.engine.screens.sieve.kernels.scan import new_scratch, sample_peaks
from corrsieve.engine.screens.sieve.kernels.sketches import CHORD
from corrsieve.engine.screens.sieve.tiling import Lineup, Tiling, pair_cost
from corrsieve.engine.tuning import Tuning
from corrsieve.runtime.threads import spans
from corrsieve.simd.tiles import ROWS, SLOWNESS
from corrsieve.tables.source import sample_of

_SHARES = 2.0 ** -np.arange(2, 8)
# With this many groups for each place, the best j seldom share a group.
_GROUPS_PER_PLACE = 4
_PEAK_VALUES = 1 << 18


class Sampling(NamedTuple):
    """Each column's bar is its `place`-th best among `size` partners."""

    size: int
    place: int


def choose_sampling(scope: Scope, quota: int, n_rows: int, tuning: Tuning) -> Sampling | None:
    """The sample that costs least, with the survivors that its bars let through."""
    partners, choices = len(scope.sides[-1]), []
    survivor = 2 * (tuning.estimate_cost(n_rows, gappy=False) + tuning.hit_cost) * SLOWNESS / 2
    for share in _SHARES if scope.window is None else ():
        hits = quota * share
        spread = tuning.guess_margin * math.sqrt(hits * (1 - share))
        place, size = max(1, math.ceil(min(hits + 0.8 * spread + 1, quota))), int(share * partners)
        if size >= ROWS * (place + 1) * 2:
            cost = size * pair_cost(n_rows + 16) + survivor * place / share
            choices.append((cost, Sampling(size, place)))
    return min(choices)[1] if choices else None


def guess_bars(tiling: Tiling, scope: Scope, collector: Collector, sampling: Sampling) -> None:
    """`tiling` has whole sketches of the scope's columns, in the order of its ids."""
    ids, team, notes = scope.ids, tiling.draft.team, tiling.sketch.notes
    owners = np.flatnonzero(collector.bars[scope.left] < CLOSED)
    sample = sample_of(np.arange(len(ids) - len(scope.sides[-1]), len(ids)), sampling.size, seed=3)
    # Neighbouring columns are often alike, and would hide each other in one group.
    sample = np.random.default_rng(0).permutation(sample)
    groups = min(_GROUPS_PER_PLACE * (sampling.place + 1), len(sample) // ROWS)
    # A column of the sample meets itself.
    places = sampling.place - 1 + np.isin(owners, sample)

    def guess(panel: slice) -> np.ndarray:
        packed = tiling.pack(Lineup(owners, ids[owners]), panel)
        peaks = np.full((groups, packed[1].shape[1]), -2, np.float32)
        operands = tuple(tiling.sketch), (sample, ids[sample]), packed, collector.sign
        sample_peaks(*operands, collector.bars, new_scratch(), peaks)
        best = np.sort(peaks.T[: len(packed[2])], axis=1)
        return best[np.arange(len(best)), -1 - places[panel]]

    width = min(tiling.panel_width, _PEAK_VALUES // groups + 1, len(owners) // (4 * team.size) + 64)
    strengths = np.concatenate([np.empty(0), *team.map(guess, spans(len(owners), width))])
    # Where partners tie, the rounding of the sketches would put half of the guesses too high.
    rounding = 4 * np.minimum(notes[owners, CHORD], 0.1) / tiling.draft.job.n_rows**0.5
    collector.guess(ids[owners], strengths - rounding - 1e-3)
