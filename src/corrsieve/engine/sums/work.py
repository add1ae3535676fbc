"""What is to be summed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from corrsieve.engine.job import Job
from corrsieve.engine.scheduler import Scheduler
from corrsieve.runtime.threads import spans
from corrsieve.tables.source import Source


@dataclass(frozen=True)
class Scoring:
    """What a pair adds to a sum."""

    job: Job
    adjusted: bool

    def floor(self, n: Any) -> Any:
        """The mean r² of independent columns that share `n` rows."""
        return 1 / self.job.measure.freedom.dimensions(n)

    def excess(self, squares: Any, count: Any, n: Any) -> Any:
        """The sum `squares` of `count` pairs on `n` rows, less its floor if that is asked for."""
        if not self.adjusted:
            return squares
        floor = self.floor(n)
        return (squares - count * floor) / np.where(floor < 1, 1 - floor, np.inf)

    def alone(self) -> Self:
        return replace(self, job=self.job.alone())


@dataclass(frozen=True)
class Work:
    """Columns numbered from 0, and the scheduler that runs tasks on them."""

    source: Source
    scheduler: Scheduler
    adjusted: bool = False

    @property
    def job(self) -> Job:
        return self.scheduler.job

    @property
    def scoring(self) -> Scoring:
        return Scoring(self.job, self.adjusted)

    def stage(self, share: float) -> Self:
        return replace(self, scheduler=self.scheduler.stage(share))

    def blocks(self, columns: np.ndarray, width: int) -> Iterator[Source]:
        """`columns`, `width` at a time."""
        return (self.source.pick(columns[span]) for span in spans(len(columns), width))

    def fitting(self, size: float, share: float = 0.5) -> int:
        """How many columns, or rows, of `size` bytes each thread may hold."""
        job = self.job
        return min(job.budget.columns(size * job.team.size, share), job.tuning.block_width)


class Summer(Protocol):
    """Sums r² over its `plain` columns, which are complete and vary, without visiting their pairs.

    Of the other columns, those with a verdict take no part and the rest are left to `pairwise`.
    """

    plain: np.ndarray
    verdicts: np.ndarray

    def copies(self) -> tuple[np.ndarray, np.ndarray]:
        """Among the plain columns: each one's number of exact copies, and the first of them."""

    def sums(self, shares: np.ndarray) -> np.ndarray:
        """Σ_j share_j · r_ij² over plain j, for each row of `shares`. The first row is all 1."""
