"""Delimited text as a `Table`."""

import csv
import io
import shlex
from array import array
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.files.meaning.annotation import ANNOTATION, COUNTERS, without_annotation
from corrsieve.files.meaning.observations import picked_rows
from corrsieve.files.options import ReadOptions
from corrsieve.files.text.cells import Kind, decimal_shown_by, read_number
from corrsieve.files.text.grid import Grid, Syntax, read_grid
from corrsieve.files.text.layout import find_layout, unguarded
from corrsieve.files.text.numeric_names import LABEL_NAME, is_ordered
from corrsieve.files.text.records import Record, lines_of
from corrsieve.files.text.rows import SUMMARY, Rows
from corrsieve.files.text.runs import read_long_grid, with_stored_columns
from corrsieve.files.text.spooling import LongText, Text
from corrsieve.tables.blocks import join, numeric_blocks
from corrsieve.tables.scratch import has_scratch_room
from corrsieve.tables.storage import ALL, read_block
from corrsieve.tables.table import NOT_NUMERIC, ROW_LABELS, Table

_GLANCE = 40
_TIDIED_AT_ONCE = 1 << 20
_MOST_NAMED = 100
_MOST_TEXTS_NAMED = 5
_TOO_MANY_FOR_CHANCE = 10
# These three add up to the peak of memory, as measured on wide, tall and labelled files.
TEXT_COPIES = 4
_BYTES_PER_CELL = 32
_BYTES_PER_LINE = 150


@dataclass(frozen=True)
class _BadCell:
    row: int
    column: int
    text: str
    ambiguous: bool = False


