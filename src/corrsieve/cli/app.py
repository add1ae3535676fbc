"""Functions as commands, and what every command does when it fails or is stopped."""

import atexit
import gc
import inspect
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import is_dataclass
from typing import Annotated, Any

import typer

from corrsieve import __version__
from corrsieve.cli.printing import notice
from corrsieve.errors import InputError
from corrsieve.runtime.process import only_job

_ABOUT = "Find the most correlated columns of a table, exactly, without the p × p matrix."
_OUT_OF_MEMORY = "out of memory: lower --max-memory, and save large text files as Parquet or .npy"
_EXAMPLES = "corrsieve demo\ncorrsieve pairs data.csv --top 20\ncorrsieve pairs --help"


def run(commands: Sequence[Callable[..., None]], arguments: list[str] | None) -> None:
    """A command's docstring is its help, in which each line after "Examples:" is one example."""
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(help=_ABOUT, epilog=_epilog(_EXAMPLES))(_version_option)
    word = (sys.argv[1:] if arguments is None else arguments)[:1]
    for command in [one for one in commands if [one.__name__] == word] or commands:
        about, _, examples = (inspect.getdoc(command) or "").partition("Examples:")
        about = "\n\n".join(part.replace("\n", " ") for part in about.strip().split("\n\n"))
        app.command(command.__name__, help=about, epilog=_epilog(examples))(_with_groups(command))
    if arguments is None:
        _spare_the_collector()
    app(arguments, prog_name="corrsieve")


def _spare_the_collector() -> None:
    """A small job is mostly imports, whose objects need no searching for cycles, now or at exit."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _epilog(examples: str) -> str:
    lines = [line.strip() for line in examples.strip().splitlines()]
    return "\n\n".join(["Examples:", *lines] if lines else [])


def _print_version(asked: bool) -> None:
    if asked:
        print(f"corrsieve {__version__}")
        raise typer.Exit


def _version_option(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None: ...


def _with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each parameter that is a dataclass, and pass it the dataclass."""
    own = []
    groups: dict[str, Any] = {}
    for parameter in inspect.signature(command).parameters.values():
        if is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
        else:
            own.append(parameter)
    fields: dict[str, Any] = {name: inspect.signature(g).parameters for name, g in groups.items()}

    def invoke(**values: Any) -> None:
        with _plain_endings(), only_job():
            for name, group in groups.items():
                values[name] = group(**{field: values.pop(field) for field in fields[name]})
            command(**values)
            sys.stdout.flush()

    shown = [*own, *(field for group in fields.values() for field in group.values())]
    signature = inspect.Signature([one.replace(kind=one.KEYWORD_ONLY) for one in shown])
    invoke.__signature__ = signature  # type: ignore[attr-defined]
    invoke.__annotations__ = {one.name: one.annotation for one in shown}
    return invoke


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
    except BrokenPipeError:
        _drop_pending_output()
        raise SystemExit(0) from None
    except (InputError, MemoryError, OSError) as error:
        if isinstance(error, OSError):
            _drop_pending_output()
        lacks_advice = isinstance(error, MemoryError) and not isinstance(error, InputError)
        notice(f"error: {_OUT_OF_MEMORY if lacks_advice else error}")
        raise SystemExit(1) from None
    finally:
        if on_main_thread:
            signal.signal(signal.SIGTERM, previous)


def _drop_pending_output() -> None:
    """Python flushes standard output at exit, which must not fail a second time."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
