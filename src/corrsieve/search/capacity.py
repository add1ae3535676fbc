"""Refuse, early, a result that would not fit in memory."""

import math
from typing import NoReturn

import numpy as np

from corrsieve.errors import TooLargeError
from corrsieve.kernels.formulas import OPEN, strength_of
from corrsieve.runtime.memory import format_size
from corrsieve.search.candidates import BYTES_PER_PAIR, Candidates
from corrsieve.search.collectors import THRESHOLD_TOLERANCE, Above, Top
from corrsieve.search.executor import execute
from corrsieve.search.job import Job
from corrsieve.search.parts import sample_of
from corrsieve.search.request import Request
from corrsieve.search.tasks import Outcome

_SAMPLE_COLUMNS = 2000
_SAMPLE_PAIRS = 200_000


def batch_size(job: Job) -> int:
    return int(np.clip(job.memory // (20 * BYTES_PER_PAIR), 4096, 1 << 20))


def require_room(pairs: int, job: Job) -> None:
    if pairs * BYTES_PER_PAIR > job.memory:
        raise TooLargeError(
            f"{pairs:,} pairs need about {format_size(pairs * BYTES_PER_PAIR)}, and "
            f"{format_size(job.memory)} may be used. Ask for a smaller k, or raise max_memory"
        )


class Accumulator:
    """Holds the batches of `pairs_above`. Once they pile up, it asks a sample how many will come."""

    def __init__(self, request: Request, collector: Above) -> None:
        self._request, self._threshold = request, collector.threshold
        self._capacity = request.job.memory // BYTES_PER_PAIR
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
        """Estimate from the strongest pairs of ever fewer columns, until some miss the threshold."""
        request, size, fitting = self._request, _SAMPLE_COLUMNS, None
        while True:
            sides = [side.pick(sample_of(np.arange(len(side)), size)) for side in request.sides]
            shares = [len(s) / len(whole) for s, whole in zip(sides, request.sides, strict=True)]
            share, width = shares[0] * shares[-1], sum(request.widths)
            top = Top(request.sign, np.full(width, OPEN), _SAMPLE_PAIRS)
            job, outcome = request.job, Outcome(np.zeros(width, np.int8))
            strengths = strength_of(
                execute(sides, job, top, lambda _: None, None, outcome).r, request.sign
            )
            if fitting is None and len(strengths):
                fitting = strengths[min(int(0.5 * self._capacity * share), len(strengths) - 1)]
            passing = np.count_nonzero(strengths >= self._threshold - THRESHOLD_TOLERANCE)
            if passing < _SAMPLE_PAIRS:
                break
            size //= 4
        expected = max(passing / share, self._count)
        if self._count > self._capacity or (passing > 100 and expected > 1.2 * self._capacity):
            self._refuse(
                expected,
                max(fitting or 0, (3 * self._threshold + 1) / 4 if expected == self._count else -1),
            )

    def _refuse(self, expected: float, fitting: float) -> NoReturn:
        digits = max(2, 2 - math.floor(math.log10(max(1 - fitting, 1e-9))))
        fitting = math.ceil(fitting * 10**digits) / 10**digits
        advice = (
            f"A threshold of {fitting:g} should fit" if fitting < 1 else "No threshold would fit"
        )
        raise TooLargeError(
            f"about {expected:.2g} pairs reach {self._threshold:g}. They need about "
            f"{format_size(expected * BYTES_PER_PAIR)}, and {format_size(self._request.job.memory)} "
            f"may be used. {advice}; top_pairs takes a count, and iter_pairs_above streams any number"
        )
