"""Errors are measured as chords: distances between unit vectors.

Two columns with correlation r are a chord of sqrt(2 - 2r) apart, so the triangle inequality turns
errors into bounds on r. NumPy code and compiled code share these formulas.
"""

from typing import Any

import numpy as np


def chord_of(sine: Any) -> Any:
    """At least the chord by which a vector turns when `sine` times its length is added to it."""
    return sine + sine * sine * sine


def refit_move(lost: Any, own: Any, partner: Any) -> Any:
    """How far fitting again can move a unit residual that loses the squares `lost` to a partner.

    `own` and `partner` are the leverages of the two columns' gaps.
    """
    # The margins allow for rounding, and keep the move large where the rows left lose rank.
    return np.sqrt(1.001 * lost * partner / np.maximum(0.999999 - own - partner, 1e-60))


def radius_of(r: Any, chord: Any) -> Any:
    """How far a correlation can be from `r` once its two columns turn by `chord` in all."""
    return chord * (np.sqrt(np.maximum(2.0 - 2.0 * np.abs(r), 0.0)) + 0.5 * chord)
