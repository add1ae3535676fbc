"""Where a table ends because another begins below it."""

from collections.abc import Iterable, Iterator, Sequence

from corrsieve.files.text.cells import Kind, Kinds
from corrsieve.files.text.records import Record, probed

_LONGEST_BREAK = 40


class FirstTable:
    """Iterates over records until a break and a new header. `next_header` is then that record.

    `top` is the table's own titles and its header, last. A repeat of these is only a page break.
    """

    def __init__(self, records: Iterable[Record], kinds: Kinds, top: Sequence[Record] = ()) -> None:
        self._records, self._kinds = records, kinds
        self._top = [record.cells for record in top]
        self.next_header: Record | None = None

    def __iter__(self) -> Iterator[Record]:
        between: list[Record] = []
        began = False
        for record in self._records:
            if _is_lone(record) or (between and not self._is_row(record)):
                between.append(record)
                if len(between) > _LONGEST_BREAK:
                    yield between.pop(0)
                continue
            if between:
                self.next_header = self._header_among(between, record) if began else None
                if self.next_header is not None:
                    return
                yield from between
                between = []
            began = began or self._is_row(record)
            yield record
        yield from between

    def _is_row(self, record: Record) -> bool:
        return (
            not record.is_comment
            and record.cells not in self._top[-1:]
            and bool(self._numeric(record))
        )

    def _numeric(self, record: Record) -> list[int]:
        cells = record.cells
        return [i for i in probed(len(cells)) if self._kinds[cells[i]] is Kind.NUMBER]

    def _header_among(self, between: list[Record], row: Record) -> Record | None:
        numeric = [column for column in self._numeric(row) if column]
        titled = False
        for record in between:
            if _is_lone(record):
                titled |= not (record.is_blank or record.is_comment or record.cells in self._top)
            elif record.cells in self._top[-1:]:
                return record if titled else None
            elif not record.is_comment and 0 <= len(row.cells) - len(record.cells) <= 1:
                names = {record.cells[column - len(row.cells)] for column in numeric}
                are_words = all(any(map(str.isalpha, name)) for name in names)
                are_texts = all(self._kinds[name] is Kind.TEXT for name in names)
                if len(names) == len(numeric) > 0 and are_words and are_texts:
                    return record
        return None


def _is_lone(record: Record) -> bool:
    """Whether it has at most one cell, as a blank line and a title have."""
    return len(record.cells) - record.cells.count("") <= 1
