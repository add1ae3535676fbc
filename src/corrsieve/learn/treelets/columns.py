"""A complete table, measured and brought to the form in which its columns are merged."""

from typing import Any, NamedTuple, Self

import numpy as np

from corrsieve.measures.moments import Moments
from corrsieve.runtime.threads import Team, single_threaded_blas, spans
from corrsieve.tables.storage import read_block, read_columns

BLOCK_ROWS = 2048
_CACHED_VALUES = 1 << 16
# In standard deviations. The peak of Gaussian values is 3 or 4.
_SPIKY = 6
_ALL = slice(None)


class Centring(NamedTuple):
    """A column is centred as `(x - pivot) - mean`. Only a constant one has the deviation 0."""

    pivot: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def of(cls, scale: np.ndarray, pivot: np.ndarray, mean: np.ndarray, variance: Any) -> Self:
        """From the measures of columns that were multiplied by `scale`."""
        least = np.finfo(np.float64).smallest_subnormal * (variance > 0)
        return cls(pivot / scale, mean / scale, np.maximum(np.sqrt(variance) / scale, least))


def unit_columns(X: Any, team: Team) -> tuple[Centring, np.ndarray]:
    """The columns that vary as unit vectors, in the rows that the kernel works on."""
    from corrsieve.learn.treelets.kernels.panel import new_units

    X = X.tocsc() if hasattr(X, "tocsc") else X
    n_rows, width = X.shape
    units = new_units(n_rows, width)

    def write(span: slice) -> Centring:
        columns = read_columns(X, _ALL, span)
        moments = Moments.of(columns, centre=True)
        np.multiply(columns, moments.inverse_length[:, None], out=units[span, :n_rows])
        return Centring.of(moments.scale, moments.pivot, moments.mean, moments.squares / n_rows)

    parts = team.map(write, spans(width, max(16, _CACHED_VALUES // n_rows)))
    centring = Centring(*map(np.concatenate, zip(*parts, strict=True)))
    varying = np.flatnonzero(centring.deviation)
    if len(varying) < width:
        for span in spans(len(varying), 256):
            units[span] = units[varying[span]]
    _spread_peaks(units[: len(varying), :n_rows], team)
    return centring, units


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


def correlation_matrix(X: Any, team: Team) -> tuple[Centring, np.ndarray]:
    """The correlations of the columns that vary."""
    X = X.tocsr() if hasattr(X, "tocsr") else X
    scale = np.ones(X.shape[1])
    pivot, mean, matrix = _centred_products(X, scale, team)
    # Squares that overflowed or vanished are taken again, in a scale that suits their column.
    for column in np.flatnonzero(~((matrix.diagonal() > 1e-200) & (matrix.diagonal() < 1e200))):
        values = read_columns(X, _ALL, slice(column, column + 1))
        scale[column] = Moments.of(values, centre=True).scale[0]
    if (scale != 1).any():
        pivot, mean, matrix = _centred_products(X, scale, team)
    centring = Centring.of(scale, pivot, mean, matrix.diagonal() / X.shape[0])
    if not (varies := centring.deviation > 0).all():
        matrix = matrix[np.ix_(varies, varies)]
    inverse_lengths = matrix.diagonal() ** -0.5
    matrix *= np.outer(inverse_lengths, inverse_lengths)
    return centring, matrix


def _centred_products(X: Any, scale: np.ndarray, team: Team) -> tuple[np.ndarray, ...]:
    """One pass: each block of rows is centred alone, and the spread of their means is added."""
    n_rows, width = X.shape
    blocks = spans(n_rows, max(BLOCK_ROWS, _CACHED_VALUES // width))
    pivot, is_scaled = read_block(X, slice(0, 1), _ALL)[0] * scale, (scale != 1).any()

    @np.errstate(all="ignore")
    def multiply(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        block = read_block(X, rows, _ALL).astype(np.float64)
        if is_scaled:
            block *= scale
        block -= pivot
        mean = np.ones(len(block)) @ block / len(block)
        block -= mean
        return mean, block.T @ block

    matrix, means = np.zeros((width, width)), []
    with single_threaded_blas(), np.errstate(all="ignore"):
        # Products are added in the order of the rows, whatever the number of threads.
        for group in spans(len(blocks), team.size * max(1, _CACHED_VALUES // width**2)):
            for mean, product in team.map(multiply, blocks[group]):
                matrix += product
                means.append(mean)
        sizes = np.array([rows.stop - rows.start for rows in blocks])
        mean = sizes / n_rows @ means
        if len(blocks) > 1:
            apart = (means - mean) * np.sqrt(sizes)[:, None]
            matrix += apart.T @ apart
    return pivot, mean, matrix
