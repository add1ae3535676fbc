"""Tables written back out: chosen columns of an input file, or a new matrix."""

import csv
import io
from collections.abc import Hashable, Iterator, Sequence
from itertools import chain, compress
from pathlib import Path
from typing import IO, Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.files.columnar import read_arrow
from corrsieve.files.matrices import read_anndata
from corrsieve.files.options import PathLike
from corrsieve.files.reading import InputFile
from corrsieve.files.writers.arrays import arrow_array
from corrsieve.files.writers.escaping import without_formula
from corrsieve.files.writers.output import replacing
from corrsieve.files.writers.writing import TABLE_FORMATS, format_of, write_batches
from corrsieve.runtime.threads import spans
from corrsieve.tables.display import printable
from corrsieve.tables.table import NOT_NUMERIC, Table

MATRIX_FORMATS = (*TABLE_FORMATS, "npy", "npz", "mtx")
_BLOCK_CELLS = 1 << 22


def copy_formats(source: InputFile) -> tuple[str, ...]:
    """The formats that `copy_columns` can write from `source`."""
    return (*MATRIX_FORMATS, "h5ad") if source.kind == "h5ad" else MATRIX_FORMATS


def copy_columns(source: InputFile, positions: Sequence[int] | np.ndarray, path: PathLike) -> None:
    """Write the columns at `positions` of `source.whole`, text columns included, to `path`.

    Delimited text keeps the text of each cell, Parquet and Feather keep their types, and AnnData
    its annotations. A transposed file stays transposed. Titles and footers are not copied.
    """
    format = format_of(path, copy_formats(source))
    kept = np.zeros(source.whole.width, dtype=bool)
    kept[np.asarray(positions, dtype=np.intp)] = True
    with replacing(path, ["-" if source.is_stdin else source.path]) as file:
        if source.is_text and format in ("csv", "tsv"):
            _copy_cells(source, kept, file, format, Path(path))
        elif source.is_text and format in TABLE_FORMATS:
            write_batches([_keep(_typed_cells(source), kept, source)], file, format)
        elif source.kind in ("parquet", "feather") and format in TABLE_FORMATS:
            write_batches(_kept_batches(source, kept), file, format)
        elif format == "h5ad":
            _copy_anndata(source, kept, file)
        else:
            table = source.whole.select(np.flatnonzero(kept))
            if format not in TABLE_FORMATS and NOT_NUMERIC in table.skipped.values():
                raise InputError(f"{path} cannot hold the text columns: write CSV or Parquet")
            _write_numbers(table.transpose() if source.options.transpose else table, file, format)


def text_column(source: InputFile, position: int) -> list[str | None] | None:
    """The cells of a column of `source.whole` that is not numeric, with None for gaps.

    Returns None where the file is transposed, or its format holds only numbers.
    """
    if source.options.transpose:
        return None
    if source.is_text:
        is_gap = source.parsed.layout.kinds.is_gap
        cells = (row.cells[position] for row in source.parsed.rows())
        return [None if is_gap(cell) else cell.strip() for cell in cells]
    if source.kind not in ("parquet", "feather"):
        return None
    batches = _kept_batches(source, np.arange(source.whole.width) == position)
    values = chain.from_iterable(batch.column(0).to_pylist() for batch in batches)
    return [None if value is None else str(value) for value in values]


def write_matrix(
    values: Any,
    names: Sequence[Hashable],
    path: PathLike,
    row_labels: Sequence[Hashable] | None = None,
    inputs: Sequence[PathLike] = (),
) -> None:
    """Write a dense or sparse matrix in one of `MATRIX_FORMATS`. Array formats hold no names."""
    width = values.shape[1]
    format = format_of(path, MATRIX_FORMATS)
    with replacing(path, inputs) as file:
        _write_numbers(Table(values, np.arange(width), width, names, {}, row_labels), file, format)


def _copy_cells(
    source: InputFile, kept: np.ndarray, file: IO[bytes], format: str, path: Path
) -> None:
    layout, choice = source.parsed.layout, kept.tolist()
    separator = layout.dialect.separator
    if format == "csv" and separator not in ",;":
        separator = ";" if layout.decimal == "," else ","
    elif format == "tsv" and ".txt" not in path.suffixes:
        separator = "\t"
    rows: Iterator[Any] = (record.cells for record in source.parsed.rows())
    if source.kind == "excel":  # These were text in the workbook, and must not become formulas.
        rows = ([without_formula(cell) for cell in cells] for cells in rows)
    names: Any = layout.names
    if source.options.transpose:
        rows = compress(rows, choice)
    else:
        rows = (compress(cells, choice) for cells in rows)
        names = source.whole.names if source.options.names is not None else names
        names = names and compress(names, choice)
    header = [[without_formula(printable(name, "\t\r\n")) for name in names]] if names else []
    text = io.TextIOWrapper(file, encoding="utf-8", newline="")
    ending = "\r\n" if b"\r" in source.parsed.text else "\n"
    csv.writer(text, delimiter=separator, lineterminator=ending).writerows(chain(header, rows))
    text.detach()


