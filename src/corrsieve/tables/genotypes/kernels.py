"""Compiled passes over packed genotypes, which have one column to a row of int64 words."""

import numpy as np

from corrsieve.simd.compiling import compiled, inlined
from corrsieve.simd.vectors import count_bits

LOW_BITS = 0x5555555555555555


@inlined
def _count(own: np.ndarray, other: np.ndarray, shared: bool, n_rows: int, out: np.ndarray) -> None:
    lows = highs = both = 0
    for at in range(len(own)):
        gaps = other[at] & ~(other[at] >> 1) if shared else 0
        low, high = (own[at] | gaps) & LOW_BITS, own[at] >> 1 & ~gaps & LOW_BITS
        lows += count_bits(low)
        highs += count_bits(high)
        both += count_bits(low & high)
    out[0], out[1], out[2], out[3] = both, highs - both, n_rows - lows - highs + both, lows - both


@compiled(allocates=False)
def count_calls(words: np.ndarray, n_rows: int, counts: np.ndarray) -> None:
    """How often each column has 0, 1, 2 and a gap."""
    for column in range(len(words)):
        _count(words[column], words[column], False, n_rows, counts[column])


@compiled(allocates=False)
def count_shared(
    words: np.ndarray, own: np.ndarray, other: np.ndarray, n_rows: int, counts: np.ndarray
) -> None:
    """As `count_calls`, for the columns `own` with the gaps of the columns `other` too."""
    for pair in range(len(own)):
        _count(words[own[pair]], words[other[pair]], True, n_rows, counts[pair])
