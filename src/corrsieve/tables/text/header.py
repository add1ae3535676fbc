"""Which of a file's first records names the columns, and where the data begins."""

import re
from collections.abc import Sequence
from itertools import pairwise

from corrsieve.tables.text.cells import Kind, Kinds, read_number
from corrsieve.tables.text.records import Record, probed

_NUMBERED_NAME = re.compile(r"(?i)(?:x|v|var|col|column|field)[ _]?\d+|y")
_UNIT = re.compile(r"[(\[].*[)\]]")
_MISTYPED_NUMBER = re.compile(r"[-+<>]?\d[\d.,]*\D?\d*\.\d*\D?\d*")
LABEL_NAME = re.compile(
    r"(?i)(?:.*[ _.])?(?:id|index|name|label|sample|gene|probe|feature|variable)s?|entrez.*|id_ref"
)


class HeaderSearch:
    """Judges records by the cells that they have in the columns that are numeric further down."""

    def __init__(self, records: list[Record], width: int, kinds: Kinds) -> None:
        self._records, self._width, self._kinds = records, width, kinds
        even = [record for record in records if len(record.cells) == width and not record.is_blank]
        plain = [record for record in even if not record.is_comment]
        rows = [record.cells for record in (plain if len(plain) > 1 else even)]
        self._body = rows[len(rows) // 2 :]
        self.numeric = [column for column in probed(width) if self._is_numeric(column)]

    def _is_numeric(self, column: int) -> bool:
        found = [self._kinds[cells[column]] for cells in self._body]
        return found.count(Kind.NUMBER) >= max(1, found.count(Kind.TEXT))

    def names_in(self, record: Record) -> list[str]:
        """A record's cells as names, each above its own column."""
        names = [cell.strip() for cell in record.cells]
        if names and names[0] == "#" and len(names) == self._width + 1:
            del names[0]
        elif names and names[0].startswith("# "):
            names[0] = names[0][2:]
        while len(names) > self._width and not names[-1]:
            names.pop()
        if names and len(names) == self._width - 1 and self._rows_open_with_a_label():
            names.insert(0, "")  # As R writes it.
        return names + [""] * (self._width - len(names))

    def _rows_open_with_a_label(self) -> bool:
        labels = [cells[0] for cells in self._body]
        fractions = any(isinstance(self._value(label), float) for label in labels)
        ends_filled = any(cells[-1].strip() for cells in self._body)
        return ends_filled and not fractions and len(set(labels)) == len(labels)

    def find(self) -> tuple[Record | None, int]:
        """The header, if there is one, and the last line before the data."""
        filled = [record for record in self._records if not record.is_blank]
        if not self.numeric:
            header = next((r for r in filled if len(r.cells) >= self._width - 1), filled[0])
            return header, header.last_line
        rows = [
            record for record in filled if self._counts(record)[0] and not self._is_text(record)
        ]
        first = next(filter(self._is_well_filled, rows), rows[0] if rows else filled[-1])
        above = [record for record in filled if record.first_line < first.first_line]
        if candidates := self._candidates(above):
            return max(candidates, key=self._merit), candidates[-1].last_line
        if self._names_are_numbers(first):
            return first, first.last_line
        sparse_rows = [r for r in above if len(r.cells) == self._width and self._is_gappy_row(r)]
        return None, (sparse_rows[0] if sparse_rows else first).first_line - 1

    def _counts(self, record: Record) -> tuple[int, int]:
        """How many numbers and how many texts a record has in the numeric columns."""
        cells = self.names_in(record) if len(record.cells) != self._width else record.cells
        found = [self._kinds[cells[column]] for column in self.numeric]
        return found.count(Kind.NUMBER), found.count(Kind.TEXT)

    def _is_text(self, record: Record) -> bool:
        numbers, texts = self._counts(record)
        return texts > numbers or (record.is_comment and len(record.cells) != self._width)

    def _is_well_filled(self, record: Record) -> bool:
        return 2 * sum(self._counts(record)) > len(self.numeric)

    def _is_gappy_row(self, record: Record) -> bool:
        numbers, texts = self._counts(record)
        return not texts and not record.is_comment and (numbers > 0 or 0 in self.numeric)

    def _candidates(self, above: list[Record]) -> list[Record]:
        """The last run of records that could be names."""
        run: list[Record] = []
        data_began = False
        for record in above:
            numbers = self._counts(record)[0]
            if not self._could_be_names(record):
                data_began |= bool(run and numbers)
            elif not run:
                run = [record]
            elif run[-1].is_comment or run[-1].last_line + 1 < record.first_line:
                merit, held = self._merit(record), self._merit(run[-1])
                if merit > held or (merit == held and not (data_began or numbers)):
                    run = [record]
            elif not numbers or self._merit(record) > self._merit(run[-1]):
                run.append(record)  # With numbers in it, it would more likely be a bad row.
        return run

    def _could_be_names(self, record: Record) -> bool:
        names = self.names_in(record)
        numbers, texts = self._counts(record)
        is_title = self._width > 1 and not any(names[1:])
        is_remark = record.is_comment and (len(names) != self._width or not names[-1])
        return not (is_title or is_remark) and texts > numbers and 2 * texts >= len(self.numeric)

    def _merit(self, record: Record) -> tuple[bool, bool, bool, int]:
        """Of several header rows, the names are the most varied, unlike units, groups or X1, X2."""
        names = set(self.names_in(record)) - {""}
        units = sum(_UNIT.fullmatch(name) is not None for name in names)
        numbered = sum(_NUMBERED_NAME.fullmatch(name) is not None for name in names)
        varied = 2 * len(names) > self._width and 2 * units < len(names)
        telling = varied and 2 * numbered <= len(names)
        return not record.is_comment, varied, telling, len(names)

    def _names_are_numbers(self, record: Record) -> bool:
        """Whether a first row of numbers is years, wavelengths or identifiers rather than data."""
        names = self.names_in(record)
        texts = [names[i] for i in self.numeric if self._kinds[names[i]] is Kind.TEXT]
        if texts:
            return not all(map(_MISTYPED_NUMBER.fullmatch, texts))
        below = [
            r.cells
            for r in self._records
            if r.first_line > record.first_line and len(r.cells) == self._width and not r.is_blank
        ]
        columns = [i for i in self.numeric if self._kinds[names[i]] is Kind.NUMBER]
        top = [self._value(names[i]) for i in columns]
        if not below or len(set(top)) < len(top) or len(columns) < len(self.numeric) - 1:
            return False
        labelled = 0 not in self.numeric and self._kinds[below[0][0]] is Kind.TEXT
        if labelled and (not names[0] or LABEL_NAME.fullmatch(names[0])):
            return True
        if not names[0] and all(cells[0].strip() for cells in below) and _is_ordered(top):
            return True
        if len(top) < 2:
            return False
        under = [
            [self._value(cells[i]) for cells in below if self._kinds[cells[i]] is Kind.NUMBER]
            for i in columns
        ]
        whole = all(isinstance(number, int) for number in top)
        fractions_below = all(any(isinstance(x, float) for x in column) for column in under)
        ordered = _is_ordered(top)
        rows_are_ordered = any(map(_is_ordered, list(zip(*under, strict=False))[:3]))
        apart = sum(map(_lies_apart, top, under)) >= 0.8 * len(top) and len(below) >= 4
        counts_up = whole and top[0] in (0, 1) and top == [top[0] + i - columns[0] for i in columns]
        return (
            (apart and (ordered or (whole and fractions_below)))
            or (counts_up and fractions_below and (top[0] == 0 or len(top) > 3))
            or (ordered and len(top) >= 8 and not rows_are_ordered)
        )

    @staticmethod
    def _value(text: str) -> float:
        number = read_number(text, ".")
        return (read_number(text, ",") or 0) if number is None else number


def _is_ordered(numbers: Sequence[float]) -> bool:
    return all(a < b for a, b in pairwise(numbers)) or all(a > b for a, b in pairwise(numbers))


def _lies_apart(number: float, others: list[float]) -> bool:
    if not others:
        return False
    low, high = min(others), max(others)
    return not low - (high - low) <= number <= high + (high - low)
