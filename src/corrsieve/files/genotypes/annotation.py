"""Text files that say something of each column by its name: its locus, or a p-value."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np

from corrsieve.errors import InputError, explaining
from corrsieve.files.opening import extension_of, read_bytes, to_utf8
from corrsieve.files.options import PathLike, ReadOptions
from corrsieve.files.text.cells import Kinds, read_number
from corrsieve.files.text.records import find_dialect, first_lines, lines_of
from corrsieve.tables.genotypes.loci import Loci
from corrsieve.tables.table import Table

# Field -> the titles that it goes by, best first, without case or punctuation.
TITLES = {
    "name": "name snp id rsid snpid variantid markername variant geneid gene phenotypeid column",
    "chromosome": "chromosome chrom chr seqnames",
    "position": "position pos bp basepairlocation genpos tss start left",
    "p-value": "p pvalue pval",
}
# The places of name, chromosome and position in formats that have no header.
_LAYOUTS = {".bim": (1, 0, 3), ".map": (1, 0, 3), ".bed": (3, 0, 2)}
_TITLE_LINES = 20


def read_loci(path: PathLike, table: Table) -> Loci:
    """The loci of the table's columns, from lines of a name, a chromosome and a position."""
    with explaining(path):
        names, chromosomes, positions = _fields(Path(path), ("name", "chromosome", "position"))
        places = places_by_name(table, names, list(zip(chromosomes, positions, strict=True)))
        return Loci.of(chromosomes, positions).at(places)


def read_p_values(path: PathLike, table: Table) -> np.ndarray:
    """A p-value, or NaN, for each of the table's columns."""
    with explaining(path):
        names, given = _fields(Path(path), ("name", "p-value"))
        if wrong := [p for p in given if p is not None and not 0 <= p <= 1]:
            raise InputError(f"p-values lie from 0 to 1, and {wrong[0]:g} does not")
        return np.array([*given, None], np.float64)[places_by_name(table, names, given)]


def places_by_name(table: Table, names: Sequence[object], facts: Sequence[object]) -> np.ndarray:
    """The place of each of the table's columns among `names`, or -1. Repeats must agree."""
    own = [*map(str, range(table.width) if table.names is None else table.names)]
    wanted, homes = set(own), dict[str, int]()
    for place, name in enumerate(map(str, names)):
        if name in wanted and facts[homes.setdefault(name, place)] != facts[place]:
            raise InputError(f"{name!r} is listed twice, with different values: keep one")
    if not homes:
        listed = f", but {names[0]!r} and so on" if len(names) else ""
        raise InputError(f"none of the table's columns, such as {own[0]!r}, is listed{listed}")
    return np.array([homes.get(name, -1) for name in own])


def titled(titles: Sequence[object], field: str) -> int | None:
    """The place of the title that stands for `field`."""
    plain = [re.sub(r"[\W_]", "", str(title)).lower() for title in titles]
    return next((plain.index(title) for title in TITLES[field].split() if title in plain), None)


def _fields(path: Path, fields: Sequence[str]) -> list[list]:
    """The cells of each field. The last one's are numbers, or None for gaps."""
    kinds, rows = Kinds(), _rows(path)
    if not (head := [*islice(rows, _TITLE_LINES)]):
        raise InputError("it is empty")
    for skipped, (_, cells) in enumerate(head, 1):  # noqa: B007
        places = [place for field in fields if (place := titled(cells, field)) is not None]
        if len(places) == len(fields):
            break
    else:
        first, places = head[0], list(range(len(fields)))
        if "position" in fields:
            places = list(_LAYOUTS.get(extension_of(path), places))
        elif len(first[1]) != len(fields):
            raise InputError("it needs two columns, a name and a p-value, or the titles SNP and P")
        last = first[1][places[-1]] if places[-1] < len(first[1]) else ""
        skipped = _number(last) is None and not kinds.is_gap(last)
    columns: list[list] = [[] for _ in fields]
    for line, cells in chain(head[skipped:], rows):
        if len(cells) <= max(places):
            raise InputError(f"line {line:,} does not have all of: {', '.join(fields)}")
        *texts, last = (cells[place].strip() for place in places)
        if (number := _number(last)) is None and not kinds.is_gap(last):
            raise InputError(f"line {line:,} has {last!r} for a {fields[-1]}")
        for column, cell in zip(columns, [*texts, number], strict=True):
            column.append(cell)
    return columns


def _number(cell: str) -> float | None:
    for decimal in ".,":
        if (number := read_number(cell, decimal)) is not None:
            return None if number != number else number
    return None


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    text = to_utf8(read_bytes(path.expanduser(), ReadOptions(), copies=10), None)
    dialect, _ = find_dialect(first_lines(text, 0), None, Kinds())
    for record in dialect.records(lines_of(text)):
        is_header = titled(record.cells, "name") is not None if record.is_comment else False
        if is_header or not (record.is_blank or record.is_comment):
            yield record.first_line, record.cells
