"""Which of a file's first records names the columns, and where the data begins."""

import re
from itertools import pairwise

from corrsieve.files.text.cells import Kind, Kinds, either_number
from corrsieve.files.text.numeric_names import heads_labels, is_ordered, stands_out
from corrsieve.files.text.records import Record, probed

_NUMBERED_NAME = re.compile(r"(?i)(?:x|v|var|col|column|field)[ _]?\d+|y")
_UNIT = re.compile(r"[(\[].*[)\]]")
_MISTYPED_NUMBER = re.compile(r"[<>] ?[-\d.,]+|[-+]?\d+[^\d.]?\d*\.\d*\D?\d*")


class HeaderSearch:
    """Judges records by the cells that they have in the columns that are numeric further down."""

    def __init__(self, records: list[Record], width: int, kinds: Kinds) -> None:
        self._records, self._width, self._kinds = records, width, kinds
        even = [record for record in records if len(record.cells) == width and not record.is_blank]
        plain = [record for record in even if not record.is_comment]
        self._has_plain_rows = len(plain) > 1  # Or else every row label looks like a comment.
        rows = [record.cells for record in (plain if self._has_plain_rows else even)]
        self._body = rows[len(rows) // 2 :]
        self.numeric = [column for column in probed(width) if self._is_numeric(column)]

    def _is_numeric(self, column: int) -> bool:
        found = [self._kinds[cells[column]] for cells in self._body]
        return found.count(Kind.NUMBER) >= max(1, found.count(Kind.TEXT))

    def names_in(self, record: Record) -> list[str]:
        """A record's cells as names, each above its own column."""
        names = [*map(str.strip, record.cells)]
        if names and names[0] == "#" and len(names) == self._width + 1:
            del names[0]
        elif names and names[0].startswith("# "):
            names[0] = names[0][2:]
        while len(names) > self._width and not names[-1]:
            names.pop()
        if names and len(names) == self._width - 1 and self._lacks_the_first(names):
            names.insert(0, "")  # As R writes it.
        return names + [""] * (self._width - len(names))

    def _lacks_the_first(self, names: list[str]) -> bool:
        """Whether a header that is one name short leaves out the labels' name, not the last."""
        labels = [cells[0] for cells in self._body]
        fractions = any(isinstance(either_number(label), float) for label in labels)
        ends_alike = not names[-1] or any(cells[-1].strip() for cells in self._body)
        return ends_alike and not fractions and len(set(labels)) == len(labels)

    def find(self) -> tuple[Record | None, int]:
        """The header, if there is one, and the last line before the data."""
        filled = [record for record in self._records if not record.is_blank]
        if not self.numeric:
            header = next((r for r in filled if len(r.cells) >= self._width - 1), filled[0])
            return header, header.last_line
        filled = self._below_settings(filled)
        rows = [record for record in filled if self._is_numbers(record)]
        first = next(filter(self._is_well_filled, rows), rows[0] if rows else filled[-1])
        above = [record for record in filled if record.first_line < first.first_line]
        if candidates := self._candidates(above):
            best = max(candidates, key=self._merit) if len(candidates) > 1 else candidates[0]
            return best, self._below_units(candidates[-1], above)
        if self._names_are_numbers(first):
            return first, first.last_line
        sparse_rows = [r for r in above if len(r.cells) == self._width and self._is_gappy_row(r)]
        return None, (sparse_rows[0] if sparse_rows else first).first_line - 1

    def _below_units(self, header: Record, above: list[Record]) -> int:
        """The last line of the header, with a row of units in which most columns have none."""
        for record in above:
            if record.first_line == header.last_line + 1 and not record.is_comment:
                numbers, texts = self._counts(record)
                cells = {*map(str.strip, record.cells)} - {""}
                has_units = (
                    texts and not numbers and not any(map(_MISTYPED_NUMBER.fullmatch, cells))
                )
                if has_units or (cells == {"-"} and not any("-" in row for row in self._body)):
                    return record.last_line
        return header.last_line

    def _counts(self, record: Record) -> tuple[int, int]:
        """How many numbers and how many texts a record has in the numeric columns."""
        cells = self.names_in(record) if len(record.cells) != self._width else record.cells
        found = [self._kinds[cells[column]] for column in self.numeric]
        return found.count(Kind.NUMBER), found.count(Kind.TEXT)

    def _is_numbers(self, record: Record) -> bool:
        numbers, texts = self._counts(record)
        return numbers >= max(1, texts) and not (record.is_comment and self._has_plain_rows)

    def _below_settings(self, filled: list[Record]) -> list[Record]:
        """Pass over the keys and values that instruments write above a blank and a header."""
        start = 0
        for place, (record, following) in enumerate(pairwise(filled[: len(filled) // 2 + 1]), 1):
            cells = [cell for cell in record.cells if cell.strip()]
            if len(cells) > 2 or self._kinds[cells[0]] is not Kind.TEXT:
                break
            apart = record.last_line + 1 < following.first_line
            if apart and self._counts(following)[1] == len(self.numeric) > 1:
                start = place if self._merit(following) >= self._merit(filled[0]) else start
        return filled[start:]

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
            if not self._could_be_names(record, is_first=not run):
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

    def _could_be_names(self, record: Record, is_first: bool) -> bool:
        names = self.names_in(record)
        numbers, texts = self._counts(record)
        is_title = self._width > 1 and not any(names[1:])
        is_remark = record.is_comment and (len(names) != self._width or not names[-1])
        cells = [names[column] for column in self.numeric]
        if is_first and texts:  # Here NA and None can be names.
            texts = sum(map(bool, cells)) - numbers
        elif not is_first:
            texts -= sum(_MISTYPED_NUMBER.fullmatch(cell) is not None for cell in cells)
        return not (is_title or is_remark) and texts > numbers and 2 * texts >= len(cells)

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
        names, kinds = self.names_in(record), self._kinds
        if texts := [names[i] for i in self.numeric if kinds[names[i]] is Kind.TEXT]:
            return not all(map(_MISTYPED_NUMBER.fullmatch, texts))
        later = (r for r in self._records if r.first_line > record.first_line and not r.is_blank)
        below = [r.cells for r in later if len(r.cells) == self._width]
        columns = [i for i in self.numeric if kinds[names[i]] is Kind.NUMBER]
        top = [either_number(names[i]) for i in columns]
        if not below or len(set(top)) < len(top) or len(columns) < len(self.numeric) - 1:
            return False
        labels = [cells[0] for cells in below]
        labelled = 0 not in self.numeric and kinds[labels[0]] is Kind.TEXT
        if labelled and heads_labels(names[0], labels):
            return True
        if not names[0] and all(map(str.strip, labels)) and is_ordered(top):
            return True
        under = [
            [either_number(cells[i]) for cells in below if kinds[cells[i]] is Kind.NUMBER]
            for i in columns
        ]
        return stands_out(top, columns, under, labelled)
