"""The loop that all collectors share."""

import threading
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from corrsieve.engine.candidates import Candidates
from corrsieve.runtime.threads import Team, spans

Check = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]

FEW = 2048
# Closer to ±1 than this is rounding, and exact copies should read as exactly 1.
_PERFECT = 1 - 1e-14


class Collector:
    """Any thread may call `offer`, and read `bars` without a lock.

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
    batch : int
        The most pairs that are checked at once.
    takes_guesses : bool
        Whether a screen may call `guess`. It must then search again for the columns in `doubt`.
    """

    quota: int | None = None
    directed = takes_guesses = False
    check: Check
    sink: Callable[[Candidates], None] | None = None
    batch = 1 << 20

    def __init__(self, sign: int, bars: np.ndarray) -> None:
        self.sign, self.bars = sign, bars
        self.checked, self._team = 0, Team(1)
        self._batches: list[Candidates] = []
        self._held = self._fresh = 0
        self._lock = threading.RLock()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state | {"_lock": threading.RLock()}

    @property
    def pairs_held(self) -> int:
        """About how many pairs it needs room for while a screen is at work."""
        return 0

    def offer(self, candidates: Candidates) -> None:
        """Take pairs that were not offered before."""
        if not len(candidates):
            return
        with self._lock:
            # Only exact values can settle which of very many copies come first.
            if len(candidates) >= FEW and np.abs(candidates.r[::16]).mean() > 1 - 1e-6:
                candidates = self._settle(candidates)
            self._batches.append(candidates)
            self._fresh += len(candidates)
            if self._is_due():
                self._reduce(final=False)

    def offer_pairs(self, candidates: Candidates) -> None:
        """As `offer`, for pairs that are listed once and count for both of their columns."""
        if self.directed:
            candidates = Candidates.join([candidates, candidates.turned()])
        self.offer(candidates)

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

    def expect_many(self, team: Team) -> None:
        """The screen has loaded Numba and has a team, so the collector may use both."""
        self._team = team

    def guess(self, columns: np.ndarray, strengths: np.ndarray) -> None:
        """Raise the bars of some columns to strengths that their results probably reach."""
        raise NotImplementedError

    def doubt(self) -> np.ndarray:
        """Forget the columns whose guess was too high, return them, and close all the others."""
        raise NotImplementedError

    def _is_due(self) -> bool:
        raise NotImplementedError

    def _reduce(self, final: bool) -> None:
        self._prune()
        held = self._take()
        if final or len(held) > self._room():
            held = self._select(self._settle(held))
        self._batches, self._held = [held], len(held)

    def _take(self) -> Candidates:
        batches, self._batches, self._held, self._fresh = self._batches, [], 0, 0
        return Candidates.join(batches, self._team)

    def _settle(self, held: Candidates) -> Candidates:
        """Check, in place, the pairs that are still estimates, and drop the undefined ones."""
        for span in spans(len(held), self.batch):
            batch = held[span]
            estimated = batch.radius > 0
            if count := int(np.count_nonzero(estimated)):
                which = slice(None) if count == len(batch) else np.flatnonzero(estimated)
                batch.r[which], batch.n[which] = self.check(batch.left[which], batch.right[which])
                batch.radius[:] = 0
                self.checked += count
        perfect = np.flatnonzero((held.r > _PERFECT) | (held.r < -_PERFECT))
        held.r[perfect] = np.sign(held.r[perfect])
        return held[held.r == held.r]

    def _prune(self) -> None:
        """Drop from each batch the estimates that cannot be in the result."""

    def _room(self) -> float:
        """How many estimates may stay unchecked."""
        return np.inf

    def _select(self, checked: Candidates) -> Candidates:
        """The checked pairs that the query wants, in order."""
        raise NotImplementedError
