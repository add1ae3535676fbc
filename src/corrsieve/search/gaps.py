"""How far a partner's gaps can move a column's correlations.

A partner with g gaps removes at most the column's g largest squares, E in all, from its unit
length, and centring on the N rows left removes at most another E·g/N. So the product of the
zero-filled columns still bounds r, once each is divided by the length that it is sure to keep.
Columns with more gaps than is usual in their table are *loose*: no bound is tried on them.
"""

import numpy as np

from corrsieve.kernels.formulas import chord_of
from corrsieve.kernels.sketches import CHORD, REST, SCALE
from corrsieve.search.bridges import Sketch
from corrsieve.search.draft import Draft

_LOOSE_SHARE = 0.02
_TYPICAL_CHORD = 0.005
_ANY_CHORD = 2.0


def usual_gaps(draft: Draft, ids: np.ndarray) -> int:
    """The number of gaps that all but a few columns stay within."""
    gaps = draft.facts["gaps"][ids]
    return int(np.quantile(gaps, 1 - _LOOSE_SHARE, method="higher")) if gaps.any() else 0


def allow_for_gaps(sketch: Sketch, draft: Draft, ids: np.ndarray, usual: int) -> None:
    """Widen the notes so that they bound r on the rows that each pair shares."""
    notes, facts, n_rows = sketch.notes, draft.facts[ids], draft.job.n_rows
    loose = facts["gaps"] > usual
    if usual:
        removed = (_largest_part(draft, ids, usual) * facts["inverse_length"] + facts["chord"]) ** 2
        recentred = removed * usual / max(n_rows - 2 * usual, 1) * draft.job.centre
        kept = np.sqrt(np.maximum(1 - removed - recentred, 1e-6))
        # The product of two of these is at least the sum of the two chords.
        rounding = (notes[:, CHORD] + _TYPICAL_CHORD) ** 2 / _TYPICAL_CHORD
        notes[:, SCALE] /= kept
        notes[:, REST] = np.sqrt(recentred + rounding) / kept
        drift = usual * n_rows**0.5 * facts["drift"] * facts["inverse_length"]
        notes[:, CHORD] = chord_of(np.minimum(drift * (1 + facts["chord"]) / kept, 1))
        loose |= kept <= 1e-3
    notes[loose, CHORD] = _ANY_CHORD


def _largest_part(draft: Draft, ids: np.ndarray, count: int) -> np.ndarray:
    """The length of the `count` largest values of each draft."""

    def measure(span: slice) -> np.ndarray:
        # The mark of a gap is its own absolute value, and so sorts first.
        sizes = np.abs(draft.values[ids[span]])
        sizes.partition(-count, axis=1)
        largest = np.maximum(sizes[:, -count:], 0).astype(np.float64)
        return np.sqrt(np.vecdot(largest, largest))

    return np.concatenate(
        draft.team.map(measure, draft.team.split(len(ids), 10 * draft.job.n_rows))
    )
