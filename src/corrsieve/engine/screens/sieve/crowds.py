"""Among near copies, rounded columns tell no pair from another, so they get float64 tiles."""

import numpy as np

from corrsieve.engine.collectors import Collector
from corrsieve.engine.grades import LAST_PARTNER, grade
from corrsieve.engine.scope import Scope
from corrsieve.engine.screens.blas import offer_tile
from corrsieve.engine.screens.sieve.band import Strips
from corrsieve.engine.screens.sieve.draft import Draft
from corrsieve.engine.screens.sieve.kernels.scan import STRIP
from corrsieve.measures.tiles import Tile

# Columns this alike are closer to each other than to their own int8 sketches.
_ALIKE = 0.9997
_PROBES = [STRIP // 3, 2 * STRIP // 3, STRIP - 1]


class Crowds:
    def __init__(
        self, draft: Draft, left: Strips, right: Strips, scope: Scope, collector: Collector
    ) -> None:
        self._scope = scope
        self._draft, self._left, self._right, self._collector = draft, left, right, collector
        own = self._are_tight(left)
        self._tight = own, own if right is left else self._are_tight(right)
        self.exist = all(tight.any() for tight in self._tight)

    def _alike(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.abs(self._draft.estimate(left, right).r) > _ALIKE

    def _are_tight(self, strips: Strips) -> np.ndarray:
        tight = strips.high[0] - strips.low[0] + 2 * strips.error < np.arccos(_ALIKE)
        ids = strips.ids[tight]
        alike = self._alike(ids[:, 0].repeat(len(_PROBES)), ids[:, _PROBES].ravel())
        tight[tight] = alike.reshape(-1, len(_PROBES)).all(axis=1)
        return tight

    def take_over(self, strips: np.ndarray, first: int, visits: np.ndarray) -> int:
        """Do, and clear, the visits within a crowd. Returns how many pairs they had.

        `visits` are from the left `strips` to the right ones from `first` on.
        """
        draft, collector = self._draft, self._collector
        # Once a bar is at 1, the kernel's tie-break by position rules pairs out sooner.
        open_to_all = collector.weakest(self._left.ids[strips]) < grade(1.0, LAST_PARTNER)
        tight = self._tight[0][strips] & open_to_all, self._tight[1][first:][: visits.shape[1]]
        rows, parts = np.nonzero(visits & np.outer(*tight))
        alike = self._alike(self._left.ids[strips[rows], 0], self._right.ids[first + parts, 0])
        visits[rows[alike], parts[alike]] = False
        radius, pairs = (draft.job.n_rows + 16) * 2.0**-52, 0
        columns = {part: self._units(self._right, first + part) for part in set(parts[alike])}
        for row in np.unique(rows[alike]):
            left, x = self._units(self._left, strips[row])
            for right, y in map(columns.__getitem__, parts[alike & (rows == row)]):
                r = x @ y.T
                if self._scope.window is not None:
                    r[~self._scope.allows(left[:, None], right)] = np.nan
                offer_tile(Tile(r, radius, 0), left, right, collector)
                pairs += len(left) * len(right)
        return pairs

    def _units(self, strips: Strips, strip: int) -> tuple[np.ndarray, np.ndarray]:
        ids = np.unique(strips.ids[strip])
        return ids, self._draft.exact_units(ids)
