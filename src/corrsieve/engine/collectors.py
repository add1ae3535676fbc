"""Collectors keep the pairs that a query wants, and say what a further pair must reach.

They take estimates, raise their bars by the estimates' worst cases and drop pairs by their best
cases. So the float64 check is put off, and most pairs that get it are in the result.
"""

import threading
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from corrsieve.engine.candidates import Candidates, stable_order
from corrsieve.engine.grades import LAST_PARTNER, OPEN, THRESHOLD_TOLERANCE, grade, strength_of

Check = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]

# Closer to ±1 than this is rounding, and exact copies should read as exactly 1.
_PERFECT = 1 - 1e-14
_FEW = 2048
_CHECK_BATCH = 1 << 20


class Collector:
    """The shared loop. Any thread may call `offer`, and read `bars` without a lock.

    Attributes
    ----------
    bars : ndarray of shape (n_columns,)
        A pair matters only if, for one of its columns, its `grade` with the other as the partner
        reaches that column's bar.
    quota : int or None
        The most pairs that one column can have in the result.
    directed : bool
        Whether (a, b) and (b, a) are different results, which belong to a and to b.
    sink : callable or None
        Takes checked pairs, a `batch` at a time, from a collector that need not hold them.
    """

    quota: int | None = None
    directed = False
    check: Check
    sink: Callable[[Candidates], None] | None = None
    batch = _CHECK_BATCH

    def __init__(self, sign: int, bars: np.ndarray) -> None:
        self.sign, self.bars = sign, bars
        self.checked = 0
        self._batches: list[Candidates] = []
        self._held = self._fresh = 0
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state | {"_lock": threading.Lock()}

    def offer(self, candidates: Candidates) -> None:
        """Take pairs that were not offered before."""
        if not len(candidates):
            return
        with self._lock:
            # Only exact values can settle which of very many copies come first.
            if len(candidates) >= _FEW and np.abs(candidates.r[::16]).mean() > 1 - 1e-6:
                candidates = self._settle(candidates)
            candidates = self._admit(candidates)
            self._batches.append(candidates)
            self._fresh += len(candidates)
            if self._is_due():
                self._reduce(final=False)

    def finish(self) -> Candidates:
        """What is left of the result, checked."""
        self._reduce(final=True)
        return self._batches.pop()

    def weakest(self, strips: np.ndarray) -> np.ndarray:
        """The lowest bar in each row of columns."""
        return self.bars[strips].min(axis=1) if self.directed else self.bars[:1].repeat(len(strips))

    def branch(self, bars: np.ndarray) -> Self:
        """An empty collector for the same query, on the columns that have these bars."""
        raise NotImplementedError

    def use_compiled_code(self) -> None:
        """The screen has loaded Numba, so the collector may use it too."""

    def _is_due(self) -> bool:
        raise NotImplementedError

    def _reduce(self, final: bool) -> None:
        held = self._prune(self._take())
        if final or len(held) > self._room():
            held = self._select(self._settle(held))
        self._batches, self._held = [held], len(held)

    def _take(self) -> Candidates:
        batches, self._batches, self._held, self._fresh = self._batches, [], 0, 0
        return Candidates.join(batches)

    def _settle(self, held: Candidates) -> Candidates:
        """Check, in place, the pairs that are still estimates, and drop the undefined ones."""
        for start in range(0, len(held), _CHECK_BATCH):
            batch = held[start : start + _CHECK_BATCH]
            estimated = batch.radius > 0
            if estimated.any():
                which = slice(None) if estimated.all() else np.flatnonzero(estimated)
                batch.r[which], batch.n[which] = self.check(batch.left[which], batch.right[which])
                batch.radius[:] = 0
                self.checked += int(np.count_nonzero(estimated))
        perfect = np.flatnonzero(np.abs(held.r) > _PERFECT)
        held.r[perfect] = np.sign(held.r[perfect])
        return held[~np.isnan(held.r)]

    def _admit(self, candidates: Candidates) -> Candidates:
        return candidates

    def _prune(self, held: Candidates) -> Candidates:
        """Drop the estimates that cannot be in the result."""
        return held

    def _room(self) -> float:
        """How many estimates may stay unchecked."""
        return np.inf

    def _select(self, checked: Candidates) -> Candidates:
        """The checked pairs that the query wants, in order."""
        raise NotImplementedError


