"""What the strongest pairs among a few columns say about the whole table."""

from typing import NamedTuple

import numpy as np

from corrsieve.engine.collectors import Top
from corrsieve.engine.grades import LAST_PARTNER, OPEN, grade, strength_of
from corrsieve.engine.scheduler import Scheduler
from corrsieve.queries.searching.search import Search

_GUESSING_SHARE = 1 / 10
# A smaller k or a smaller job finds a good bar as quickly by itself.
_LEAST_K, _LEAST_PAIRS, _LEAST_WIDTH = 1500, 5e6, 200


class Sample(NamedTuple):
    """The strengths, descending, of the best pairs among a `share` of all pairs."""

    strengths: np.ndarray
    share: float


def sample_best(request: Search, column_share: float, count: int) -> Sample:
    """The `count` best pairs within a random share of the columns."""
    rng = np.random.default_rng(0)
    sides, shares = [], []
    for side in request.sources:
        size = min(len(side), max(int(column_share * len(side)), _LEAST_WIDTH // 10))
        sides.append(side.pick(np.sort(rng.choice(len(side), size, replace=False))))
        shares.append(size / len(side))
    top = Top(request.sign, np.full(sum(map(len, sides)), OPEN), count)
    found = Scheduler(request.job).search(sides, top)
    return Sample(strength_of(found.r, request.sign), shares[0] * shares[-1])


def likely_bar(request: Search, k: int) -> int:
    """A bar that k pairs very probably reach, or `OPEN`. A search that it fails must be redone."""
    if k < _LEAST_K or request.most_pairs < max(_LEAST_PAIRS, 8 * k):
        return OPEN
    if min(request.widths) < _LEAST_WIDTH or any(side.is_stored for side in request.sources):
        return OPEN
    # The count varies most if the k pairs are one clique.
    clique = (2 * k) ** 0.5 * _GUESSING_SHARE
    count = int((clique + request.job.tuning.guess_margin * clique**0.5) ** 2 / 2)
    strengths = sample_best(request, _GUESSING_SHARE, count).strengths
    return int(grade(strengths[-1], LAST_PARTNER)) if len(strengths) == count else OPEN
