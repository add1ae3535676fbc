"""Which rows each tree of a forest sees, and how much each of them weighs."""

from numbers import Integral
from typing import Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.learn.inputs import checked_count, checked_number

# Were heavier weights read as repeats, every tree would see nearly every row.
_MOST_REPEATS = 4


class Bootstrap:
    """Draws rows with replacement, in proportion to their weights.

    Rows are drawn in `order`, which depends on their contents alone. So shuffling a table, or
    repeating rows in place of weighting them, gives the same trees.
    """

    def __init__(
        self, order: np.ndarray, row_weights: np.ndarray, class_weights: Any, max_samples: Any
    ) -> None:
        weights = row_weights[order]
        repeats = (weights % 1 == 0).all() and weights.mean() <= _MOST_REPEATS
        self._n_rows = len(order)
        self._draws = _count_draws(max_samples, int(weights.sum()) if repeats else len(order))
        self._chances = None
        if repeats and class_weights is None:
            self._rows = np.repeat(order, weights.astype(np.intp))
        else:
            weights = weights if class_weights is None else weights * class_weights[order]
            self._rows, self._chances = order, weights / weights.sum()

    def counts(self, seed: int) -> np.ndarray:
        """How often one tree draws each row."""
        random = np.random.default_rng(seed)
        if self._chances is not None:
            return np.bincount(self._rows, random.multinomial(self._draws, self._chances))
        drawn = self._rows[random.integers(len(self._rows), size=self._draws)]
        return np.bincount(drawn, minlength=self._n_rows).astype(float)


def _count_draws(max_samples: Any, n_rows: int) -> int:
    if max_samples is None:
        return n_rows
    if isinstance(max_samples, Integral):
        return checked_count("max_samples", max_samples)
    if checked_number("max_samples", max_samples, 0) == 0:
        raise InputError("max_samples must be above 0")
    return max(int(max_samples * n_rows), 1)
