"""pandas, Polars and Arrow tables as a `Table`. Plain columns are taken a whole type at a time."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from corrsieve.tables.blocks import Block, all_but, by_type, join, numeric_blocks
from corrsieve.tables.sparse import canonical_csc
from corrsieve.tables.table import Table


def from_pandas(frame: Any) -> Table:
    groups = list(by_type(frame.dtypes.to_numpy().tolist()))
    labels = index_labels(frame.index)
    sparse = [group for group in groups if _is_sparse_number(group[0])]
    if 2 * sum(len(places) for _, places in sparse) > frame.shape[1]:
        others = [group for group in groups if not _is_sparse_number(group[0])]
        dense = join(_pandas_blocks(frame, others), frame.shape)
        if not dense.large_integers:
            values, positions = _beside_sparse(frame, sparse, dense)
            skipped = all_but(positions, dense.width)
            return Table(values, positions, dense.width, frame.columns, skipped, labels)
    return join(_pandas_blocks(frame, groups), frame.shape, frame.columns, labels)


def index_labels(index: Any) -> Sequence[Hashable] | None:
    """A pandas index as row labels, or None where it only counts the rows."""
    counts = type(index).__name__ == "RangeIndex" and index.start == 0 and index.step == 1
    return None if counts else index


def _is_sparse_number(dtype: Any) -> bool:
    is_sparse = type(dtype).__name__ == "SparseDtype"
    return is_sparse and dtype.kind in "biuf" and str(dtype.fill_value) in ("0", "0.0", "False")


def _beside_sparse(
    frame: Any, groups: list[tuple[Any, np.ndarray]], dense: Table
) -> tuple[Any, np.ndarray]:
    from scipy.sparse import csc_array, hstack

    parts = [frame.iloc[:, places].sparse.to_coo() for _, places in groups]
    if len(dense.positions):
        parts.append(csc_array(dense.values))
    positions = np.concatenate([*(places for _, places in groups), dense.positions])
    order = np.argsort(positions)
    return canonical_csc(hstack(parts, format="csc")[:, order]), positions[order]


def _pandas_blocks(frame: Any, groups: list[tuple[Any, np.ndarray]]) -> Iterator[Block]:
    for dtype, places in groups:
        kind = type(dtype).__name__
        if dtype.kind not in "biufcO" or kind in ("StringDtype", "CategoricalDtype"):
            continue
        part = frame if len(places) == frame.shape[1] else frame.iloc[:, places]
        if isinstance(dtype, np.dtype):
            yield from numeric_blocks(places, part.to_numpy())
            continue
        for place, (_, column) in zip(places[:, None], part.items(), strict=True):
            if kind == "ArrowDtype":
                yield from _arrow_column(place, column.array.__arrow_array__())
            elif hasattr(dtype, "numpy_dtype"):  # A nullable type.
                filled = column.array.to_numpy(dtype.numpy_dtype, na_value=0)
                yield place, np.ma.MaskedArray(filled, column.array.isna())[:, None]
            else:
                yield from numeric_blocks(place, column.to_numpy()[:, None])


def from_polars(frame: Any) -> Table:
    return join(_polars_blocks(frame), frame.shape, frame.columns)


def _polars_blocks(frame: Any) -> Iterator[Block]:
    import polars as pl

    for dtype, places in by_type(frame.dtypes):
        if not (dtype.is_numeric() or dtype in (pl.Boolean, pl.Null, pl.Object)):
            continue
        part = frame if len(places) == frame.width else frame[:, places.tolist()]
        if dtype in (pl.Float32, pl.Float64):
            yield places, part.to_numpy()
        elif dtype == pl.Boolean or (dtype.is_integer() and "128" not in str(dtype)):
            block = part.to_numpy()
            if block.dtype.kind not in "biu":  # Nulls turned it into floats or objects.
                filled = part.fill_null(strategy="zero").to_numpy()
                block = np.ma.MaskedArray(filled, part.select(pl.all().is_null()).to_numpy())
            yield places, block
        else:
            cells = np.empty(part.shape, dtype=object)
            for place, column in enumerate(part):
                cells[:, place] = np.fromiter(column, object, len(column))
            yield from numeric_blocks(places, cells)


def from_arrow(table: Any) -> Table:
    return join(arrow_blocks(table), table.shape, table.schema.names)


def is_arrow_number(kind: Any) -> bool:
    """Whether columns of an Arrow type count as numbers."""
    from pyarrow import types

    tests = (types.is_integer, types.is_floating, types.is_boolean, types.is_decimal, types.is_null)
    return any(test(kind) for test in tests)


def arrow_blocks(table: Any) -> Iterator[Block]:
    from pyarrow import types

    for kind, places in by_type(table.schema.types):
        if not is_arrow_number(kind):
            continue
        part = table if len(places) == table.num_columns else table.select(places.tolist())
        floats = types.is_float32(kind) or types.is_float64(kind)
        if len(part) and (floats or types.is_integer(kind)):
            pieces = [
                batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
                if floats
                else _integer_piece(batch)
                for batch in part.to_batches()
                if len(batch)
            ]
            if all(piece is not None for piece in pieces):
                yield places, _stacked(pieces)
                continue
        for place, column in zip(places[:, None], part.columns, strict=True):
            yield from _arrow_column(place, column)


def _integer_piece(batch: Any) -> np.ndarray | None:
    try:
        return batch.to_tensor(row_major=False).to_numpy()
    except TypeError:  # It has nulls.
        return None


def _stacked(pieces: list[Any]) -> np.ndarray:
    if len(pieces) == 1:
        return pieces[0]
    shape = sum(map(len, pieces)), pieces[0].shape[1]
    return np.concatenate(pieces, out=np.empty(shape, pieces[0].dtype, order="F"))


def _arrow_column(place: np.ndarray, column: Any) -> Iterator[Block]:
    from pyarrow import types

    kind = column.type
    if not is_arrow_number(kind):
        return
    if column.null_count and (types.is_integer(kind) or types.is_boolean(kind)):
        filled = column.fill_null(False if types.is_boolean(kind) else 0).to_numpy()
        yield place, np.ma.MaskedArray(filled, column.is_null().to_numpy())[:, None]
    else:
        yield from numeric_blocks(place, column.to_numpy()[:, None])
