"""Products of tall columns in one pass: measure each from a typical value, and centre afterwards.

That fails, visibly, for a gap, an extreme scale or an untypical value.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from corrsieve.measures.moments import read_block
from corrsieve.runtime.threads import spans

_SAMPLE_ROWS = 63
_RUN_VALUES = 1 << 16
# Sums of products give r to about 1e-14 while centring leaves this share of the squares.
_WELL_CONDITIONED = 0.02


class Band(NamedTuple):
    """A block of a matrix, and the typical value that each of its columns is measured from."""

    matrix: Any
    rows: slice
    columns: slice
    pivots: np.ndarray


def typical_values(sample: np.ndarray) -> np.ndarray:
    middle = np.sort(sample, axis=0)[len(sample) // 2].astype(np.float64)
    return np.where(np.isfinite(middle), middle, 0)


def is_sound(raw: np.ndarray, centred: np.ndarray) -> np.ndarray:
    """Whether each column's products can be trusted, by its squares before and after centring."""
    return (centred > _WELL_CONDITIONED * raw) & (raw > 1e-120) & (raw < 1e120)


def sample_rows(matrix: Any) -> np.ndarray:
    height, width = matrix.shape
    if isinstance(matrix, np.ndarray):
        return matrix[:: max(1, height // _SAMPLE_ROWS)]
    return read_block(matrix, slice(0, min(height, _SAMPLE_ROWS)), slice(0, width))


def _shifted(band: Band, read: int, run: int, roots: np.ndarray | None) -> Iterator[Any]:
    """Runs of rows less their pivots, times their roots, in one buffer that stays in the cache."""
    first, buffer = band.rows.start, None
    for rows in spans(band.rows.stop - first, read):
        slab = read_block(band.matrix, slice(first + rows.start, first + rows.stop), band.columns)
        buffer = np.empty_like(slab[:run], np.float64) if buffer is None else buffer
        for span in spans(len(slab), run):
            shifted = np.subtract(slab[span], band.pivots, out=buffer[: span.stop - span.start])
            axis = np.ones(len(shifted)) if roots is None else roots[rows][span]
            yield shifted if roots is None else np.multiply(shifted, axis[:, None], shifted), axis


def multiply_bands(bands: list[Band], read: int, roots: np.ndarray | None) -> tuple[Any, Any]:
    width = max(len(band.pivots) for band in bands)
    run = max(_RUN_VALUES // width, min(8 * width, 2048))
    products: Any = None
    more: Any = None
    sums = np.zeros(len(bands[0].pivots))
    with np.errstate(all="ignore"):
        for runs in zip(*(_shifted(band, read, run, roots) for band in bands), strict=True):
            (left, axis), (right, _) = runs[0], runs[-1]
            sums += axis @ left
            if products is None:
                products = left.T @ right
            else:
                products += (more := np.matmul(left.T, right, out=more))
    return products, sums
