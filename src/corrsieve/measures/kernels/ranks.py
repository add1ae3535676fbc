"""Signed ranks (see `methods.ranks`) of gathered columns, by way of one sort of integers.

A key is the leading bits of a value's place in the order of floats, and then its row. Sorting
keys is several times quicker than an argsort.
"""

import numpy as np

from corrsieve.simd.compiling import compiled

_MAGNITUDE = (1 << 63) - 1


@compiled(allocates=False)
def write_keys(values: np.ndarray, words: np.ndarray, row_bits: int, keys: np.ndarray) -> None:
    """`words` are the bits of `values`. NaN sorts last."""
    for slot in range(len(keys)):
        column, bits, key = values[slot], words[slot], keys[slot]
        for row in range(len(key)):
            size = (bits[row] & _MAGNITUDE) >> row_bits
            place = -size if bits[row] < 0 else size
            place = place if column[row] == column[row] else _MAGNITUDE >> row_bits
            key[row] = (place << row_bits) + row


@compiled(allocates=False)
def write_ranks(
    values: np.ndarray, keys: np.ndarray, row_bits: int, ranks: np.ndarray, failed: np.ndarray
) -> None:
    """Rank by sorted keys. A column has `failed` if it has values that its keys could not order."""
    mask = np.uint64((1 << row_bits) - 1)
    for slot in range(len(keys)):
        column, key, out = values[slot], keys[slot], ranks[slot]
        present = below_zero = 0
        for row in range(len(key)):
            present += column[row] == column[row]
            below_zero += int(column[row] < 0) + int(column[row] <= 0)
        start, disordered = 0, False
        while start < present:
            value, stop = column[np.uint64(key[start]) & mask], start + 1
            while stop < present and column[np.uint64(key[stop]) & mask] <= value:
                disordered |= column[np.uint64(key[stop]) & mask] < value
                stop += 1
            for place in range(start, stop):
                out[np.uint64(key[place]) & mask] = start + stop - below_zero
            start = stop
        for place in range(present, len(key)):
            out[np.uint64(key[place]) & mask] = np.nan
        failed[slot] = disordered
