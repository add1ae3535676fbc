"""The collector that has a bar for each column."""

from typing import TYPE_CHECKING, Self

import numpy as np

from corrsieve.engine.candidates import Candidates, stable_order
from corrsieve.engine.collectors.base import FEW, Collector
from corrsieve.engine.grades import CLOSED, LAST_PARTNER, grade
from corrsieve.runtime.threads import Team

if TYPE_CHECKING:
    from corrsieve.engine.collectors.reservoirs import Reservoirs

# A result of so many pairs is worth loading Numba for.
_MANY = 1 << 20


class PerColumn(Collector):
    """The k strongest partners of each column whose bar is not `CLOSED`, which come first."""

    quota: int
    directed = takes_guesses = True

    def __init__(self, sign: int, bars: np.ndarray, k: int) -> None:
        super().__init__(sign, bars)
        self.quota, self._owners = k, int(np.flatnonzero(bars < CLOSED).max(initial=0)) + 1
        self._reservoirs: Reservoirs | None = None

    @property
    def pairs_held(self) -> int:
        return self.quota * self._owners

    def branch(self, bars: np.ndarray) -> Self:
        return type(self)(self.sign, bars, self.quota)

    def expect_many(self, team: Team) -> None:
        from corrsieve.engine.collectors.reservoirs import Reservoirs

        super().expect_many(team)
        with self._lock:
            if self._reservoirs is None:
                self._reservoirs = Reservoirs(self._owners, self.quota, self.sign, self.bars, team)

    def offer(self, candidates: Candidates) -> None:
        if self._reservoirs is None and self.pairs_held >= _MANY and len(candidates):
            self.expect_many(self._team)
        if self._reservoirs is None:
            super().offer(self._wanted(candidates))
        else:
            self._admit(self._reservoirs, candidates, both_ways=False)

    def offer_pairs(self, candidates: Candidates) -> None:
        if self._reservoirs is None:
            super().offer_pairs(candidates)
        else:
            self._admit(self._reservoirs, candidates, both_ways=True)

    def _admit(self, reservoirs: "Reservoirs", candidates: Candidates, both_ways: bool) -> None:
        for unsettled in reservoirs.admit(candidates, both_ways):
            with self._lock:
                checked = self._settle(unsettled)
            self._admit(reservoirs, checked, both_ways=False)

    def guess(self, columns: np.ndarray, strengths: np.ndarray) -> None:
        self._proved = self.bars.copy()
        self.bars[columns] = np.maximum(self.bars[columns], grade(strengths, LAST_PARTNER))
        self._guessed = self.bars.copy()

    def doubt(self) -> np.ndarray:
        assert self._reservoirs is not None
        reached, owners = self._reservoirs.trim(), slice(0, self._owners)
        too_high = (self._guessed > self._proved)[owners] & (reached < self._guessed[owners])
        columns = np.flatnonzero(too_high)
        self._reservoirs.empty(columns)
        self.bars[:] = CLOSED
        self.bars[columns] = np.maximum(self._proved[columns], reached[columns])
        return columns

    def finish(self) -> Candidates:
        reservoirs, self._reservoirs = self._reservoirs, None
        if reservoirs is None:
            return super().finish()
        from corrsieve.engine.collectors.kernels import keep_firsts

        held = reservoirs.drain()
        del reservoirs
        held = self._settle(held).ranked(self.sign, self._team)
        return held[: keep_firsts(held.arrays, np.full(self._owners, self.quota))]

    def _is_due(self) -> bool:
        return self._fresh >= max(self._held, FEW, self.quota * len(self.bars))

    def _room(self) -> float:
        return 2 * self.pairs_held + FEW

    def _prune(self) -> None:
        self._batches = [*map(self._wanted, self._batches)]

    def _wanted(self, held: Candidates) -> Candidates:
        return held[held.best(self.sign, held.right) >= self.bars[held.left]]

    def _select(self, checked: Candidates) -> Candidates:
        checked = checked.ranked(self.sign, self._team)
        counts, places = np.bincount(checked.left), np.empty(len(checked), np.int64)
        firsts = np.repeat(np.cumsum(counts) - counts, counts)
        places[stable_order(checked.left)] = np.arange(len(checked)) - firsts
        last = checked[places == self.quota - 1]
        self.bars[last.left] = np.maximum(self.bars[last.left], last.worst(self.sign, last.right))
        return checked[places < self.quota]
