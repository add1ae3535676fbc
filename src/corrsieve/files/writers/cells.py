"""The kept cells of a text file or a sheet: as the same text, or as typed columns."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from itertools import chain, compress, islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from corrsieve.errors import TooLargeError
from corrsieve.files.reading import InputFile
from corrsieve.files.text.cells import decimal_shown_by, read_number
from corrsieve.files.text.records import lines_of
from corrsieve.files.writers.arrays import arrow_array
from corrsieve.files.writers.escaping import hides_formula, inert

_CELLS_AT_ONCE = 1 << 18
_GCT = re.compile(rb'"?#1\.[23]\W+(\d[^\r\n]*)')
_LEADING_ZERO = r"""['="\s]*[-+]?0[0-9]"""
_MANY_DIGITS = r"[-+\s]*(?:[0-9]{16}|[0.,]*[1-9](?:[.,]?[0-9]){17,}(?:[^0-9eE]|$))"
_MAY_NOT_BE_A_FLOAT = f"(?:{_LEADING_ZERO}|{_MANY_DIGITS})"


def copy_cells(
    source: InputFile, kept: np.ndarray, file: IO[bytes], format: str, path: Path
) -> None:
    """Write "csv", "tsv" or text "alike" the input, in which each cell has the text that it had."""
    layout = source.parsed.layout
    separator = layout.dialect.separator
    if format == "csv" and separator not in ",;":
        separator = ";" if layout.decimal == "," else ","
    elif format == "tsv" and ".txt" not in path.suffixes:
        separator = "\t"
    text = io.TextIOWrapper(file, encoding="utf-8", newline="")
    ending = "\r\n" if b"\r" in source.parsed.text else "\n"
    style: dict[str, Any] = {"delimiter": separator, "lineterminator": ending}
    plain, quoting = csv.writer(text, **style), csv.writer(text, quoting=csv.QUOTE_ALL, **style)
    if format == "alike" and (counts := gct_counts(source)):
        counts[not source.options.transpose] -= int(np.count_nonzero(~kept))
        plain.writerows([["#1.3" if counts[2:] else "#1.2"], counts])
    for cells, guarded in _kept_rows(source, kept.tolist()):
        for place in guarded:
            cells[place] = inert(cells[place])
        (quoting if any(hides_formula(cells[at]) for at in guarded) else plain).writerow(cells)
    text.detach()


def gct_counts(source: InputFile) -> list[int]:
    """A GCT file's rows and samples, and in version 1.3 its describing columns and rows."""
    opening = _GCT.match(source.parsed.text)
    return [*map(int, re.findall(rb"\d+", opening[1]))] if opening else []


def _further_headers(source: InputFile) -> list[list[str]]:
    """The rows between the names and the data, such as units, unless they went into the names."""
    layout = source.parsed.layout
    header, names = layout.header, layout.names
    if header is None or names is None or len(set(names)) > len({"", *header.cells}):
        return []
    lines = islice(lines_of(source.parsed.text), header.last_line, layout.first_line - 1)
    return [row.cells for row in layout.dialect.records(lines) if len(row.cells) == layout.width]


def _kept_rows(source: InputFile, kept: list[bool]) -> Iterator[tuple[list[str], Any]]:
    """Each row, with the places in it that must not act as formulas."""
    parsed = source.parsed
    rows: Iterator[list[str]] = (record.cells for record in parsed.rows())
    names: Any = parsed.layout.names
    label, further = None, _further_headers(source)
    if source.options.transpose:
        rows, label = compress(rows, kept), parsed.label_column
    else:
        rows = (list(compress(cells, kept)) for cells in rows)
        further = [list(compress(cells, kept)) for cells in further]
        if not gct_counts(source):  # What is left may be only gaps, and would pass for data.
            further = [
                cells for cells in further if not all(map(parsed.layout.kinds.is_gap, cells))
            ]
        names = source.whole.names if source.options.names is not None else names
        names = names and list(compress(names, kept))
    for cells in [list(names), *further] if names else []:
        yield cells, range(len(cells))
    for cells in rows:
        # What was text in a workbook would become a formula in CSV.
        in_sheet = source.kind == "excel"
        yield cells, range(len(cells)) if in_sheet else () if label is None else [label]


def typed_cells(source: InputFile) -> Any:
    """An Arrow table of the file's columns, each in a type that holds all its cells."""
    import pyarrow as pa

    parsed = source.parsed
    if parsed.grid.stored is not None:
        raise TooLargeError(
            f"{source.name}: text too long for the memory can be copied only to text: "
            "name a .csv or .tsv file, or raise --max-memory"
        )
    numbers: dict[int, Any] = {}
    for places, block in parsed.grid.numbers:
        numbers.update(zip(places.tolist(), map(arrow_array, block.T), strict=True))
    columns = parsed.grid.others | numbers
    # A time with an offset would come out in UTC.
    as_text = {place for place, column in columns.items() if getattr(column.type, "tz", None)}
    as_text.update(parsed.columns_with_bad_cells())
    gaps = {place: column.null_count for place, column in numbers.items() if column.null_count}
    doubtful = _with_unusual_numbers(source) & set(numbers)
    doubtful |= {p for p in gaps if source.options.missing_numbers or gaps[p] == parsed.grid.n_rows}
    if again := sorted(as_text | doubtful):
        rows = [[row.cells[place] for place in again] for row in parsed.rows()]
        for place, cells in zip(again, zip(*rows, strict=True), strict=True):
            exact = None if place in as_text else _exact_numbers(cells, columns[place], source)
            columns[place] = pa.array(cells) if exact is None else exact
    width = parsed.layout.width
    names = parsed.layout.names or [str(place) for place in range(width)]
    return pa.Table.from_arrays([columns[place] for place in range(width)], names=names)


def _with_unusual_numbers(source: InputFile) -> set[int]:
    """The columns with a cell that starts with a needless zero, or has very many digits."""
    import pyarrow as pa
    import pyarrow.compute as pc

    layout, found = source.parsed.layout, set()
    anywhere = rf"""(?:^|[\s"\x{{{ord(layout.dialect.separator):x}}}]){_MAY_NOT_BE_A_FLOAT}"""
    if layout.dialect.separator == "," and layout.decimal != ",":
        anywhere = anywhere.replace(".,", ".")  # Digits do not run on into the next cell.
    text = pa.scalar(source.parsed.text, pa.large_binary())
    if pc.match_substring_regex(text, anywhere).as_py():
        rows = (row.cells for row in source.parsed.rows())
        while some := list(islice(rows, _CELLS_AT_ONCE // layout.width + 1)):
            cells = pa.array(chain.from_iterable(some), pa.string())
            unusual = pc.match_substring_regex(cells, f"^{_MAY_NOT_BE_A_FLOAT}")
            found.update(np.unique(np.flatnonzero(unusual) % layout.width).tolist())
    return found


def _prints_as(column: Any, cells: tuple[str, ...], source: InputFile) -> bool:
    """A quick way to clear a column of floats that were printed with many decimal places."""
    return not source.options.missing_numbers and all(
        value is None or cell == f"{value:.{len(cell.partition('.')[2]) or 1}f}"
        for cell, value in zip(cells, column.to_pylist(), strict=True)
    )


def _exact_numbers(cells: tuple[str, ...], as_read: Any, source: InputFile) -> Any:
    """`cells` as integers, floats or decimals, or None where only text would hold them.

    A number that only the options call a gap stays the number that it is.
    """
    import pyarrow as pa

    if as_read.null_count < len(cells) and _prints_as(as_read, cells, source):
        return as_read
    layout, distinct = source.parsed.layout, set(cells)
    mark = source.options.decimal or decimal_shown_by(distinct) or layout.decimal or "."
    numbers: dict[str, Any] = {cell: read_number(cell, mark) for cell in distinct}
    if any(
        re.match(_LEADING_ZERO, cell) or (number is None and not layout.kinds.is_gap(cell))
        for cell, number in numbers.items()
    ):
        return None
    numbers = {cell: number for cell, number in numbers.items() if number is not None}
    if not numbers:
        return None
    if all(type(number) is int for number in numbers.values()):
        for kind in (pa.int64(), pa.uint64()):
            with suppress(OverflowError, pa.ArrowInvalid):
                return pa.array(map(numbers.get, cells), kind)
    with suppress(InvalidOperation, TypeError, pa.ArrowInvalid):
        long = (cell for cell in numbers if re.match(_MANY_DIGITS, cell))
        if all(_is_a_float(Decimal(cell.replace(mark, "."))) for cell in long):
            floats = {cell: float(number) for cell, number in numbers.items()}
            return pa.array(map(floats.get, cells), pa.float64())
        decimals = {cell: Decimal(cell.replace(mark, ".")) for cell in numbers}
        return pa.array([*map(decimals.get, cells)])
    return None


def _is_a_float(number: Decimal) -> bool:
    """Whether `number` is what some float gives when it is printed."""
    nearest, digits = float(number), len(number.as_tuple().digits)
    return number in (Decimal(repr(nearest)), Decimal(f"{nearest:.{digits - 1}e}"))
