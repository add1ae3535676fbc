"""A progress bar that appears only once work has proved to be long."""

import sys
import threading
import time
from typing import Any, Self

_QUIET_SECONDS = 1.0


class Progress:
    """Shows the share of a job that is done, on standard error or in a notebook.

    `show=None` shows it on terminals and in notebooks after a second, and True shows it at once.
    """

    def __init__(self, description: str, show: bool | None = None) -> None:
        self._description = description
        wanted = _watched() if show is None else show
        self._due = time.monotonic() + (0 if show else _QUIET_SECONDS) if wanted else float("inf")
        self._done = 0.0
        self._lock = threading.Lock()
        self._bar: Any = None

    def advance(self, share: float) -> None:
        """Count another `share` of the job, whose shares sum to 1, as done."""
        with self._lock:
            self._done += share
            if self._bar is None and time.monotonic() >= self._due:
                self._bar = self._start()
            if self._bar is not None:
                self._bar.update(self._bar.task_ids[0], completed=min(self._done, 1))

    def _start(self) -> Any:
        from rich.console import Console
        from rich.progress import Progress as Bar

        # Notebooks redraw on a carriage return, which needs no widget extension.
        terminal = True if "ipykernel" in sys.modules else None
        console = Console(stderr=True, force_jupyter=False, force_terminal=terminal)
        bar = Bar(console=console, redirect_stdout=False, redirect_stderr=False)
        bar.live.transient = console.is_terminal
        bar.add_task(self._description, total=1)
        bar.start()
        return bar

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.stop()


def _watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
