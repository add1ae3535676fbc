"""Arrays laid out for vector code. This module does not import Numba."""

from typing import Any

import numpy as np

PADDING = 32


def padded(length: int, multiple: int = PADDING) -> int:
    return -(-length // multiple) * multiple


def aligned(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """An empty array that starts on a cache line."""
    size = np.dtype(dtype).itemsize
    for length in shape:
        size *= length
    raw = np.empty(size + 64, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % 64)
