"""The rotation that merges two columns. This module does not import Numba."""

import math
from typing import Any

import numpy as np

# One level of a tree. `deviation` and `remainder` are the standard deviations of the output that
# stays and of the one that retires.
MERGE = np.dtype(
    [
        ("stays", np.int64),
        ("retires", np.int64),
        ("r", np.float64),
        ("angle", np.float64),
        ("deviation", np.float64),
        ("remainder", np.float64),
    ]
)

_TIE = 1e-12


def rotation(
    first: int, second: int, r: float, deviations: Any
) -> tuple[tuple[int, int, float, float, float, float], float, float]:
    """Decorrelate two columns, by at most 45°, so that the one with more variance keeps more.

    Returns the fields of a `MERGE`, and the weights of the unit columns that stay and retire in
    the new unit column. Only the ratio of the deviations is squared, so no scale overflows.
    """
    stays, retires = min(first, second), max(first, second)
    if deviations[retires] * (1 - _TIE) > deviations[stays]:
        stays, retires = retires, stays
    ratio = deviations[retires] / deviations[stays]
    excess = (1 - ratio) * (1 + ratio) if ratio < 1 - _TIE else 0.0
    # Between equal variances, an r of pure rounding error would turn a full 45°.
    angle = 0.5 * math.atan2(2 * r * ratio, excess) if excess or abs(r) > _TIE / 2 else 0.0
    own, other = math.cos(angle), math.sin(angle) * ratio
    growth = math.sqrt(own * own + other * other + 2 * own * other * r)
    remainder = deviations[retires] * math.sqrt((1 - r) * (1 + r)) / growth
    merge = stays, retires, r, angle, deviations[stays] * growth, remainder
    return merge, own / growth, other / growth
