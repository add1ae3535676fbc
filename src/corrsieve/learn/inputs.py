"""Checks of an estimator's data and parameters, which all end in `InputError`."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from corrsieve.errors import InputError
from corrsieve.files import as_table
from corrsieve.tables.containers import without_torch
from corrsieve.tables.storage import held


@contextmanager
def refusing_input() -> Iterator[None]:
    """Raise scikit-learn's complaints about input as our own."""
    try:
        # Its quick test for infinities adds up all values, which may overflow.
        with np.errstate(invalid="ignore"):
            yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(str(error)) from None


def _validated(estimator: Any, X: Any, *y: Any, **options: Any) -> Any:
    """scikit-learn's check, which lets dates and categories through and names no column."""
    with refusing_input():
        try:
            checked = validate_data(estimator, X, *y, accept_sparse=["csr", "csc"], **options)
            if (dtype := (checked[0] if y else checked).dtype).kind not in "biuf":
                raise InputError(f"X must hold numbers, not values of the type {dtype}")
        except (TypeError, ValueError):
            if not hasattr(X, "columns") or 0 in X.shape or not (table := as_table(X)).skipped:
                raise
            names = [repr(table.name_of(position)) for position in table.skipped]
            shown = ", ".join(names[:5]) + f" and {len(names) - 5:,} more" * (len(names) > 5)
            raise InputError(f"encode or drop the columns that are not numeric: {shown}") from None
    if y and sparse.issparse(checked[1]):
        raise InputError("y must be dense, not sparse")
    if y and checked[1].dtype.kind in "mM" and np.isnat(checked[1]).any():
        raise InputError("y contains NaT: drop the rows that have no target")
    return checked


def data_to_fit(estimator: Any, X: Any, *y: Any, **options: Any) -> Any:
    """Check X, or X and y, and note the width and names of X. Numbers keep their type.

    A column of integers too large for float64 comes back as distances from its first value,
    which `integer_origins` tells.
    """
    X = without_torch(X)
    checked = _validated(estimator, X, *map(without_torch, y), **options)
    values = checked[0] if y else checked
    large = not sparse.issparse(values) and (np.abs(values[0], dtype=float) >= 2**53).any()
    exact = _large_integers(X) if large else {}
    estimator._origins = {column: int(whole.compressed()[0]) for column, whole in exact.items()}
    values = _from_origins(values, exact, estimator._origins)
    return (values, checked[1]) if y else values


def data_to_predict(estimator: Any, X: Any, **options: Any) -> Any:
    """Check that X has the columns that `estimator` was fitted on, and measure it the same way."""
    check_is_fitted(estimator)
    X = without_torch(X)
    values = _validated(estimator, X, reset=False, **options)
    return _from_origins(
        values, _large_integers(X) if estimator._origins else {}, estimator._origins
    )


def data_to_invert(X: Any, width: int, **options: Any) -> Any:
    """Check the input of `inverse_transform`."""
    with refusing_input():
        X = check_array(without_torch(X), accept_sparse=["csr", "csc"], **options)
    if X.shape[1] != width:
        raise InputError(f"X has {X.shape[1]:,} columns, not {width:,}")
    return X


def integer_origins(estimator: Any) -> np.ndarray:
    """What `data_to_fit` and `data_to_predict` take off each column."""
    origins = np.zeros(estimator.n_features_in_)
    origins[list(estimator._origins)] = list(estimator._origins.values())
    return origins


def _large_integers(X: Any) -> dict[int, np.ma.MaskedArray]:
    table = as_table(X)
    if table.is_sparse or table.values.dtype.kind not in "iu":
        return {int(table.positions[c]): whole for c, whole in table.large_integers.items()}
    values = held(table.values)
    large = np.flatnonzero(np.abs(values[0], dtype=float) >= 2**53)
    return {int(table.positions[c]): np.ma.asarray(values[:, c]) for c in large}


def _from_origins(values: Any, exact: dict[int, Any], origins: dict[int, int]) -> Any:
    if not origins:
        return values
    values = (values.toarray() if sparse.issparse(values) else values).astype(np.float64)
    for column, origin in origins.items():
        if column in exact:
            high, low = (half.astype(float).filled(np.nan) for half in divmod(exact[column], 2**32))
            values[:, column] = (high - origin // 2**32) * 2**32 + (low - origin % 2**32)
        else:
            values[:, column] -= float(origin)
    return values


def without_duplicates(matrix: Any, layout: str) -> Any:
    """A sparse array in `layout` that lists each entry once, in order. It may share memory."""
    converted = {"csr": sparse.csr_array, "csc": sparse.csc_array}[layout](matrix)
    if not converted.has_canonical_format:
        converted = converted.copy()
        converted.sum_duplicates()
    return converted


def checked_targets(y: Any) -> np.ndarray:
    """Finite float64 targets, in one column or several."""
    try:
        with refusing_input():
            return check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
    except TypeError as error:
        raise InputError(f"y must hold numbers: {error}") from None


def checked_weights(name: str, weights: Any, count: int) -> np.ndarray:
    """`count` finite weights, none negative and not all zero. One number stands for them all."""
    if weights is None:
        return np.ones(count)
    weights = np.full(count, weights) if isinstance(weights, Real) else without_torch(weights)
    with refusing_input():
        weights = check_array(weights, ensure_2d=False, dtype=np.float64, input_name=name)
    if weights.shape != (count,):
        raise InputError(f"{name} must have the shape ({count},), not {weights.shape}")
    if weights.min() < 0:
        raise InputError(f"{name} must not be negative")
    if weights.max() == 0:
        raise InputError(f"{name} must have at least one weight that is not zero")
    return weights


def in_column_order(name: str, values: Any, estimator: Any) -> Any:
    """A mapping or a labelled series as a list in the order of the fitted names. Others stay."""
    names = getattr(estimator, "feature_names_in_", None)
    if isinstance(values, Mapping):
        names = range(estimator.n_features_in_) if names is None else names
    elif names is None or not hasattr(values, "keys") or values.index.dtype.kind in "iu":
        return values
    labelled = dict(values.items())
    if missing := [column for column in names if column not in labelled]:
        raise InputError(f"{name} has no entry for the column {missing[0]!r}")
    return [labelled[column] for column in names]


def checked_number(name: str, value: Any, low: float, high: float = np.inf) -> float:
    """`value`, if it is a finite number from `low` to `high`."""
    if not (isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high):
        span = f"of at least {low}" if high == np.inf else f"from {low} to {high}"
        raise InputError(f"{name} must be a number {span}, not {value!r}")
    return float(value)


def checked_order(p: Any) -> float:
    """`p`, if it can be the order of a Minkowski distance."""
    if not isinstance(p, Real) or not float(p) > 0:
        raise InputError(f"p must be a number above 0, not {p!r}")
    return float(p)


def checked_count(name: str, value: Any, low: int = 1) -> int:
    """`value`, if it is a whole number of at least `low`."""
    if not isinstance(value, Integral) or int(value) < low:
        raise InputError(f"{name} must be a whole number of at least {low}, not {value!r}")
    return int(value)
