"""The numbers of a `Table` in any format, a block of rows at a time where the format allows."""

from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from corrsieve.files.writers.arrays import arrow_array
from corrsieve.runtime.threads import spans
from corrsieve.tables.storage import ALL, held, is_sparse, read_block
from corrsieve.tables.table import Table

BLOCK_CELLS = 1 << 22


def write_array(table: Table, file: IO[bytes], format: str, dtype: Any = None) -> None:
    """Write "npy", "npz" or "mtx". The first two get `dtype`, or else that of the table."""
    values = table.values
    dtype = values.dtype if dtype is None else dtype
    if format == "npy":
        descr = np.lib.format.dtype_to_descr(dtype)
        header = {"descr": descr, "fortran_order": False, "shape": tuple(map(int, values.shape))}
        np.lib.format.write_array_header_1_0(file, header)
        for _, block in _row_blocks(table):
            file.write(block.astype(dtype, copy=False).tobytes())
    elif format == "mtx":
        from scipy.io import mmwrite

        # Other types would be written with too few digits, or wrap around.
        wide = np.float64 if dtype.kind == "f" else np.uint64 if dtype == np.uint64 else np.int64
        mmwrite(file, held(table.values).astype(wide, copy=False), symmetry="general")
    elif table.is_sparse:
        from scipy.sparse import save_npz

        save_npz(file, values)
    else:
        np.savez_compressed(file, X=held(table.values).astype(dtype, copy=False))


def labelled_batches(table: Table, dtype: Any = None) -> Iterator[Any]:
    """Arrow tables of the rows, with any row labels in a first column."""
    import pyarrow as pa

    names = [str(name) for name in table.numeric_names()]
    labels = None if table.row_labels is None else [str(label) for label in table.row_labels]
    for rows, block in _row_blocks(table):
        block = np.asfortranarray(block, None if dtype is None else dtype.newbyteorder("="))
        columns = [arrow_array(column) for column in block.T]
        for place, exact in table.large_integers.items():
            columns[place] = arrow_array(exact[rows])
        if labels is None:
            yield pa.Table.from_arrays(columns, names=names)
        else:
            yield pa.Table.from_arrays([arrow_array(labels[rows]), *columns], names=["row", *names])


def _row_blocks(table: Table) -> Iterator[tuple[slice, np.ndarray]]:
    values = table.values.tocsr() if is_sparse(table.values) else table.values
    width = values.shape[1]
    for rows in spans(table.n_rows, max(64, BLOCK_CELLS // max(1, width))) or [slice(0, 0)]:
        yield rows, read_block(values, rows, ALL)
