"""Batches of rows as CSV, TSV, JSON, Parquet or Feather, in memory that does not grow with them."""

import json
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.runtime.threads import spans
from corrsieve.tables.escaping import delimited_cell
from corrsieve.tables.opening import kind_of
from corrsieve.tables.options import PathLike
from corrsieve.tables.output import replacing

TABLE_FORMATS = ("csv", "tsv", "json", "parquet", "feather")
_TEXT_CELLS_AT_ONCE = 1 << 19
_GROUP_CELLS = 1 << 22
_FEWEST_ROWS = 256


@dataclass(frozen=True)
class Named:
    """A column of names, given as positions in `names`. Without names it is the positions."""

    positions: np.ndarray
    names: Sequence[Hashable] | None


# Column name -> a NumPy or Arrow array, a list or `Named`. An Arrow table or batch serves too.
Batch = Mapping[str, Any]


def format_of(path: PathLike, allowed: Sequence[str] = TABLE_FORMATS) -> str:
    """The format that the extension of an output's name asks for. .txt is tab-separated."""
    kind = "tsv" if ".txt" in Path(path).suffixes[-2:] else kind_of(Path(path))
    if kind == "text" and str(path).startswith("/dev/"):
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
    write = _write_columnar if format in ("parquet", "feather") else _write_text
    write(chain([first], tables), first.schema, file, format)
    return count


def arrow_array(values: Any) -> Any:
    """Like `pyarrow.array`, with nulls for NaN, but without its import of pandas for plain data."""
    import pyarrow as pa

    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if type(values) is np.ndarray and values.dtype.kind in "iuf":
        gaps = np.isnan(values) if values.dtype.kind == "f" else np.False_
        valid = pa.py_buffer(np.packbits(~gaps, bitorder="little")) if gaps.any() else None
        buffers = [valid, pa.py_buffer(np.ascontiguousarray(values))]
        return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)
    if isinstance(values, list) and all(isinstance(text, str) for text in values):
        encoded = [text.encode(errors="replace") for text in values]
        offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
        return pa.Array.from_buffers(pa.string(), len(values), buffers)
    return pa.array(values, from_pandas=True)


def _to_arrow(batch: Any, names_as_arrays: dict[int, tuple[Any, Any]]) -> Any:
    import pyarrow as pa

    if not isinstance(batch, Mapping):
        return batch if isinstance(batch, pa.Table) else pa.Table.from_batches([batch])
    columns = []
    for column in batch.values():
        if not isinstance(column, Named):
            columns.append(arrow_array(column))
        elif column.names is None:
            columns.append(arrow_array(column.positions.astype(np.int64, copy=False)))
        else:
            if id(column.names) not in names_as_arrays:  # Holding the names keeps their id theirs.
                spelled = arrow_array([str(name) for name in column.names])
                names_as_arrays[id(column.names)] = column.names, spelled
            codes = arrow_array(column.positions.astype(np.int32))
            columns.append(
                pa.DictionaryArray.from_arrays(codes, names_as_arrays[id(column.names)][1])
            )
    schema = pa.schema(zip(batch, (column.type for column in columns), strict=True))
    return pa.Table.from_arrays(columns, schema=schema.with_metadata({"corrsieve": "names"}))


def _write_columnar(tables: Iterator[Any], schema: Any, file: IO[bytes], format: str) -> None:
    import pyarrow as pa

    if schema.metadata == {b"corrsieve": b"names"}:  # Our names are text, not categories.
        schema = pa.schema((f.name, getattr(f.type, "value_type", f.type)) for f in schema)
    if format == "parquet":
        from pyarrow import parquet

        repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
        writer = parquet.ParquetWriter(file, schema, use_dictionary=repeating)
    else:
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


def _write_text(tables: Iterator[Any], schema: Any, file: IO[bytes], format: str) -> None:
    import pyarrow.compute as pc

    is_json, separator = format == "json", "\t" if format == "tsv" else ","
    spell: Callable[[str], str] = partial(delimited_cell, separator=separator)
    if is_json:
        spell = json.dumps
        keys = [f", {spell(name)}: " for name in schema.names]
        before, end = [",\n{" + keys[0][2:], *keys[1:]], "}"
        file.write(b"[")
    else:
        before, end = ["", *[separator] * (len(schema) - 1)], "\n"
        file.write((separator.join(map(spell, schema.names)) + "\n").encode())
    *openings, closing, nothing = arrow_array([*before, end, ""])
    skip = int(is_json)  # The comma before the first object.
    for table in tables:
        for span in spans(table.num_rows, max(_TEXT_CELLS_AT_ONCE // len(schema), _FEWEST_ROWS)):
            cells = (_as_text(column, spell, is_json) for column in table[span].columns)
            lines = pc.binary_join_element_wise(
                *chain.from_iterable(zip(openings, cells, strict=True)),
                closing,
                nothing,
                null_handling="replace",
                null_replacement="null" if is_json else "",
            )
            _, offsets, text = lines.buffers()
            file.write(text[skip : int(np.frombuffer(offsets, np.int32)[len(lines)])])
            skip = 0
    file.write(b"\n]\n" if is_json else b"")


def _as_text(column: Any, spell: Callable[[str], str], is_json: bool) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    from corrsieve.tables.frames import is_arrow_number

    column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if is_arrow_number(column.type):
        if is_json and pa.types.is_floating(column.type):  # JSON has no NaN or infinity.
            column = pc.if_else(pc.is_finite(column), column, pa.nulls(len(column), column.type))
        return column.cast(pa.string())
    if pa.types.is_nested(column.type):
        texts = [None if cell is None else spell(str(cell)) for cell in column.to_pylist()]
        return pa.array(texts, pa.string())
    # Each distinct text is escaped once.
    if pa.types.is_dictionary(column.type):
        coded = column.indices.dictionary_encode()
        distinct = column.dictionary.take(coded.dictionary)
    else:
        coded = column.dictionary_encode()
        distinct = coded.dictionary
    spelled = [spell(text or "") for text in distinct.cast(pa.string()).to_pylist()]
    return arrow_array(spelled).take(coded.indices)
