"""Pairs on their way from a screen to the result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from corrsieve.engine.grades import LAST_PARTNER, PARTNER_BITS, grade, strength_of
from corrsieve.runtime.threads import spans

_CACHED = 1 << 14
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
        grades = np.empty(len(self), np.int64)
        for span in spans(len(self), _CACHED):
            places = np.arange(span.start, span.stop)
            grades[span] = LAST_PARTNER - grade(strength_of(self.r[span], sign), places)
        if len(self) <= LAST_PARTNER:
            grades.sort()
            order = grades & LAST_PARTNER
        else:
            order = np.argsort(grades)
            grades.sort()
        grades >>= PARTNER_BITS
        repeats = grades[1:] == grades[:-1]
        if repeats.any():
            follows = np.append(False, repeats)
            tied = np.flatnonzero(follows | np.append(repeats, False))
            pairs = order[tied]
            width = int(self.right.max()) + 1
            by_pair = stable_order(self.left[pairs].astype(np.int64) * width + self.right[pairs])
            ties = np.cumsum(~follows[tied])
            order[tied] = pairs[by_pair[stable_order(ties[by_pair])]]
        return order


def stable_order(keys: np.ndarray) -> np.ndarray:
    """A quick stable argsort of integers that are not negative."""
    keys, bits = keys.astype(np.int64), len(keys).bit_length()
    if keys.max(initial=0) >> 63 - bits:
        return np.argsort(keys, kind="stable")
    keys <<= bits
    keys |= np.arange(len(keys))
    keys.sort()
    keys &= (1 << bits) - 1
    return keys


def new_output(room: int) -> tuple[np.ndarray, ...]:
    """Room for compiled code to write the left, right, r and radius of candidates."""
    return tuple(np.empty(room, dtype) for dtype in _DTYPES[:4])