def _typed_cells(source: InputFile) -> Any:
    """A text file's columns as they stand in it: numbers where every cell is one, else text."""
    import pyarrow as pa

    parsed = source.parsed
    columns = dict(parsed.grid.others)
    for places, block in parsed.grid.numbers:
        columns.update(zip(places.tolist(), map(arrow_array, block.T), strict=True))
    if mixed := parsed.columns_with_bad_cells():
        rows = [[row.cells[position] for position in mixed] for row in parsed.rows()]
        columns.update(zip(mixed, map(pa.array, zip(*rows, strict=True)), strict=True))
    width = parsed.layout.width
    names = parsed.layout.names or [str(position) for position in range(width)]
    return pa.Table.from_arrays([columns[position] for position in range(width)], names=names)


def _keep(rows: Any, kept: np.ndarray, source: InputFile, first_row: int = 0) -> Any:
    if source.options.transpose:
        return rows.filter(kept[first_row : first_row + rows.num_rows])
    if source.options.names is not None:
        rows = rows.rename_columns([str(name) for name in source.whole.names or ()])
    return rows.select(np.flatnonzero(kept).tolist())


def _kept_batches(source: InputFile, kept: np.ndarray) -> Iterator[Any]:
    if not source.whole.is_stored:
        yield _keep(read_arrow(source.file(), source.kind), kept, source)
        return
    from pyarrow import parquet

    with parquet.ParquetFile(source.path, buffer_size=1 << 16, pre_buffer=False) as file:
        first_row = 0
        for batch in file.iter_batches(max(256, _BLOCK_CELLS // file.metadata.num_columns)):
            yield _keep(batch, kept, source, first_row)
            first_row += batch.num_rows


def _copy_anndata(source: InputFile, kept: np.ndarray, file: IO[bytes]) -> None:
    import anndata
    import h5py  # type: ignore[import-untyped]

    data = read_anndata(source.file())
    part = (data[kept] if source.options.transpose else data[:, kept]).copy()
    with (
        h5py.File(file, "w") as store,
        anndata.settings.override(allow_write_nullable_strings=True),
    ):
        anndata.io.write_elem(store, "/", part)


def _write_numbers(table: Table, file: IO[bytes], format: str) -> None:
    values = table.values
    if format in TABLE_FORMATS:
        write_batches(_labelled_batches(table), file, format)
    elif format == "npy":
        descr = np.lib.format.dtype_to_descr(values.dtype)
        header = {"descr": descr, "fortran_order": False, "shape": tuple(map(int, values.shape))}
        np.lib.format.write_array_header_1_0(file, header)
        for _, block in _row_blocks(table):
            file.write(block.tobytes())
    elif format == "mtx":
        from scipy.io import mmwrite

        mmwrite(file, table.load().values)
    elif table.is_sparse:
        from scipy.sparse import save_npz

        save_npz(file, values)
    else:
        np.savez_compressed(file, X=table.load().values)


def _row_blocks(table: Table) -> Iterator[tuple[slice, np.ndarray]]:
    values = table.values.tocsr() if table.is_sparse else table.values
    width = values.shape[1]
    for rows in spans(table.n_rows, max(64, _BLOCK_CELLS // max(1, width))) or [slice(0, 0)]:
        block = values.read(rows, slice(0, width)) if table.is_stored else values[rows]
        yield rows, block.toarray() if table.is_sparse else block


def _labelled_batches(table: Table) -> Iterator[Any]:
    import pyarrow as pa

    names = [str(name) for name in table.numeric_names()]
    labels = None if table.row_labels is None else [str(label) for label in table.row_labels]
    for rows, block in _row_blocks(table):
        columns = [arrow_array(column) for column in np.asfortranarray(block).T]
        for place, exact in table.large_integers.items():
            columns[place] = arrow_array(exact[rows])
        if labels is None:
            yield pa.Table.from_arrays(columns, names=names)
        else:
            yield pa.Table.from_arrays([arrow_array(labels[rows]), *columns], names=["row", *names])
