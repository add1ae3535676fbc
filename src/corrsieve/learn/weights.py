"""The redundancy weights as every model learns them, and the choice of their strength."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import sparse

from corrsieve.errors import InputError
from corrsieve.learn.inputs import checked_number
from corrsieve.queries.scores import redundancy

Strength = float | Literal["auto"]

# A gain is clear beyond this many standard errors, if it is also this share of the loss.
_CLEAR_ERRORS, _CLEAR_SHARE = 2.0, 0.005


class Weights(NamedTuple):
    """For each column: its weight at strength 0, its C² without copies, and its first copy."""

    shares: np.ndarray
    c2: np.ndarray
    copy_of: np.ndarray

    def at(self, strength: float) -> np.ndarray:
        return self.shares / self.c2**strength

    @property
    def distinct(self) -> np.ndarray:
        """The first of each set of copies that has a weight."""
        return np.flatnonzero(np.bincount(self.copy_of, self.shares))


def column_weights(values: Any, sample_weight: np.ndarray, n_jobs: int | None) -> Weights:
    """For an array or a sparse matrix, which may have gaps."""
    n_rows, width = values.shape
    if n_rows < 2:
        return Weights(np.zeros(width), np.ones(width), np.arange(width))
    unequal = None if (sample_weight == sample_weight[0]).all() else sample_weight
    scores = redundancy(values, sample_weight=unequal, n_jobs=n_jobs)
    shares, unscored = scores.weights_at(0), np.flatnonzero(scores.copies == 0)
    c2 = np.divide(shares, scores.weights, out=np.ones(width), where=shares > 0)
    weights = Weights(shares, c2, scores.copy_of.copy())

    # A column with one value, or too few, has no r. But where its gaps are may be the signal.
    gaps = values[:, unscored]
    gaps = gaps != gaps
    if gaps.sum():
        typical = np.median(c2[weights.distinct]) if shares.any() else 1
        gaps = gaps.astype(np.float32 if sparse.issparse(gaps) else np.uint8)
        by_gaps = column_weights(gaps, sample_weight, n_jobs)
        weights.shares[unscored] = by_gaps.shares
        weights.c2[unscored] = np.maximum(by_gaps.c2, typical)
        weights.copy_of[unscored] = unscored[by_gaps.copy_of]
    return weights


def checked_strength(strength: Any) -> float | None:
    """The strength, or None if it is to be chosen."""
    if isinstance(strength, str) and strength == "auto":
        return None
    try:
        return checked_number("strength", strength, 0, 1)
    except InputError:
        raise InputError(
            f"strength must be a number from 0 to 1 or 'auto', not {strength!r}"
        ) from None


def choose_strength(losses_at: Callable[[float], np.ndarray], row_weights: np.ndarray) -> float:
    """0, unless 0.5 or 1 clearly lowers the held-out losses of the rows. NaN is no loss known."""
    first, choice, best = losses_at(0.0), 0.0, 0.0
    known = ~np.isnan(first) & (row_weights > 0)
    if np.count_nonzero(known) < 3:
        return choice
    shares = row_weights[known] / row_weights.max()
    shares /= shares.sum()
    for strength in (0.5, 1.0):
        gains = (first - losses_at(strength))[known]
        # Where half the strength does not help, all of it is not worth the time of a trial.
        if (gain := shares @ gains) <= best:
            break
        best, error = gain, np.linalg.norm(shares * (gains - gain))
        if gain > max(_CLEAR_ERRORS * error, _CLEAR_SHARE * (shares @ first[known])):
            choice = strength
    return choice
