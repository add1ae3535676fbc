"""Products of tall columns in one pass: measure each from a typical value, and centre afterwards.

That fails, visibly, for a gap, an extreme scale or an untypical value.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from corrsieve.runtime.threads import spans
from corrsieve.tables.storage import ALL, Matrix, read_block

_SAMPLE_ROWS = 63
_RUN_VALUES = 1 << 16
# Sums of products give r to about 1e-14 while centring leaves this share of the squares.
WELL_CONDITIONED = 0.02


class Slab(NamedTuple):
    """A block of a matrix, and the typical value that each of its columns is measured from."""

    matrix: Matrix
    rows: slice
    columns: slice
    pivots: np.ndarray


class Centring(NamedTuple):
    """What turns the products of shifted columns into r. Only the `sound` ones can be trusted."""

    offsets: np.ndarray
    squares: np.ndarray
    sound: np.ndarray

    @classmethod
    def of(cls, products: np.ndarray, sums: np.ndarray, n_rows: int, centre: bool) -> Self:
        """From the products of some columns with themselves, and their sums."""
        with np.errstate(all="ignore"):
            raw, offsets = products.diagonal(), sums * centre / n_rows**0.5
            squares = raw - offsets**2
            sound = (squares > WELL_CONDITIONED * raw) & (raw > 1e-120) & (raw < 1e120)
        return cls(np.where(sound, offsets, 0), np.where(sound, squares, 0), sound)

    def correlations(self, products: np.ndarray, other: Self) -> np.ndarray:
        """Turn products with the columns of `other` into r, in place, with 0 for the unsound."""
        with np.errstate(all="ignore"):
            products -= np.outer(self.offsets, other.offsets)
            products *= 1 / np.sqrt(other.squares)
            products *= 1 / np.sqrt(self.squares)[:, None]
        products[~self.sound] = products[:, ~other.sound] = 0
        return products


def sample_rows(matrix: Matrix, columns: slice = ALL) -> np.ndarray:
    height = matrix.shape[0]
    if isinstance(matrix, np.ndarray):
        return matrix[:: max(1, height // _SAMPLE_ROWS), columns]
    return read_block(matrix, slice(0, min(height, _SAMPLE_ROWS)), columns)


def typical_values(sample: np.ndarray) -> np.ndarray:
    middle = np.sort(sample, axis=0)[len(sample) // 2].astype(np.float64)
    return np.where(np.isfinite(middle), middle, 0)


def multiply_slabs(slabs: Sequence[Slab], rows_at_once: int) -> list[np.ndarray]:
    """The products within one slab or between two, less their pivots, and the sums of the first."""
    width = max(len(slab.pivots) for slab in slabs)
    run = max(_RUN_VALUES // width, min(8 * width, 2048))
    products: Any = None
    more: Any = None
    sums, ones = np.zeros(len(slabs[0].pivots)), np.ones(run)
    with np.errstate(all="ignore"):
        for runs in zip(*(_shifted(slab, rows_at_once, run) for slab in slabs), strict=True):
            left, right = runs[0], runs[-1]
            sums += ones[: len(left)] @ left
            if products is None:
                products = left.T @ right
            else:
                products += (more := np.matmul(left.T, right, out=more))
    return [products, sums]


def _shifted(slab: Slab, rows_at_once: int, run: int) -> Iterator[np.ndarray]:
    """Runs of rows less their pivots, in one buffer that stays in the cache."""
    first, buffer = slab.rows.start, None
    for rows in spans(slab.rows.stop - first, rows_at_once):
        block = read_block(slab.matrix, slice(first + rows.start, first + rows.stop), slab.columns)
        buffer = np.empty_like(block[:run], np.float64) if buffer is None else buffer
        for span in spans(len(block), run):
            yield np.subtract(block[span], slab.pivots, out=buffer[: span.stop - span.start])