class TextTable:
    """A parsed file.

    Attributes
    ----------
    table : Table
        As the options ask for it, transposed or not, with gaps for bad cells.
    faults : dict
        Position -> the bad cells there. Selecting that column is an error: see `complaint`.
    label_column : int or None
        The file's column that labels its rows, or would if its texts were distinct.
    grid : Grid
        The columns as they stand in the file.
    """

    def __init__(self, text: Text, options: ReadOptions) -> None:
        self.text, self.options = text, options
        self.layout = layout = find_layout(text, options)
        lines = max(text.count(b"\n", layout.offset), text.count(b"\r", layout.offset))
        cells = lines * layout.width
        needed = TEXT_COPIES * len(text) + _BYTES_PER_LINE * lines + _BYTES_PER_CELL * cells
        # Far more cells than bytes would be nearly all the padding of short rows.
        if not options.has_room(needed) and (
            cells > 4 * len(text) or not has_scratch_room(8 * cells)
        ):
            options.require_room(needed, f"its {lines:,} lines of {layout.width:,} cells")
        if isinstance(text, bytes) and not options.has_room(needed):
            self.text = LongText.of([text])
        self._notes = list(layout.notes)
        self._lines: Sequence[int] = ()  # Of each row, where the text had to be tidied.
        if not self._read_as_it_stands():
            self._read_tidied()
        names = layout.names and [name or str(place) for place, name in enumerate(layout.names)]
        table = join(self.grid.numbers, (self.grid.n_rows, layout.width), names)
        table = self._label_rows(self._without_margins(with_stored_columns(table, self.grid)))
        self._file_names = names or range(layout.width)
        table, self.faults = self._transposed(table) if options.transpose else self._plain(table)
        self.table = replace(table, notes=(*self._notes, *table.notes))

    def complaint(self, positions: Sequence[int]) -> str:
        """The first bad cell of these columns of `table`, and how to get past all of them."""
        cells = [cell for position in positions for cell in self.faults[position]]
        first, name = cells[0], self.table.name_of(positions[0])
        place = f"line {self._lines[first.row]}, column {name!r}: {first.text.strip()[:60]!r}"
        if first.ambiguous:
            return f"{place} reads two ways; give --decimal . or --decimal ,"
        cures = []
        texts = list(dict.fromkeys(cell.text.strip() for cell in cells if not cell.ambiguous))
        if len(texts) <= _MOST_TEXTS_NAMED:
            flags = " ".join(f"--missing {text[:60]!r}" for text in texts)
            cures.append(f"treat it as a gap with {flags}")
        names = [self.table.name_of(position) for position in positions]
        what = "the column" if len(names) == 1 else f"all {len(names):,} columns with such cells"
        cures.append(f"leave {what} out with {_flags('--exclude', names)}")
        if self.options.transpose:
            names = [self._file_names[column] for column in sorted({c.column for c in cells})]
            cures.append(f"leave out observations with {_flags('--exclude-observations', names)}")
        return f"{place} is not a number; mend it, {', or '.join(cures)}"

    def rows(self) -> Iterable[Record]:
        """The text of each row of `grid`."""
        layout = self.layout
        if self._lines:
            return Rows(self.text, layout, self.options)
        records = layout.dialect.records(lines_of(self.text, layout.offset), layout.first_line)
        return (record for record in records if record.cells)

    def columns_with_bad_cells(self) -> list[int]:
        return sorted({cell.column for cell in self._bad})

    def _read_as_it_stands(self) -> bool:
        """The quick way, which serves unless the body has anything but whole rows of data."""
        text, layout = self.text, self.layout
        if layout.dialect.padded or self.options.footer or layout.width == 1:
            return False
        if not self._read(text, layout.offset, layout.dialect.separator) or self._bad:
            return False
        if text.count(b'"', layout.offset):  # An open quote would swallow the lines below it.
            lines = text.count(b"\n", layout.offset) + (text[-1:] != b"\n")
            if lines != self.grid.n_rows:
                return False
        start = text.rfind(b"\n", 0, len(text) - 3) + 1
        last_line = text[start : start + 4000]
        last = next(csv.reader(lines_of(last_line), delimiter=layout.dialect.separator), [])
        filled = [cell for cell in last if cell.strip()]
        if len(filled) < 2 or SUMMARY.fullmatch(filled[0]):
            return False
        labels = self._texts(0) or []
        repeats_header = layout.names is not None and layout.names[0] in labels
        has_comments = "\n#" in "\n".join(["", *labels])
        return all(labels) and COUNTERS.isdisjoint(labels) and not (repeats_header or has_comments)

    def _read_tidied(self) -> None:
        rows, lines = Rows(self.text, self.layout, self.options), array("q")

        def pieces() -> Iterator[bytes]:
            writer = csv.writer(tidy := io.StringIO())
            for record in rows:
                writer.writerow(record.cells)
                lines.append(record.first_line)
                if tidy.tell() > _TIDIED_AT_ONCE:
                    yield tidy.getvalue().encode()
                    writer = csv.writer(tidy := io.StringIO())
            yield tidy.getvalue().encode()

        text = b"".join(pieces()) if isinstance(self.text, bytes) else LongText.of(pieces())
        if not lines:
            raise InputError("found names but no rows of data: check --header and --separator")
        self._lines = lines
        self._notes += rows.notes
        if not self._read(text, 0, ",", multiline=True):
            raise InputError("a row is too long to read: check the file's quotation marks")

    def _read(self, text: Text, offset: int, separator: str, multiline: bool = False) -> bool:
        usual = "," if self.layout.dialect.separator == ";" else "."
        syntax = Syntax(separator, self.layout.decimal or usual, self.layout, multiline)
        if isinstance(text, bytes):
            grid = read_grid(text, offset, syntax)
        else:
            grid = read_long_grid(text, offset, syntax, self.options)
        if grid is None or grid.n_rows == 0:
            return False
        self.grid: Grid = grid
        self._bad: list[_BadCell] = []
        self._text_cache: dict[int, list[str]] = {}
        doubtful = {
            position: column.to_pylist()
            for position, column in grid.others.items()
            if str(column.type) == "string" and not self._is_plainly_text(column)
        }
        shown = {position: decimal_shown_by(set(cells)) for position, cells in doubtful.items()}
        marks = set(shown.values()) - {None}
        decimal = self.layout.decimal or (marks.pop() if len(marks) == 1 else None)
        for position, cells in doubtful.items():
            self._read_cells(position, cells, self.options.decimal or shown[position] or decimal)
        return True

    def _is_plainly_text(self, column: Any) -> bool:
        glance = [column[row].as_py() for row in range(0, len(column), len(column) // _GLANCE + 1)]
        return sum(self.layout.kinds[cell] is Kind.TEXT for cell in glance) > 0.9 * len(glance)

    def _read_cells(self, position: int, cells: list[str], decimal: str | None) -> None:
        """Move a column that PyArrow left as text among the numbers, if it mostly holds them."""
        is_gap, separator = self.layout.kinds.is_gap, self.layout.dialect.separator
        numbers = {
            cell: read_number(cell, decimal or ".") for cell in set(cells) if not is_gap(cell)
        }
        wrong = {cell for cell, number in numbers.items() if number is None}
        unclear = set()
        if decimal is None and separator != ",":
            unclear = {
                cell
                for cell, number in numbers.items()
                if ("," in cell or separator == ";")
                and read_number(cell, ",") not in (number, None)
            }
        bad = [
            _BadCell(row, position, cell, cell not in wrong)
            for row, cell in enumerate(cells)
            if cell in wrong or cell in unclear
        ]
        texts = sum(self.layout.kinds[cell.text] is Kind.TEXT for cell in bad)
        if texts and 2 * texts >= sum(cell in numbers for cell in cells):
            return
        self._bad += bad
        values = np.array([numbers.get(cell) for cell in cells], dtype=object)
        self.grid.numbers.extend(numeric_blocks(np.array([position]), values[:, None]))
        del self.grid.others[position]

    def _texts(self, position: int) -> list[str] | None:
        """A column of text or dates as strings."""
        if position in self.grid.others and position not in self._text_cache:
            column = self.grid.others[position]
            column = column if str(column.type) == "string" else column.cast("string").fill_null("")
            self._text_cache[position] = [*map(str.strip, column.to_pylist())]
        return self._text_cache.get(position)

    def _without_margins(self, table: Table) -> Table:
        """Leave out the nameless, empty columns that a stray separator or a margin makes."""
        names = self.layout.names
        if table.values.dtype.kind != "f":
            return table
        if names is None:
            suspects = np.flatnonzero(table.positions == table.width - 1).tolist()
        else:
            suspects = [i for i, place in enumerate(table.positions.tolist()) if not names[place]]
        empty = [column for column in suspects if np.isnan(_column(table, column)).all()]
        return table.without(table.positions[empty]) if empty else table

    def _label_rows(self, table: Table) -> Table:
        self.label_column = position = self._label_position(table)
        if position is None:
            return table
        labels: Sequence[Hashable] | None = self._texts(position)
        if labels is None:
            labels = self._numbers_as_labels(table, position)
            self._bad = [cell for cell in self._bad if cell.column != position]
            table = table.without([position])
        elif not (self.options.row_labels or self.options.transpose or _are_distinct(labels)):
            return table
        if labels and self.options.transpose:  # They become names.
            labels = [unguarded(str(label)) for label in labels]
        return replace(table, row_labels=labels, skipped=table.skipped | {position: ROW_LABELS})

    def _numbers_as_labels(self, table: Table, position: int) -> list[str] | None:
        """The text of a numeric column, or None if it only counts the rows."""
        column = _column(table, int(np.searchsorted(table.positions, position)))
        counts = column[0] in (0, 1) and (column == column[0] + np.arange(len(column))).all()
        if counts and not self.options.transpose:
            return None
        return [row.cells[position].strip() for row in self.rows()]

    def _label_position(self, table: Table) -> int | None:
        choice, names = self.options.row_labels, self.layout.names
        if isinstance(choice, str):
            return int(table.find([choice])[0])
        if choice is None and self.layout.annotation.labels is not None:
            return self.layout.annotation.labels
        present = [*table.positions[:1].tolist(), *table.skipped]
        if choice is False or not present:
            return None
        first = min(present)
        if choice or (first in table.skipped and not self.options.transpose):
            return first
        otherwise = self._most_like_names(table) if self.options.transpose else None
        if names is None or first in table.skipped:
            return otherwise
        column = _column(table, 0)
        if self.options.missing_numbers:  # An identifier may equal the code for a gap.
            column = column[column == column]
        identifies = (column == np.round(column)).all() if column.dtype.kind == "f" else True
        nameless = names[first] in ("", "Unnamed: 0") and identifies
        named = self.options.transpose and identifies and bool(LABEL_NAME.fullmatch(names[first]))
        if self.options.transpose and identifies and otherwise is None:
            others = read_block(table.values, ALL, slice(1, _GLANCE))
            named = named or _stands_out_as_ids(column, others)
        return first if nameless or named else otherwise

    def _most_like_names(self, table: Table) -> int | None:
        """The first column of text that mostly differs from row to row, as chromosomes do not."""
        texts = sorted(table.skipped)
        varied = (p for p in texts[:_GLANCE] if 2 * len({*(self._texts(p) or ())}) > table.n_rows)
        return next(varied, min(texts, default=None))

    def _plain(self, table: Table) -> tuple[Table, dict[int, list[_BadCell]]]:
        table = without_annotation(table, self.layout.annotation, self.options)
        picked = picked_rows(table, self.options)
        rows = range(table.n_rows) if picked is None else set(picked.tolist())
        faults: dict[int, list[_BadCell]] = {}
        for cell in self._bad:
            if cell.row in rows and table.skipped.get(cell.column) != ANNOTATION:
                faults.setdefault(cell.column, []).append(cell)
        return table, faults

    def _transposed(self, table: Table) -> tuple[Table, dict[int, list[_BadCell]]]:
        """Rows are the variables here, so it is rows that may be text or have a bad cell."""
        last = table.positions[-1:].tolist()
        if last and self.options.footer is None and SUMMARY.fullmatch(str(table.name_of(last[0]))):
            self._notes.append(f"ignored {table.name_of(last[0])!r} (--footer 0 reads it as data)")
            table = table.without(last)
        table = without_annotation(table, self.layout.annotation, self.options)
        turned = table.transpose()
        picked = picked_rows(turned, self.options)
        used = slice(None) if picked is None else picked
        columns = set(table.positions[used].tolist())
        by_row: dict[int, list[_BadCell]] = {}
        for cell in self._bad:
            if cell.column in columns:
                by_row.setdefault(cell.row, []).append(cell)
        texts = {
            row: NOT_NUMERIC
            for row, cells in by_row.items()
            if sum(not c.ambiguous for c in cells)
            >= (~np.isnan(read_block(table.values, slice(row, row + 1), ALL)[0, used])).sum()
        }
        faults = {row: cells for row, cells in by_row.items() if row not in texts}
        return replace(turned.without(list(texts)), skipped=texts), faults


def _column(table: Table, column: int) -> np.ndarray:
    return read_block(table.values, ALL, slice(column, column + 1))[:, 0]


def _flags(flag: str, names: Sequence[Hashable]) -> str:
    """The words of a command that give `flag` all these names."""
    texts = [str(name) for name in names[:_MOST_NAMED]]
    values = texts if any("," in text for text in texts) else [",".join(texts)]
    words = " ".join(f"{flag} {shlex.quote(value)}" for value in values)
    return words + f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)


def _stands_out_as_ids(column: np.ndarray, others: np.ndarray) -> bool:
    """Whether whole numbers are distinct, and unlike the other columns: rising, or alone whole."""
    if len(column) < _TOO_MANY_FOR_CHANCE or not _are_distinct(column.tolist()):
        return False
    if others.dtype.kind == "f" and (np.abs(others - np.round(others)) > 0).any(axis=0).all():
        return True
    return is_ordered(column.tolist()) and not any(is_ordered(c.tolist()) for c in others.T)


def _are_distinct(labels: Sequence[Hashable]) -> bool:
    return len(set(labels)) == len(labels)
