"""Pairs on their way from a screen to the result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from corrsieve.kernels.formulas import LAST_PARTNER, PARTNER_BITS, grade, strength_of

# A pair in the result, and its share of the copies that sorting makes.
BYTES_PER_PAIR = 100
_DTYPES = (np.int32, np.int32, np.float64, np.float64, np.int32)


@dataclass(frozen=True)
class Candidates:
    """The true r of each pair is within `radius` of `r`. Checked pairs have a radius of 0."""

    left: np.ndarray
    right: np.ndarray
    r: np.ndarray
    radius: np.ndarray
    n: np.ndarray

    @classmethod
    def of(cls, left: Any, right: Any, r: Any, radius: Any = 0, n: Any = 0) -> Self:
        """Copy the given arrays, or spread the given scalars, into new ones."""
        given = zip((left, right, r, radius, n), _DTYPES, strict=True)
        return cls(*(np.full(len(left), values, dtype) for values, dtype in given))

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        if len(batches) == 1:
            return batches[0]
        if not batches:
            return cls.of([], [], [])
        return cls(*map(np.concatenate, zip(*(batch.arrays for batch in batches), strict=True)))

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return self.left, self.right, self.r, self.radius, self.n

    def __len__(self) -> int:
        return len(self.left)

    def __getitem__(self, which: Any) -> Self:
        if isinstance(which, np.ndarray) and which.dtype == bool:
            if which.all():
                return self
            which = np.flatnonzero(which)
        return type(self)(*(array[which] for array in self.arrays))

    def turned(self) -> Self:
        return type(self)(self.right, self.left, self.r, self.radius, self.n)

    def worst(self, sign: int, partner: Any) -> np.ndarray:
        return grade(strength_of(self.r, sign) - self.radius, partner)

    def best(self, sign: int, partner: Any) -> np.ndarray:
        return grade(strength_of(self.r, sign) + self.radius, partner)

    def ranking(self, sign: int) -> np.ndarray:
        """The order of checked pairs: strongest first, and ties by (left, right)."""
        # Sorting grades that carry the pair's place is several times quicker than an argsort.
        grades = -grade(strength_of(self.r, sign), np.arange(len(self))) + LAST_PARTNER
        if len(self) <= LAST_PARTNER:
            grades.sort()
            order = grades & LAST_PARTNER
        else:
            order = np.argsort(grades)
            grades.sort()
        grades >>= PARTNER_BITS
        repeats = np.flatnonzero(grades[1:] == grades[:-1])
        if len(repeats):
            marks = np.zeros(len(self), bool)
            marks[repeats] = marks[repeats + 1] = True
            tied = np.flatnonzero(marks)
            pairs = order[tied]
            by_pair = np.argsort(self.left[pairs].astype(np.int64) << 32 | self.right[pairs])
            ties = np.cumsum(np.diff(grades[tied], prepend=grades[tied[0]]) != 0)
            order[tied] = pairs[by_pair[stable_order(ties[by_pair])]]
        return order


def stable_order(keys: np.ndarray) -> np.ndarray:
    """A quick stable argsort of integers in [0, 2**31)."""
    packed = keys.astype(np.int64) << 32 | np.arange(len(keys))
    packed.sort()
    return packed & 0xFFFFFFFF
