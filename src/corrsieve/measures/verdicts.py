"""Which columns take part, and which pairs share enough rows."""

import math
from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np

from corrsieve.runtime.threads import spans
from corrsieve.tables.genotypes.matrix import Genotypes
from corrsieve.tables.storage import ALL, Matrix, is_sparse, read_block
from corrsieve.tables.views import blocks_of, pick_columns

IsGap = Callable[[np.ndarray], np.ndarray]

_BLOCK_VALUES = 1 << 19
_SHARE_OF_TYPICAL_OVERLAP = 0.1


class Verdict(IntEnum):
    """Whether a column takes part, or why not. Stored results hold these numbers."""

    USABLE = 0
    EMPTY = 1
    CONSTANT = 2
    RARE = 3
    SHORT = 4
    # It has no r, but where its gaps lie may still say something.
    CONSTANT_BUT_FOR_GAPS = 5
    EXPLAINED_BY_THE_COVARIATES = 6

    @property
    def reason(self) -> str:
        return self.name.lower().removesuffix("_but_for_gaps").replace("_", " ")


def basic_verdicts(present: np.ndarray, varies: np.ndarray, n_rows: int) -> np.ndarray:
    """The verdicts that no option changes."""
    verdicts = np.zeros(len(present), np.int8)
    if not varies.all():
        verdicts[~varies] = Verdict.CONSTANT
        verdicts[~varies & (present < n_rows)] = Verdict.CONSTANT_BUT_FOR_GAPS
        verdicts[present == 0] = Verdict.EMPTY
    return verdicts


def count_gaps(matrix: Matrix, is_gap: IsGap) -> np.ndarray:
    counts = np.zeros(matrix.shape[1], np.intp)
    if matrix.dtype.kind != "f":
        return counts
    if isinstance(matrix, Genotypes):
        return matrix.counts[:, 3].astype(np.intp)
    if is_sparse(matrix):
        return np.diff(np.searchsorted(np.flatnonzero(is_gap(matrix.data)), matrix.indptr))
    for rows, columns in blocks_of(matrix, _BLOCK_VALUES):
        if (gaps := is_gap(read_block(matrix, rows, columns))).any():
            counts[columns] += gaps.sum(axis=0, dtype=np.int32)
    return counts


class Overlap:
    """The fewest rows that a pair must share.

    The default takes a pass over the tables, so ask for `least` only once a gap has been seen.
    Of those rows, a fit uses up `fitted`.
    """

    def __init__(
        self, given: int | None, matrices: Sequence[Matrix], is_gap: Any, fitted: int = 1
    ) -> None:
        self._matrices, self._is_gap, self._fitted = matrices, is_gap, fitted
        if given is not None:
            self.least = max(2, given)

    def __reduce__(self) -> tuple[Any, ...]:
        return Overlap, (self.least, (), None)

    @cached_property
    def least(self) -> int:
        n_rows = self._matrices[0].shape[0]
        floor = max(3, min(30, n_rows // 2))
        floor = min(n_rows, max(floor, self._fitted + max(2, floor // 2)))
        if _SHARE_OF_TYPICAL_OVERLAP * n_rows <= floor:
            return floor
        typical = [n_rows - np.median(count_gaps(each, self._is_gap)) for each in self._matrices]
        shared = typical[0] * typical[-1] / n_rows
        return max(floor, math.ceil(_SHARE_OF_TYPICAL_OVERLAP * shared - 1e-9))


def find_rare(
    matrix: Matrix, columns: np.ndarray, least: int, is_gap: IsGap, about_zero: bool
) -> np.ndarray:
    """Those of `columns` in which under `least` values differ from the commonest, or from zero."""
    height, rare = matrix.shape[0], [columns[:0]]

    def read(some: np.ndarray, rows: int) -> tuple[np.ndarray, np.ndarray]:
        values = read_block(pick_columns(matrix, some), slice(0, rows), ALL)
        return values, ~is_gap(values)

    # The first rows clear most columns: of two values that differ, one is not the commonest.
    rows = 4 * least + 4
    while len(columns) and 2 * rows < height and not about_zero:
        cleared = np.empty(len(columns), bool)
        for span in spans(len(columns), _BLOCK_VALUES // rows + 1):
            values, present = read(columns[span], rows)
            differ = (values[::2] != values[1::2]) & present[::2] & present[1::2]
            cleared[span] = differ.sum(axis=0) >= least
        columns, rows = columns[~cleared], 8 * rows
    for span in spans(len(columns), _BLOCK_VALUES // height + 1):
        values, present = read(columns[span], height)
        usual = (values == 0).sum(axis=0) if about_zero else _most_repeats(values, present)
        rare.append(columns[span][present.sum(axis=0) - usual < least])
    return np.concatenate(rare)


def _most_repeats(values: np.ndarray, present: np.ndarray) -> np.ndarray:
    ordered = np.sort(values if present.all() else np.where(present, values, np.nan), axis=0)
    steps = np.arange(1, len(ordered))[:, None]
    starts = np.maximum.accumulate(steps * (ordered[1:] != ordered[:-1]), axis=0)
    return (steps - starts).max(axis=0) + 1
