"""Parquet and Feather files."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from corrsieve.files.options import ReadOptions
from corrsieve.tables import stored
from corrsieve.tables.blocks import all_but, by_type, large_columns
from corrsieve.tables.frames import arrow_blocks, from_arrow, is_arrow_number
from corrsieve.tables.table import ROW_LABELS, Table
from corrsieve.tables.unpacked import Unpacked


def read_arrow(file: Any, kind: str) -> Any:
    """A whole file, or a folder of Parquet files, as an Arrow table."""
    from pyarrow import feather, parquet

    if kind == "feather":
        return feather.read_table(file)
    if isinstance(file, Path) and file.is_dir():
        return parquet.read_table(file)
    with parquet.ParquetFile(file) as opened:
        return opened.read()


def read_columnar(file: Any, kind: str, options: ReadOptions) -> Table:
    """`file` is a path, or a stream of the file's bytes."""
    if kind == "parquet" and isinstance(file, Path) and file.is_file():
        from pyarrow import parquet

        with parquet.ParquetFile(file) as opened:
            metadata = opened.metadata
            if 8 * metadata.num_rows * metadata.num_columns > stored.LARGE_BYTES:
                return _stored_parquet(file.resolve(), opened, options)
    whole = read_arrow(file, kind)
    return _label_rows(from_arrow(whole), whole.schema, whole.column, options)


def _stored_parquet(path: Path, file: Any, options: ReadOptions) -> Table:
    import pyarrow as pa

    schema = file.schema_arrow
    types = schema.types
    leaf_counts = np.ones(len(types), dtype=np.intp)
    numeric = np.zeros(len(types), dtype=bool)
    dtype: np.dtype = np.dtype(np.float32)
    long_integers = []
    for kind, places in by_type(types):
        leaf_counts[places], numeric[places] = _leaf_count(kind), is_arrow_number(kind)
        integer = pa.types.is_integer(kind)
        if is_arrow_number(kind) and kind != pa.null() and kind.bit_width > (16 if integer else 32):
            dtype = np.dtype(np.float64)
        if integer and kind.bit_width == 64:
            long_integers += places.tolist()
    first_leaves = np.cumsum(leaf_counts) - leaf_counts
    positions = np.flatnonzero(numeric)

    def column(position: int) -> Any:
        leaves = range(first_leaves[position], first_leaves[position] + leaf_counts[position])
        return file.reader.read_all(list(leaves)).column(0)

    large_integers = {}
    for position in long_integers:
        if _may_be_large(file.metadata, int(first_leaves[position])):
            [(_, block)] = arrow_blocks(pa.Table.from_arrays([column(position)], names=[""]))
            if len(large_columns(np.asarray(block))):
                place = int(np.searchsorted(positions, position))
                large_integers[place] = np.ma.MaskedArray(block[:, 0])
    shape = file.metadata.num_rows, len(positions)
    values = Unpacked(stored.ParquetMatrix(path, first_leaves[positions], shape, dtype))
    skipped = all_but(positions, len(types))
    table = Table(values, positions, len(types), schema.names, skipped, None, large_integers)
    return _label_rows(table, schema, column, options)


def _leaf_count(kind: Any) -> int:
    kind = getattr(kind, "storage_type", kind)
    return sum(_leaf_count(kind.field(child).type) for child in range(kind.num_fields)) or 1


def _may_be_large(metadata: Any, leaf: int) -> bool:
    for group in range(metadata.num_row_groups):
        known = metadata.row_group(group).column(leaf).statistics
        if known is None or not known.has_min_max or max(known.max, -known.min) > 2**53:
            return True
    return False


def _label_rows(table: Table, schema: Any, column: Any, options: ReadOptions) -> Table:
    """Take row labels from the column asked for, a saved pandas index or, to transpose, text."""
    choice = options.row_labels
    if choice is False or not table.width:
        return table
    saved = (schema.pandas_metadata or {}).get("index_columns", [])
    places = table.find([name for name in saved if name in schema.names]).tolist() if saved else []
    if choice is not None:
        places = [0 if choice is True else int(table.find([choice])[0]), *places]
    elif not places and options.transpose:
        places = sorted(table.skipped)[:1]
    if not places:
        return table
    table = table.without(places)
    skipped = table.skipped | dict.fromkeys(places, ROW_LABELS)
    levels = [column(place).to_pylist() for place in (places if choice is None else places[:1])]
    labels = levels[0] if len(levels) == 1 else list(zip(*levels, strict=True))
    return replace(table, row_labels=labels, skipped=skipped)
