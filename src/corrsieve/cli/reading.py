"""The options that say how to read a file."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import click

from corrsieve.cli.options import option
from corrsieve.cli.printing import notice
from corrsieve.errors import InputError

if TYPE_CHECKING:
    from corrsieve.files import InputFile

_READING = "Reading"


@dataclass
class Reading:
    """How to read FILE."""

    transpose: Annotated[
        bool, option(_READING, None, "The file has one variable in each row.", "--transpose")
    ] = False
    columns: Annotated[
        list[str] | None, option(_READING, "COL", "Use only these: names or patterns, as a,b,x_*.")
    ] = None
    exclude: Annotated[list[str] | None, option(_READING, "COL", "Leave these out.")] = None
    observations: Annotated[
        list[str] | None, option(_READING, "NAME", "Use only the observations with these labels.")
    ] = None
    exclude_observations: Annotated[
        list[str] | None, option(_READING, "NAME", "Leave these observations out.")
    ] = None
    names: Annotated[Path | None, option(_READING, "FILE", "Column names, one on each line.")] = (
        None
    )
    missing: Annotated[
        list[str] | None, option(_READING, "TEXT", "Also a gap: n.d., -999, or none. Repeatable.")
    ] = None
    separator: Annotated[
        str | None, option(_READING, "CHAR", "Between cells: a character, tab or space.")
    ] = None
    decimal: Annotated[str | None, option(_READING, "MARK", "The decimal mark, . or ,")] = None
    header: Annotated[
        int | None, option(_READING, "LINE", "The line with the names, or 0 for none.")
    ] = None
    footer: Annotated[int | None, option(_READING, "N", "Rows at the end that are not data.")] = (
        None
    )
    row_labels: Annotated[
        str | None, option(_READING, "COL", "The column that labels the rows, or none.")
    ] = None
    encoding: Annotated[
        str | None, option(_READING, "NAME", "For text that is not UTF-8, UTF-16 or Windows-1252.")
    ] = None
    sheet: Annotated[
        str | None,
        option(_READING, "NAME", "The sheet, array, layer or list column.", "--sheet", "--key"),
    ] = None

    def open(self, file: str) -> "InputFile":
        """Read `file`, and print what its reader had to judge. `.table()` is then its selection."""
        source = self.read(self.source(file))
        if hint := turning_hint(source):
            notice(f"{source.name}: its columns are compared, but {hint}")
        return source

    def source(self, file: str) -> "InputFile":
        """`file` with these options, not yet read."""
        from corrsieve.files import InputFile
        from corrsieve.files.options import ReadOptions

        if file == "-" and sys.stdin.isatty():
            raise InputError("- reads standard input: pipe a table in, or name a file")
        labels = False if self.row_labels == "none" else self.row_labels
        given: dict[str, Any] = vars(self) | {"row_labels": labels}
        # That option belongs to another group, but it bounds the reading too.
        context = click.get_current_context(silent=True)
        max_memory = context.params.get("max_memory") if context else None
        return InputFile(file, ReadOptions(**given, max_memory=max_memory))

    def read(self, source: "InputFile") -> "InputFile":
        for note in source.whole.notes:
            notice(f"{source.name}: {note}")
        source.options.columns = listed(self.columns, source)
        source.options.exclude = listed(self.exclude, source)
        return source

    def open_both(self, file: str, other: str) -> "tuple[InputFile, InputFile]":
        """Read a second file the same way. `exclude` applies to whichever has the column."""
        if file == other == "-":
            raise InputError("standard input can be only one of the two files")
        own = replace(self, columns=None, names=None, sheet=None, footer=None)
        sources = self.source(file), own.source(other)
        for source, partner in (sources, sources[::-1]):
            for name in ("separator", "header", "row_labels"):
                if partner.takes(name) and not source.takes(name):
                    setattr(source.options, name, None)
        self.read(sources[0])
        own.read(sources[1])
        patterns = {pattern for source in sources for pattern in source.options.exclude}
        for source, partner in (sources, sources[::-1]):
            has, elsewhere = source.whole.has, partner.whole.has
            source.options.exclude = [name for name in patterns if has(name) or not elsewhere(name)]
        _match_people(*sources)
        return sources

    def inputs(self, *files: str | Path | None) -> list[Any]:
        """The files that no output may replace."""
        return [file for file in (*files, self.names) if file is not None]


def _match_people(first: "InputFile", second: "InputFile") -> None:
    from corrsieve.files.meaning.people import find_people, matching_note

    if (rows := find_people(first.whole, second.whole)) is not None:
        notice(matching_note(rows, second.whole))
        second.keep_rows(rows[rows >= 0])
        if rows.min() < 0:
            first.keep_rows((rows >= 0).nonzero()[0])


def listed(values: Sequence[str] | None, source: "InputFile") -> list[str]:
    """A repeatable option's values, cut at commas unless a column has that very name."""
    from corrsieve.files.meaning.observations import cut_at_commas

    return cut_at_commas(values, source.whole)


def turning_hint(source: "InputFile") -> str:
    rows = source.variables_in_rows
    return rows and f"the rows seem to be {rows}, which --transpose compares"
