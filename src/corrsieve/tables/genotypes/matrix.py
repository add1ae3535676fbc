"""Counts of 0, 1 or 2 with gaps, in the two-bit codes of a PLINK .bed file."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from corrsieve.runtime.threads import Team, spans

GAP = 0b01
# The code of a count of 0, 1 and 2, and of a gap.
CODES = np.array([0b11, 0b10, 0b00, GAP], np.uint8)

_SHIFTS = np.array([0, 2, 4, 6], np.uint8)
# The four codes of each byte.
FIELDS = np.arange(256, dtype=np.uint8)[:, None] >> _SHIFTS & 3
_VALUES = np.array([2, np.nan, 1, 0], np.float32)[FIELDS]
_ALONE = Team(1)
_AT_ONCE = 1 << 20
_WORTH_COMPILING = 1 << 22


class Calls(Protocol):
    """Variants that stay in a file."""

    def fill(self, variants: np.ndarray, out: np.ndarray) -> None:
        """Write the bytes of ascending variants to the rows of `out`."""


@dataclass(frozen=True, eq=False)
class Genotypes:
    """A `StoredMatrix` that can also be read packed, with one column to a row of bytes.

    Its columns are the ascending `variants` of `calls`. Its rows are `people`, in any order, among
    the `n_people` there, or all of them.
    """

    calls: Calls | np.ndarray
    n_people: int
    variants: np.ndarray
    people: np.ndarray | None = None
    dtype = np.dtype(np.float32)

    def __reduce__(self) -> tuple[Any, ...]:
        some = self.in_memory() if isinstance(self.calls, np.ndarray) else self
        return Genotypes, (some.calls, some.n_people, some.variants, some.people)

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_people if self.people is None else len(self.people), len(self.variants)

    @property
    def column_bytes(self) -> int:
        """Whole words of 64 bits."""
        return -(-self.shape[0] // 32) * 8

    def of_variants(self, columns: np.ndarray | slice) -> Self:
        return replace(self, variants=self.variants[columns])

    def of_people(self, rows: np.ndarray) -> Self:
        return replace(self, people=rows if self.people is None else self.people[rows])

    @property
    def is_held(self) -> bool:
        return isinstance(self.calls, np.ndarray) and self.people is None

    @property
    def n_held(self) -> int:
        """How many calls are in memory, those of other variants included."""
        return 4 * self.calls.size if isinstance(self.calls, np.ndarray) else 0

    def in_memory(self, team: Team = _ALONE) -> Self:
        calls = np.empty((len(self.variants), self.column_bytes), np.uint8)
        team.map(lambda span: self.of_variants(span).packed(calls[span]), self._runs)
        return type(self)(calls, self.shape[0], np.arange(len(calls)))

    @property
    def _runs(self) -> list[slice]:
        return spans(len(self.variants), 4 * _AT_ONCE // self.column_bytes + 1)

    def packed(self, out: np.ndarray | None = None) -> np.ndarray:
        """A copy with `column_bytes` for each column. The bits after the last row are 0."""
        (n_rows, width), used = self.shape, -(-self.shape[0] // 4)
        out = np.empty((width, self.column_bytes), np.uint8) if out is None else out
        if self.people is not None:
            everyone = replace(self, people=None)
            for span in spans(width, _AT_ONCE // self.n_people + 1):
                calls = everyone.of_variants(span).packed()
                codes = FIELDS.view(np.uint32)[:, 0].take(calls).view(np.uint8)
                out[span, :used] = pack(codes.take(self.people, axis=1))
        elif not isinstance(self.calls, np.ndarray):
            self.calls.fill(self.variants, out[:, :used])
        elif self.calls.shape[1] == out.shape[1]:
            self.calls.take(self.variants, axis=0, out=out, mode="clip")
        else:
            out[:, :used] = self.calls[self.variants]
        out[:, used:] = 0
        out[:, used - 1] &= 255 >> 2 * (-n_rows % 4)
        return out

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        down, some = range(self.shape[0])[rows], self.of_variants(columns)
        block = np.empty((len(some.variants), len(down)), self.dtype)
        wanted, skipped = slice(down.start // 4, -(-down.stop // 4)), down.start % 4
        for span in spans(len(block), _AT_ONCE // self.shape[0] + 1):
            values = _VALUES.take(some.of_variants(span).packed()[:, wanted], axis=0)
            block[span] = values.reshape(len(values), -1)[:, skipped : skipped + len(down)]
        return block.T

    @cached_property
    def counts(self) -> np.ndarray:
        """For each column, how often it has 0, 1, 2 and a gap."""
        n_rows, width = self.shape
        counts = np.empty((width, 4), np.int32)
        if n_rows * width < _WORTH_COMPILING:
            values = np.nan_to_num(self.read(slice(None), slice(None)), nan=3)
            return np.stack([(values == count).sum(axis=0) for count in range(4)], axis=1)
        from corrsieve.tables.genotypes.kernels import count_calls

        for span in self._runs:
            count_calls(self.of_variants(span).packed().view(np.int64), n_rows, counts[span])
        return counts


def pack(codes: np.ndarray) -> np.ndarray:
    """Rows of codes, four to a byte."""
    padded = np.zeros((len(codes), -(-codes.shape[1] // 4) * 4), np.uint8)
    padded[:, : codes.shape[1]] = codes
    # The product brings the low two bits of each byte together in the highest byte.
    return (padded.view("<u4") * np.uint32(0x01041040) >> 24).astype(np.uint8)
