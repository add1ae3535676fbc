"""A Parquet or Feather column whose cells are lists of one length, as embeddings are saved."""

from typing import Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.files.formats.matrices import choose
from corrsieve.tables.blocks import by_type, join
from corrsieve.tables.frames import arrow_blocks, is_arrow_number
from corrsieve.tables.table import Table


def list_positions(types: list[Any]) -> list[int]:
    """The columns that hold lists of numbers."""
    found = []
    for kind, places in by_type(types):
        inner = getattr(getattr(kind, "storage_type", kind), "value_type", None)
        if inner is not None and not hasattr(kind, "index_type") and is_arrow_number(inner):
            found += places.tolist()
    return sorted(found)


def common_length(column: Any) -> int:
    """The length of every list that is not null, or 0 if they differ."""
    lengths = _lists(column).value_lengths().drop_null().unique().to_pylist()
    return lengths[0] if len(lengths) == 1 else 0


def choose_list(lengths: dict[str, int], n_numeric: int, key: str | None) -> str | None:
    """The column `key`, or else the one that has more numbers in a row than the others together."""
    fitting = [name for name, length in lengths.items() if length > max(1, n_numeric)]
    if key == "none" or (key is None and not fitting):
        return None
    return choose(key, [*lengths, "none"], fitting, "list column")


def from_lists(column: Any) -> Table:
    """One row for each list. A null list is a row of gaps."""
    import pyarrow as pa

    lists, length = _lists(column), common_length(column)
    if not length:
        raise InputError("its lists differ in length: --key none reads the other columns")
    [(_, flat)] = arrow_blocks(pa.Table.from_arrays([lists.flatten()], names=[""]))
    block = flat.reshape(-1, length)
    if lists.null_count:
        whole = np.ma.MaskedArray(np.zeros((len(lists), length), block.dtype), True)
        whole[lists.is_valid().to_numpy(zero_copy_only=False)] = block
        block = whole
    return join([(np.arange(length), block)], block.shape)


def _lists(column: Any) -> Any:
    column = column.combine_chunks() if hasattr(column, "chunks") else column
    return getattr(column, "storage", column)
