"""A complete table, measured and brought to the form in which its columns are merged."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from corrsieve.measures import shifted
from corrsieve.measures.moments import Moments, to_units
from corrsieve.measures.weighted import column_moments
from corrsieve.runtime.threads import Team, single_threaded_blas, spans
from corrsieve.tables.storage import ALL, is_sparse, read_columns

BLOCK_ROWS = 2048
_CACHED_VALUES = 1 << 16
# In standard deviations. The peak of Gaussian values is 3 or 4.
_SPIKY = 6


class Placement(NamedTuple):
    """A column is centred as `(x - pivot) - mean`. Only a constant one has the deviation 0."""

    pivot: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def of(cls, moments: Moments) -> Self:
        least = np.finfo(np.float64).smallest_subnormal * (moments.squares > 0)
        deviation = np.maximum(np.sqrt(moments.squares / moments.present) / moments.scale, least)
        return cls(moments.pivot / moments.scale, moments.mean / moments.scale, deviation)


def unit_columns(X: Any, team: Team) -> tuple[Placement, np.ndarray]:
    """The columns that vary as unit vectors, in the rows that the kernel works on."""
    from corrsieve.learn.treelets.kernels.panel import new_units

    X = X.tocsc() if is_sparse(X) else X
    n_rows, width = X.shape
    units = new_units(n_rows, width)

    def write(span: slice) -> Placement:
        columns = read_columns(X, ALL, span)
        placement = Placement.of(to_units(columns, centre=True))
        units[span, :n_rows] = columns
        return placement

    parts = team.map(write, spans(width, max(16, _CACHED_VALUES // n_rows)))
    placement = Placement(*map(np.concatenate, zip(*parts, strict=True)))
    varying = np.flatnonzero(placement.deviation)
    if len(varying) < width:
        for span in spans(len(varying), 256):
            units[span] = units[varying[span]]
    _spread_peaks(units[: len(varying), :n_rows], team)
    return placement, units


def _spread_peaks(units: np.ndarray, team: Team) -> None:
    """Give spiky columns, such as counts, coordinates that int8 holds well. No r changes."""
    count, n_rows = units.shape
    peaks = np.abs(units[:: count // 64 + 1]).max(axis=1) * n_rows**0.5
    if count and peaks.mean() > _SPIKY:
        from scipy.fft import dct

        from corrsieve.engine.screens.sieve.bridges import random_signs

        def mix(span: slice) -> None:
            units[span] = dct(units[span] * random_signs(n_rows), norm="ortho", overwrite_x=True)

        team.map(mix, spans(count, max(16, _CACHED_VALUES // n_rows)))


def correlation_matrix(X: Any, team: Team) -> tuple[Placement, np.ndarray]:
    """The correlations of the columns that vary, in one pass unless a column is extreme."""
    X, (n_rows, width) = X.tocsr() if is_sparse(X) else X, X.shape
    pivots = shifted.typical_values(shifted.sample_rows(X))
    products, sums = _products(X.shape, lambda rows: shifted.Slab(X, rows, ALL, pivots), team)
    centring = shifted.Centring.of(products, sums, n_rows, centre=True)
    placement = Placement(pivots, sums / n_rows, np.sqrt(centring.squares / n_rows))
    if not centring.sound.all() and _moments(X[:, ~centring.sound]).squares.any():
        moments = _moments(X)

        def standardised(rows: slice) -> shifted.Slab:
            moments.standardise(columns := read_columns(X, rows), gappy=False)
            return shifted.Slab(columns.T, slice(0, columns.shape[1]), ALL, np.zeros(width))

        products, sums = _products(X.shape, standardised, team)
        placement = Placement.of(moments)
        centring = shifted.Centring.of(products, sums, n_rows, centre=True)
    matrix, varies = centring.correlations(products, centring), centring.sound
    matrix = matrix if varies.all() else matrix[np.ix_(varies, varies)]
    # Rounding must not tell r[i, j] from r[j, i].
    return placement, np.maximum(matrix, matrix.T)


def _moments(X: Any) -> Moments:
    return column_moments(X.tocsc() if is_sparse(X) else X)


def _products(
    shape: tuple[int, int], slab_of: Callable[[slice], shifted.Slab], team: Team
) -> tuple[np.ndarray, np.ndarray]:
    """Blocks are added in the order of the rows, whatever the number of threads."""
    n_rows, width = shape
    blocks = spans(n_rows, max(BLOCK_ROWS, 4 * _CACHED_VALUES // width))
    products, sums = np.zeros((width, width)), np.zeros(width)

    def multiply(rows: slice) -> list[np.ndarray]:
        return shifted.multiply_slabs([slab_of(rows)], rows.stop - rows.start)

    with single_threaded_blas(), np.errstate(all="ignore"):
        for group in spans(len(blocks), team.size * max(1, _CACHED_VALUES // width**2)):
            for more_products, more_sums in team.map(multiply, blocks[group]):
                products += more_products
                sums += more_sums
    return products, sums
