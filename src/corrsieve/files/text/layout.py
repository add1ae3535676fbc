"""Where a table stands in its text, and how its cells are written."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from corrsieve.errors import InputError
from corrsieve.files.meaning.annotation import Annotation, named_annotation
from corrsieve.files.options import ReadOptions
from corrsieve.files.text.cells import Kind, Kinds, decimal_shown_by, either_number
from corrsieve.files.text.header import HeaderSearch
from corrsieve.files.text.numeric_names import are_years, heads_labels
from corrsieve.files.text.records import (
    Dialect,
    Record,
    find_dialect,
    first_lines,
    probed,
    usual_width,
)
from corrsieve.files.text.spooling import Text
from corrsieve.files.text.stacking import FirstTable

_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[;,\t]*\s*')
_CELLS_FOR_THE_MARK = 500
# A version, then the counts of rows and samples, and in 1.3 those of annotation columns and rows.
_GCT = re.compile(rb'"?#1\.[23]\W+\d+\W+\d+(?:[ \t,;"]+(\d+)[ \t,;"]+(\d+))?[ \t,;"]*[\r\n]')
_GCT_HEADER = 3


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
    top: list[Record]  # The header, last, and what stands above it.
    annotation: Annotation


def find_layout(text: Text, options: ReadOptions) -> Layout:
    """Work out from the first lines of UTF-8 text whatever `options` leaves open."""
    kinds = Kinds(options.missing)
    gct = _GCT.match(text) if options.header in (None, _GCT_HEADER) else None
    header_line = _GCT_HEADER if gct else options.header
    described_columns, described_rows = map(int, gct.groups(b"0")) if gct else (0, 0)
    lines = first_lines(text, (header_line or 0) + described_rows)
    if not any(map(str.strip, lines)):
        raise InputError("the file is empty: check the step that wrote it")
    declared = _SEPARATOR_LINE.fullmatch(lines[0])
    separator = options.separator or (declared[1] if declared and declared[1].isascii() else None)
    skipped = max(bool(declared), min(len(lines), (header_line or 1) - 1))
    dialect, records = find_dialect(["\n"] * skipped + lines[skipped:], separator, kinds)
    records = _first_of_several(records, kinds)
    width = usual_width(records, kinds)
    if not width:
        list(dialect.records(lines))  # Names the line, if one cannot be split.
        raise InputError("found no rows of data: check --header and --separator")

    search = HeaderSearch(records, width, kinds)
    if header_line is None:
        header, last_line = search.find()
    elif header_line == 0:
        header, last_line = None, skipped
    else:
        header = next(record for record in records if not record.is_blank)
        last_line = header.last_line + described_rows
    names = None if header is None else [*map(unguarded, search.names_in(header))]
    notes = [f"ignored the {described_rows:,} rows that describe samples"] if described_rows else []
    if header_line is None:
        joined = None
        if header and names and (both := _joined(header, last_line, records, search, width)):
            names, joined = both
            last_line = max(last_line, joined.last_line)
        if header and (joined or last_line > header.last_line):
            last_line = _below_index_name(last_line, records)
        notes = _notes(header, joined, last_line, records, search, kinds)
    annotation = named_annotation(names)
    if gct:
        described = range(1 + (described_columns if gct[1] else 1))
        annotation = Annotation(frozenset(described), 0, "genes")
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
        top=[r for r in records if header and r.first_line <= header.first_line and r.cells],
        annotation=annotation,
    )


def _first_of_several(records: list[Record], kinds: Kinds) -> list[Record]:
    """The first of stacked tables, unless that is only a list of settings."""
    table = FirstTable(records, kinds)
    first = list(table)
    if table.next_header is not None and (width := usual_width(first, kinds)):
        search = HeaderSearch(first, width, kinds)
        header, last_line = search.find()
        rows = sum(record.first_line > last_line for record in first)
        if header is not None and len(search.numeric) > 1 and rows > 2:
            return first
    return records


def _joined(
    header: Record, last_line: int, records: list[Record], search: HeaderSearch, width: int
) -> tuple[list[str], Record] | None:
    """Where names repeat: names that are told apart by a neighbouring row, and that row."""
    names = [*map(unguarded, search.names_in(header))]
    counts = Counter(names)
    unclear = [i for i, name in enumerate(names[:width]) if counts[name] > 1 and (name or i)]
    if not any(names[i] for i in unclear):
        return None

    def with_row(other: Record) -> list[str]:
        rows = [search.names_in(record) for record in sorted([header, other])]
        # A merged cell is saved as its text and then blanks.
        upper, joined = rows[0], names.copy()
        for i in range(1, len(upper)):
            upper[i] = upper[i] or upper[i - 1]
        for i in unclear:
            joined[i] = f"{upper[i]} {rows[1][i]}".strip()
        return joined

    def holds_years(record: Record) -> bool:
        cells = search.names_in(record)
        return are_years([either_number(cells[i]) for i in unclear if names[i]])

    below = [record for record in records if record.first_line > last_line][:2]
    others = [
        record
        for record in records
        if header.first_line - 1 <= record.last_line <= last_line
        and record is not header
        and not record.is_comment
        and any(map(str.strip, record.cells[1:]))
    ]
    if [*map(holds_years, below)] == [True, False]:
        others.append(below[0])
    trials = [(with_row(other), other) for other in others]
    best = max(trials, key=lambda trial: len(set(trial[0])), default=None)
    return best if best and len(set(best[0])) > len(counts) else None


def _below_index_name(last_line: int, records: list[Record]) -> int:
    """Below a header of several rows, pandas gives the name of the row labels a line of its own."""
    below = [record for record in records if record.first_line > last_line and not record.is_blank]
    if len(below) < 2 or any(map(str.strip, below[0].cells[1:])):
        return last_line
    corner, *labels = (record.cells[0] for record in below[:4])
    return below[0].last_line if heads_labels(corner, labels) else last_line


def unguarded(name: str) -> str:
    """Drop the apostrophe that keeps a spreadsheet from taking a name for a formula."""
    return name[1:] if name.startswith(("'=", "'+", "'-", "'@")) else name


def _notes(
    header: Record | None,
    joined: Record | None,
    last_line: int,
    records: list[Record],
    search: HeaderSearch,
    kinds: Kinds,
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
    if joined is not None:
        first, second = sorted([header.first_line, joined.first_line])
        notes.append(f"joined lines {first} and {second} where names would repeat")
    passed = [
        str(record.first_line)
        for record in records
        if header.last_line < record.first_line <= last_line
        and not record.is_blank
        and record is not joined
    ]
    if passed:
        notes.append(f"ignored line {', '.join(passed)}, a further header")
    return notes
