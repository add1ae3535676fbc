"""Parquet and Feather files."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from corrsieve.files.formats.lists import choose_list, common_length, from_lists, list_positions
from corrsieve.files.meaning.annotation import named_annotation, without_annotation
from corrsieve.files.options import ReadOptions
from corrsieve.tables import stored
from corrsieve.tables.blocks import all_but, by_type, join, large_columns
from corrsieve.tables.frames import arrow_blocks, from_arrow, is_arrow_number
from corrsieve.tables.stamps import Stamp
from corrsieve.tables.table import NOT_NUMERIC, ROW_LABELS, Table
from corrsieve.tables.unpacked import Unpacked

_BYTES_PER_CELL = 24  # In Arrow's columns, in blocks of one type, and joined.
_SAMPLE_ROWS = 64
_AS_ARRAY = "save the lists as one .npy, which is read in blocks"


def read_arrow(file: Any, kind: str) -> Any:
    """A whole file, or a folder of Parquet files, as an Arrow table."""
    from pyarrow import feather, parquet

    if kind == "feather":
        return feather.read_table(file)
    if isinstance(file, Path) and file.is_dir():
        return parquet.read_table(file, **stored.THRIFT_LIMITS)
    with stored.open_parquet(file) as opened:
        return opened.read()


class Columnar:
    """A file's `table`, not yet transposed. `file` is a path, or a stream of the file's bytes.

    `list_column` names the column of lists that the table was made of, if any.
    `column(position)` gives any column as Arrow has it.
    """

    def __init__(self, file: Any, kind: str, options: ReadOptions) -> None:
        self._options = options
        self.list_column: str | None = None
        if kind == "parquet" and not (isinstance(file, Path) and file.is_dir()):
            with stored.open_parquet(file) as opened:
                self._read_parquet(file, opened)
            return
        needed = _feather_bytes(file) if kind == "feather" else _folder_bytes(file)
        options.require_room(needed, "its columns")
        self._read_whole(read_arrow(file, kind))

    def _read_whole(self, whole: Any) -> None:
        self._schema, self.column = whole.schema, whole.column
        self._build(lambda: from_arrow(whole), whole.column, whole.num_rows)

    def _read_parquet(self, file: Any, opened: Any) -> None:
        metadata, self._schema = opened.metadata, opened.schema_arrow
        cells = metadata.num_rows * metadata.num_columns
        is_large = 8 * cells > stored.LARGE_BYTES and isinstance(file, Path)
        # A budget too small for the whole file leaves it on disk as well.
        if isinstance(file, Path) and not self._options.has_room(_BYTES_PER_CELL * cells):
            is_large = True
        if not (is_large or list_positions(self._schema.types)):
            self._options.require_room(_BYTES_PER_CELL * cells, f"its {cells:,} cells")
            self._read_whole(opened.read())
            return
        leaves = _leaves(self._schema.types)

        def column(position: int, opened: Any = opened) -> Any:
            return opened.reader.read_all(list(range(*leaves[position : position + 2]))).column(0)

        def reopened(position: int) -> Any:
            with stored.open_parquet(file) as again:
                return column(position, again)

        def sample(position: int) -> Any:
            groups = range(metadata.num_row_groups)
            batches = opened.reader.iter_batches(_SAMPLE_ROWS, groups, [int(leaves[position])])
            return next(batches).column(0) if metadata.num_rows else column(position)

        def plain() -> Table:
            if is_large:
                return _stored_parquet(file.resolve(), opened, leaves, column)
            places = [p for p, kind in enumerate(self._schema.types) if is_arrow_number(kind)]
            numbers = opened.reader.read_all(leaves[places].tolist())
            blocks = ((np.array(places)[at], block) for at, block in arrow_blocks(numbers))
            return join(blocks, (metadata.num_rows, len(leaves) - 1), self._schema.names)

        self.column = column
        self._build(plain, sample, metadata.num_rows)
        self.column = reopened

    def _build(self, plain: Callable[[], Table], sample: Callable[[int], Any], n_rows: int) -> None:
        options, types, names = self._options, self._schema.types, self._schema.names
        lengths = {names[place]: common_length(sample(place)) for place in list_positions(types)}
        lengths = {name: length for name, length in lengths.items() if length}
        n_numeric = sum(len(places) for kind, places in by_type(types) if is_arrow_number(kind))
        chosen = self.list_column = choose_list(lengths, n_numeric, options.sheet)
        self.annotation = named_annotation(names)
        if chosen is None:
            table = self._label_rows(plain(), options.transpose)
            table = without_annotation(table, self.annotation, options)
            notes = [f"ignored the lists in {name!r} (--key reads them)" for name in lengths]
        else:
            cells = n_rows * lengths[chosen]
            options.require_room(_BYTES_PER_CELL * cells, f"its {cells:,} cells", _AS_ARRAY)
            table = from_lists(self.column(names.index(chosen)))
            table = replace(table, row_labels=self._labels_beside_lists())
            notes = [f"read the lists in {chosen!r} as the data (--key none reads the rest)"]
        self.table = replace(table, notes=(*table.notes, *notes))

    def _labels_beside_lists(self) -> Sequence[Hashable] | None:
        """Those asked for or saved, or else the first column of text or the one called `id`."""
        types, names = self._schema.types, self._schema.names
        texts = {p: NOT_NUMERIC for p, kind in enumerate(types) if "string" in str(kind)[:16]}
        ids = {p: NOT_NUMERIC for p, name in enumerate(names) if name.lower() == "id"}
        columns = replace(Table.of(np.empty((0, len(names)))), names=names, skipped=ids or texts)
        return self._label_rows(columns, by_text=True).row_labels

    def _label_rows(self, table: Table, by_text: bool) -> Table:
        """Take row labels from the column asked for, a saved pandas index, a format or text."""
        choice, schema = self._options.row_labels, self._schema
        if choice is False or not table.width:
            return table
        saved = (schema.pandas_metadata or {}).get("index_columns", [])
        places = table.find([n for n in saved if n in schema.names]).tolist() if saved else []
        if choice is not None:
            places = [0 if choice is True else int(table.find([choice])[0]), *places]
        elif not places and self.annotation.labels is not None:
            places = [self.annotation.labels]
        elif not places and by_text:
            places = sorted(table.skipped)[:1]
        if not places:
            return table
        skipped = table.skipped | dict.fromkeys(places, ROW_LABELS)
        levels = [self.column(p).to_pylist() for p in (places if choice is None else places[:1])]
        labels = levels[0] if len(levels) == 1 else list(zip(*levels, strict=True))
        return replace(table.without(places), row_labels=labels, skipped=skipped)


def _feather_bytes(file: Any) -> int:
    """The memory that reading takes, if all batches are like the first."""
    import pyarrow as pa

    with (
        pa.OSFile(str(file)) if isinstance(file, Path) else pa.BufferReader(file.getvalue()) as own
    ):
        if own.read(4) == b"FEA1":  # The first version is never compressed.
            return 3 * own.size()
        reader = pa.ipc.open_file(own)
        count = reader.num_record_batches
        return 3 * count * reader.get_batch(0).get_total_buffer_size() if count else 0


def _folder_bytes(folder: Path) -> int:
    from pyarrow import parquet

    parts = parquet.ParquetDataset(folder, **stored.THRIFT_LIMITS).fragments
    return _BYTES_PER_CELL * sum(p.metadata.num_rows * p.metadata.num_columns for p in parts)


def _leaves(types: list[Any]) -> np.ndarray:
    """Where each column starts among Parquet's leaf columns, and where the last one ends."""
    counts = np.zeros(len(types) + 1, dtype=np.intp)
    for kind, places in by_type(types):
        counts[places + 1] = _leaf_count(kind)
    return np.cumsum(counts)


