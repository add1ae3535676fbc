"""Text cut into records, and the separator that cuts it best."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from corrsieve.errors import InputError
from corrsieve.files.text.cells import Kind, Kinds
from corrsieve.files.text.spooling import Text

_SAMPLE_LINES = 200
_LONGEST_CELL = 2**31 - 1
_SAMPLE_CHARACTERS = 300_000
_FEWEST_LINES = 12
_PROBED_COLUMNS = 24
# Spaces also part words, so they must fit clearly better than another separator.
_HANDICAP_OF_SPACES = 0.3


class Record(NamedTuple):
    first_line: int
    last_line: int
    cells: list[str]

    @property
    def is_blank(self) -> bool:
        return not any(map(str.strip, self.cells))

    @property
    def is_comment(self) -> bool:
        return bool(self.cells) and _COMMENT.match(self.cells[0]) is not None


_COMMENT = re.compile(r"\s*(?:#(?!N/A|NV$|[A-Z/0]+[!?])|!|//|%[ %])")


@dataclass(frozen=True)
class Dialect:
    """`padded` means that spaces may follow a separator. With a space, any run of blanks is one."""

    separator: str
    padded: bool = False

    def records(self, lines: Iterable[str], first_line: int = 1) -> Iterator[Record]:
        if self.padded and self.separator == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        elif self.padded:
            blanks = re.compile(rf'" +(?={re.escape(self.separator)}|\s*$)')
            lines = (blanks.sub('"', line) for line in lines)
        at_start = True

        def without_quotes_in_comments() -> Iterator[str]:
            nonlocal at_start
            for line in lines:
                is_prose = at_start and line.startswith(("# ", "##"))
                at_start = False
                yield line.replace('"', "") if is_prose else line

        csv.field_size_limit(_LONGEST_CELL)
        reader = csv.reader(
            without_quotes_in_comments(),
            delimiter=self.separator,
            skipinitialspace=self.padded,
            strict=True,
        )
        start = first_line
        try:
            for cells in reader:
                yield Record(start, first_line + reader.line_num - 1, cells)
                start, at_start = first_line + reader.line_num, True
        except csv.Error as error:
            raise InputError(
                f"line {start} cannot be split into cells ({error}): check its quotation marks, "
                f"and whether the file was cut short"
            ) from None


def lines_of(text: Text, offset: int = 0) -> Iterator[str]:
    """The lines of UTF-8 text from a byte offset on, with their endings."""
    if isinstance(text, bytes):
        stream: Any = io.BytesIO(text)
        stream.seek(offset)
    else:
        stream = text.stream(offset)
    return io.TextIOWrapper(stream, encoding="utf-8", newline="")


def first_lines(text: Text, at_least: int) -> list[str]:
    """Enough lines to judge a file by, however many comments it opens with."""
    lines: list[str] = []
    counted = size = 0
    for line in lines_of(text):
        lines.append(line)
        if len(lines) > at_least and line.strip() and not _COMMENT.match(line):
            counted, size = counted + 1, size + len(line)
        if counted >= _SAMPLE_LINES or (size > _SAMPLE_CHARACTERS and counted >= _FEWEST_LINES):
            break
    return lines


def probed(width: int) -> list[int]:
    """The few columns by which a record is judged."""
    if width <= _PROBED_COLUMNS:
        return list(range(width))
    return sorted({0, 1, 2, width - 1, *range(3, width, width // (_PROBED_COLUMNS - 4))})


def usual_width(records: list[Record], kinds: Kinds) -> int:
    """The commonest length of the records that hold numbers, or of all where none does."""
    filled = [record.cells for record in records if not (record.is_blank or record.is_comment)]
    numeric = [
        cells for cells in filled if any(kinds[cells[i]] is Kind.NUMBER for i in probed(len(cells)))
    ]
    counts = Counter(map(len, numeric or filled))
    return max(counts, key=lambda width: (counts[width], width), default=0)


def find_dialect(
    lines: list[str], separator: str | None, kinds: Kinds
) -> tuple[Dialect, list[Record]]:
    """The dialect that gives the most even and most numeric table, and `lines` as its records."""
    sample = "".join(line for line in lines if not _COMMENT.match(line))
    marks = [separator] if separator else [mark for mark in "\t;,| " if mark in sample] or [","]
    dialects = [Dialect(mark, mark not in " \t" and _has_padding(sample, mark)) for mark in marks]
    if " " in marks or (separator is None and "\t" in marks):
        dialects.append(Dialect(" ", padded=True))
    if separator is None and marks == [","] and _is_one_column(lines, kinds):
        dialects = [Dialect(";")]
    trials = [(dialect, _whole_records(dialect, lines)) for dialect in dialects]
    return max(trials, key=lambda trial: _fit(trial[0], trial[1], kinds))


def _has_padding(sample: str, mark: str) -> bool:
    return f'{mark} "' in sample or f'" {mark}' in sample


def _is_one_column(lines: list[str], kinds: Kinds) -> bool:
    """One name above numbers with decimal commas would otherwise pass for two columns."""
    header, *body = lines
    lone_name = "," not in header and kinds[header] is Kind.TEXT
    return lone_name and all(kinds[line] is not Kind.TEXT for line in body)


def _whole_records(dialect: Dialect, lines: list[str]) -> list[Record]:
    records: list[Record] = []
    # The sample may end inside quotes. A true fault is reported when the whole file is read.
    with suppress(InputError):
        records.extend(dialect.records(lines))
    return records


def _fit(dialect: Dialect, records: list[Record], kinds: Kinds) -> float:
    width = usual_width(records, kinds)
    rows = [record.cells for record in records if not (record.is_blank or record.is_comment)]
    even = [cells for cells in rows if len(cells) == width]
    if not even:
        return -1
    columns = probed(width)
    found = [kinds[cells[i]] for cells in even[-20:] for i in columns if cells[i].strip()]
    numeric = 1 - found.count(Kind.TEXT) / max(1, len(found))
    handicap = _HANDICAP_OF_SPACES * (dialect.separator == " ") + 0.5 * (width == 1)
    return len(even) / len(rows) + numeric - handicap
