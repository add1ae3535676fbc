"""Batches of rows as CSV, TSV, JSON, Parquet or Feather, in memory that does not grow with them."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.files.opening import kind_of
from corrsieve.files.options import PathLike
from corrsieve.files.writers.arrays import arrow_array
from corrsieve.files.writers.lines import write_lines
from corrsieve.files.writers.output import replacing
from corrsieve.runtime.threads import spans

TABLE_FORMATS = ("csv", "tsv", "json", "parquet", "feather")
_GROUP_CELLS = 1 << 22
_FEWEST_ROWS = 256
# With more names than this for each row, only those in use are spelled.
_NAMES_PER_ROW = 4
_NAMES_AT_ONCE = 1 << 16
_CODED_NAMES: dict[str, Any] = {"store_schema": False, "dictionary_pagesize_limit": 1 << 27}


@dataclass(frozen=True)
class Named:
    """A column of names, given as positions in `names`. Without names it is the positions.

    A position of -1 is a gap.
    """

    positions: np.ndarray
    names: Sequence[Hashable] | None


# Column name -> a NumPy or Arrow array, a list or `Named`. An Arrow table or batch serves too.
Batch = Mapping[str, Any]


def format_of(path: PathLike, allowed: Sequence[str] = TABLE_FORMATS) -> str:
    """The format that the extension of an output's name asks for. .txt is tab-separated."""
    kind = "tsv" if ".txt" in Path(path).suffixes[-2:] else kind_of(Path(path))
    if kind == "text" and (str(path) == "-" or str(path).startswith("/dev/")):
        return "csv"
    if kind not in allowed:
        endings = ", ".join(f".{name}" for name in allowed)
        raise InputError(f"cannot write {path}: end its name in one of {endings}")
    return kind


def write_table(
    batches: Iterable[Batch],
    path: PathLike,
    format: str | None = None,
    inputs: Iterable[PathLike] = (),
) -> int:
    """Write one or more batches to a file, whole or not at all. Returns the number of rows."""
    format = format or format_of(path)
    with replacing(path, inputs) as file:
        return write_batches(batches, file, format)


def write_batches(batches: Iterable[Batch], file: IO[bytes], format: str) -> int:
    """Write one or more batches to an open file. Returns the number of rows."""
    count = 0
    names_as_arrays: dict[int, tuple[Any, Any]] = {}

    def counted() -> Iterator[Any]:
        nonlocal count
        for batch in batches:
            table = _to_arrow(batch, names_as_arrays)
            count += table.num_rows
            yield table

    tables = counted()
    first = next(tables)
    write = _write_columnar if format in ("parquet", "feather") else write_lines
    write(chain([first], tables), first.schema, file, format)
    return count


def _to_arrow(batch: Any, names_as_arrays: dict[int, tuple[Any, Any]]) -> Any:
    import pyarrow as pa

    if not isinstance(batch, Mapping):
        return batch if isinstance(batch, pa.Table) else pa.Table.from_batches([batch])
    columns = [
        _names(column, names_as_arrays) if isinstance(column, Named) else arrow_array(column)
        for column in batch.values()
    ]
    schema = pa.schema(zip(batch, (column.type for column in columns), strict=True))
    return pa.Table.from_arrays(columns, schema=schema.with_metadata({"corrsieve": "names"}))


def _names(column: Named, names_as_arrays: dict[int, tuple[Any, Any]]) -> Any:
    import pyarrow as pa

    names, codes = column.names, column.positions
    gaps = codes < 0
    if names is None:
        return arrow_array(codes.astype(np.int64, copy=False), gaps)
    if id(names) in names_as_arrays:
        spelled = names_as_arrays[id(names)][1]
    elif len(names) > _NAMES_PER_ROW * len(codes):
        used, codes = np.unique(codes, return_inverse=True)
        spelled = arrow_array([str(names[position]) for position in used.tolist()])
    else:
        texts = map(str, names)
        batches = (
            [*islice(texts, _NAMES_AT_ONCE)] for _ in range(0, len(names) + 1, _NAMES_AT_ONCE)
        )
        spelled = pa.concat_arrays([*map(arrow_array, batches)])
        names_as_arrays[id(names)] = names, spelled  # Holding the names keeps their id theirs.
    return pa.DictionaryArray.from_arrays(arrow_array(codes.astype(np.int32), gaps), spelled)


def _write_columnar(tables: Iterator[Any], schema: Any, file: IO[bytes], format: str) -> None:
    import pyarrow as pa

    # Our names are text to whoever reads the file, not categories.
    is_ours = schema.metadata == {b"corrsieve": b"names"}
    if format == "parquet":
        from pyarrow import parquet

        options = {"use_dictionary": [f.name for f in schema if not pa.types.is_floating(f.type)]}
        if is_ours:  # Names are then stored by their codes, and never compared or hashed again.
            numbers = [field.name for field in schema if not pa.types.is_dictionary(field.type)]
            options |= {"write_statistics": numbers} | _CODED_NAMES
        writer = parquet.ParquetWriter(file, schema, **options)
    else:
        if is_ours:
            schema = pa.schema((f.name, getattr(f.type, "value_type", f.type)) for f in schema)
        writer = pa.ipc.new_file(file, schema)
    step = max(_GROUP_CELLS // max(1, len(schema)), _FEWEST_ROWS)
    with writer:
        for group in _regrouped(tables, step):
            writer.write_table(group if group.schema == schema else group.cast(schema))


def _regrouped(tables: Iterator[Any], step: int) -> Iterator[Any]:
    """The same rows, `step` at a time."""
    import pyarrow as pa

    held: list[Any] = []
    count = 0
    for table in tables:
        held.append(table)
        count += table.num_rows
        if count >= step:
            rows = pa.concat_tables(held)
            yield from (rows[span] for span in spans(count - count % step, step))
            held, count = [rows.slice(count - count % step)], count % step
    if count:
        yield pa.concat_tables(held)
