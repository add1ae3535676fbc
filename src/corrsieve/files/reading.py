"""Any file as a `Table`."""

import io
import os
from collections.abc import Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from corrsieve.errors import InputError, TooLargeError, explaining
from corrsieve.files.formats import statistical, tenx, unread
from corrsieve.files.formats.columnar import Columnar
from corrsieve.files.formats.matrices import read_backed, read_matrix
from corrsieve.files.formats.workbooks import sheet_as_text
from corrsieve.files.genotypes import bed, pgen, vcf
from corrsieve.files.genotypes.panel import Panel
from corrsieve.files.meaning.gaps import refuse_stray_code, with_gaps
from corrsieve.files.meaning.observations import picked_rows, rows_seem_to_be, with_rows
from corrsieve.files.opening import COMPRESSIONS, kind_of, read_bytes, to_utf8
from corrsieve.files.options import IN_BLOCKS, NoRoomError, PathLike, ReadOptions
from corrsieve.tables.containers import from_container
from corrsieve.tables.stamps import Stamp
from corrsieve.tables.table import Table

if TYPE_CHECKING:
    from corrsieve.files.text.parsing import TextTable

_TEXT = ("csv", "tsv", "text", "excel")
_COLUMNAR = ("parquet", "feather")
_GENOTYPES = ("bed", "pgen", "vcf")
_COMPANIONS = {"bed": (".bim", ".fam"), "pgen": (".pvar", ".pvar.zst", ".psam", ".bim", ".fam")}
# Option -> the kinds of file that it can apply to.
_APPLIES_TO = {
    "separator": ("csv", "tsv", "text"),
    "header": _TEXT,
    "footer": _TEXT,
    "row_labels": (*_TEXT, *_COLUMNAR),
    "sheet": ("excel", *_COLUMNAR, "npz", "h5ad", "zarr", "tenx"),
}


