"""Delimited text as a `Table`."""

import csv
import io
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.files.options import ReadOptions
from corrsieve.files.text.cells import Kind, decimal_shown_by, read_number
from corrsieve.files.text.grid import Grid, read_grid
from corrsieve.files.text.layout import find_layout
from corrsieve.files.text.numeric_names import LABEL_NAME
from corrsieve.files.text.records import Record, lines_of
from corrsieve.files.text.rows import SUMMARY, Rows
from corrsieve.tables.blocks import join, numeric_blocks
from corrsieve.tables.table import NOT_NUMERIC, ROW_LABELS, Table

_GLANCE = 40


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
        Position -> a message about the first bad cell there. Selecting that column is an error.
    grid : Grid
        The columns as they stand in the file.
    """

    def __init__(self, text: bytes, options: ReadOptions) -> None:
        self.text, self.options = text, options
        self.layout = layout = find_layout(text, options)
        self._notes = list(layout.notes)
        self._lines: Sequence[int] = ()  # Of each row, where the text had to be tidied.
        if not self._read_as_it_stands():
            self._read_tidied()
        names = layout.names and [name or str(place) for place, name in enumerate(layout.names)]
        table = join(self.grid.numbers, (self.grid.n_rows, layout.width), names)
        table = self._label_rows(self._without_margins(table))
        self.table, self.faults = (
            self._transposed(table) if options.transpose else self._plain(table)
        )
        self.table = replace(self.table, notes=tuple(self._notes))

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
        if text.find(b'"', layout.offset) >= 0:  # An open quote would swallow the lines below it.
            lines = text.count(b"\n", layout.offset) + (not text.endswith(b"\n"))
            if lines != self.grid.n_rows:
                return False
        last_line = text[text.rfind(b"\n", 0, len(text) - 3) + 1 :]
        last = next(csv.reader(lines_of(last_line[:4000]), delimiter=layout.dialect.separator), [])
        filled = [cell for cell in last if cell.strip()]
        if len(filled) < 2 or SUMMARY.fullmatch(filled[0]):
            return False
        labels = self._texts(0) or []
        repeats_header = layout.names is not None and layout.names[0] in labels
        has_comments = "\n#" in "\n".join(["", *labels])
        return all(labels) and not (repeats_header or has_comments)

    def _read_tidied(self) -> None:
        rows, tidy, lines = Rows(self.text, self.layout, self.options), io.StringIO(), []
        writer = csv.writer(tidy)
        for record in rows:
            writer.writerow(record.cells)
            lines.append(record.first_line)
        if not lines:
            raise InputError("found names but no rows of data: check --header and --separator")
        self._lines = lines
        self._notes += rows.notes
        if not self._read(tidy.getvalue().encode(), 0, ",", multiline=True):
            raise InputError("a row is too long to read: check the file's quotation marks")

    def _read(self, text: bytes, offset: int, separator: str, multiline: bool = False) -> bool:
        usual = "," if self.layout.dialect.separator == ";" else "."
        mark = self.layout.decimal or usual
        grid = read_grid(text, offset, separator, mark, self.layout, multiline)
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
        empty = [column for column in suspects if np.isnan(table.values[:, column]).all()]
        return table.without(table.positions[empty]) if empty else table

    def _label_rows(self, table: Table) -> Table:
        self._label_column = position = self._label_position(table)
        if position is None:
            return table
        labels: Sequence[Hashable] | None = self._texts(position)
        if labels is None:
            labels = self._numbers_as_labels(table, position)
            self._bad = [cell for cell in self._bad if cell.column != position]
            table = table.without([position])
        elif not (self.options.row_labels or self.options.transpose or _are_distinct(labels)):
            return table
        return replace(table, row_labels=labels, skipped=table.skipped | {position: ROW_LABELS})

    def _numbers_as_labels(self, table: Table, position: int) -> list[str] | None:
        """The text of a numeric column, or None if it only counts the rows."""
        column = table.values[:, np.searchsorted(table.positions, position)]
        counts = column[0] in (0, 1) and (column == column[0] + np.arange(len(column))).all()
        if counts and not self.options.transpose:
            return None
        return [row.cells[position].strip() for row in self.rows()]

    def _label_position(self, table: Table) -> int | None:
        choice, names = self.options.row_labels, self.layout.names
        if isinstance(choice, str):
            return int(table.find([choice])[0])
        present = [*table.positions[:1].tolist(), *table.skipped]
        if choice is False or not present:
            return None
        first = min(present)
        if choice or first in table.skipped:
            return first
        otherwise = min(table.skipped, default=None) if self.options.transpose else None
        if names is None:
            return otherwise
        column = table.values[:, 0]
        identifies = (column == np.round(column)).all() if column.dtype.kind == "f" else True
        nameless = names[first] in ("", "Unnamed: 0") and identifies
        named = self.options.transpose and identifies and LABEL_NAME.fullmatch(names[first])
        return first if nameless or named else otherwise

    def _plain(self, table: Table) -> tuple[Table, dict[int, str]]:
        firsts = {cell.column: cell for cell in reversed(self._bad)}
        return table, {
            position: self._describe(cell, table.name_of(position))
            for position, cell in firsts.items()
        }

    def _transposed(self, table: Table) -> tuple[Table, dict[int, str]]:
        """Rows are the variables here, so it is rows that may be text or have a bad cell."""
        if others := [table.name_of(p) for p in table.skipped if p != self._label_column]:
            self._notes.append(f"ignored the text under {', '.join(map(repr, others[:5]))}")
        last = table.positions[-1:].tolist()
        if last and self.options.footer is None and SUMMARY.fullmatch(str(table.name_of(last[0]))):
            self._notes.append(f"ignored {table.name_of(last[0])!r} (--footer 0 reads it as data)")
            table = table.without(last)
        by_row: dict[int, list[_BadCell]] = {}
        for cell in self._bad:
            by_row.setdefault(cell.row, []).append(cell)
        texts = [
            row
            for row, cells in by_row.items()
            if sum(not cell.ambiguous for cell in cells) >= (~np.isnan(table.values[row])).sum()
        ]
        table = table.transpose()
        faults = {
            row: self._describe(cells[0], table.name_of(row))
            for row, cells in by_row.items()
            if row not in set(texts)
        }
        return replace(table.without(texts), skipped=dict.fromkeys(texts, NOT_NUMERIC)), faults

    def _describe(self, cell: _BadCell, name: Hashable) -> str:
        place, text = f"line {self._lines[cell.row]}, column {name!r}", cell.text.strip()[:60]
        if cell.ambiguous:
            return f"{place}: {text!r} reads two ways; give --decimal . or --decimal ,"
        return (
            f"{place}: {text!r} is not a number; mend it, treat it as a gap with "
            f"--missing {text!r}, or leave the column out with --exclude {str(name)!r}"
        )


def _are_distinct(labels: Sequence[Hashable]) -> bool:
    return len(set(labels)) == len(labels)
