"""Collectors that have one bar for all columns."""

from typing import Self

import numpy as np

from corrsieve.engine.candidates import Candidates
from corrsieve.engine.collectors.base import FEW, Collector
from corrsieve.engine.grades import LAST_PARTNER, OPEN, THRESHOLD_TOLERANCE, grade, strength_of


class Top(Collector):
    """The k strongest pairs."""

    quota: int

    def __init__(self, sign: int, bars: np.ndarray, k: int) -> None:
        super().__init__(sign, bars)
        self.quota = k
        # A first bar that was guessed is seldom worth raising before the end.
        self._first_prune = k * (1.6 if bars[0] > OPEN and k > FEW else 1)

    @property
    def pairs_held(self) -> int:
        return self.quota

    def branch(self, bars: np.ndarray) -> Self:
        return type(self)(self.sign, bars, self.quota)

    def _is_due(self) -> bool:
        return self._held + self._fresh >= self._first_prune and 2 * self._fresh >= self._held

    def _room(self) -> float:
        return 1.2 * self.quota + FEW

    def _prune(self) -> None:
        # Many small batches cost more in calls than joining them does in memory.
        if len(self._batches) * FEW > self._held + self._fresh:
            self._batches = [Candidates.join(self._batches)]
        batches, team = self._batches, self._team

        def worst(some: Candidates) -> np.ndarray:
            # An estimate that allows any r also allows the pair to have none.
            return np.where(some.radius < 2, some.worst(self.sign, some.left), OPEN)

        def cut(at: int) -> None:
            held = batches[at]
            batches[at] = held[held.map(lambda s: s.best(self.sign, s.left) >= self.bars[0])]

        if self._held + self._fresh >= self.quota:
            grades = np.concatenate(team.map(lambda batch: batch.map(worst), batches))
            grades.partition(-self.quota)
            self._raise_bar(grades[-self.quota])
            del grades
        team.map(cut, [*range(len(batches))])

    def _select(self, checked: Candidates) -> Candidates:
        top = checked.ranked(self.sign, self._team)[: self.quota]
        if len(top) == self.quota:
            self._raise_bar(top[-1:].worst(self.sign, top.left[-1])[0])
        return top

    def _raise_bar(self, bar: int) -> None:
        if bar > self.bars[0]:
            self.bars[:] = bar


class Above(Collector):
    """Every pair that reaches a threshold.

    With a `sink`, checked pairs are passed on to it a `batch` at a time. They are in no order.
    """

    def __init__(self, sign: int, bars: np.ndarray, threshold: float) -> None:
        bars[:] = grade(threshold - THRESHOLD_TOLERANCE, LAST_PARTNER)
        super().__init__(sign, bars)
        self.threshold = threshold

    def branch(self, bars: np.ndarray) -> Self:
        return type(self)(self.sign, bars, self.threshold)

    def _is_due(self) -> bool:
        return self.sink is not None and self._fresh >= self.batch

    def _reduce(self, final: bool) -> None:
        checked, least = self._settle(self._take()), self.threshold - THRESHOLD_TOLERANCE
        wanted = strength_of(checked.r, self.sign) >= least
        self._batches = [checked if wanted.all() else checked.take(wanted.nonzero()[0], self._team)]
        if self.sink is not None and not final:
            self.sink(self._batches.pop())