def _stored_parquet(path: Path, file: Any, first_leaves: np.ndarray, column: Any) -> Table:
    import pyarrow as pa

    schema = file.schema_arrow
    types = schema.types
    numeric = np.zeros(len(types), dtype=bool)
    dtype: np.dtype = np.dtype(np.float32)
    long_integers = []
    for kind, places in by_type(types):
        numeric[places] = is_arrow_number(kind)
        integer = pa.types.is_integer(kind)
        if is_arrow_number(kind) and kind != pa.null() and kind.bit_width > (16 if integer else 32):
            dtype = np.dtype(np.float64)
        if integer and kind.bit_width == 64:
            long_integers += places.tolist()
    positions = np.flatnonzero(numeric)
    large_integers = {}
    for position in long_integers:
        if _may_be_large(file.metadata, int(first_leaves[position])):
            [(_, block)] = arrow_blocks(pa.Table.from_arrays([column(position)], names=[""]))
            if len(large_columns(np.asarray(block))):
                place = int(np.searchsorted(positions, position))
                large_integers[place] = np.ma.MaskedArray(block[:, 0])
    shape = file.metadata.num_rows, len(positions)
    matrix = stored.ParquetMatrix(path, first_leaves[positions], shape, dtype, Stamp.of(path))
    skipped = all_but(positions, len(types))
    names = schema.names
    return Table(Unpacked(matrix), positions, len(types), names, skipped, None, large_integers)


def _leaf_count(kind: Any) -> int:
    kind = getattr(kind, "storage_type", kind)
    return sum(_leaf_count(kind.field(child).type) for child in range(kind.num_fields)) or 1


def _may_be_large(metadata: Any, leaf: int) -> bool:
    for group in range(metadata.num_row_groups):
        known = metadata.row_group(group).column(leaf).statistics
        if known is None or not known.has_min_max or max(known.max, -known.min) > 2**53:
            return True
    return False