def as_table(data: Any, max_memory: int | str | None = None) -> Table:
    """A path or any container as a `Table`."""
    if getattr(data, "isbacked", None) is True:
        with _within_memory("the AnnData"):
            return read_backed(data, ReadOptions(max_memory=max_memory))
    is_path = isinstance(data, str | os.PathLike)
    return read_table(data, max_memory=max_memory) if is_path else from_container(data)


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
    observations: Sequence[Hashable] = (),
    exclude_observations: Sequence[Hashable] = (),
    max_memory: int | str | None = None,
) -> Table:
    """Read the numeric columns of a file, as the command does.

    Parameters
    ----------
    path : str or path
        Delimited text, Parquet, Feather, ``.npy``, ``.npz``, Matrix Market, ``.h5ad``, 10x,
        Zarr, a spreadsheet, Stata, SAS, SPSS, ARFF, libsvm, ``.bed``, ``.pgen``, VCF or BCF,
        told apart by extension. ``"-"`` is text on standard input.
    transpose : bool
        The file has one variable in each row. The other options name variables either way.
    columns, exclude : sequence
        Names or patterns such as ``"BILL_*"`` to keep, and to leave out.
    names : path or sequence, optional
        Names for the columns, or a file with one on each line.
    missing : sequence
        Further texts or numbers that mean a gap, such as ``"n.d."`` or ``-999``. ``"none"`` says
        that a stray code among 0, 1 and 2 is a value.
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
        A workbook's sheet, an array of an ``.npz`` or Zarr group, an AnnData layer or
        ``"raw"``, or a column of lists.
    observations, exclude_observations : sequence
        Labels or patterns of the observations to keep, and to leave out.
    max_memory : int or str, optional
        Text and AnnData that would need more go to a scratch file, and other formats that are read
        whole are refused. By default, most of what is free.

    Returns
    -------
    Table
        Every function takes it as `data`. Large ``.npy``, Parquet and Zarr files stay on disk.

    Raises
    ------
    InputError
        If the file cannot be read, or a mostly numeric column has a cell that is not a number.
    TooLargeError
        If it will not fit in memory.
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
        observations=observations,
        exclude_observations=exclude_observations,
        max_memory=max_memory,
    )
    return InputFile(path, options).table()


class InputFile:
    """A file and the way to read it. It is read once, so standard input serves too.

    Attributes
    ----------
    kind : str
        The format that `file()` gives. That is "feather" for Stata, SAS, SPSS and ARFF.
    """

    def __init__(self, path: PathLike, options: ReadOptions | None = None) -> None:
        self.is_stdin = os.fspath(path) == "-"
        self.path = Path(os.path.expanduser(path))  # noqa: PTH111 (Path's version can raise)
        self.name = "standard input" if self.is_stdin else str(self.path)
        self.options = options or ReadOptions()
        self._format = self._format_of_folder() or kind_of(self.path)
        self._format = "bed" if bed.is_bed(self.path) else self._format
        self.kind = "feather" if self._format in statistical.KINDS else self._format

    @property
    def is_text(self) -> bool:
        """Whether the file is read by the rules for delimited text, as spreadsheets are."""
        return self.kind in _TEXT

    @property
    def is_genotypes(self) -> bool:
        return self.kind in _GENOTYPES

    @property
    def companions(self) -> list[Path]:
        """The other files of its set."""
        return [self.path.with_suffix(ending) for ending in _COMPANIONS.get(self.kind, ())]

    @cached_property
    def panel(self) -> Panel:
        if self.kind == "vcf":
            return vcf.read_vcf(self.path, self.options)
        return bed.read_bed(self.path) if self.kind == "bed" else pgen.read_pgen(self.path)

    def keep_rows(self, rows: np.ndarray) -> None:
        """Narrow `whole` to these of its rows, in this order."""
        self.picked = rows if self.picked is None else self.picked[rows]
        del self.whole

    def takes(self, option: str) -> bool:
        """Whether one of `ReadOptions` has a meaning for this kind of file."""
        return self.kind in _APPLIES_TO.get(option, [self.kind])

    def table(self, also: Sequence[Hashable] = ()) -> Table:
        """The columns that the options select, and those that `also` names."""
        whole, options = self.whole, self.options
        with self._explaining():
            wanted = whole.find(options.columns) if options.columns else np.arange(whole.width)
            if options.exclude:
                wanted = np.setdiff1d(wanted, whole.find(options.exclude))
            if also:
                wanted = np.union1d(wanted, whole.find(also))
            faults = self.parsed.faults if self.is_text else {}
            if faults and (faulty := np.intersect1d(wanted, list(faults)).tolist()):
                raise InputError(self.parsed.complaint(faulty))
            table = whole if len(wanted) == whole.width else whole.select(wanted)
            if "none" not in options.missing and not self.is_genotypes:
                refuse_stray_code(table)
        return table

    @cached_property
    def whole(self) -> Table:
        """Every column, transposed and named as the options say, over the observations picked."""
        return self.unpicked if self.picked is None else with_rows(self.unpicked, self.picked)

    @cached_property
    def picked(self) -> np.ndarray | None:
        """The rows of `unpicked` that are in `whole`, or None for all."""
        table = self.unpicked
        with self._explaining():
            return picked_rows(table, self.options)

    @cached_property
    def unpicked(self) -> Table:
        """`whole` with every observation."""
        options = self.options
        with self._explaining():
            self._refuse_the_unusable()
            with self._stamp.guard(self.path):
                table = self.parsed.table if self.is_text else self._read_binary()
            if options.missing:
                table = with_gaps(table, options.missing_numbers)
            return table if options.names is None else _named(table, options)

    def arrow_column(self, position: int) -> Any:
        """A column of a Parquet or Feather file, as it is stored."""
        with self._explaining():
            return self._columnar.column(position)

    @property
    def list_column(self) -> str | None:
        """The Parquet or Feather column whose lists are the rows of the file's table, if any."""
        return self._columnar.list_column if self.kind in _COLUMNAR else None

    @property
    def variables_in_rows(self) -> str:
        """What the rows of `whole` seem to be, such as "genes", if they may be the variables."""
        table = self.whole
        if self.options.transpose or self.kind in ("h5ad", "tenx", *_GENOTYPES):
            return ""
        if self.kind == "mtx":
            return "" if table.row_labels is None else "genes"
        if self.list_column is not None:
            return "vectors"
        if self.kind in _COLUMNAR:
            return self._columnar.annotation.rows or rows_seem_to_be(table)
        return (
            (self.parsed.layout.annotation.rows or rows_seem_to_be(table)) if self.is_text else ""
        )

    @cached_property
    def parsed(self) -> "TextTable":
        from corrsieve.files.text.parsing import TEXT_COPIES, TextTable
        from corrsieve.files.text.spooling import read_text

        if self.kind != "excel":
            text = read_text(None if self.is_stdin else self.path, self.options, TEXT_COPIES)
            if text[:16] == b"##fileformat=VCF":
                raise InputError("VCF is read from a file whose name ends in .vcf or .vcf.gz")
            return TextTable(text, self.options)
        text, notes = sheet_as_text(self._bytes(), self.options)
        parsed = TextTable(text, replace(self.options, separator=","))
        parsed.table = replace(parsed.table, notes=(*notes, *parsed.table.notes))
        return parsed

    def file(self) -> Any:
        """What a library should open: the path, or a stream where the file is compressed."""
        if self._format != self.kind:
            return io.BytesIO(self._as_feather[0])
        self._stamp.verify(self.path)
        is_packed = self.path.suffix.lower() in COMPRESSIONS and self.kind != "zarr"
        return io.BytesIO(self._bytes()) if is_packed else self.path

    @cached_property
    def _stamp(self) -> Stamp:
        return Stamp.of(None if self.is_stdin else self.path)

    @cached_property
    def _as_feather(self) -> tuple[bytes, list[str]]:
        return statistical.as_feather(self._bytes(), self._format, self.options)

    @cached_property
    def _columnar(self) -> Columnar:
        options = self.options if self._format == self.kind else replace(self.options, sheet=None)
        return Columnar(self.file(), self.kind, options)

    def _bytes(self, copies: int = 2) -> bytes:
        return read_bytes(None if self.is_stdin else self.path, self.options, copies)

    def _format_of_folder(self) -> str | None:
        """A folder's name need not have an extension."""
        if self.is_stdin or not os.path.isdir(self.path):  # noqa: PTH112 (Path's can raise)
            return None
        patterns = {"zarr": ["zarr.json", ".zarray", ".zgroup"], "parquet": ["*.parquet"]}
        patterns["tenx"] = ["*matrix.mtx", "*matrix.mtx.gz"]
        found = (kind for kind, each in patterns.items() for p in each if any(self.path.glob(p)))
        return next(found, None)

    def _refuse_the_unusable(self) -> None:
        if not self.is_genotypes:
            unread.refuse_unread(self.path)
        elif self.options.missing:
            raise InputError("--missing has no meaning for this format: leave it out")
        for option in _APPLIES_TO:
            if getattr(self.options, option) is not None and not self.takes(option):
                flag = "--sheet or --key" if option == "sheet" else f"--{option}".replace("_", "-")
                raise InputError(f"{flag} has no meaning for this format: leave it out")

    def _read_binary(self) -> Table:
        options, turn = self.options, self.options.transpose
        if self.kind in _COLUMNAR:
            table = self._columnar.table
            if self._format != self.kind:
                table = replace(table, notes=(*self._as_feather[1], *table.notes))
        elif self.is_genotypes:
            table = self.panel.table
        elif self.kind == "tenx" and self.path.is_dir():
            matrix = tenx.matrix_in(self.path)
            own = ReadOptions(sheet=options.sheet, max_memory=options.max_memory)
            table, turn = InputFile(matrix, own).whole, not turn
        elif self.kind == "tenx":
            table = tenx.read_hdf5(self.file(), options)
        else:
            table = read_matrix(self.file(), self.kind, options)
            if self.kind == "mtx":
                table = tenx.with_tenx_names(table, self.path, options)
        return table.transpose() if turn else table

    def _explaining(self) -> AbstractContextManager[None]:
        return _within_memory(self.name)


@contextmanager
def _within_memory(name: str) -> Iterator[None]:
    try:
        with explaining(name):
            yield
    except NoRoomError as error:
        raise TooLargeError(f"{name}: {error}") from None
    except TooLargeError:
        raise
    except MemoryError:
        raise TooLargeError(f"{name}: out of memory: free some, or {IN_BLOCKS}") from None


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
