"""Timing of one job done two ways, in one process, with the results compared."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

HEADER = "| Job | Peer | Peer's time | Ours | Ratio | Goal | Note |\n|---|---|--:|--:|--:|--:|---|"
_SECONDS_OF_REPEATS = 2.0
_MOST_REPEATS = 15


@dataclass
class Race:
    """`compare(ours, theirs)` raises unless the results agree, and may return a note.

    `peer_scale` multiplies the time of a peer that was given only a slice of the job.
    `prepare` loads the input before either clock starts.
    """

    job: str
    peer: str
    ours: Callable[[], Any]
    theirs: Callable[[], Any]
    compare: Callable[[Any, Any], str | None]
    goal: float | None = None
    peer_scale: float = 1.0
    prepare: Callable[[], Any] = lambda: None

    def row(self) -> str:
        self.prepare()
        their_time, their_result = best_time(self.theirs)
        their_time *= self.peer_scale
        our_time, our_result = best_time(self.ours, at_least=2)
        note = self.compare(our_result, their_result) or ""
        ratio = their_time / our_time
        goal = f"{self.goal:.3g}×{' missed' if ratio < self.goal else ''}" if self.goal else ""
        times = f"{format_seconds(their_time)} | {format_seconds(our_time)}"
        return f"| {self.job} | {self.peer} | {times} | {ratio:,.{ratio < 100:d}f}× | {goal} | {note} |"


@dataclass
class Figure:
    """A measurement that has no peer."""

    job: str
    measure: Callable[[], str]

    def row(self) -> str:
        return f"| {self.job} | | | | | | {self.measure()} |"


def best_time(job: Callable[[], Any], at_least: int = 1) -> tuple[float, Any]:
    """The shortest of as many runs as fit in two seconds, and the last result."""
    time.sleep(0.3)  # Idle BLAS and OpenMP threads spin for a while after the previous job.
    times: list[float] = []
    while len(times) < at_least or (
        sum(times) < _SECONDS_OF_REPEATS and len(times) < _MOST_REPEATS
    ):
        result = None
        began = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - began)
    return min(times), result


def format_seconds(seconds: float) -> str:
    return (
        f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:,.{2 * (seconds < 100)}f} s"
    )
