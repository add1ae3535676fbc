"""Timing of one job done two ways, in one process, with the results compared."""

import multiprocessing
import re
import time
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from corrsieve.runtime.memory import format_size

HEADER = "| Job | Peer | Peer's time | Ours | Ratio | Goal | Note |\n|---|---|--:|--:|--:|--:|---|"
_SECONDS_OF_REPEATS = 0.8
_MOST_REPEATS = 15


@dataclass
class Race:
    """`compare(ours, theirs)` raises unless the results agree, and may return a note.

    `peer_scale` multiplies the time of a peer that was given only a slice of the job.
    `prepare` loads the input before either clock starts. A job of minutes needs no `warm_up`.
    """

    job: str
    peer: str
    ours: Callable[[], Any]
    theirs: Callable[[], Any]
    compare: Callable[[Any, Any], str | None]
    goal: float | None = None
    peer_scale: float = 1.0
    prepare: Callable[[], Any] = lambda: None
    warm_up: bool = True

    def row(self) -> str:
        self.prepare()
        their_time, their_result = best_time(self.theirs)
        their_time *= self.peer_scale
        our_time, our_result = best_time(self.ours, at_least=1 + self.warm_up)
        note = self.compare(our_result, their_result) or ""
        ratio = their_time / our_time
        goal = f"{self.goal:.3g}×{' missed' if ratio < self.goal else ''}" if self.goal else ""
        times = f"{format_seconds(their_time)} | {format_seconds(our_time)}"
        shown = f"{ratio:,.{(ratio < 100) + (ratio < 2):d}f}×"
        return f"| {self.job} | {self.peer} | {times} | {shown} | {goal} | {note} |"


@dataclass
class Figure:
    """A measurement that has no peer."""

    job: str
    measure: Callable[[], str]

    def row(self) -> str:
        return f"| {self.job} | | | | | | {self.measure()} |"


def best_time(job: Callable[[], Any], at_least: int = 1) -> tuple[float, Any]:
    """The shortest of as many runs as fit in 0.8 seconds, and the last result."""
    time.sleep(0.2)  # Idle BLAS and OpenMP threads spin for a while after the previous job.
    times: list[float] = []
    while len(times) < at_least or (
        sum(times) < _SECONDS_OF_REPEATS and len(times) < _MOST_REPEATS
    ):
        result = None
        began = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - began)
    return min(times), result


class Usage(NamedTuple):
    seconds: float
    peak_bytes: int
    result: Any

    def __str__(self) -> str:
        return f"{format_seconds(self.seconds)}, peak {format_size(self.peak_bytes)}"


def in_new_process(job: Callable[..., Any], *arguments: Any) -> Usage:
    """Time `job` in a process of its own, whose peak memory includes Python and the libraries."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measured, job, arguments).result()


def _measured(job: Callable[..., Any], arguments: tuple[Any, ...]) -> Usage:
    began = time.perf_counter()
    result = job(*arguments)
    seconds = time.perf_counter() - began
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return Usage(seconds, 1024 * int(peak[1]), result)


def allocated(job: Callable[[], Any]) -> int:
    """The peak of what `job` allocates, its result included."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def format_seconds(seconds: float) -> str:
    return (
        f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:,.{2 * (seconds < 100)}f} s"
    )
