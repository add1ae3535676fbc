"""How far a partner's gaps can move a column's correlations.

A partner with g gaps removes at most the column's g largest squares, E in all, from its unit
length, and centring on the N rows left removes at most another E·g/N. So the product of the
zero-filled columns still bounds r, once each is divided by the length that it is sure to keep.
Columns with more gaps than is usual in their table are *loose*: no bound is tried on them.
"""

from collections.abc import Sequence

import numpy as np

from corrsieve.engine.screens.sieve.draft import Draft
from corrsieve.engine.screens.sieve.kernels.sketches import CHORD, REST, SCALE
from corrsieve.measures.chords import chord_of, refit_move

# Between these shares of the columns are loose: the lower while the gaps allowed for stay few.
_MOST_LOOSE, _FEWEST_LOOSE = 0.02, 0.002
_FEW_GAPS = 0.025
_ANY_CHORD = 2.0


class Gaps:
    """What each column must allow for, by id.

    Attributes
    ----------
    usual : int
        The most gaps that a column can have without being loose.
    kept : ndarray
        The length that a column is sure to keep beside a partner that is not loose.
    """

    def __init__(self, draft: Draft, sides: Sequence[np.ndarray]) -> None:
        self._facts, self._n_rows = facts, n_rows = draft.facts, draft.job.n_rows
        self.usual = usual = max(_usual(facts["gaps"][side], n_rows) for side in sides)
        self.loose = facts["gaps"] > usual
        if usual:
            removed = (_largest_part(draft, usual) * facts["inverse_length"] + facts["chord"]) ** 2
            self._recentred = (
                removed * usual / max(n_rows - 2 * usual, 1) * draft.job.measure.centre
            )
            self.kept = np.sqrt(np.maximum(1 - removed - self._recentred, 1e-6))
            self.loose |= self.kept <= 1e-3
            leverage = facts["leverage"]
            most = max(
                np.quantile(leverage[side], 1 - _MOST_LOOSE, method="higher") for side in sides
            )
            self._refitted = refit_move(removed, leverage, most)
            self.loose |= leverage > most

    def widen(self, notes: np.ndarray, ids: np.ndarray) -> None:
        """Make the notes of sketches bound |r| on the rows that each pair shares."""
        if self.usual:
            facts, kept = self._facts[ids], self.kept[ids]
            # The root of the product of two of these is at least the sum of the two chords.
            typical = np.median(notes[:, CHORD])
            rounding = (np.maximum(notes[:, CHORD], typical) + typical) ** 2 / (2 * typical)
            notes[:, SCALE] /= kept
            notes[:, REST] = np.sqrt(notes[:, REST] ** 2 + self._recentred[ids] + rounding) / kept
            drift = self.usual * self._n_rows**0.5 * facts["drift"] * facts["inverse_length"]
            moved = drift * (1 + facts["chord"]) + self._refitted[ids]
            notes[:, CHORD] = chord_of(np.minimum(moved / kept, 1))
        notes[self.loose[ids], CHORD] = _ANY_CHORD


def _usual(gaps: np.ndarray, n_rows: int) -> int:
    if not gaps.any():
        return 0
    least, most = np.quantile(gaps, [1 - _MOST_LOOSE, 1 - _FEWEST_LOOSE], method="higher")
    return int(np.clip(_FEW_GAPS * n_rows, least, most))


def _largest_part(draft: Draft, count: int) -> np.ndarray:
    """The length of the `count` largest values of each draft."""

    def measure(span: slice) -> np.ndarray:
        # The mark of a gap is its own absolute value, and so sorts first.
        sizes = np.abs(draft.values[span])
        sizes.partition(-count, axis=1)
        largest = np.maximum(sizes[:, -count:], 0).astype(np.float64)
        return np.sqrt(np.vecdot(largest, largest))

    return np.concatenate(draft.map(measure, 10 * draft.job.n_rows))
