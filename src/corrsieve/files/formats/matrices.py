"""Files that hold one matrix: NumPy, SciPy, Matrix Market, libsvm, AnnData and Zarr."""

import io
import math
import warnings
import zipfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.files.opening import import_extra
from corrsieve.files.options import ReadOptions
from corrsieve.tables import stored
from corrsieve.tables.backed import SparseScratch, copy_dense
from corrsieve.tables.containers import from_container
from corrsieve.tables.scratch import has_scratch_room
from corrsieve.tables.table import Table

_BYTES_PER_ENTRY = 32  # As it is read, and again in columns.
_BYTES_PER_LINE = 24  # A job keeps at least this for each row and column, even an empty one.
_BYTES_PER_NAME = 100
_SMALLER = "check its shape, and save it without its empty rows and columns or with fewer entries"
_ZARR_DESCRIPTIONS = ("zarr.json", ".zarray", ".zgroup")


def read_matrix(file: Any, kind: str, options: ReadOptions) -> Table:
    """`file` is a path, or a stream of the file's bytes."""
    try:
        return _READERS[kind](file, options)
    except ValueError as error:
        if "Python objects" in str(error) or "Object arrays" in str(error):
            raise InputError(
                "it holds pickled Python objects, which are unsafe to load: "
                "save the array again with a numeric dtype"
            ) from None
        raise


def require_room_for_sparse(shape: tuple[int, ...], entries: int, options: ReadOptions) -> None:
    options.require_room(
        _BYTES_PER_ENTRY * entries + _BYTES_PER_LINE * sum(shape),
        f"its {_spelled(shape)} matrix of {entries:,} entries",
        _SMALLER,
    )


def _spelled(shape: tuple[int, ...]) -> str:
    return " × ".join(f"{side:,}" for side in shape)


def _from_sparse(matrix: Any, options: ReadOptions) -> Table:
    require_room_for_sparse(matrix.shape, matrix.nnz, options)
    return from_container(matrix)


def _read_mtx(file: Any, options: ReadOptions) -> Table:
    from scipy.io import mminfo, mmread

    # SciPy's reader may seek in a stream as it lets go of it, so the header gets its own.
    head = file if isinstance(file, Path) else io.BytesIO(file.getvalue())
    n_rows, width, entries, layout, _, symmetry = mminfo(head)
    if layout == "array":
        options.require_room(8 * n_rows * width, f"its {_spelled((n_rows, width))} matrix")
    else:
        require_room_for_sparse((n_rows, width), entries * (1 + (symmetry != "general")), options)
    return from_container(mmread(file, spmatrix=False))


def _read_libsvm(file: Any, options: ReadOptions) -> Table:
    """The label, and then each feature under its number in the file."""
    from scipy.sparse import csr_array, hstack
    from sklearn.datasets import load_svmlight_file

    if isinstance(file, Path):
        options.require_room(4 * file.stat().st_size, "it", _SMALLER)
    features, labels = load_svmlight_file(file, zero_based=True)
    width = features.shape[1]
    options.require_room(_BYTES_PER_NAME * width, f"its features up to {width - 1:,}", _SMALLER)
    first = 0 if (features.indices == 0).any() else 1
    table = from_container(hstack([csr_array(labels[:, None]), features[:, first:]], format="csr"))
    return replace(table, names=["label", *map(str, range(first, width))])


def _read_npy(file: Any, options: ReadOptions) -> Table:
    if not isinstance(file, Path):
        return from_container(np.lib.format.read_array(file))
    mapped = np.lib.format.open_memmap(file, mode="r")
    matrix = stored.raw_matrix(mapped, file.resolve(), mapped.offset)
    if matrix is not None:
        return Table.of(matrix)
    options.require_room(2 * mapped.nbytes, f"its array of {_spelled(mapped.shape)}")
    return from_container(np.load(file))


def _read_npz(file: Any, options: ReadOptions) -> Table:
    key = options.sheet
    with np.lib.npyio.NpzFile(file) as archive:
        members = archive.zip.infolist() if archive.zip else []
        sizes = {member.filename: member.file_size for member in members}
        if "format" not in archive or "shape" not in archive:
            key = key or (archive.files[0] if len(archive) == 1 else None)
            matrices = (name for name in archive if _dimensions(archive, name) == 2)
            key = choose(key, archive.files, matrices, "array")
            options.require_room(sizes.get(f"{key}.npy", 0), f"its array {key!r}")
            return from_container(archive[key])
    if key is not None:
        raise InputError("it holds one sparse matrix: leave --key out")
    options.require_room(2 * sum(sizes.values()), "its sparse matrix", _SMALLER)
    from scipy.sparse import load_npz

    if not isinstance(file, Path):
        file.seek(0)
    return _from_sparse(load_npz(file), options)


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
        return anndata.read_zarr(open_zarr(file)) if kind == "zarr" else anndata.read_h5ad(file)


