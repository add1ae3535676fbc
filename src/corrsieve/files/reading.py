"""Any file as a `Table`."""

import io
import os
import sys
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from corrsieve.errors import InputError, explaining
from corrsieve.files.columnar import read_columnar
from corrsieve.files.matrices import read_matrix
from corrsieve.files.opening import (
    COMPRESSIONS,
    kind_of,
    through_compression,
    to_utf8,
)
from corrsieve.files.options import PathLike, ReadOptions
from corrsieve.files.workbooks import sheet_as_text
from corrsieve.tables.blocks import join
from corrsieve.tables.containers import from_container
from corrsieve.tables.table import Table
from corrsieve.tables.views import WithGaps, is_among

if TYPE_CHECKING:
    from corrsieve.files.text.parsing import TextTable


def as_table(data: Any) -> Table:
    """A path or any container as a `Table`."""
    return read_table(data) if isinstance(data, str | os.PathLike) else from_container(data)


def read_table(
    path: PathLike,
    *,
    transpose: bool = False,
    columns: Sequence[Hashable] = (),
    exclude: Sequence[Hashable] = (),
    names: PathLike | Sequence[Hashable] | None = None,
    missing: Sequence[str | float] = (),
    separator: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    footer: int | None = None,
    row_labels: str | bool | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Table:
    """Read the numeric columns of a file, as the command does.

    Parameters
    ----------
    path : str or path
        Delimited text, Parquet, Feather, ``.npy``, ``.npz``, Matrix Market, ``.h5ad``, Zarr or a
        spreadsheet, told apart by extension. ``"-"`` is text on standard input.
    transpose : bool
        The file has one variable in each row. The other options name variables either way.
    columns, exclude : sequence
        Names or patterns such as ``"BILL_*"`` to keep, and to leave out.
    names : path or sequence, optional
        Names for the columns, or a file with one on each line.
    missing : sequence
        Further texts or numbers that mean a gap, such as ``"n.d."`` or ``-999``.
    separator, decimal : str, optional
        The character between cells, and the decimal mark.
    header : int, optional
        The line, from 1, that names the columns, or 0 for none.
    footer : int, optional
        How many rows at the end are not data.
    row_labels : str or bool, optional
        The column that labels the rows: its name, True for the first, or False for none.
    encoding : str, optional
        Needed for text that is not UTF-8, UTF-16 or Windows-1252.
    sheet : str, optional
        A workbook's sheet, an array of an ``.npz`` or Zarr group, or an AnnData layer.

    Returns
    -------
    Table
        Every function takes it as `data`. Large ``.npy``, Parquet and Zarr files stay on disk.

    Raises
    ------
    InputError
        If the file cannot be read, or a mostly numeric column has a cell that is not a number.
    """
    options = ReadOptions(
        transpose=transpose,
        columns=columns,
        exclude=exclude,
        names=names,
        missing=missing,
        separator=separator,
        decimal=decimal,
        header=header,
        footer=footer,
        row_labels=row_labels,
        encoding=encoding,
        sheet=sheet,
    )
    return InputFile(path, options).table()


class InputFile:
    """A file and the way to read it. It is read once, so standard input serves too."""

    def __init__(self, path: PathLike, options: ReadOptions | None = None) -> None:
        self.is_stdin = os.fspath(path) == "-"
        self.path = Path(os.path.expanduser(path))  # noqa: PTH111 (Path's version can raise)
        self.name = "standard input" if self.is_stdin else str(self.path)
        self.options = options or ReadOptions()
        self.kind = kind_of(self.path)

    @property
    def is_text(self) -> bool:
        """Whether the file is read by the rules for delimited text, as spreadsheets are."""
        return self.kind in ("csv", "tsv", "text", "excel")

    def table(self, also: Sequence[Hashable] = ()) -> Table:
        """The columns that the options select, and those that `also` names."""
        whole, options = self.whole, self.options
        with explaining(self.name):
            wanted = whole.find(options.columns) if options.columns else np.arange(whole.width)
            if options.exclude:
                wanted = np.setdiff1d(wanted, whole.find(options.exclude))
            if also:
                wanted = np.union1d(wanted, whole.find(also))
            if self.is_text and self.parsed.faults:
                for position in np.intersect1d(wanted, list(self.parsed.faults))[:1].tolist():
                    raise InputError(self.parsed.faults[position])
        return whole if len(wanted) == whole.width else whole.select(wanted)

    @cached_property
    def whole(self) -> Table:
        """Every column, transposed and named as the options say."""
        options = self.options
        with explaining(self.name):
            table = self.parsed.table if self.is_text else self._read_binary()
            if options.missing:
                table = _with_gaps(table, options.missing_numbers)
            return table if options.names is None else _named(table, options)

    @cached_property
    def parsed(self) -> "TextTable":
        from corrsieve.files.text.parsing import TextTable

        if self.kind != "excel":
            return TextTable(to_utf8(self._bytes(), self.options.encoding), self.options)
        text, notes = sheet_as_text(self._bytes(), self.options.sheet)
        parsed = TextTable(text, replace(self.options, separator=","))
        parsed.table = replace(parsed.table, notes=(*notes, *parsed.table.notes))
        return parsed

    def file(self) -> Any:
        """What a library should open: the path, or a stream where the file is compressed."""
        self.path.stat()
        return io.BytesIO(self._bytes()) if self.path.suffix.lower() in COMPRESSIONS else self.path

    def _bytes(self) -> bytes:
        if self.is_stdin:
            return sys.stdin.buffer.read()
        with self.path.open("rb") as file, through_compression(file, self.path, "r") as stream:
            return stream.read()

    def _read_binary(self) -> Table:
        if self.kind == "json":
            raise InputError("JSON is not read: save the table as CSV or Parquet")
        file = self.file()
        if self.kind in ("parquet", "feather"):
            table = read_columnar(file, self.kind, self.options)
        else:
            table = read_matrix(file, self.kind, self.options.sheet)
        return table.transpose() if self.options.transpose else table


def _with_gaps(table: Table, missing: list[float]) -> Table:
    values = table.values
    if not missing:
        return table
    large = {
        column: np.ma.masked_where(is_among(exact.data, missing), exact)
        for column, exact in table.large_integers.items()
    }
    if table.is_stored:
        values = WithGaps(values, missing)
    elif table.is_sparse and 0 in missing:
        raise InputError("0 cannot stand for a gap in a sparse file: save the matrix dense")
    elif table.is_sparse:
        values = values.astype(np.result_type(values.dtype, np.float32))
        values.data[is_among(table.values.data, missing)] = np.nan
    else:
        masked = np.ma.MaskedArray(values, is_among(values, missing))
        joined = join([(np.arange(values.shape[1]), masked)], values.shape)
        values, large = joined.values, large | joined.large_integers
    return replace(table, values=values, large_integers=large)


def _named(table: Table, options: ReadOptions) -> Table:
    given: Any = options.names
    if isinstance(given, str | os.PathLike):
        text = to_utf8(InputFile(given)._bytes(), options.encoding)
        # Lists of genes carry further fields after a tab.
        given = [line.decode().split("\t")[0].strip() for line in text.rstrip().splitlines()]
    names = list(given)
    if len(names) == table.width:
        return replace(table, names=names)
    if len(names) != len(table.positions):
        hint = "try --transpose" if len(names) == table.n_rows else "give one name for each"
        raise InputError(f"got {len(names):,} names for {table.width:,} columns: {hint}")
    new = dict(zip(table.positions.tolist(), names, strict=True))
    return replace(table, names=[new.get(p, table.name_of(p)) for p in range(table.width)])
