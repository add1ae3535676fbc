"""The kept columns of a Parquet or Feather file, in their own types."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from corrsieve.files.formats.columnar import read_arrow
from corrsieve.files.reading import InputFile
from corrsieve.files.writers.arrays import arrow_array
from corrsieve.files.writers.matrices import BLOCK_CELLS
from corrsieve.tables.stored import open_parquet


def kept_batches(source: InputFile, kept: np.ndarray, format: str) -> Iterator[Any]:
    """Arrow tables that `format` can take."""
    first_row = 0
    for rows in _batches(source, format == "feather"):
        part = keep(rows, kept, source, first_row)
        span = first_row + np.arange(rows.num_rows)
        first_row += rows.num_rows
        if source.options.transpose:
            yield _with_range_index(part, span[kept[span]])
        else:
            yield part if format in ("parquet", "feather") else _with_range_index(part, span)


def _batches(source: InputFile, for_feather: bool) -> Iterator[Any]:
    """A large Parquet file goes a batch at a time."""
    import pyarrow as pa

    if source.whole.is_stored:
        with open_parquet(source.file(), buffer_size=1 << 16, pre_buffer=False) as file:
            # Feather has one list of categories for a whole column, so it needs them all at once.
            if not (for_feather and any(map(pa.types.is_dictionary, file.schema_arrow.types))):
                for batch in file.iter_batches(max(256, BLOCK_CELLS // file.metadata.num_columns)):
                    yield pa.Table.from_batches([batch])
                return
    table = _with_plain_categories(read_arrow(source.file(), source.kind))
    yield table.unify_dictionaries() if for_feather else table


def _with_range_index(table: Any, rows: np.ndarray) -> Any:
    """pandas saves an index such as the years from 1990 as a mere note. This makes it a column."""
    notes = table.schema.pandas_metadata or {}
    index = next(iter(notes.get("index_columns", [])), None)
    if not isinstance(index, dict) or (index["name"], index["start"], index["step"]) == (
        None,
        0,
        1,
    ):
        return table
    name = str(index["name"] or "__index_level_0__")
    described = {"name": index["name"], "field_name": name, "metadata": None}
    notes["columns"].append(described | {"pandas_type": "int64", "numpy_type": "int64"})
    metadata = table.schema.metadata | {b"pandas": json.dumps(notes | {"index_columns": [name]})}
    labels = arrow_array(index["start"] + index["step"] * rows)
    return table.append_column(name, labels).replace_schema_metadata(metadata)


def keep(rows: Any, kept: np.ndarray, source: InputFile, first_row: int = 0) -> Any:
    """The kept variables of an Arrow table that is laid out as the file is."""
    if source.options.transpose:
        return _rows_at(rows, kept[first_row : first_row + rows.num_rows])
    if source.options.names is not None:
        rows = rows.rename_columns([str(name) for name in source.whole.names or ()])
    return rows.select(np.flatnonzero(kept).tolist())


def _rows_at(rows: Any, kept: np.ndarray) -> Any:
    import pyarrow as pa

    mask = pa.array(kept)
    runs = np.flatnonzero(np.diff(np.r_[False, kept, False])).reshape(-1, 2).tolist()

    def filtered(column: Any) -> Any:
        try:
            return column.filter(mask)
        except pa.ArrowNotImplementedError:  # Such as string views, which can only be sliced.
            chunks = [chunk for start, stop in runs for chunk in column[start:stop].chunks]
            return pa.chunked_array(chunks, column.type).combine_chunks()

    try:
        return rows.filter(mask)
    except pa.ArrowNotImplementedError:
        return pa.Table.from_arrays([*map(filtered, rows.columns)], schema=rows.schema)


def _with_plain_categories(table: Any) -> Any:
    """Polars names its categories by string views, which PyArrow's writers cannot take."""
    import pyarrow as pa

    for place, kind in enumerate(table.schema.types):
        if pa.types.is_dictionary(kind) and pa.types.is_string_view(kind.value_type):
            plain = pa.dictionary(kind.index_type, pa.large_string(), kind.ordered)
            field = table.field(place).with_type(plain)
            table = table.set_column(place, field, table[place].cast(plain))
    return table
