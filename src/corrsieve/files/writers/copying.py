"""Tables written back out: chosen columns of an input file, or a new matrix.

A copy changes no value and loses no name or array. Where the output's format could not hold them,
or the input's is not known here, it is refused.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.files.formats.matrices import open_zarr
from corrsieve.files.opening import COMPRESSIONS, extension_of, import_extra
from corrsieve.files.options import PathLike
from corrsieve.files.reading import InputFile
from corrsieve.files.writers.bundles import Annotated, Archive, header_of, write_anndata
from corrsieve.files.writers.cells import copy_cells, gct_counts, typed_cells
from corrsieve.files.writers.columns import keep, kept_batches
from corrsieve.files.writers.matrices import labelled_batches, write_array
from corrsieve.files.writers.output import replacing
from corrsieve.files.writers.writing import TABLE_FORMATS, format_of, write_batches
from corrsieve.tables.frames import from_arrow
from corrsieve.tables.table import Table

MATRIX_FORMATS = (*TABLE_FORMATS, "npy", "npz", "mtx")
_COLUMNAR = ("parquet", "feather")
# The kinds of input that are a matrix, with at most names, labels and what `_bundle` knows.
_MATRICES = ("npy", "npz", "mtx", "h5ad", "zarr", "libsvm", "tenx")


class Copy:
    """A copy of some columns of `source`. Making it refuses what it can, before any work is done.

    A transposed file stays transposed. Titles and footers are not copied. `notes` says which
    other arrays lose entries too.
    """

    def __init__(self, source: InputFile, path: PathLike) -> None:
        self._source, self._path = source, Path(path)
        # Text such as .gct or .traw may be written under the same ending, in its own dialect.
        is_alike = (
            source.kind == "text" and extension_of(source.path) == extension_of(self._path) != ""
        )
        format = "alike" if is_alike else format_of(path, (*MATRIX_FORMATS, "h5ad"))
        self._format = format
        self._is_matrix = source.kind in _MATRICES
        self.notes: list[str] = []
        if not (self._is_matrix or source.is_text or source.kind in _COLUMNAR):
            raise self._refusal(f"{source.kind} files are only read; leave out -o for the list")
        if source.list_column is not None and not source.options.transpose:
            raise self._refusal(
                f"the columns are places in the lists of {source.list_column!r}; give --transpose "
                f"to drop rows, or --key none for the other columns"
            )
        if source.is_text and not is_alike and any(gct_counts(source)[3:]):
            raise self._refusal("it would lose the rows that describe the samples; write .gct")
        if format in ("npz", "h5ad") and self._path.suffix.lower() in COMPRESSIONS:
            raise self._refusal(f"end its name in .{format}")
        if self._dtype is not None and (self._dtype.names or self._dtype.itemsize > 8):
            if format != "npy" or source.kind != "npy" or source.options.transpose:
                raise self._refusal("records and long doubles go only from .npy to .npy")
        elif self._bundle and format == self._bundle.format:
            if aligned := self._bundle.aligned(self._matrix.values.shape):
                self.notes.append(f"{', '.join(aligned)}: kept the entries of the kept columns")
        elif source.options.sheet is None or not self._bundle:
            self._refuse_losses()

    def write(self, positions: Sequence[int] | np.ndarray) -> None:
        """Write the columns at `positions` of `source.whole`, text columns included."""
        source, format = self._source, self._format
        kept = np.zeros(source.whole.width, dtype=bool)
        kept[np.asarray(positions, dtype=np.intp)] = True
        with replacing(self._path, ["-" if source.is_stdin else source.path]) as file:
            if self._is_matrix:
                self._write_matrix(kept, file)
            elif not source.is_text:
                self._write_batches(kept_batches(source, kept, format), file)
            elif format in ("csv", "tsv", "alike"):
                copy_cells(source, kept, file, format, self._path)
            elif format in TABLE_FORMATS:
                self._write_batches([keep(typed_cells(source), kept, source)], file)
            else:
                write_array(self._as_numbers(keep(typed_cells(source), kept, source)), file, format)

    def _refusal(self, reason: str) -> InputError:
        return InputError(f"cannot write {self._path}: {reason}")

    def _refuse_losses(self) -> None:
        source, format, bundle = self._source, self._format, self._bundle
        if bundle and bundle.others:
            raise self._refusal(
                f"it would lose {', '.join(bundle.others[:5])}; write .{bundle.format}, "
                f"or give --key {bundle.key or 'data'} to write the matrix alone"
            )
        if format in (*TABLE_FORMATS, "alike") or (format == "h5ad" and self._is_matrix):
            return
        if format == "h5ad":
            raise self._refusal(".h5ad is written only from a matrix; write CSV or Parquet")
        if source.whole.skipped:
            raise self._refusal("it cannot hold the text columns; write CSV or Parquet")
        named = source.whole.names is not None and source.options.names is None
        unnamed_text = source.is_text and source.parsed.layout.names is None
        if not (unnamed_text or (source.kind in ("npy", "npz", "mtx", "zarr") and not named)):
            raise self._refusal("it cannot hold the names; write CSV or Parquet")

    @cached_property
    def _bundle(self) -> Archive | Annotated | None:
        source = self._source
        if self._is_anndata():
            return Annotated(source)
        if source.kind == "zarr" and hasattr(self._zarr, "members"):
            return Archive(source, self._zarr)
        return Archive(source) if source.kind == "npz" else None

    def _is_anndata(self) -> bool:
        source = self._source
        if source.kind == "tenx" and source.path.is_file():
            with import_extra("h5py", "anndata").File(source.file(), "r") as store:
                return "obs" in store and "var" in store
        if source.kind == "zarr":
            return bool(self._zarr.attrs.get("encoding-type") == "anndata")
        return source.kind == "h5ad"

    @cached_property
    def _zarr(self) -> Any:
        return open_zarr(self._source.path)

    @cached_property
    def _dtype(self) -> Any:
        """The type of the numbers in the file, where reading may have widened it."""
        if self._bundle:
            return self._bundle.dtype
        if self._source.kind == "npy":
            file = self._source.file()
            with file.open("rb") if isinstance(file, Path) else file as opened:
                return header_of(opened).dtype
        return self._zarr.dtype if self._source.kind == "zarr" else None

    @cached_property
    def _variables(self) -> Table:
        """The table with every observation, and with the numbers that the options call gaps."""
        source = self._source
        if source.options.missing_numbers:
            source = InputFile(source.path, replace(source.options, missing=()))
        return source.unpicked

    @property
    def _matrix(self) -> Table:
        return self._laid_out(self._variables)

    def _laid_out(self, table: Table) -> Table:
        return table.transpose() if self._source.options.transpose else table

    def _write_matrix(self, kept: np.ndarray, file: IO[bytes]) -> None:
        format, dtype = self._format, self._dtype
        if dtype is not None and (dtype.names or dtype.itemsize > 8):
            from numpy.lib.recfunctions import repack_fields

            array = np.load(self._source.file())
            fields = dtype.names and np.array(dtype.names)[kept].tolist()
            np.save(file, repack_fields(array[fields]) if fields else array[..., kept])
            return
        table = self._laid_out(self._variables.select(np.flatnonzero(kept)))
        if self._bundle and format == self._bundle.format:
            self._bundle.write(table, kept, file)
        elif format == "h5ad":
            write_anndata(table, file, dtype)
        elif format in TABLE_FORMATS:
            self._write_batches(labelled_batches(table, dtype), file)
        else:
            write_array(table, file, format, dtype)

    def _as_numbers(self, columns: Any) -> Table:
        import pyarrow as pa

        table = from_arrow(columns)
        if (
            table.skipped
            or table.large_integers
            or any(map(pa.types.is_decimal, columns.schema.types))
        ):
            raise self._refusal("no one type of number holds all its cells; write CSV or Parquet")
        return table

    def _write_batches(self, batches: Iterable[Any], file: IO[bytes]) -> None:
        import pyarrow as pa

        try:
            write_batches(self._checked(batches), file, self._format)
        except InputError as error:
            raise self._refusal(str(error)) from None
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid, pa.ArrowTypeError) as error:
            reason = str(error).splitlines()[0][:200]
            raise self._refusal(f"{reason}; write the format of the input") from None

    def _checked(self, batches: Iterable[Any]) -> Iterator[Any]:
        """The same batches, unless the output would lose some of what they hold."""
        import pyarrow as pa
        import pyarrow.compute as pc

        for batch in batches:
            names = batch.schema.names
            if self._format in ("json", "parquet") and len(set(names)) < len(names):
                [(name, _)] = Counter(names).most_common(1)
                raise InputError(f"several columns are named {name!r}; write CSV or Feather")
            columns = zip(names, batch.columns, strict=True) if self._format == "json" else ()
            for name, column in columns:
                is_float = pa.types.is_floating(column.type)
                if is_float and pc.any(pc.is_inf(column.cast("double"))).as_py():
                    raise InputError(f"JSON has no infinity, as in {name!r}; write CSV or Parquet")
            yield batch


def text_column(source: InputFile, position: int) -> list[str | None] | None:
    """The cells of a column of `source.whole` that is not numeric, with None for gaps.

    Returns None where the file is transposed, or its format holds only numbers.
    """
    if source.options.transpose:
        return None
    if source.is_text:
        is_gap = source.parsed.layout.kinds.is_gap
        cells = (row.cells[position] for row in source.parsed.rows())
        texts = [None if is_gap(cell) else cell.strip() for cell in cells]
    elif source.kind in _COLUMNAR:
        batches = kept_batches(source, np.arange(source.whole.width) == position, "csv")
        values = chain.from_iterable(batch.column(0).to_pylist() for batch in batches)
        texts = [None if value is None else str(value) for value in values]
    else:
        return None
    return texts if source.picked is None else [texts[row] for row in source.picked]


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
    table = Table(values, np.arange(width), width, names, {}, row_labels)
    with replacing(path, inputs) as file:
        if format in TABLE_FORMATS:
            write_batches(labelled_batches(table), file, format)
        else:
            write_array(table, file, format)
