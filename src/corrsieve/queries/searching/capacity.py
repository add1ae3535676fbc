"""Refuse, early, a result that would not fit in memory."""

import math
from typing import NoReturn

import numpy as np

from corrsieve.engine.budget import BYTES_PER_PAIR
from corrsieve.engine.candidates import Candidates
from corrsieve.engine.collectors import Above
from corrsieve.engine.grades import THRESHOLD_TOLERANCE, strength_of
from corrsieve.errors import TooLargeError
from corrsieve.queries.searching.forecast import sample_best
from corrsieve.queries.searching.search import Search
from corrsieve.runtime.memory import format_size

_ENOUGH_TO_JUDGE = 100
_SAMPLE_PAIRS = 200_000


class Accumulator:
    """Holds the batches of `pairs_above`. Once they pile up, a sample says how many will come."""

    def __init__(self, request: Search, collector: Above) -> None:
        self._request, self._threshold = request, collector.threshold
        self._capacity = request.job.budget.pairs()
        self._ask_at = min(2 * collector.batch, self._capacity)
        self._batches: list[Candidates] = []
        self._count = 0

    def __call__(self, found: Candidates) -> None:
        self._batches.append(found)
        self._count += len(found)
        if self._count > self._ask_at and self._request.most_pairs > self._capacity:
            self._ask_at = self._capacity
            self._foresee()

    def take(self) -> Candidates:
        batches, self._batches = self._batches, []
        return Candidates.join(batches)

    def _foresee(self) -> None:
        request, least = self._request, self._threshold - THRESHOLD_TOLERANCE
        column_share = min(1, (_SAMPLE_PAIRS * 10 / request.most_pairs) ** 0.5)
        sample = first = sample_best(request, column_share, _SAMPLE_PAIRS)
        # A count needs a sample in which some of the best pairs miss the threshold.
        while (passing := np.count_nonzero(sample.strengths >= least)) == _SAMPLE_PAIRS:
            column_share /= 4
            sample = sample_best(request, column_share, _SAMPLE_PAIRS)
        expected = passing / sample.share
        if passing > _ENOUGH_TO_JUDGE and expected > 1.2 * self._capacity:
            place = min(int(0.5 * self._capacity * first.share), _SAMPLE_PAIRS - 1)
            self._refuse(f"about {expected:.2g}", expected, first.strengths[place])
        if self._count > self._capacity:  # The sample missed them, so go by those found so far.
            strengths = np.concatenate([strength_of(b.r, request.sign) for b in self._batches])
            share = min(1, max(request.done, 1e-6))
            fitting = np.quantile(strengths, 1 - 0.3 * share * self._capacity / self._count)
            self._refuse(f"more than {self._count:.2g}", self._count, fitting)

    def _refuse(self, how_many: str, count: float, fitting: float) -> NoReturn:
        digits = max(2, 2 - math.floor(math.log10(max(1 - fitting, 1e-9))))
        fitting = math.ceil(fitting * 10**digits) / 10**digits
        advice = f"A threshold of {fitting:g} should" if fitting < 1 else "No threshold would"
        needed, allowed = map(format_size, (count * BYTES_PER_PAIR, self._request.job.budget.total))
        raise TooLargeError(
            f"{how_many} pairs reach {self._threshold:g}. They need about {needed}, and {allowed} "
            f"may be used. {advice} fit; top_pairs takes a count, and iter_pairs_above streams "
            "any number"
        )
