"""Where a table stands in its text, and how its cells are written."""

import re
from dataclasses import dataclass
from itertools import islice

from corrsieve.errors import InputError
from corrsieve.files.options import ReadOptions
from corrsieve.files.text.cells import Kind, Kinds, decimal_shown_by
from corrsieve.files.text.header import HeaderSearch
from corrsieve.files.text.records import (
    Dialect,
    Record,
    find_dialect,
    first_lines,
    probed,
    usual_width,
)

_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[;,\t]*\s*')
_CELLS_FOR_THE_MARK = 500


@dataclass(frozen=True)
class Layout:
    """`decimal` is None where the first lines leave the mark open."""

    dialect: Dialect
    decimal: str | None
    kinds: Kinds
    width: int
    header: Record | None
    names: list[str] | None
    numeric: list[int]  # Of a few probed columns, those with numbers.
    first_line: int
    offset: int
    first_rows: list[Record]
    notes: list[str]


def find_layout(text: bytes, options: ReadOptions) -> Layout:
    """Work out from the first lines of UTF-8 text whatever `options` leaves open."""
    kinds = Kinds(options.missing)
    lines = first_lines(text, options.header or 0)
    if not any(map(str.strip, lines)):
        raise InputError("the file is empty: check the step that wrote it")
    declared = _SEPARATOR_LINE.fullmatch(lines[0])
    separator = options.separator or (declared[1] if declared and declared[1].isascii() else None)
    skipped = max(bool(declared), min(len(lines), (options.header or 1) - 1))
    dialect, records = find_dialect(["\n"] * skipped + lines[skipped:], separator, kinds)
    width = usual_width(records, kinds)
    if not width:
        list(dialect.records(lines))  # Names the line, if one cannot be split.
        raise InputError("found no rows of data: check --header and --separator")

    search = HeaderSearch(records, width, kinds)
    notes = []
    if options.header is None:
        header, last_line = search.find()
        notes = _notes(header, last_line, records, search, kinds)
    elif options.header == 0:
        header, last_line = None, skipped
    else:
        header = next(record for record in records if not record.is_blank)
        last_line = header.last_line
    names = None if header is None else [*map(_unguarded, search.names_in(header))]
    rows = [record for record in records if record.first_line > last_line and not record.is_blank]
    cells = (row.cells[i] for row in rows for i in probed(len(row.cells)))
    marked = (cell for cell in cells if "." in cell or "," in cell)
    return Layout(
        dialect=dialect,
        decimal=options.decimal or decimal_shown_by(islice(marked, _CELLS_FOR_THE_MARK)),
        kinds=kinds,
        width=len(names) if names else width,
        header=header,
        names=names,
        numeric=search.numeric,
        first_line=last_line + 1,
        offset=len("".join(lines[:last_line]).encode()),
        first_rows=rows,
        notes=notes,
    )


def _unguarded(name: str) -> str:
    """Drop the apostrophe that keeps a spreadsheet from taking a name for a formula."""
    return name[1:] if name.startswith(("'=", "'+", "'-", "'@")) else name


def _notes(
    header: Record | None, last_line: int, records: list[Record], search: HeaderSearch, kinds: Kinds
) -> list[str]:
    """What a user would want to know about a header that was a matter of judgement."""
    if header is None:
        return ["found no header, so columns go by position (--header 1 takes line 1 as names)"]
    notes = []
    names = search.names_in(header)
    if search.numeric and all(kinds[names[column]] is not Kind.TEXT for column in search.numeric):
        notes.append(
            f"took the numbers on line {header.first_line} as names (--header 0 reads them as data)"
        )
    passed = [
        str(record.first_line)
        for record in records
        if header.last_line < record.first_line <= last_line and not record.is_blank
    ]
    if passed:
        notes.append(f"ignored line {', '.join(passed)}, a further header")
    return notes
