"""The one-bridge bound: two columns are at least as far apart as their angles to a bridge."""

import numpy as np

from corrsieve.kernels.formulas import grade
from corrsieve.kernels.scan import STRIP
from corrsieve.kernels.sketches import survey
from corrsieve.search.bridges import random_signs
from corrsieve.search.candidates import stable_order
from corrsieve.search.draft import Draft
from corrsieve.search.gaps import Gaps

_POWER_STEPS = 3
_FRAGILE_SHARE = 0.05


def survey_columns(draft: Draft, sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's angle to the sample's main direction, ignoring sign, and its signature."""
    units = draft.units(sample)
    direction = units[0]
    for _ in range(_POWER_STEPS):
        direction = (units @ direction) @ units
        direction /= np.linalg.norm(direction)
    count, height = draft.values.shape
    bridge = np.zeros(height, np.int16)
    bridge[: len(direction)] = np.rint(direction * 32_000)
    cosines, signatures, signs = np.empty(count), np.empty(count, np.int64), random_signs(height)
    draft.team.map(
        lambda at: survey(
            draft.values[at], draft.facts[at], bridge, signs, cosines[at], signatures[at]
        ),
        draft.team.split(count, 0.1 * height + 10),
    )
    return np.arccos(np.minimum(np.abs(cosines), 1)), signatures.view(np.uint64)


class Strips:
    """Columns in the order of their angles, cut into strips of `STRIP`.

    Where gaps are usual, angles prove nothing. The columns that gaps can change most then come
    last, so that they spoil few tiles.

    Attributes
    ----------
    slots : ndarray of shape (n_strips, STRIP)
        Places in `ids`. The last strip is filled up with its last column.
    low, high : ndarray of shape (n_strips,)
        The true angles of a strip lie between these. Loose columns can have any.
    """

    def __init__(self, draft: Draft, ids: np.ndarray, angles: np.ndarray, gaps: Gaps) -> None:
        self.count = len(ids)
        keys = angles[ids]
        if gaps.usual:
            kept = gaps.kept[ids]
            keys = np.where(kept < np.quantile(kept, _FRAGILE_SHARE), 3 - kept, keys)
        keys = np.where(gaps.loose[ids], 3 + draft.facts["gaps"][ids] / draft.job.n_rows, keys)
        loose = gaps.loose[ids] | (gaps.usual > 0)
        order = stable_order(keys * (1 << 28))
        self.slots = np.concatenate([order, order[-1:].repeat(-len(ids) % STRIP)]).reshape(
            -1, STRIP
        )
        self.ids = ids[self.slots]
        # An angle is at most π/2 times its chord, and the arccosine of a rounded cosine is coarse.
        error = np.where(loose, np.pi, 1.6 * draft.facts["chord"][ids] + 1e-7)
        self.low = (angles[ids] - error)[self.slots].min(axis=1)
        self.high = (angles[ids] + error)[self.slots].max(axis=1)
        self.middle = keys[self.slots[:, STRIP // 2]]
        self.first = self.ids.min(axis=1)

    def __len__(self) -> int:
        return len(self.slots)


def may_meet(
    left: Strips, rows: slice, row_bars: np.ndarray, right: Strips, part: slice, bars: np.ndarray
) -> np.ndarray:
    """For each pair of strips, whether any pair of their columns could reach its bar."""
    apart = np.maximum(
        left.low[rows, None] - right.high[part], right.low[part] - left.high[rows, None]
    )
    best = np.cos(np.maximum(apart, 0))
    wanted = grade(best, right.first[part]) >= row_bars[:, None]
    return wanted | (grade(best, left.first[rows, None]) >= bars)
