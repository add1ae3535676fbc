"""Pairs are ranked by one integer. NumPy code and compiled code share these formulas."""

from typing import Any

import numpy as np

STEPS = 1e12
PARTNER_BITS = 23
LAST_PARTNER = (1 << PARTNER_BITS) - 1
OPEN = -int(1.05 * STEPS) << PARTNER_BITS
CLOSED = -OPEN
SIGNS = {"both": 0, "positive": 1, "negative": -1}
THRESHOLD_TOLERANCE = 1e-12


def grade(strength: Any, partner: Any) -> Any:
    """One integer that orders pairs by strength to 12 decimals, and then by the earlier partner.

    A *bar* is the grade that a pair must reach. Being one word, it can be read while another
    thread raises it. `OPEN` is below every grade and `CLOSED` is above.
    """
    steps = np.int64(np.rint(np.maximum(np.minimum(strength, 1.0), -1.0) * STEPS))
    return (steps << PARTNER_BITS) + (LAST_PARTNER - np.minimum(partner, LAST_PARTNER))


def reach(bar: Any) -> Any:
    """The longest chord between two columns whose pair can reach `bar`."""
    return np.sqrt(np.maximum(2.0 - 2.0 * ((bar >> PARTNER_BITS) - 1) / STEPS, 0.0))


def strength_of(r: Any, sign: int) -> Any:
    """What pairs are ranked by: |r| for a `sign` of 0, and otherwise `sign` times r."""
    return sign * r if sign else abs(r)


def renumbered(bars: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """The bars of some ascending columns, for partners that are counted among those alone."""
    bars = bars[ids]
    partners = LAST_PARTNER - (bars & LAST_PARTNER)
    return bars + np.where(partners < LAST_PARTNER, partners - ids.searchsorted(partners), 0)
