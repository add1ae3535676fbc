"""Room for each column's likeliest partners, which all threads fill at once. It imports Numba."""

from collections.abc import Iterator

import numpy as np

from corrsieve.engine.candidates import Candidates
from corrsieve.engine.collectors import kernels
from corrsieve.engine.grades import CLOSED
from corrsieve.runtime.threads import Team, spans

_AT_ONCE = 1 << 15


class Reservoirs:
    """A full reservoir is trimmed to the pairs that may be among its best, which raises its bar."""

    def __init__(self, owners: int, quota: int, sign: int, bars: np.ndarray, team: Team) -> None:
        self._room, self._team = 2 * quota + 8, team
        self._entries = np.empty((owners, self._room), kernels.ENTRY)
        self._heads = np.zeros((owners, 2), np.int32)
        self._counts = self._heads[:, kernels.COUNT]
        self._rule = bars, sign, quota

    def admit(self, candidates: Candidates, both_ways: bool) -> Iterator[Candidates]:
        """Yields the estimates that crowd a reservoir. Check those, and admit them again."""
        pool = self._entries, self._heads, np.empty(self._room, np.int64)
        for span in spans(len(candidates), _AT_ONCE):
            pairs, wanted = candidates[span].arrays, np.empty(2 * _AT_ONCE, np.int32)
            wanted, done = wanted[: kernels.list_wanted(pairs, both_ways, self._rule, wanted)], 0
            while done < len(wanted):
                out = Candidates.empty(min(len(wanted), _AT_ONCE // 4) + self._room)
                done, count = kernels.admit(pairs, wanted, done, pool, self._rule, out.arrays)
                if count:
                    yield out[:count]

    def trim(self) -> np.ndarray:
        """Trim those that are open. Returns the grade that each one's best are sure to reach."""
        reached = np.full(len(self._heads), CLOSED)

        def trim(owners: slice) -> None:
            pool = self._entries, self._heads, np.empty(self._room, np.int64)
            kernels.trim_all(owners.start, owners.stop, pool, self._rule, reached)

        self._team.map(trim, self._team.split(len(reached), 10 * self._room))
        return reached

    def empty(self, owners: np.ndarray) -> None:
        self._counts[owners] = 0

    def drain(self) -> Candidates:
        """Take out all that may be in the result, owner by owner."""
        self.trim()
        stops = np.cumsum(self._counts, dtype=np.int64)
        out, pool = Candidates.empty(int(stops[-1])), (self._entries, self._heads)
        self._team.map(
            lambda owners: kernels.drain(owners.start, owners.stop, pool, stops, out.arrays),
            self._team.split(len(stops), 3 * self._room),
        )
        return out
