"""The commands as one program, and what every command does when it fails or is stopped."""

import atexit
import errno
import gc
import io
import os
import signal
import stat
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from traceback import walk_tb

import click

from corrsieve import __version__
from corrsieve.cli.commands import Command, epilog
from corrsieve.cli.printing import notice
from corrsieve.errors import InputError

_ABOUT = "Find the most correlated columns of a table, exactly, without the whole matrix."
_EXAMPLES = "corrsieve demo\ncorrsieve pairs data.csv --top 20\ncorrsieve pairs --help"
_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
_DURING_THE_JOB = (
    "during the job: set --max-memory well below what is free, ask for fewer pairs, "
    "or pick fewer columns with --columns"
)
# What helps when memory runs out, by the part that was at work. Readers give their own advice.
_MEMORY_ADVICE = {
    "corrsieve.files.writers.": (
        "while writing: write Parquet or CSV, which go a part at a time, or free more memory"
    ),
    "corrsieve.queries.": _DURING_THE_JOB,
}


class _Program(click.Group):
    def invoke(self, ctx: click.Context) -> None:
        with _plain_endings():
            super().invoke(ctx)
            sys.stdout.flush()

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


def run(commands: Sequence[Callable[..., None]], arguments: list[str] | None) -> None:
    word = (sys.argv[1:] if arguments is None else arguments)[:1]
    needed = [
        Command(one) for one in [one for one in commands if [one.__name__] == word] or commands
    ]
    program = _Program(None, needed, help=_ABOUT, epilog=epilog(_EXAMPLES))
    click.version_option(__version__, message="corrsieve %(version)s")(program)
    if arguments is None:
        _spare_the_collector()
    if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may lack a letter of a name.
        sys.stdout.reconfigure(errors="backslashreplace")
    # On Windows Click would replace a pattern of columns, such as gene*, by the files that fit it.
    program.main(arguments, "corrsieve", windows_expand_args=False, **_SETTINGS)  # type: ignore[call-overload]


def _spare_the_collector() -> None:
    """A small job is mostly imports, whose objects need no searching for cycles, now or at exit."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


@contextmanager
def _plain_endings() -> Iterator[None]:
    """Bad input gets one line and status 1. Ctrl-C and a closed pipe end the command quietly."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    if on_main_thread:  # Unwinding on a polite kill removes the draft of an output.
        previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    except InputError as error:
        notice(f"error: {error}")
        raise SystemExit(1) from None
    except MemoryError as error:
        notice(f"error: out of memory {_memory_advice(error)}")
        raise SystemExit(1) from None
    except OSError as error:
        is_closed_pipe = _is_closed_pipe(error)
        _drop_pending_output()
        if not is_closed_pipe:
            notice(f"error: {error}")
        raise SystemExit(0 if is_closed_pipe else 1) from None
    finally:
        if on_main_thread:
            signal.signal(signal.SIGTERM, previous)


def _memory_advice(error: MemoryError) -> str:
    modules = [frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__)]
    for module in reversed(modules):  # A search may run inside the writer that it feeds.
        for part, advice in _MEMORY_ADVICE.items():
            if module.startswith(part):
                return advice
    return _DURING_THE_JOB


def _is_closed_pipe(error: OSError) -> bool:
    """Windows reports one as an invalid argument."""
    if error.errno == errno.EINVAL and error.filename is None and sys.platform.startswith("win"):
        return stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)
    return isinstance(error, BrokenPipeError)


def _drop_pending_output() -> None:
    """Python flushes standard output at exit, which must not fail a second time."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
