"""Which rows each tree of a forest sees, and what the others say about its strength."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.learn.inputs import checked_count, checked_number
from corrsieve.learn.weights import Weights, choose_strength
from corrsieve.runtime.threads import Team

# Were heavier weights read as repeats, every tree would see nearly every row.
_MOST_REPEATS = 4


class Bootstrap:
    """Draws rows with replacement, in proportion to their weights.

    Rows are drawn in an order that depends on their contents alone. So shuffling a table, or
    repeating rows in place of weighting them, gives the same trees. Equal rows share their number
    in `kinds`.
    """

    def __init__(
        self,
        fingerprints: np.ndarray,
        y: np.ndarray,
        row_weights: np.ndarray,
        class_weights: Any,
        max_samples: Any,
    ) -> None:
        order = np.lexsort((*y.T, fingerprints))
        differs = (np.diff(fingerprints[order]) != 0) | np.diff(y[order], axis=0).any(axis=1)
        self.kinds = np.zeros(len(order), np.intp)
        self.kinds[order[1:]] = differs.cumsum()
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


def strength_out_of_bag(
    grow: Callable[..., Any],
    values: Any,
    targets: Any,
    weights: Weights,
    bootstrap: Bootstrap,
    seeds: np.ndarray,
    row_weights: np.ndarray,
    team: Team,
) -> float:
    """Choose by the squared errors of trial forests with the same bags.

    Only first copies are split on, so that further ones change no random draw. A tree that saw a
    row is no judge of the rows that equal it.
    """
    kinds, distinct = bootstrap.kinds, weights.distinct
    totals, seen = np.bincount(kinds, row_weights), np.empty((len(seeds), len(kinds)), bool)

    def bag(index: int) -> np.ndarray:
        counts = bootstrap.counts(seeds[index])
        seen[index] = (np.bincount(kinds, counts) > 0)[kinds]
        return counts

    def losses_at(strength: float) -> np.ndarray:
        chances = np.zeros(values.shape[1])
        chances[distinct] = weights.c2[distinct] ** -strength
        misses = grow(chances, bag, len(seeds)).means_out_of_bag(values, team, seen)
        if targets.n_classes:
            misses[np.arange(len(kinds)), targets.labels] -= 1
        else:
            misses -= targets.values.reshape(misses.shape)
        losses = np.empty(len(totals))
        losses[kinds] = np.einsum("ij,ij->i", misses, misses)
        return losses

    return choose_strength(losses_at, totals)


def _count_draws(max_samples: Any, n_rows: int) -> int:
    if max_samples is None:
        return n_rows
    if isinstance(max_samples, Integral):
        return checked_count("max_samples", max_samples)
    if checked_number("max_samples", max_samples, 0) == 0:
        raise InputError("max_samples must be above 0")
    return max(int(max_samples * n_rows), 1)
