"""A table as the codes that trees are grown on."""

from typing import Any

import numpy as np
from scipy import sparse

from corrsieve.learn.forest.kernels.codes import rank_entries, rank_in_order, rank_whole_numbers
from corrsieve.learn.forest.kernels.parts import Codes
from corrsieve.runtime.threads import Team, spans

_VALUES_PER_BLOCK = 1 << 16
# Reading a block of columns from rows uses whole cache lines from this many columns on.
_COLUMNS_PER_BLOCK = 8
# From this share of non-zeros on, dense codes are quicker to read, and not much larger.
_DENSE_ENOUGH = 0.1


def ranked(values: Any, telling: np.ndarray, team: Team) -> tuple[Codes, np.ndarray]:
    """Codes for an array or CSC array, and each row's fingerprint in the columns `telling`."""
    n_rows, n_columns = values.shape
    salts = np.zeros(n_columns, np.uint32)
    salts[telling] = np.random.default_rng(0).integers(2**32, size=len(telling), dtype="u4") | 1
    if sparse.issparse(values) and values.nnz < _DENSE_ENOUGH * n_rows * n_columns:
        return _ranked_entries(values, salts)
    gap, fingerprints = np.empty(n_columns, np.int32), np.zeros(n_rows, np.uint32)

    def rank(block: slice) -> np.ndarray:
        part = values[:, block].toarray() if sparse.issparse(values) else values[:, block].copy("K")
        return _narrowed(_ranked_columns(np.array(part.T, np.float64, order="C"), gap[block]))

    blocks = spans(n_columns, max(_VALUES_PER_BLOCK // n_rows, _COLUMNS_PER_BLOCK))
    parts = team.map(rank, blocks)
    for block, part in zip(blocks, parts, strict=True):
        fingerprints += np.einsum("j,ji->i", salts[block], part)
    data, unused = np.concatenate(parts).ravel(), np.empty(0, np.int32)
    starts = np.arange(n_columns + 1) * n_rows
    return Codes(
        data.view(np.uint8), data.itemsize, starts, gap, False, unused, unused
    ), fingerprints


def _ranked_columns(columns: np.ndarray, gap: np.ndarray) -> np.ndarray:
    codes, done = np.empty(columns.shape, np.uint32), np.empty(len(columns), bool)
    rank_whole_numbers(columns, codes, gap, done)
    if not done.all():
        rest = _gaps_last(columns[~done])
        rank_in_order(rest, rest.argsort(), np.flatnonzero(~done), codes, gap)
    return codes


def _ranked_entries(values: Any, salts: np.ndarray) -> tuple[Codes, np.ndarray]:
    n_rows, n_columns = values.shape
    counts, every_column = np.diff(values.indptr), np.arange(n_columns, dtype=np.int32)
    with_zeros = every_column[counts < n_rows]
    columns = np.concatenate([np.repeat(every_column, counts), with_zeros])
    entries = _gaps_last(np.concatenate([values.data, np.zeros(len(with_zeros))], dtype=np.float64))
    codes, gap = np.empty(len(entries), np.uint32), np.full(n_columns, -1, np.int32)
    rank_entries(entries, _sorting_order(entries), columns, codes, gap)
    codes, zero = codes[: values.nnz], _scattered(codes[values.nnz :], with_zeros, n_columns)
    offsets = codes - zero[columns[: values.nnz]]
    fingerprints = sparse.csc_array((offsets, values.indices, values.indptr), values.shape) @ salts
    fingerprints += zero @ salts
    data, starts = _narrowed(codes), values.indptr.astype(np.int64)
    rows, zero = values.indices.astype(np.int32), zero.view(np.int32)
    return Codes(data.view(np.uint8), data.itemsize, starts, gap, True, rows, zero), fingerprints


def _sorting_order(entries: np.ndarray) -> np.ndarray:
    small = entries.clip(0, 2**16 - 1).astype(np.uint16)
    # Counts are sorted by radix.
    return small.argsort(kind="stable") if np.array_equal(small, entries) else entries.argsort()


def _scattered(codes: np.ndarray, places: np.ndarray, length: int) -> np.ndarray:
    result = np.zeros(length, codes.dtype)
    result[places] = codes
    return result


def _gaps_last(values: np.ndarray) -> np.ndarray:
    # A single NaN would keep NumPy from its vectorised sort.
    return np.fmin(values, np.inf, out=values)


def _narrowed(codes: np.ndarray) -> np.ndarray:
    return codes.astype(np.min_scalar_type(codes.max(initial=0)), copy=False)
