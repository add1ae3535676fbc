"""Ranks for Spearman's r.

A *signed rank* is twice a value's average rank minus twice the rank that zero has, or would have.
It is a whole number with the sign of the value, so sparse columns stay sparse. NaN stays NaN.
"""

from functools import partial
from typing import Any

import numpy as np

from corrsieve.runtime.threads import Team, spans
from corrsieve.tables.blocks import large_columns

_WORTH_COMPILING = 2_000_000
_CACHED_VALUES = 1 << 14


def signed_ranks(matrix: Any, team: Team, compiled: bool = False) -> Any:
    """The signed ranks within each column of a dense or sparse matrix.

    Only a large matrix is worth loading Numba for, unless the caller uses `compiled` code anyway.
    """
    height, width = matrix.shape
    dtype = np.float32 if height < 1 << 23 else np.float64
    if isinstance(matrix, np.ndarray):
        ranks = np.empty((width, height), dtype)

        def rank_dense(span: slice) -> None:
            ranks[span] = rank_rows(np.ascontiguousarray(matrix[:, span].T))

        if (compiled or matrix.size > _WORTH_COMPILING) and not len(large_columns(matrix)):
            team.map(partial(_rank_by_keys, matrix, ranks), team.split(width, 15 * height))
        else:
            team.map(rank_dense, team.split(width, 400 * height))
        return ranks.T

    values = np.empty(matrix.nnz, dtype)

    def rank_sparse(span: slice) -> None:
        starts = matrix.indptr[span.start : span.stop + 1]
        entries = slice(starts[0], starts[-1])
        counts = np.diff(starts)
        distinct, codes = np.unique(matrix.data[entries], return_inverse=True)
        order = np.argsort(np.repeat(np.arange(len(counts)) * len(distinct), counts) + codes)
        values[entries][order] = _rank_sorted(matrix.data[entries][order], counts, height)

    team.map(rank_sparse, team.split(width, 100 * matrix.nnz / width + 10))
    return type(matrix)((values, matrix.indices, matrix.indptr), matrix.shape)


def _rank_by_keys(matrix: np.ndarray, ranks: np.ndarray, span: slice) -> None:
    from corrsieve.measures.kernels.gather import Gatherer
    from corrsieve.measures.kernels.ranks import write_keys, write_ranks
    from corrsieve.simd.arrays import padded

    height, gather = len(matrix), Gatherer(matrix)
    row_bits, step = height.bit_length(), min(span.stop - span.start, _CACHED_VALUES // height + 1)
    values, keys = np.empty((step, padded(height))), np.empty((step, height), np.int64)
    failed = np.empty(step, bool)
    for block in spans(span.stop - span.start, step):
        columns = np.arange(block.start, block.stop) + span.start
        own, out = keys[: len(columns)], ranks[columns[0] : columns[-1] + 1]
        gather(slice(0, height), columns, values)
        write_keys(values, values.view(np.int64), row_bits, own)
        own.sort(axis=1)
        write_ranks(values, own, row_bits, out, failed)
        if len(redone := np.flatnonzero(failed[: len(columns)])):
            out[redone] = rank_rows(values[redone, :height])


def rank_rows(rows: np.ndarray) -> np.ndarray:
    """The signed ranks within each row of a contiguous array."""
    count, length = rows.shape
    gaps = np.isnan(rows) if rows.dtype.kind == "f" else np.False_
    # NumPy's fast sort gives up at a NaN, and a radix sort is faster still for one-byte values.
    keys = np.where(gaps, np.inf, rows) if gaps.any() and not np.isposinf(rows).any() else rows
    order = np.argsort(keys, axis=1, kind="stable" if rows.itemsize == 1 else None)
    order = (order + np.arange(0, rows.size, length)[:, None]).ravel()
    ranks = np.empty(rows.shape)
    ranks.ravel()[order] = _rank_sorted(rows.ravel()[order], np.full(count, length), length)
    return ranks


def rank_again(ranks: np.ndarray) -> np.ndarray:
    """Ranks, up to a shift, among the signed ranks that are left in each row. It needs no sort."""
    count, length = ranks.shape
    gaps, size = np.isnan(ranks), 4 * length + 2
    places = np.where(gaps, 2 * length + 1, ranks).astype(np.intp)
    places += np.arange(count)[:, None] * size + 2 * length
    tied = np.bincount(places.ravel(), minlength=count * size)
    return np.where(gaps, np.nan, (2 * np.cumsum(tied) - tied)[places])


def _rank_sorted(values: np.ndarray, counts: np.ndarray, height: int) -> np.ndarray:
    """Rank sorted columns laid end to end. Each has `height - counts` zeros that are not there."""
    stored = counts > 0
    firsts, counts = (np.cumsum(counts) - counts)[stored], counts[stored]
    new = np.ones(len(values) + 1, bool)
    np.not_equal(values[1:], values[:-1], out=new[1:-1])
    new[firsts] = True
    edges = np.flatnonzero(new)
    starts, lengths = edges[:-1], np.diff(edges)
    distinct = values[starts] if len(starts) < len(values) else values
    first_runs = np.searchsorted(starts, firsts)
    runs = np.diff(first_runs, append=len(starts))
    sides = (distinct > 0).view(np.int8) - (distinct < 0).view(np.int8)
    # Twice the negatives and once the zeros lie below twice the rank of zero.
    below = (
        np.add.reduceat(lengths * (distinct <= 0) * (1 - sides), first_runs) if len(firsts) else 0
    )
    ranks = (starts + edges[1:] - np.repeat(2 * firsts + below, runs)).astype(np.float64)
    if (counts < height).any():
        ranks += sides * np.repeat(height - counts, runs)
    ranks[distinct != distinct] = np.nan
    return np.repeat(ranks, lengths) if len(starts) < len(values) else ranks
