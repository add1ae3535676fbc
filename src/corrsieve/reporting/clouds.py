"""A scatter plot of any number of rows, in bounded size. No row is left out, so no outlier is."""

from typing import Any

import numpy as np

from corrsieve.reporting.summary import DISAGREEMENT, Cloud, Outlier
from corrsieve.search.standardise import Moments

# The grid coarsens until the dots are few enough. The last grid always is.
_STEPS, _MOST_DOTS = (200, 100, 64, 40), 1700
_FEWEST_FOR_AN_OUTLIER = 5


def cloud_of(raw: np.ndarray, exact: np.ndarray, row_labels: Any) -> Cloud | None:
    """Both arrays have shape (2, n_rows). `exact` may be shifted, to keep large integers apart."""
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
    if found := _outlier(exact, units):
        at, without = found
        label = None if row_labels is None else str(row_labels[int(rows[at])])
        outlier = Outlier(int(rows[at]), label, int(x[at]), int(y[at]), without)
    x_range, y_range = zip(raw.min(axis=1).tolist(), raw.max(axis=1).tolist(), strict=True)
    x, y = np.divmod(cells, steps + 1)
    return Cloud(x_range, y_range, steps, x.tolist(), y.tolist(), counts[cells].tolist(), outlier)


def opacities(cloud: Cloud) -> list[float]:
    """One for each dot, in a few levels. A lone row stays plain to see beside a crowd."""
    crowding = np.log(cloud.counts) / np.log(max(*cloud.counts, 4))
    faintest = 0.7 if len(cloud.counts) < 150 else 0.35
    return (faintest + (1 - faintest) * np.ceil(4 * crowding) / 4).round(2).tolist()


def _units(columns: np.ndarray) -> np.ndarray:
    units = columns.copy()
    units *= Moments.of(units, centre=True).inverse_length[:, None]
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
