"""Two columns are at least as far apart as their angles to a bridge, or as their places on a globe.

The globe has one bridge as its pole. A second bridge gives each column a longitude.
"""

import numpy as np

from corrsieve.engine.candidates import stable_order
from corrsieve.engine.grades import grade
from corrsieve.engine.scope import Scope
from corrsieve.engine.screens.sieve.bridges import random_signs
from corrsieve.engine.screens.sieve.draft import Draft
from corrsieve.engine.screens.sieve.gaps import Gaps
from corrsieve.engine.screens.sieve.kernels.scan import STRIP
from corrsieve.engine.screens.sieve.kernels.sketches import survey

_POWER_STEPS = 3
_FRAGILE_SHARE = 0.05
# The arccosine of a rounded cosine is coarse.
_ANGLE_ERROR = 1e-6


def survey_columns(draft: Draft, sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each draft's angle to the sample's main direction and its longitude, and its signature.

    A column that points away from the pole is negated first.
    """
    count, height = draft.values.shape
    bridges = np.zeros((2, height), np.int16)
    bridges[:, : draft.job.n_rows] = np.rint(_main_directions(draft.units(sample)) * 32_000)
    products, signatures = np.empty((count, 2)), np.empty(count, np.int64)
    signs = random_signs(height)
    draft.map(
        lambda at: survey(
            draft.values[at], draft.facts[at], bridges, signs, products[at], signatures[at]
        ),
        0.1 * height + 10,
    )
    # Rounding bent the bridges, so take coordinates on an orthonormal pair in their plane.
    gram = np.matmul(bridges, bridges.T, dtype=np.float64) + np.diag([1e-9, 1])
    up, across = np.linalg.inv(np.linalg.cholesky(gram)) @ products.T
    rest = np.sqrt(np.maximum(1 - up * up - across * across, 0))
    longitudes = np.arctan2(rest, np.where(up < 0, -across, across))
    return np.stack([np.arccos(np.minimum(np.abs(up), 1)), longitudes]), signatures.view(np.uint64)


def _main_directions(units: np.ndarray) -> np.ndarray:
    directions = units[[0, -1]].T
    for _ in range(_POWER_STEPS):
        directions = np.linalg.qr(units.T @ (units @ directions))[0]
    return directions.T


class Strips:
    """Columns in belts of like angles, each in the order of longitude, cut into strips of `STRIP`.

    Where gaps are usual, angles prove nothing. The columns that gaps can change most then come
    last, so that they spoil few tiles. Under a window, columns keep the order of their places.

    Attributes
    ----------
    slots : ndarray of shape (n_strips, STRIP)
        Places in `ids`. The last strip is filled up with its last column.
    low, high : ndarray of shape (2, n_strips)
        The angles and longitudes of a strip's drafts lie between these.
    error : ndarray of shape (n_strips,)
        The largest angle between a column and its draft. A loose column can be anywhere.
    """

    def __init__(
        self, draft: Draft, ids: np.ndarray, angles: np.ndarray, gaps: Gaps, scope: Scope
    ) -> None:
        self.count, angles = len(ids), angles[:, ids]
        if scope.window is None:
            keys = angles[0]
            if gaps.usual:
                kept = gaps.kept[ids]
                keys = np.where(kept < np.quantile(kept, _FRAGILE_SHARE), 3 - kept, keys)
            keys = np.where(gaps.loose[ids], 3 + draft.facts["gaps"][ids] / draft.job.n_rows, keys)
            order = stable_order(keys * (1 << 28))
            self.starts = keys[order[::STRIP]]
            placed = order[: np.count_nonzero(keys < 2)]
            placed[:] = placed[_by_longitude(angles[:, placed])]
        else:
            order = np.argsort(scope.places[ids], kind="stable")
            self.starts = scope.places[ids[order[::STRIP]]]
        filled = np.concatenate([order, order[-1:].repeat(-len(ids) % STRIP)])
        self.slots = filled.reshape(-1, STRIP)
        self.ids = ids[self.slots]
        angles = angles[:, self.slots]
        self.low, self.high = angles.min(axis=2), angles.max(axis=2)
        # An angle is at most π/2 times its chord.
        self.error = 1.6 * draft.facts["chord"][self.ids].max(axis=1) + _ANGLE_ERROR
        useless = gaps.usual > 0 or not draft.job.tuning.band
        self.error[gaps.loose[self.ids].any(axis=1) | useless] = np.pi
        self.first = self.ids.min(axis=1)

    def __len__(self) -> int:
        return len(self.slots)


def _by_longitude(globe: np.ndarray) -> np.ndarray:
    """The order within belts, for ascending angles. Belts are cut so that strips are squarish."""
    count, (angles, longitudes) = globe.shape[1], globe[:, :: globe.shape[1] // 256 + 1]
    if count < 16 * STRIP:
        return np.arange(count)
    shape = longitudes.std() * np.sin(angles).mean() / (angles.std() + 1e-6)
    belt = STRIP * max(1, round((shape * count / STRIP) ** 0.5))
    return stable_order((np.arange(count) // belt << 24) + (globe[1] * (1 << 22)).astype(int))


def may_meet(
    left: Strips, rows: slice, row_bars: np.ndarray, right: Strips, part: slice, bars: np.ndarray
) -> np.ndarray:
    """For each pair of strips, whether any pair of their columns could reach its bar."""
    low, high = left.low[:, rows, None], left.high[:, rows, None]
    other_low, other_high = right.low[:, None, part], right.high[:, None, part]
    apart = np.cos(np.maximum(np.maximum(low - other_high, other_low - high), 0))
    cosine = apart[0] - np.sin(low[0]) * np.sin(other_low[0]) * (1 - apart[1])
    direct = np.arccos(np.maximum(cosine, -1))
    negated = np.pi - high[0] - other_high[0]
    angle = np.minimum(direct, negated) - left.error[rows, None] - right.error[part]
    best = np.cos(np.maximum(angle, 0))
    wanted = grade(best, right.first[part]) >= row_bars[:, None]
    return wanted | (grade(best, left.first[rows, None]) >= bars)
