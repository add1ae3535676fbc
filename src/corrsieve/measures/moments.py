"""Columns as unit vectors, in NumPy, for any offset and scale."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np


class Moments(NamedTuple):
    """A column is centred as (x · scale - pivot) - mean, whose sum of squares is `squares`.

    The scale is a power of two and the pivot lies among the values, so that neither huge, tiny nor
    nearly constant columns lose any precision. Values that are not finite are gaps.
    """

    present: np.ndarray
    low: np.ndarray
    high: np.ndarray
    scale: np.ndarray
    pivot: np.ndarray
    mean: np.ndarray
    squares: np.ndarray

    @classmethod
    def of(cls, columns: np.ndarray, centre: bool) -> Self:
        """Measure the rows of a float64 array, and centre them in place, with 0 for gaps."""
        low, high = columns.min(axis=1), columns.max(axis=1)
        present, gaps = np.full(len(columns), columns.shape[1]), None
        if not (np.isfinite(low).all() and np.isfinite(high).all()):
            gaps = ~np.isfinite(columns)
            columns[gaps] = np.nan
            low = np.fmin.reduce(columns, axis=1, initial=np.inf)
            high = np.fmax.reduce(columns, axis=1, initial=-np.inf)
            present -= gaps.sum(axis=1)
        scale, pivot = _frame(low, high, centre)
        _shift(columns, scale, pivot, gaps)
        mean = columns.sum(axis=1) / np.maximum(present, 1) * centre
        _shift(columns, np.ones(1), mean, gaps)
        return cls(present, low, high, scale, pivot, mean, np.vecdot(columns, columns))

    @classmethod
    def merge(cls, parts: Sequence[Self], centre: bool) -> Self:
        """The moments of whole columns, from those of their runs of rows."""
        if len(parts) == 1:
            return parts[0]
        each = cls(*map(np.stack, zip(*parts, strict=True)))
        present, low, high = each.present.sum(axis=0), each.low.min(axis=0), each.high.max(axis=0)
        scale, pivot = _frame(low, high, centre)
        filled = (each.low < 0) | (each.high > 0)
        ratio = np.divide(scale, each.scale, out=np.zeros(each.scale.shape), where=filled)
        means = (each.pivot * ratio - pivot) + each.mean * ratio
        mean = (each.present * means).sum(axis=0) / np.maximum(present, 1)
        squares = (each.squares * ratio**2 + each.present * (means - mean) ** 2).sum(axis=0)
        return cls(present, low, high, scale, pivot, mean, squares)

    @property
    def inverse_length(self) -> np.ndarray:
        """0 for a column without a direction."""
        return 1 / np.sqrt(np.where(self.squares > 0, self.squares, np.inf))

    def standardise(self, columns: np.ndarray, gappy: bool = True) -> np.ndarray | None:
        """Turn rows of the measured columns into those of unit vectors, in place, with 0 for gaps.

        Returns the mask of the gaps, which are not looked for unless `gappy`.
        """
        gaps = ~np.isfinite(columns) if gappy else None
        _shift(columns, self.scale, self.pivot, None)
        _shift(columns, np.ones(1), self.mean, gaps)
        columns *= self.inverse_length[:, None]
        return gaps


def to_units(columns: np.ndarray, centre: bool) -> Moments:
    """Turn each row of a float64 array into a unit vector in place, with 0 for gaps."""
    moments = Moments.of(columns, centre)
    columns *= moments.inverse_length[:, None]
    return moments


def rescale(columns: np.ndarray) -> None:
    """Bring near 1, in place and exactly, the rows whose squares could overflow or vanish."""
    ends = np.fmin.reduce(columns, axis=1), np.fmax.reduce(columns, axis=1)
    _shift(columns, *_frame(*ends, centre=False), None)


def try_units(columns: np.ndarray, units: np.ndarray, centre: bool) -> np.ndarray:
    """A short cut, in either layout. Says which columns vary, with no gap or extreme scale."""
    with np.errstate(all="ignore"):
        units[:] = columns
        if centre:
            units -= units[:, :1].copy()
            units -= (units @ np.full(units.shape[1], 1 / units.shape[1]))[:, None]
        squares = np.einsum("ij,ij->i", units, units)
        units *= 1 / np.sqrt(squares)[:, None]
    return (squares > 1e-200) & (squares < 1e200)


def try_centring(columns: np.ndarray) -> bool:
    """A short cut that centres rows without gaps in place, unless one has an extreme scale."""
    with np.errstate(all="ignore"):
        squares = np.vecdot(columns, columns)
    if not ((squares > 1e-100) & (squares < 1e100)).all():
        return False
    columns -= columns[:, :1].copy()
    columns -= (columns @ np.full(columns.shape[1], 1 / columns.shape[1]))[:, None]
    return True


def _frame(low: np.ndarray, high: np.ndarray, centre: bool) -> tuple[np.ndarray, np.ndarray]:
    """The scale, which is 1 unless squares could overflow or vanish, and the pivot."""
    seen = low <= high
    exponent = np.frexp(np.where(seen, np.maximum(-low, high), 0))[1].clip(-1000, 1000)
    scale = np.ldexp(1.0, np.where(np.abs(exponent) > 200, -exponent, 0))
    return scale, np.where(seen & centre, np.maximum(low, np.minimum(high, 0)) * scale, 0)


def _shift(columns: np.ndarray, scale: np.ndarray, offset: np.ndarray, gaps: Any) -> None:
    if (scale != 1).any():
        columns *= scale[:, None]
    if offset.any():
        columns -= offset[:, None]
    if gaps is not None:
        columns[gaps] = 0
