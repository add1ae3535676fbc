"""The options that commands share. A command takes a group as one parameter of that type."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from corrsieve.cli.commands import Spec
from corrsieve.cli.printing import counted, format_table, notice, say
from corrsieve.errors import InputError
from corrsieve.runtime.memory import memory_budget


def option(panel: str | None, metavar: str | None, about: str, *flags: str, **more: Any) -> Any:
    """An option under the heading `panel` of the help."""
    return Spec(metavar, about, panel, flags, more.get("min"))


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    TSV = "tsv"
    JSON = "json"


_RUNNING, _OUTPUT = "Resources", "Output"

File = Annotated[
    str,
    Spec(
        is_argument=True,
        metavar="FILE",
        help="CSV or other text, Parquet, Feather, NumPy, .mtx, .h5ad, 10x, Zarr, Excel, Stata, "
        "SAS, SPSS, ARFF, libsvm, .bed, .pgen or VCF. Use - for standard input.",
    ),
]
OutputPath = Annotated[
    Path, option(_OUTPUT, "FILE", "The file to write, in its extension's format.", "-o", "--output")
]

DeviceOption = Annotated[
    str | None, option(_RUNNING, "NAME", "Search on an NVIDIA card: cuda or cuda:1 (cpu).")
]


@dataclass
class Resources:
    """What a job may use on this machine."""

    jobs: Annotated[int | None, option(_RUNNING, "N", "Threads (every core).", "--jobs", "-j")] = (
        None
    )
    max_memory: Annotated[
        str | None, option(_RUNNING, "SIZE", "As 300MB or 2GB (most of what is free).")
    ] = None

    def __post_init__(self) -> None:
        from corrsieve.runtime.threads import thread_count

        thread_count(self.jobs)
        if self.max_memory is not None:
            memory_budget(self.max_memory)
        if self.jobs is not None:
            import pyarrow

            pyarrow.set_cpu_count(thread_count(self.jobs))

    def keywords(self) -> dict[str, Any]:
        return {"n_jobs": self.jobs, "max_memory": self.max_memory}


@dataclass
class Cluster:
    """Where else a job may run."""

    scheduler: Annotated[
        str | None, option(_RUNNING, "ADDRESS", "Run on this Dask scheduler's workers.")
    ] = None

    @contextmanager
    def client(self) -> Iterator[Any]:
        """The value for `client=`, which is None without a scheduler."""
        if self.scheduler is None:
            yield None
            return
        from corrsieve.files.opening import import_extra

        connect = import_extra("distributed", "dask").Client
        try:
            client = connect(self.scheduler, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a scheduler at {self.scheduler}: {error}") from None
        with client:
            yield client


@dataclass
class Output:
    """Where a table of results goes: to a file, as a table to a terminal, or as CSV to a pipe."""

    output: Annotated[
        Path | None,
        option(_OUTPUT, "FILE", "Write .csv, .tsv, .json, .parquet or .feather.", "-o", "--output"),
    ] = None
    format: Annotated[
        Format | None,
        option(_OUTPUT, None, "By default a terminal gets a table, and a pipe CSV."),
    ] = None

    def __post_init__(self) -> None:
        from corrsieve.files.opening import kind_of
        from corrsieve.files.writers.writing import format_of

        self.output = None if str(self.output) == "-" else self.output
        asked = self.format and self.format.value
        if self.output is None:
            self._format = asked or ("table" if sys.stdout.isatty() else "csv")
        else:
            self._format = asked or format_of(self.output)
            if kind_of(self.output) not in (self._format, "text"):
                raise InputError(f"--format {asked} does not fit the name {self.output}")

    @property
    def is_table(self) -> bool:
        """Whether a person will read it, rather than a program."""
        return self._format == "table"

    def protect(self, inputs: Iterable[Any]) -> None:
        """Call this before the work: it refuses an output that is an input, or cannot be made."""
        from corrsieve.files.writers.output import check_output

        if self.output is not None:
            check_output(self.output, inputs)

    def write(self, batches: Iterable[Mapping[str, Any]], noun: str = "row") -> int:
        """Deliver one or more batches of `tables.writing`. Returns the number of rows."""
        from corrsieve.files.writers.output import replacing
        from corrsieve.files.writers.writing import write_batches, write_table

        if self.is_table:
            [batch] = batches
            text = format_table(batch)
            count = text.count("\n") - 2
            if self.output is None:
                say(text)
            else:
                with replacing(self.output) as file:
                    file.write(text.encode())
        elif self.output is None:
            count = write_batches(batches, sys.stdout.buffer, self._format)
        else:
            count = write_table(batches, self.output, self._format)
        if self.output is not None:
            notice(f"wrote {counted(count, noun)} to {self.output}")
        return count
