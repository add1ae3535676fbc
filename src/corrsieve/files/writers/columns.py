"""The kept columns of a Parquet or Feather file, in their own types."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from corrsieve.files.columnar import read_arrow
from corrsieve.files.reading import InputFile
from corrsieve.files.writers.matrices import BLOCK_CELLS


def kept_batches(source: InputFile, kept: np.ndarray, for_feather: bool = False) -> Iterator[Any]:
    """A large Parquet file goes a batch at a time."""
    import pyarrow as pa

    if source.whole.is_stored:
        from pyarrow import parquet

        with parquet.ParquetFile(source.path, buffer_size=1 << 16, pre_buffer=False) as file:
            # Feather has one list of categories for a whole column, so it needs them all at once.
            if not (for_feather and any(map(pa.types.is_dictionary, file.schema_arrow.types))):
                first_row = 0
                for batch in file.iter_batches(max(256, BLOCK_CELLS // file.metadata.num_columns)):
                    yield keep(pa.Table.from_batches([batch]), kept, source, first_row)
                    first_row += batch.num_rows
                return
    table = _with_plain_categories(read_arrow(source.file(), source.kind))
    yield keep(table.unify_dictionaries() if for_feather else table, kept, source)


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

    return pa.Table.from_arrays([*map(filtered, rows.columns)], schema=rows.schema)


def _with_plain_categories(table: Any) -> Any:
    """Polars names its categories by string views, which PyArrow's writers cannot take."""
    import pyarrow as pa

    for place, field in enumerate(table.schema):
        kind = field.type
        if pa.types.is_dictionary(kind) and pa.types.is_string_view(kind.value_type):
            plain = pa.dictionary(kind.index_type, pa.large_string(), kind.ordered)
            table = table.set_column(place, field.with_type(plain), table[place].cast(plain))
    return table
