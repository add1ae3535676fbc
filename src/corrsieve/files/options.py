"""What a user may say about a file. Whatever is left unsaid is detected."""

import os
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from corrsieve.errors import InputError
from corrsieve.runtime.memory import format_size, memory_budget

PathLike = str | os.PathLike[str]

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
# Less than the interpreter itself takes is never refused.
_ALWAYS_ROOM = 64_000_000
IN_BLOCKS = "save the numbers as one uncompressed .npy, .parquet or .zarr, which is read in blocks"


class NoRoomError(MemoryError):
    """Foreseen, not yet met. `InputFile` adds the file's name."""


@dataclass
class ReadOptions:
    """The keywords of `read_table`, which describes them."""

    transpose: bool = False
    columns: Sequence[Hashable] = ()
    exclude: Sequence[Hashable] = ()
    names: PathLike | Sequence[Hashable] | None = None
    missing: Sequence[str | float] = ()
    separator: str | None = None
    decimal: str | None = None
    header: int | None = None
    footer: int | None = None
    row_labels: str | bool | None = None
    encoding: str | None = None
    sheet: str | None = None
    observations: Sequence[Hashable] = ()
    exclude_observations: Sequence[Hashable] = ()
    max_memory: int | str | None = None

    def __post_init__(self) -> None:
        for name in ("columns", "exclude", "missing", "observations", "exclude_observations"):
            given = getattr(self, name)
            if given is None or isinstance(given, str | int | float):
                given = () if given is None else [given]
            setattr(self, name, tuple(given))
        if self.separator is not None:
            self.separator = mark = _SEPARATOR_NAMES.get(self.separator, self.separator)
            if len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0':
                raise InputError(f"the separator must be one character or 'tab', not {mark!r}")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"the decimal mark must be '.' or ',', not {self.decimal!r}")
        for name in ("header", "footer"):
            count = getattr(self, name)
            if count is not None and (not isinstance(count, int) or count < 0):
                raise InputError(f"{name} must be a whole number, 0 or more, not {count!r}")

    def has_room(self, needed: float) -> bool:
        return needed <= _ALWAYS_ROOM or needed <= memory_budget(self.max_memory)

    def require_room(self, needed: float, what: str, advice: str = IN_BLOCKS) -> None:
        """Refuse to read `what`, such as "its 9 cells", if the bytes `needed` exceed the budget."""
        if not self.has_room(needed):
            budget = memory_budget(self.max_memory)
            raise NoRoomError(
                f"reading {what} takes about {format_size(needed)}, and {format_size(budget)} "
                f"may be used: raise --max-memory if the machine has more, or {advice}"
            )

    @property
    def missing_numbers(self) -> list[float]:
        """Those of `missing` that are numbers, such as -999."""
        from corrsieve.files.text.cells import read_number

        numbers = (read_number(str(text), self.decimal or ".") for text in self.missing)
        return [number for number in numbers if number is not None]
