"""Arrays that hold only 0, 1, 2 and gaps, packed as genotypes are."""

from typing import Any

import numpy as np

from corrsieve.runtime.threads import Team, spans
from corrsieve.tables.genotypes.matrix import CODES, FIELDS, Genotypes, pack

_GLANCE = 64
_BLOCK_VALUES, _BLOCK_WIDTH = 1 << 17, 512
# A byte of four counts, with 3 for a gap -> the byte of their codes.
_RECODED = pack(CODES[FIELDS])[:, 0]


class _OtherValueError(Exception):
    """The array holds something else."""


def may_be_calls(matrix: Any) -> bool:
    """Whether a glance at a matrix finds nothing that `pack_array` would refuse."""
    return isinstance(matrix, np.ndarray) and _counts(matrix[:_GLANCE, :_GLANCE]) is not None


def pack_array(matrix: Any, team: Team) -> Genotypes | None:
    """None if it holds another value."""
    n_rows, width = matrix.shape
    calls = np.zeros((width, -(-n_rows // 32) * 8), np.uint8)
    across = _BLOCK_WIDTH if matrix.strides[1] < matrix.strides[0] else _GLANCE

    def pack_columns(columns: slice) -> None:
        for rows in spans(n_rows, _BLOCK_VALUES // across):
            if (counts := _counts(matrix[rows, columns])) is None:
                raise _OtherValueError
            codes = _RECODED.take(_four_to_a_byte(counts))
            calls[columns, rows.start // 4 :][:, : codes.shape[1]] = codes

    try:
        team.map(pack_columns, spans(width, across))
    except _OtherValueError:
        return None
    return Genotypes(calls, n_rows, np.arange(width))


def _counts(block: np.ndarray) -> np.ndarray | None:
    """As bytes, with 3 for a gap."""
    block = np.asarray(block)
    if block.dtype.kind != "f":
        return block.astype(np.uint8) if block.min() >= 0 and block.max() <= 2 else None
    if np.fmin.reduce(block, axis=None) < 0 or np.fmax.reduce(block, axis=None) > 2:
        return None
    filled = np.fmin(block, 3)
    counts = filled.astype(np.uint8)
    return counts if (counts == filled).all() else None


def _four_to_a_byte(counts: np.ndarray) -> np.ndarray:
    """With one column to a row."""
    if counts.flags.f_contiguous:
        return pack(counts.T)
    packed = counts[::4].copy()
    for field in 1, 2, 3:
        packed[: len(counts[field::4])] += counts[field::4] * np.uint8(4**field)
    return packed.T
