"""Files that hold one matrix: NumPy, SciPy, Matrix Market, AnnData and Zarr."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.files.opening import import_extra
from corrsieve.tables import stored
from corrsieve.tables.containers import from_container
from corrsieve.tables.table import Table


def read_matrix(file: Any, kind: str, key: str | None) -> Table:
    """`file` is a path, or a stream of the file's bytes. `key` picks one of several arrays."""
    if kind == "mtx":
        from scipy.io import mmread

        return from_container(mmread(file, spmatrix=False))
    if kind == "h5ad":
        return _from_layer(read_anndata(file), key)
    if kind == "zarr":
        return _read_zarr(file, key)
    try:
        return _read_npy(file) if kind == "npy" else _read_npz(file, key)
    except ValueError as error:
        if "Python objects" in str(error) or "Object arrays" in str(error):
            raise InputError(
                "it holds pickled Python objects, which are unsafe to load: "
                "save the array again with a numeric dtype"
            ) from None
        raise


def _read_npy(file: Any) -> Table:
    if not isinstance(file, Path):
        return from_container(np.lib.format.read_array(file))
    mapped = np.lib.format.open_memmap(file, mode="r")
    matrix = stored.raw_matrix(mapped, file.resolve(), mapped.offset)
    return from_container(np.load(file)) if matrix is None else Table.of(matrix)


def _read_npz(file: Any, key: str | None) -> Table:
    with np.lib.npyio.NpzFile(file) as archive:
        if "format" not in archive or "shape" not in archive:
            key = key or (archive.files[0] if len(archive) == 1 else None)
            matrices = (name for name in archive if _dimensions(archive, name) == 2)
            return from_container(archive[choose(key, archive.files, matrices, "array")])
    from scipy.sparse import load_npz

    if not isinstance(file, Path):
        file.seek(0)
    matrix = load_npz(file)
    if hasattr(matrix, "check_format"):  # Compiled code would follow a damaged index anywhere.
        matrix.check_format()
    return from_container(matrix)


def _dimensions(archive: Any, name: str) -> int:
    with archive.zip.open(f"{name}.npy") as member:
        header = np.lib.format
        old = header.read_magic(member) == (1, 0)
        return len(
            (header.read_array_header_1_0 if old else header.read_array_header_2_0)(member)[0]
        )


def choose(key: str | None, present: list[str], fitting: Iterable[str], what: str) -> str:
    """`key` if it is present, or else the only one that fits."""
    if key is None and len(only := list(fitting)) == 1:
        return only[0]
    if key is None or key not in present:
        problem = (
            f"cannot tell which {what} to read" if key is None else f"it has no {what} {key!r}"
        )
        option = "--sheet" if what == "sheet" else "--key"
        raise InputError(f"{problem}: give {option} with one of {present[:20]}")
    return key


def read_anndata(file: Any, kind: str = "h5ad") -> Any:
    anndata = import_extra("anndata", "anndata")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(Variable|Observation) names are not unique")
        return anndata.read_zarr(file) if kind == "zarr" else anndata.read_h5ad(file)


def _from_layer(data: Any, key: str | None) -> Table:
    if key not in (None, "X"):
        data.X = data.layers[choose(key, [name for name in data.layers if name], [], "layer")]
    return from_container(data)


def _read_zarr(path: Path, key: str | None) -> Table:
    node = import_extra("zarr", "zarr").open(path.resolve(), mode="r")
    if node.attrs.get("encoding-type") == "anndata":
        return _from_layer(read_anndata(path, "zarr"), key)
    if hasattr(node, "arrays"):
        arrays = dict(node.arrays())
        matrices = (name for name, array in arrays.items() if array.ndim == 2)
        node = arrays[choose(key, sorted(arrays), matrices, "array")]
    table = from_container(node)
    return table if node.nbytes > stored.LARGE_BYTES else table.load()
