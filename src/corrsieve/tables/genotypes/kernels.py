"""Compiled passes over packed genotypes, which have one column to a row of int64 words."""

import numpy as np

from corrsieve.simd.compiling import compiled
from corrsieve.simd.vectors import count_bits

LOW_BITS = 0x5555555555555555


@compiled(allocates=False)
def count_calls(words: np.ndarray, n_rows: int, counts: np.ndarray) -> None:
    """How often each column has 0, 1, 2 and a gap."""
    for column in range(len(words)):
        lows = highs = both = 0
        for word in words[column]:
            low, high = word & LOW_BITS, word >> 1 & LOW_BITS
            lows += count_bits(low)
            highs += count_bits(high)
            both += count_bits(low & high)
        counts[column, 0], counts[column, 1] = both, highs - both
        counts[column, 2], counts[column, 3] = n_rows - lows - highs + both, lows - both
