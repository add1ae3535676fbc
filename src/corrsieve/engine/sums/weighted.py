"""Correlations in which rows have weights. `roots` are the square roots of those weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from corrsieve.engine.job import Job
from corrsieve.measures.moments import Moments, read_columns
from corrsieve.measures.tiles import Tile
from corrsieve.runtime.threads import spans

# Sums of products give r to about 1e-14 while centring leaves this share of the squares.
_WELL_CONDITIONED = 0.05
_BATCH_VALUES = 1 << 17


def to_units(columns: np.ndarray, roots: np.ndarray | None, centre: bool) -> Moments:
    """Turn each row of `columns` into a unit vector in place, with 0 for gaps."""
    present = None if roots is None else np.isfinite(columns)
    moments = Moments.of(columns, centre)
    if roots is not None and present is not None:
        axes = present * roots
        columns *= roots
        if centre:
            means = np.vecdot(columns, axes) / np.maximum(np.vecdot(axes, axes), 1e-300)
            columns -= means[:, None] * axes
        moments = moments._replace(squares=np.vecdot(columns, columns))
    columns *= moments.inverse_length[:, None]
    return moments


def weighted_tile(matrices: Sequence[Any], roots: np.ndarray, job: Job) -> Tile:
    """All the pairs within one matrix or between two, each on the rows that it shares."""
    sides = [read_columns(m, slice(0, job.n_rows), slice(0, m.shape[1])) for m in matrices]
    units = [side.copy() for side in sides]
    for side in units:
        to_units(side, roots, job.centre)
    x, y = units[0], units[-1]
    x_present, y_present = (np.isfinite(side).astype(np.float64) for side in (sides[0], sides[-1]))
    n = x_present @ y_present.T
    lengths = np.sqrt((x_present * roots**2) @ y_present.T) if job.centre else np.inf
    with np.errstate(divide="ignore", invalid="ignore"):
        offsets = (x * roots) @ y_present.T / lengths, x_present @ (y * roots).T / lengths
        squares = (x * x) @ y_present.T, x_present @ (y * y).T
        spreads = [whole - offset**2 for whole, offset in zip(squares, offsets, strict=True)]
        r = (x @ y.T - offsets[0] * offsets[1]) / np.sqrt(spreads[0] * spreads[1])
    sure = [s > _WELL_CONDITIONED * (q + 1e-100) for s, q in zip(spreads, squares, strict=True)]
    left, right = np.nonzero(~(sure[0] & sure[1]) & (n >= job.min_overlap))
    for batch in spans(len(left), max(1, _BATCH_VALUES // job.n_rows)):
        pairs = left[batch], right[batch]
        r[pairs] = _check(sides[0][pairs[0]], sides[-1][pairs[1]], roots, job.centre)
    r[n < job.min_overlap] = np.nan
    return Tile(r, 0.0, n)


def _check(x: np.ndarray, y: np.ndarray, roots: np.ndarray, centre: bool) -> np.ndarray:
    gaps = ~(np.isfinite(x) & np.isfinite(y))
    x[gaps] = y[gaps] = np.nan
    varies = [to_units(side, roots, centre).squares > 0 for side in (x, y)]
    return np.where(varies[0] & varies[1], np.vecdot(x, y), np.nan)
