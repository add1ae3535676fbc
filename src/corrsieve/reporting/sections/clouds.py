"""A scatter plot of any number of rows, in bounded size. No row is left out, so no outlier is."""

from collections.abc import Callable

import numpy as np

from corrsieve.measures.moments import to_units
from corrsieve.reporting.summary import DISAGREEMENT, Cloud, Outlier

# The grid coarsens until the dots are few enough. The last grid always is.
_STEPS, _MOST_DOTS = (200, 100, 64, 40), 1700
_FEW_DOTS = 150
_FEWEST_FOR_AN_OUTLIER = 5


def cloud_of(
    raw: np.ndarray, exact: np.ndarray, identify: Callable[[int], tuple[int, str | None]] | None
) -> Cloud | None:
    """Both arrays have shape (2, n_rows). `exact` may be shifted, to keep large integers apart.

    `identify` gives a row's position and label in the caller's table. Without it, none is ringed.
    """
    rows = np.flatnonzero(np.isfinite(exact).all(axis=0))
    if not len(rows):
        return None
    if len(rows) < exact.shape[1]:
        raw, exact = raw.take(rows, axis=1), exact.take(rows, axis=1)
    units = _units(exact)
    low, spread = units.min(axis=1, keepdims=True), np.ptp(units, axis=1, keepdims=True)
    shares = (units - low) / np.where(spread > 0, spread, 1)
    for steps in _STEPS:
        x, y = (shares * steps + 0.5).astype(np.int32)
        counts = np.bincount(x * (steps + 1) + y)
        cells = np.flatnonzero(counts)
        if len(cells) <= _MOST_DOTS:
            break
    outlier = None
    if identify and (found := _outlier(exact, units)):
        at, without = found
        outlier = Outlier(*identify(int(rows[at])), int(x[at]), int(y[at]), without)
    x_range, y_range = np.column_stack([raw.min(axis=1), raw.max(axis=1)]).tolist()
    x, y = np.divmod(cells, steps + 1)
    return Cloud(x_range, y_range, steps, x.tolist(), y.tolist(), counts[cells].tolist(), outlier)


def dot_styles(cloud: Cloud) -> tuple[np.ndarray, np.ndarray]:
    """Each dot's width, as a share of the plot's, and its opacity. A lone row stays plain to see.

    Where there are few dots, as with codes and counts, their area shows how many rows they hold.
    """
    counts = np.array(cloud.counts)
    if len(counts) <= _FEW_DOTS:
        widths = np.maximum(0.03, 0.12 * np.sqrt(counts / max(counts.max(), 16)))
        return widths, np.full(len(counts), 0.7)
    crowding = np.ceil(4 * np.log(counts) / np.log(max(counts.max(), 4)))
    return np.full(len(counts), max(0.021, 1.3 / cloud.steps)), (40 + 15 * crowding) / 100


def _units(columns: np.ndarray) -> np.ndarray:
    units = columns.copy()
    to_units(units, centre=True)
    return units


def _outlier(columns: np.ndarray, units: np.ndarray) -> tuple[int, float | None] | None:
    """The row that adds most to r, and r without it, if that is far weaker."""
    products = units[0] * units[1]
    r = products.sum()
    if len(products) < _FEWEST_FOR_AN_OUTLIER or abs(r) < DISAGREEMENT:
        return None
    at = int(np.argmax(products * np.sign(r)))
    rest = _units(np.delete(columns, at, axis=1))
    if not rest.any(axis=1).all():
        return at, None
    without = float(rest[0] @ rest[1])
    return (at, without) if (r - without) * np.sign(r) >= DISAGREEMENT else None