class Top(Collector):
    """The k strongest pairs."""

    quota: int

    def __init__(self, sign: int, bars: np.ndarray, k: int) -> None:
        super().__init__(sign, bars)
        self.quota = k

    def branch(self, bars: np.ndarray) -> Self:
        return type(self)(self.sign, bars, self.quota)

    def _is_due(self) -> bool:
        return self._held + self._fresh >= self.quota and 2 * self._fresh >= self._held

    def _room(self) -> float:
        return 1.5 * self.quota + _FEW

    def _prune(self, held: Candidates) -> Candidates:
        if len(held) >= self.quota:
            # An estimate that allows any r also allows the pair to have none.
            grades = np.where(held.radius < 2, held.worst(self.sign, held.left), OPEN)
            grades.partition(-self.quota)
            self._raise_bar(grades[-self.quota])
        return held[held.best(self.sign, held.left) >= self.bars[0]]

    def _select(self, checked: Candidates) -> Candidates:
        top = checked[checked.ranking(self.sign)[: self.quota]]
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
        checked = self._settle(self._take())
        least = self.threshold - THRESHOLD_TOLERANCE
        self._batches = [checked[strength_of(checked.r, self.sign) >= least]]
        if self.sink is not None and not final:
            self.sink(self._batches.pop())


class PerColumn(Collector):
    """The k strongest partners of each `left` column."""

    quota: int
    directed = True

    def __init__(self, sign: int, bars: np.ndarray, k: int) -> None:
        super().__init__(sign, bars)
        self.quota = k
        self._heaps: np.ndarray | None = None

    def branch(self, bars: np.ndarray) -> Self:
        return type(self)(self.sign, bars, self.quota)

    def use_compiled_code(self) -> None:
        """Raise the bars at every offer, with compiled code, and not only when pairs pile up."""
        self._heaps = np.full((self._owners(), self.quota), OPEN)

    def _owners(self) -> int:
        return int(np.flatnonzero(self.bars < -OPEN).max(initial=0)) + 1

    def _is_due(self) -> bool:
        return self._fresh >= max(self._held, _FEW, self.quota * len(self.bars))

    def _room(self) -> float:
        return 2 * self.quota * self._owners() + _FEW

    def _admit(self, candidates: Candidates) -> Candidates:
        candidates = self._prune(candidates)
        if self._heaps is not None:
            from corrsieve.engine.heaps import raise_bars

            grades = np.where(
                candidates.radius < 2, candidates.worst(self.sign, candidates.right), OPEN
            )
            raise_bars(self._heaps, self.bars, candidates.left, grades)
        return candidates

    def _prune(self, held: Candidates) -> Candidates:
        return held[held.best(self.sign, held.right) >= self.bars[held.left]]

    def _select(self, checked: Candidates) -> Candidates:
        order = checked.ranking(self.sign)
        by_owner = stable_order(checked.left[order])
        counts = np.bincount(checked.left)
        places = np.empty(len(order), np.int64)
        places[by_owner] = np.arange(len(order)) - np.repeat(np.cumsum(counts) - counts, counts)
        wanted = np.flatnonzero(places < self.quota)
        top, places = checked[order[wanted]], places[wanted]
        last = top[places == self.quota - 1]
        self.bars[last.left] = np.maximum(self.bars[last.left], last.worst(self.sign, last.right))
        if self._heaps is not None:
            self._heaps[:] = OPEN
            self._heaps[top.left, self.quota - 1 - places] = top.worst(self.sign, top.right)
        return top
