"""What a search is asked, apart from its tables and its collector."""

from collections import Counter
from collections.abc import Callable, Sized
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Literal, Protocol

import numpy as np

from corrsieve.engine.collectors import Collector
from corrsieve.measures.formulas import RANK_DRIFT
from corrsieve.runtime.threads import Team, thread_count

# Is told of each further share of the work that is done.
Advance = Callable[[float], None]
Method = Literal["pearson", "spearman", "cosine"]
Sign = Literal["both", "positive", "negative"]
SIGNS = {"both": 0, "positive": 1, "negative": -1}
# Of the budget, this share is for pairs and for scratch space. The rest is for the columns.
SCRATCH_SHARE = 0.3


def default_min_overlap(n_rows: int) -> int:
    return min(n_rows, max(3, min(30, n_rows // 2)))


def count_pairs(left: Sized, right: Sized | None = None) -> int:
    """The pairs within `left`, or between it and `right`."""
    return len(left) * (len(left) - 1) // 2 if right is None else len(left) * len(right)


class Verdict(IntEnum):
    """Whether a column takes part, or why not."""

    USABLE = 0
    EMPTY = 1
    CONSTANT = 2
    RARE = 3
    SHORT = 4


@dataclass(frozen=True)
class Job:
    n_rows: int
    method: Method
    min_overlap: int
    min_nonzero: int
    n_jobs: int | None
    memory: int

    @property
    def centre(self) -> bool:
        return self.method != "cosine"

    @property
    def drift(self) -> float:
        """`RANK_DRIFT` for signed ranks, which are doubled, and 0 where nothing is ranked."""
        return 2 * RANK_DRIFT if self.method == "spearman" else 0.0

    @property
    def scratch(self) -> int:
        """The most bytes that one thread works in."""
        ranking = 80 * self.n_rows * (self.method == "spearman")
        return max(ranking, 20_000_000 if self.n_rows > 4096 else 4_000_000)

    @property
    def team(self) -> Team:
        """As many of the threads as the budget has scratch space for."""
        fitting = int(SCRATCH_SHARE * self.memory) // self.scratch
        return Team(max(1, min(thread_count(self.n_jobs), fitting)))

    def on_worker(self, memory: int) -> "Job":
        """The job for one task on a cluster, where it has one thread unless more were asked for."""
        return replace(self, n_jobs=self.n_jobs or 1, memory=min(self.memory, memory))

    def judge(self, present: np.ndarray, nonzero: np.ndarray, varies: np.ndarray) -> np.ndarray:
        """Each column's `Verdict`."""
        verdicts = np.zeros(len(present), np.int8)
        verdicts[present < self.min_overlap] = Verdict.SHORT
        verdicts[nonzero < self.min_nonzero] = Verdict.RARE
        verdicts[~varies] = Verdict.CONSTANT
        verdicts[present == 0] = Verdict.EMPTY
        return verdicts

    def reasons(self) -> dict[int, str]:
        return {
            Verdict.EMPTY: "empty",
            Verdict.CONSTANT: "constant",
            Verdict.RARE: f"fewer than {self.min_nonzero} non-zero values (min_nonzero)",
            Verdict.SHORT: f"fewer than {self.min_overlap} values (min_overlap)",
        }


class Screen(Protocol):
    """Searches one matrix, or two whose columns are numbered on from the first to the second."""

    verdicts: np.ndarray
    kernel: str
    bridges: str

    def check(self, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The float64 r of each pair, NaN where it has none, and the rows that it used."""

    def scan(
        self,
        left: np.ndarray,
        right: np.ndarray | None,
        collector: Collector,
        advance: Callable[[float], None],
    ) -> Counter[str]:
        """Offer every pair that may reach its bar: within `left`, or from it to `right`.

        Returns how many pairs were `visited`, and how many of those `survived` the first bound.
        """
