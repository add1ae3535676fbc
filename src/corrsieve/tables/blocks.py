"""Blocks of columns, each of one type, joined into one matrix without losing a digit."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from decimal import Decimal
from numbers import Complex, Integral, Real
from typing import Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.tables.table import NOT_NUMERIC, Table

# Positions in the caller's table, and those columns as a 2-D array, masked or not.
Block = tuple[np.ndarray, np.ndarray]

_EXACT_IN_FLOAT64 = 2**53
_GAP_TYPES = {"NoneType", "NAType", "NaTType", "MaskedConstant"}


def complex_error() -> InputError:
    return InputError("complex values have no order: pass their real part or their magnitude")


def plain_dtype(dtype: np.dtype) -> np.dtype:
    """The native boolean, integer, float32 or float64 type that stands for `dtype`."""
    if dtype.kind == "c":
        raise complex_error()
    if dtype.kind == "f":
        return np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def by_type(types: Sequence[Any]) -> Iterator[tuple[Any, np.ndarray]]:
    """Each distinct type, with the positions that have it."""
    codes = {kind: code for code, kind in enumerate(dict.fromkeys(types))}
    if len(codes) == 1:
        yield types[0], np.arange(len(types))
    elif codes:
        coded = np.fromiter(map(codes.__getitem__, types), np.intp, len(types))
        groups = np.split(np.argsort(coded, kind="stable"), np.cumsum(np.bincount(coded))[:-1])
        yield from zip(codes, groups, strict=True)


def numeric_blocks(positions: np.ndarray, array: np.ndarray) -> Iterator[Block]:
    """The columns of a 2-D array of any type that hold only numbers and gaps."""
    if array.dtype.kind in "biufc":
        yield positions, array
    elif array.dtype.kind == "O":
        if hasattr(array, "mask"):
            array = np.where(array.mask, np.array(None), np.asarray(array))
        if all(type(cell) is float for cell in array.flat):
            yield positions, array.astype(np.float64)
            return
        for place in range(array.shape[1]):
            if (column := _from_objects(array[:, place])) is not None:
                yield positions[place : place + 1], column[:, None]


def _from_objects(cells: np.ndarray) -> np.ndarray | None:
    if len(cells) and isinstance(cells[0], str):
        return None
    types = set(map(type, cells))
    gap_types = {kind for kind in types if kind.__name__ in _GAP_TYPES}
    types -= gap_types
    if np.timedelta64 in types:  # It passes for an integer.
        return None
    if not all(issubclass(kind, Complex | Decimal | np.bool_) for kind in types):
        return None
    if not all(issubclass(kind, Real | Decimal | np.bool_) for kind in types):
        raise complex_error()
    gaps = np.array([type(cell) in gap_types or cell != cell for cell in cells], dtype=bool)
    present = np.where(gaps, 0, cells)
    if any(issubclass(kind, Integral) for kind in types) and all(
        issubclass(kind, Integral) for kind in set(map(type, present))
    ):
        for dtype in (np.int64, np.uint64):
            if np.iinfo(dtype).min <= present.min() and present.max() <= np.iinfo(dtype).max:
                return np.ma.MaskedArray(present.astype(dtype), gaps)
    try:
        return np.where(gaps, np.nan, present.astype(np.float64))
    except OverflowError:
        raise InputError("a column holds a number too large for float64: rescale it") from None


def join(
    blocks: Iterable[Block],
    shape: tuple[int, ...],
    names: Sequence[Hashable] | None = None,
    row_labels: Sequence[Hashable] | None = None,
) -> Table:
    """The table of `shape` whose numeric columns are `blocks`. A lone plain block is not copied."""
    n_rows, width = shape
    parts = [(places, np.asarray(block), _gaps(block)) for places, block in blocks]
    dtypes = {plain_dtype(block.dtype) for _, block, _ in parts} or {np.dtype(np.float64)}
    has_gaps = any(gaps is not None for _, _, gaps in parts)
    dtype = np.result_type(*dtypes, *[np.float32] * has_gaps)
    large_integers = {}
    if (
        len(parts) == 1
        and parts[0][1].dtype == dtype
        and parts[0][1].flags.aligned
        and not has_gaps
    ):
        positions, values, _ = parts[0]
    else:
        positions = np.sort(np.concatenate([np.arange(0), *(part[0] for part in parts)]))
        values = np.empty((n_rows, len(positions)), dtype, order="F")
        for places, block, gaps in parts:
            columns = np.searchsorted(positions, places)
            run = len(columns) and columns[-1] - columns[0] == len(columns) - 1
            target = slice(columns[0], columns[-1] + 1) if run else columns
            values[:, target] = block if gaps is None else np.where(gaps, dtype.type("nan"), block)
            if dtype.kind == "f":
                for place in large_columns(block):
                    mask = False if gaps is None else gaps[:, place]
                    large_integers[int(columns[place])] = np.ma.MaskedArray(block[:, place], mask)
    return Table(
        values, positions, width, names, all_but(positions, width), row_labels, large_integers
    )


def all_but(numeric: np.ndarray, width: int) -> dict[int, str]:
    """`Table.skipped` for a table whose numeric columns stand at the given positions."""
    if len(numeric) == width:
        return {}
    return dict.fromkeys(np.delete(np.arange(width), numeric).tolist(), NOT_NUMERIC)


def large_columns(block: np.ndarray) -> np.ndarray:
    """The columns of `block` with integers that float64 would round."""
    if block.dtype.kind not in "iu" or block.dtype.itemsize < 8 or not block.size:
        return np.arange(0)
    highest, lowest = block.max(axis=0), block.min(axis=0)
    return np.flatnonzero((highest > _EXACT_IN_FLOAT64) | (lowest < -_EXACT_IN_FLOAT64))


def _gaps(block: np.ndarray) -> np.ndarray | None:
    mask = getattr(block, "mask", None)
    return mask if mask is not None and mask.any() else None