def _read_h5ad(file: Any, options: ReadOptions) -> Table:
    nodes: list[Any] = []
    with import_extra("h5py", "anndata").File(file, "r") as store:
        store.visititems(lambda _, node: nodes.append(node))
        if not options.has_room(_reading_bytes(nodes)):
            return _one_layer(store, nodes, options)
    return _from_layer(read_anndata(file), options)


def _reading_bytes(nodes: Iterable[Any]) -> int:
    """All these arrays are read, and a sparse matrix is then copied into columns."""
    sizes = [getattr(node, "nbytes", 0) for node in nodes]
    return sum(sizes) + 2 * max(sizes, default=0)


def _one_layer(store: Any, nodes: list[Any], options: ReadOptions) -> Table:
    """Read only what is needed of a large AnnData."""
    read = import_extra("anndata.io", "anndata").read_elem
    if store.attrs.get("encoding-type") != "anndata":
        advice = "save it again with a current version of anndata"
        options.require_room(_reading_bytes(nodes), "all its arrays", advice)
    layers = {name: (f"layers/{name}", "var") for name in store.get("layers", ())}
    if "raw/X" in store:
        layers.setdefault("raw", ("raw/X", "raw/var"))
    if options.sheet in (None, "X") and "X" in store:
        layer, variables = "X", "var"
    else:
        layer, variables = layers[choose(options.sheet, list(layers), layers, "layer")]
    table = _from_saved(store[layer], options)
    names, labels = (
        import_extra("pandas", "anndata").Index(read(frame[frame.attrs["_index"]]))
        for frame in (store[variables], store["obs"])
    )
    return replace(table, names=names, row_labels=labels)


def read_backed(data: Any, options: ReadOptions) -> Table:
    """An AnnData that was opened with `backed`."""
    if data.is_view or "X" not in data.file:
        return from_container(data)
    table = _from_saved(data.file["X"], options)
    return replace(table, names=data.var_names, row_labels=data.obs_names)


def _from_saved(node: Any, options: ReadOptions) -> Table:
    """A matrix as AnnData saves it. If it does not fit, it goes to a scratch file."""
    is_dense = hasattr(node, "shape")
    shape = tuple(map(int, node.shape if is_dense else node.attrs["shape"]))
    options.require_room(_BYTES_PER_NAME * sum(shape), f"the names of {_spelled(shape)}", _SMALLER)
    size = _reading_bytes([node] if is_dense else [node["data"], node["indices"]])
    if options.has_room(size):
        return from_container(import_extra("anndata.io", "anndata").read_elem(node))
    if not has_scratch_room(size / 2):
        options.require_room(size, f"its {_spelled(shape)} matrix", "set TMPDIR")
    return Table.of(copy_dense(node) if is_dense else SparseScratch(node))


def _from_layer(data: Any, options: ReadOptions) -> Table:
    layers = {name: (layer, data) for name, layer in data.layers.items() if name}
    if data.raw is not None:
        layers.setdefault("raw", (data.raw.X, data.raw))
    if options.sheet in (None, "X") and data.X is not None:
        matrix, owner = data.X, data
    else:
        matrix, owner = layers[choose(options.sheet, list(layers), layers, "layer")]
    return replace(from_container(matrix), names=owner.var_names, row_labels=data.obs_names)


def _read_zarr(path: Path, options: ReadOptions) -> Table:
    node = open_zarr(path)
    if node.attrs.get("encoding-type") == "anndata":
        nodes = [each for _, each in node.members(max_depth=None)]
        if not options.has_room(_reading_bytes(nodes)):
            return _one_layer(node, nodes, options)
        return _from_layer(read_anndata(path, "zarr"), options)
    if hasattr(node, "arrays"):
        arrays = dict(node.arrays())
        matrices = (name for name, array in arrays.items() if array.ndim == 2)
        node = arrays[choose(options.sheet, sorted(arrays), matrices, "array")]
    elif options.sheet is not None:
        raise InputError("it holds one array: leave --key out")
    at_once = math.prod(node.chunks) * node.dtype.itemsize if node.ndim == 2 else node.nbytes
    options.require_room(at_once, "it a chunk at a time", "save it as a matrix in smaller chunks")
    table = from_container(node)
    return table if node.nbytes > stored.LARGE_BYTES else table.load()


def open_zarr(path: Path) -> Any:
    """The array or group in a folder or a zip file, which may hold that folder."""
    zarr = import_extra("zarr", "zarr")
    if path.is_dir():
        return zarr.open(path.resolve(), mode="r")
    with zipfile.ZipFile(path) as archive:
        members = map(PurePosixPath, archive.namelist())
        roots = [member.parts[:-1] for member in members if member.name in _ZARR_DESCRIPTIONS]
    store = zarr.storage.ZipStore(path.resolve(), mode="r")
    return zarr.open(store, mode="r", path="/".join(min(roots, default=())))


_READERS = {
    "npy": _read_npy,
    "npz": _read_npz,
    "mtx": _read_mtx,
    "libsvm": _read_libsvm,
    "h5ad": _read_h5ad,
    "zarr": _read_zarr,
}
