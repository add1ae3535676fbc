"""Numbers that stand for gaps: those that a user names, and a code astray among genotypes."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, product
from typing import Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.runtime.threads import spans
from corrsieve.tables.blocks import join
from corrsieve.tables.storage import held, is_sparse, read_block
from corrsieve.tables.table import Table
from corrsieve.tables.views import WithGaps, is_among

_POSITIVE_CODES = (9, 99, 999, 9999, 127, 255)
_FEWEST_ROWS = 6
_GLANCE_ROWS, _GLANCE_COLUMNS = 8, 64
_TILE_SIDE, _MOST_TILES = 2048, 64


def with_gaps(table: Table, missing: list[float]) -> Table:
    values: Any = table.values
    if not missing:
        return table
    large = {
        column: np.ma.masked_where(is_among(exact.data, missing), exact)
        for column, exact in table.large_integers.items()
    }
    if table.is_stored:
        values = WithGaps(values, missing)
    elif table.is_sparse and 0 in missing:
        raise InputError("0 cannot stand for a gap in a sparse file: save the matrix dense")
    elif table.is_sparse:
        values = values.astype(np.result_type(values.dtype, np.float32))
        values.data[is_among(held(table.values).data, missing)] = np.nan
    else:
        masked = np.ma.MaskedArray(values, is_among(values, missing))
        joined = join([(np.arange(values.shape[1]), masked)], values.shape)
        values, large = joined.values, large | joined.large_integers
    return replace(table, values=values, large_integers=large)


def refuse_stray_code(table: Table) -> None:
    """Stop where most columns hold only 0, 1 and 2, but for one code such as -1 or -9."""
    width = table.values.shape[1]
    if table.n_rows < _FEWEST_ROWS or not width or _is_plainly_other(table):
        return
    # For each column: its lowest and highest stray value, and its highest genotype.
    lowest, highest, top = np.full(width, np.inf), np.full(width, -np.inf), np.zeros(width)
    for columns, strays, tops, first in _pieces(table):
        np.minimum.at(lowest, first + columns, strays.astype(np.float64))
        np.maximum.at(highest, first + columns, strays.astype(np.float64))
        span = slice(first, first + len(tops))
        top[span] = np.maximum(top[span], tops)
    is_coded = (lowest == highest) & _could_be_code(lowest)
    others = np.count_nonzero((lowest <= highest) & ~is_coded)
    # Columns of -1, 0 and 1 are signs.
    codes = lowest[is_coded & (top >= np.where(lowest == -1, 2, 1))]
    if not len(codes) or 2 * others >= width:
        return
    distinct, counts = np.unique(codes, return_counts=True)
    code = int(distinct[counts.argmax()])
    # Small counts reach 9 too, but more often stop short of it.
    if code < 0 or counts.max() > np.count_nonzero((lowest == 3) & (highest < 9)):
        raise InputError(
            f"its columns hold 0, 1 and 2, as genotypes do, and also {code}: if that stands for "
            f"a gap give --missing {code}, and if it is a value give --missing none"
        )


def _could_be_code(values: np.ndarray) -> np.ndarray:
    is_whole = np.isfinite(values) & (values == np.round(values))
    return ((values < 0) & is_whole) | np.isin(values, _POSITIVE_CODES)


def _is_stray(values: np.ndarray) -> np.ndarray:
    return (values != 0) & (values != 1) & (values != 2) & (values == values)


def _is_plainly_other(table: Table) -> bool:
    """Whether a glance rules genotypes out, as it does for nearly every table."""
    if table.values.dtype.kind == "b":
        return True
    if is_sparse(table.values):
        return not _could_be_code(table.values.data).any()
    width = table.values.shape[1]
    start = max(0, width - _GLANCE_COLUMNS) // 2
    block = read_block(
        table.values, slice(0, min(_GLANCE_ROWS, table.n_rows)), slice(start, width - start)
    )
    return bool(2 * (_is_stray(block) & ~_could_be_code(block)).any(axis=0).sum() >= block.shape[1])


def _pieces(table: Table) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, int]]:
    """For each tile: the columns of its strays, the strays, its top genotypes, its first column."""
    values, width = table.values, table.values.shape[1]
    if is_sparse(values):
        columns = np.repeat(np.arange(width, dtype=values.indices.dtype), np.diff(values.indptr))
        tops, stray = np.zeros(width), _is_stray(values.data)
        for genotype in (1, 2):
            tops[columns[values.data == genotype]] = genotype
        yield columns[stray], values.data[stray], tops, 0
        return
    height = min(table.n_rows, _TILE_SIDE**2 // min(width, _TILE_SIDE))
    tiles = product(spans(width, _TILE_SIDE**2 // height), spans(table.n_rows, height))
    for across, down in islice(tiles, _MOST_TILES):
        block = read_block(table.values, down, across)
        stray = _is_stray(block)
        tops = np.where((block == 2).any(axis=0), 2, (block == 1).any(axis=0))
        yield np.nonzero(stray)[1], block[stray], tops, across.start
