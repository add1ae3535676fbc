"""Pairs on their way from a screen to the result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from corrsieve.engine.grades import LAST_PARTNER, PARTNER_BITS, grade, strength_of
from corrsieve.runtime.threads import Team, spans

_CACHED = 1 << 15
_ALONE = Team(1)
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
    def empty(cls, count: int) -> Self:
        return cls(*(np.empty(count, dtype) for dtype in _DTYPES))

    @classmethod
    def join(cls, batches: Sequence[Self], team: Team = _ALONE) -> Self:
        if len(batches) <= 1:
            return batches[0] if batches else cls.empty(0)
        team = team if sum(map(len, batches)) > _CACHED else _ALONE
        return cls(*team.map(np.concatenate, [*zip(*(b.arrays for b in batches), strict=True)]))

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

    def take(self, places: np.ndarray, team: Team) -> Self:
        """As indexing by places, on all of a team's threads."""
        taken = self.empty(len(places))

        def copy(span: slice) -> None:
            for source, target in zip(self.arrays, taken.arrays, strict=True):
                source.take(places[span], out=target[span], mode="wrap")

        team.map(copy, team.split(len(places), 10))
        return taken

    def map(self, function: Callable[[Self], np.ndarray]) -> np.ndarray:
        """A function of arrays, applied to runs that stay in the cache."""
        runs = [function(self[span]) for span in spans(len(self), _CACHED) or [slice(0)]]
        return runs[0] if len(runs) == 1 else np.concatenate(runs)

    def turned(self) -> Self:
        return type(self)(self.right, self.left, self.r, self.radius, self.n)

    def worst(self, sign: int, partner: Any) -> np.ndarray:
        return grade(strength_of(self.r, sign) - self.radius, partner)

    def best(self, sign: int, partner: Any) -> np.ndarray:
        return grade(strength_of(self.r, sign) + self.radius, partner)

    def ranked(self, sign: int, team: Team = _ALONE) -> Self:
        """Checked pairs, strongest first, and ties by (left, right)."""
        order, arrays = self.ranking(sign, team), [self.r, self.left, self.right, self.n]
        team = team if len(self) > _CACHED else _ALONE
        r, left, right, n = team.map(lambda array: array.take(order), arrays)
        return type(self)(left, right, r, np.zeros(len(order)), n)

    def ranking(self, sign: int, team: Team = _ALONE) -> np.ndarray:
        """The order of `ranked`."""
        team, count = team if len(self) > _CACHED else _ALONE, len(self)
        keys = np.empty(count, np.int64)

        # Sorting grades that carry the pair's place is several times quicker than an argsort.
        def write(span: slice) -> None:
            places = np.arange(span.start, span.stop)
            np.subtract(LAST_PARTNER, grade(strength_of(self.r[span], sign), places), keys[span])

        team.map(write, spans(count, _CACHED))
        if count <= LAST_PARTNER:
            _sort(keys, team)
            order = keys & LAST_PARTNER
        else:
            order = np.argsort(keys)
            _sort(keys, team)
        keys >>= PARTNER_BITS
        self._order_ties(order, keys)
        return order

    def _order_ties(self, order: np.ndarray, strengths: np.ndarray) -> None:
        """Ties are in the order of their places. Mend the runs in which that is not by pair."""

        def pair_keys(places: np.ndarray) -> np.ndarray:
            pairs = order[places]
            return self.left[pairs].astype(np.int64) << 31 | self.right[pairs]

        tied = np.flatnonzero(strengths[1:] == strengths[:-1])
        wrong = np.unique(strengths[tied[pair_keys(tied) > pair_keys(tied + 1)]])
        if not len(wrong):
            return
        starts = strengths.searchsorted(wrong)
        lengths = strengths.searchsorted(wrong, "right") - starts
        runs = np.arange(len(wrong)).repeat(lengths)
        places = np.arange(len(runs)) + (starts - np.cumsum(lengths) + lengths)[runs]
        pairs, width = order[places], int(self.right.max()) + 1
        by_pair = stable_order(self.left[pairs].astype(np.int64) * width + self.right[pairs])
        order[places] = pairs[by_pair[stable_order(runs[by_pair])]]


def _sort(keys: np.ndarray, team: Team) -> None:
    """Halve around medians until each thread has a piece to sort."""
    pieces = [keys]
    while len(pieces) < team.size and len(pieces[0]) > _CACHED:
        team.map(lambda piece: piece.partition(len(piece) // 2), pieces)
        pieces = [half for piece in pieces for half in np.split(piece, [len(piece) // 2])]
    team.map(np.ndarray.sort, pieces)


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
