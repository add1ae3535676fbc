"""Any container as a `Table`. A container's library is never imported to recognise it."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.tables.blocks import join, numeric_blocks
from corrsieve.tables.frames import from_arrow, from_pandas, from_polars
from corrsieve.tables.sparse import canonical_csc
from corrsieve.tables.table import Table
from corrsieve.tables.tensors import TensorMatrix


def from_container(data: Any) -> Table:
    """Bring `data` to a `Table`, without copying where its numbers can be used as they are.

    >>> from_container([[1, "a", 2.5], [None, "b", 4.0]])
    <Table: 2 rows × 2 numeric columns (0, 2), float64; 1 skipped>
    """
    if isinstance(data, Table):
        return data
    if isinstance(data, np.memmap) or _is(data, "zarr", "Array"):
        return _from_disk(data)
    if isinstance(data, np.ndarray):
        return _from_array(data)
    if _is(data, "pandas", "DataFrame"):
        return from_pandas(data)
    if _is(data, "polars", "DataFrame"):
        return from_polars(data)
    if _is(data, "pandas", "Series", "Index") or _is(data, "polars", "Series"):
        return from_container(data.to_frame())
    if _is(data, "polars", "LazyFrame"):
        return from_polars(data.collect())
    if _is(data, "scipy.sparse", "sparray", "spmatrix"):
        return Table.of(canonical_csc(data))
    if _is(data, "anndata", "AnnData"):
        return _from_anndata(data)
    if _is(data, "torch", "Tensor"):
        on_card = TensorMatrix.of(data)
        return from_container(without_torch(data)) if on_card is None else Table.of(on_card)
    if _is(data, "pyarrow", "Array", "ChunkedArray"):
        return replace(from_arrow(sys.modules["pyarrow"].table({"": data})), names=None)
    if hasattr(data, "__arrow_c_stream__"):
        import pyarrow as pa

        return from_arrow(data if isinstance(data, pa.Table) else pa.table(data))
    if isinstance(data, Mapping):
        return _from_mapping(data)
    return _from_array(_to_array(data))


def _is(data: Any, module: str, *classes: str) -> bool:
    library = sys.modules.get(module)
    # A library that another thread is still importing lacks its classes.
    return isinstance(data, tuple(getattr(library, name, ()) for name in classes))


def _to_array(data: Any) -> np.ndarray:
    try:
        array = np.asarray(data)
    except ValueError:
        raise InputError("the rows of data differ in length") from None
    if array.ndim == 0:
        raise InputError(
            f"data must be an array, a data frame, a sparse matrix or a path, "
            f"not {type(data).__name__}"
        )
    if not isinstance(data, list | tuple):
        return array
    # NumPy turns a list's numbers into text beside text, and rounds its integers beside floats.
    rounded = array.dtype.kind == "f" and (abs(array) >= np.float64(2**53)).any()
    return np.array(data, dtype=object) if rounded or array.dtype.kind in "US" else array


def without_torch(data: Any) -> Any:
    """A Torch tensor from any device as an array, sparse if it was. Anything else is unchanged."""
    if not _is(data, "torch", "Tensor"):
        return data
    tensor = data.detach().cpu()
    if tensor.is_floating_point() and tensor.element_size() < 4:  # NumPy has no bfloat16.
        tensor = tensor.float()
    if "sparse" not in str(tensor.layout):
        return tensor.numpy(force=True)
    from scipy.sparse import coo_array

    entries = tensor.to_sparse_coo().coalesce()
    if entries.dense_dim():
        return entries.to_dense().numpy()
    return coo_array((entries.values().numpy(), tuple(entries.indices().numpy())), entries.shape)


def _from_array(array: np.ndarray) -> Table:
    fields = array.dtype.names
    if fields and array.ndim == 1:
        blocks = (
            block
            for place, name in enumerate(fields)
            if array[name].ndim == 1
            for block in numeric_blocks(np.array([place]), array[name][:, None])
        )
        return join(blocks, (len(array), len(fields)), fields)
    if array.ndim not in (1, 2):
        raise InputError(f"data must have rows and columns, not {array.ndim} dimensions")
    if array.ndim == 1:
        array = array[:, None]
    return join(numeric_blocks(np.arange(array.shape[1]), array), array.shape)


def _from_disk(array: Any) -> Table:
    from corrsieve.tables.stored import file_behind, zarr_matrix
    from corrsieve.tables.unpacked import Unpacked

    if isinstance(array, np.memmap):
        matrix = file_behind(array)
    else:
        is_plain = array.ndim == 2 and array.dtype.kind in "biuf"
        matrix = Unpacked(zarr_matrix(array)) if is_plain else None
    return _from_array(np.asarray(array[...])) if matrix is None else Table.of(matrix)


def _from_mapping(columns: Mapping[Any, Any]) -> Table:
    import pandas as pd

    try:
        frame = pd.DataFrame(dict(columns))
    except ValueError as error:
        raise InputError(f"the mapping's values are not columns of one table: {error}") from None
    return from_pandas(frame)


def _from_anndata(data: Any) -> Table:
    matrix = data.X
    if matrix is None:
        raise InputError("this AnnData has no X: pass one of its layers")
    if hasattr(matrix, "to_memory"):  # A sparse matrix that is still in its file.
        matrix = matrix.to_memory()
    return replace(from_container(matrix), names=data.var_names, row_labels=data.obs_names)
