"""What is to be scored, and where its tasks run."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Protocol, TypeVar

import numpy as np

from corrsieve.engine.job import Job
from corrsieve.engine.parts import Part
from corrsieve.errors import TooLargeError
from corrsieve.runtime.cluster import Cluster
from corrsieve.runtime.memory import format_size
from corrsieve.runtime.threads import single_threaded_blas, spans

Result = TypeVar("Result")

_WAITING_BYTES = 32e6
_LEAST_MEMORY = 16e6


@dataclass(frozen=True)
class Measure:
    """What a pair adds to a score. `roots` are the square roots of the rows' weights, if any."""

    job: Job
    adjusted: bool = False
    roots: np.ndarray | None = None

    def freedom(self, n: Any) -> Any:
        """One over the mean r² of independent columns that share `n` rows."""
        if self.roots is not None:
            # Kish's effective number of rows. The weights have a mean of 1.
            n = n / np.mean(self.roots**4)
        return np.maximum(n - self.job.centre, 1)

    def excess(self, squares: Any, count: Any, n: Any) -> Any:
        """The sum `squares` of `count` pairs on `n` rows, less its floor if that is asked for."""
        if not self.adjusted:
            return squares
        freedom = self.freedom(n)
        return (freedom * squares - count) / np.where(freedom > 1, freedom - 1, np.inf)

    def alone(self) -> "Measure":
        """The same, for a task that has one thread and its share of the memory."""
        job = self.job
        return replace(self, job=replace(job, n_jobs=1, memory=job.memory // job.team.size))


@dataclass(frozen=True)
class Work:
    """Columns numbered from 0, and the means to run tasks on them."""

    part: Part
    measure: Measure
    cluster: Cluster | None
    advance: Callable[[float], None]

    @property
    def job(self) -> Job:
        return self.measure.job

    def stage(self, share: float) -> "Work":
        """The same work, whose progress counts as `share` of this one's."""
        return replace(self, advance=lambda done: self.advance(done * share))

    def blocks(self, columns: np.ndarray, width: int) -> Iterator[Part]:
        """`columns`, `width` at a time."""
        return (self.part.pick(columns[span]) for span in spans(len(columns), width))

    def fitting(self, column_bytes: float, share: float = 0.5) -> int:
        """How many columns fit in a `share` of the memory, or a refusal if two do not."""
        least = max(2 * column_bytes / share, _LEAST_MEMORY)
        if self.job.memory < least:
            raise TooLargeError(
                f"max_memory is {format_size(self.job.memory)}, "
                f"but these scores need at least {format_size(1.1 * least)}"
            )
        return int(share * self.job.memory / column_bytes)

    def run(
        self, tasks: Iterable[Callable[[], Result]], count: int, result_bytes: float = 1
    ) -> Iterator[Result]:
        """The results of `count` tasks. They come in order, so sums do not depend on threads."""

        def do(task: Callable[[], Result]) -> Result:
            result = task()
            self.advance(1 / count)
            return result

        if self.cluster is not None:
            yield from self._run_there(self.cluster, tasks, count)
            return
        team, tasks = self.job.team, iter(tasks)
        waiting = min(_WAITING_BYTES, self.job.memory / 16)
        group = team.size * max(1, int(waiting / result_bytes / team.size))
        for _ in range(0, count, group):
            with single_threaded_blas():
                results = (team if count > 1 else self.measure.alone().job.team).map(
                    do, islice(tasks, group)
                )
            yield from results

    def _run_there(
        self, cluster: Cluster, tasks: Iterable[Callable[[], Result]], count: int
    ) -> Iterator[Result]:
        """A new task is released for each result that is handed on, so few wait for their turn."""
        numbered, early, due = enumerate(tasks), {}, 0
        waiting = deque(islice(numbered, 3 * cluster.slots))
        for (place, _), result in cluster.run(_perform, waiting, lambda item: item[1:]):
            early[place] = result
            self.advance(1 / count)
            while due in early:
                yield early.pop(due)
                waiting.extend(islice(numbered, 1))
                due += 1


def _perform(task: Callable[[], Result]) -> Result:
    with single_threaded_blas():
        return task()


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
