"""Arithmetic that NumPy code and compiled code share. This module does not import Numba.

Errors are measured as chords: distances between unit vectors. Two columns with correlation r
are a chord of sqrt(2 - 2r) apart, so the triangle inequality turns errors into bounds on r.
"""

from typing import Any

import numpy as np

STEPS = 1e12
PARTNER_BITS = 23
LAST_PARTNER = (1 << PARTNER_BITS) - 1
OPEN = -int(1.05 * STEPS) << PARTNER_BITS
CLOSED = -OPEN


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


def chord_of(sine: Any) -> Any:
    """At least the chord by which a vector turns when `sine` times its length is added to it."""
    return sine + sine * sine * sine


def radius_of(r: Any, chord: Any) -> Any:
    """How far a correlation can be from `r` once its two columns turn by `chord` in all."""
    return chord * (np.sqrt(np.maximum(2.0 - 2.0 * np.abs(r), 0.0)) + 0.5 * chord)


# The most that ranking again without one row can bend n ranks is RANK_DRIFT · sqrt(n).
RANK_DRIFT = 12**-0.5
