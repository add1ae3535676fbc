"""The rows of data in a file's body, without what people put between and below them."""

import re
from collections import Counter, deque
from collections.abc import Iterator

from corrsieve.errors import InputError
from corrsieve.files.meaning.annotation import COUNTERS
from corrsieve.files.options import ReadOptions
from corrsieve.files.text.cells import Kind
from corrsieve.files.text.layout import Layout
from corrsieve.files.text.records import Record, lines_of
from corrsieve.files.text.spooling import Text
from corrsieve.files.text.stacking import FirstTable

SUMMARY = re.compile(
    r"(?i)\W*(?:(?:grand |sub-?)?totals?|sum|summe|gesamt|mean|average|avg|median|std|sd)\W*"
)
_LONGEST_FOOTER = 20
_RULE = re.compile(r"[-=_*+|: ]{3,}")


class Rows:
    """Iterates over records of the layout's width. `notes` then says what was set aside."""

    def __init__(self, text: Text, layout: Layout, options: ReadOptions) -> None:
        self._text, self._layout, self._options = text, layout, options
        self.notes: list[str] = []

    def __iter__(self) -> Iterator[Record]:
        layout = self._layout
        self._short: list[int] = []
        self._summaries: Counter[str] = Counter()
        self._last_line = 0
        held: deque[Record] = deque()
        counters, repeats = [], []
        records = layout.dialect.records(lines_of(self._text, layout.offset), layout.first_line)
        table = FirstTable(records, layout.kinds, layout.top)
        for record in table:
            self._last_line = record.last_line
            label = _label(record)
            if layout.header and record.cells == layout.header.cells and self._is_filler(record):
                repeats.append(record.first_line)
            elif self._options.footer is None and label in COUNTERS:
                counters.append(label)
            elif not self._is_filler(record):
                held.append(record)
                if SUMMARY.fullmatch(label):
                    self._summaries[label] += 1
            if len(held) > _LONGEST_FOOTER + (self._options.footer or 0):
                yield self._even(held.popleft())
        self._cut_footer(held)
        yield from map(self._even, held)
        if repeats:
            self.notes.append(f"read on past a repeat of the header, on line {repeats[0]}")
        if counters:
            self.notes.append(f"ignored the counters {', '.join(counters)} (--footer 0 reads them)")
        if table.next_header is not None:
            line = table.next_header.first_line
            self.notes.append(
                f"read the first of several tables (--header {line} reads the one on line {line})"
            )
        if self._short:
            self.notes.append(
                f"{len(self._short):,} short rows, the first on line {self._short[0]}, "
                f"were taken to end in gaps"
            )

    def _is_filler(self, record: Record) -> bool:
        layout, cells = self._layout, record.cells
        if record.is_blank:
            # Where every column is numeric, a row of empty cells is an observation with no values.
            return 0 not in layout.numeric or max(1, len(cells)) != layout.width
        if record.is_comment:
            return len(cells) != layout.width or not self._has_numbers(cells[1:])
        if _RULE.fullmatch(cells[0]) and _RULE.fullmatch("".join(cells)):
            return True
        return any(cells == record.cells for record in layout.top) and self._has_text(cells)

    def _has_numbers(self, cells: list[str]) -> bool:
        return any(self._layout.kinds[cell] is Kind.NUMBER for cell in cells)

    def _has_text(self, cells: list[str]) -> bool:
        return any(self._layout.kinds[cell] is Kind.TEXT for cell in cells)

    def _cut_footer(self, held: deque[Record]) -> None:
        wanted = self._options.footer
        cut: list[Record] = []
        while held:
            if not held[-1].is_blank:
                if len(cut) == wanted or (wanted is None and not self._is_footer(held)):
                    break
                cut.append(held[-1])
            held.pop()
        if cut and wanted is None:
            self.notes.append(
                f"ignored the footer from line {cut[-1].first_line}, {_label(cut[-1])[:40]!r} "
                f"(--footer 0 reads it as data)"
            )

    def _is_footer(self, held: deque[Record]) -> bool:
        """Whether the last of `held` is a total or a remark."""
        layout, record = self._layout, held[-1]
        label = _label(record)
        if self._summaries[label] == 1 and not self._options.transpose:
            # Among labels that repeat, "Average" is one more grade.
            graded = 0 not in layout.numeric and len({*map(_label, held)}) < len(held)
            return not graded or "total" in label.lower()
        if layout.width == 1 or layout.kinds[label] is not Kind.TEXT:
            return False
        set_apart = len(held) > 1 and (
            held[-2].is_blank or held[-2].last_line + 1 < record.first_line
        )
        if len(record.cells) != layout.width:
            return (
                set_apart
                or " " in label
                or (
                    not self._has_numbers(record.cells)
                    and (len(record.cells) > 1 or self._text[-1:] == b"\n")
                )
            )
        alone = sum(bool(cell.strip()) for cell in record.cells) == 1
        return alone and (set_apart or " " in label or 0 in layout.numeric)

    def _even(self, record: Record) -> Record:
        width, cells = self._layout.width, record.cells
        if len(cells) == width:
            return record
        count = f"line {record.first_line} has {len(cells):,} of {width:,} cells"
        if any(map(str.strip, cells[width:])):
            raise InputError(
                f"line {record.first_line} has {len(cells):,} cells where the table has {width:,}: "
                f"quote cells that hold the separator, or give --separator"
            )
        if len(cells) < width and not record.is_blank:
            cut_off = record.last_line == self._last_line and self._text[-1:] not in b"\r\n"
            if cut_off and not self._short:
                raise InputError(f"{count}: the file seems cut short (--footer 1 ignores the line)")
            if self._layout.dialect.separator == " ":
                raise InputError(f"{count}: write NA for gaps, and quote names with spaces")
            self._short.append(record.first_line)
        return record._replace(cells=cells[:width] + [""] * (width - len(cells)))


def _label(record: Record) -> str:
    return next(filter(None, map(str.strip, record.cells)), "")
