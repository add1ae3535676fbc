"""Pairs with an r in each of two groups, and the order of their differences."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from corrsieve.engine.grades import strength_of

# Closer to ±1 than this is rounding.
_PERFECT = 1 - 1e-14
# Strengths that are equal to so many decimals tie.
DECIMALS = 10


class Contrasts(NamedTuple):
    """`r` and `n` have a row for each group."""

    left: np.ndarray
    right: np.ndarray
    r: np.ndarray
    n: np.ndarray

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        counts = np.empty((2, 0), np.int64)
        none = cls(counts[0], counts[0], np.empty((2, 0)), counts)
        return cls(*(np.concatenate(arrays, axis=-1) for arrays in zip(none, *parts, strict=True)))

    def pick(self, which: np.ndarray) -> Self:
        return type(self)(*(array[..., which] for array in self))


@dataclass(frozen=True)
class Ranking:
    """Keeps the `k` strongest. Its `bar`, which only rises, is shared by the threads of a process.

    In each group a row counts as `efficiency` rows, and Fisher's z uses up `spent` of them.
    """

    k: int
    by_z: bool
    sign: int
    efficiency: np.ndarray
    spent: np.ndarray
    bar: list[float] = field(default_factory=lambda: [-np.inf])

    def standard_error(self, n: np.ndarray) -> np.ndarray:
        """Of the difference of two atanh r. NaN for too few rows."""
        degrees = n * self.efficiency[:, None] - self.spent[:, None]
        return np.sqrt((1 / np.where(degrees > 0, degrees, np.nan)).sum(axis=0))

    def z(self, found: Contrasts) -> np.ndarray:
        with np.errstate(all="ignore"):
            difference = np.where(found.r[0] == found.r[1], 0, np.subtract(*np.arctanh(found.r)))
        return difference / self.standard_error(found.n)

    def best(self, found: Contrasts) -> Contrasts:
        """The strongest `k` that reach the bar, in order. It raises the bar."""
        np.copyto(found.r, np.sign(found.r), where=np.abs(found.r) > _PERFECT)
        z = self.z(found)
        strength = strength_of(z if self.by_z else found.r[0] - found.r[1], self.sign)
        strength = np.where(np.isnan(z), np.nan, strength.round(DECIMALS))
        if self.by_z:
            strength[(z == 0) & (np.abs(found.r[0]) == 1)] = -np.inf
        wanted = np.flatnonzero(strength >= self.bar[0])
        if len(wanted) >= self.k:
            bar = np.partition(strength[wanted], -self.k)[-self.k]
            wanted = wanted[strength[wanted] >= bar]
            self.bar[0] = max(self.bar[0], float(bar))
        order = np.lexsort([found.right[wanted], found.left[wanted], -strength[wanted]])
        return found.pick(wanted[order[: self.k]])
