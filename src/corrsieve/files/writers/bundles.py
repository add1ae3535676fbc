"""Files that hold more than the matrix that was read: archives of arrays, and AnnData."""

import shutil
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import IO, Any, NamedTuple

import numpy as np

from corrsieve.errors import InputError
from corrsieve.files.formats.matrices import read_anndata
from corrsieve.files.opening import import_extra
from corrsieve.files.reading import InputFile
from corrsieve.files.writers.matrices import write_array
from corrsieve.tables.storage import held
from corrsieve.tables.table import Table

_PARTS_OF_SPARSE = {"format", "shape", "data", "indices", "indptr", "row", "col", "coords"}
_PARTS_OF_SPARSE |= {"offsets", "_is_array"}
_PARTS_OF_ANNDATA = ("obs", "var", "layers", "obsm", "varm", "obsp", "varp", "uns")


class Header(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype


def header_of(file: IO[bytes]) -> Header:
    """What the start of an ``.npy`` file says."""
    npy = np.lib.format
    read = npy.read_array_header_1_0 if npy.read_magic(file)[0] == 1 else npy.read_array_header_2_0
    shape, _, dtype = read(file)
    return Header(shape, dtype)


class Archive:
    """An ``.npz`` file or a Zarr group. `key` names the array that was read, or is None if sparse.

    Another array with an entry for each variable, such as their names, loses the same entries.
    """

    format = "npz"

    def __init__(self, source: InputFile, group: Any = None) -> None:
        self._source, self._axis = source, 0 if source.options.transpose else 1
        self._arrays: dict[str, Any] = {}
        if group is None:
            with self._zip() as archive:
                for name in archive.namelist():
                    with archive.open(name) as member:
                        header = header_of(member) if name.endswith(".npy") else None
                    self._arrays[name.removesuffix(".npy")] = header
        else:
            nodes = group.members(max_depth=None)
            self._arrays = {name: node for name, node in nodes if hasattr(node, "shape")}
        matrices = [
            name for name in self._arrays if len(self._shape(name)) == 2 and "/" not in name
        ]
        is_sparse = source.whole.is_sparse
        self.key = None if is_sparse else source.options.sheet or [*matrices, *self._arrays][0]
        self.dtype = None if self.key is None else self._arrays[self.key].dtype
        own = _PARTS_OF_SPARSE if self.key is None else {self.key}
        self.others = [name for name in self._arrays if name not in own]

    def aligned(self, shape: tuple[int, int]) -> dict[str, int]:
        """The other arrays that have an entry for each variable, with the axis of those."""
        width, found = shape[self._axis], {}
        for name in self.others:
            its = self._shape(name)
            axes = [axis for axis, length in enumerate(its) if length == width]
            if its == shape:
                found[name] = self._axis
            elif len(axes) == 1 and shape[0] != shape[1]:
                found[name] = axes[0]
            elif axes:
                raise InputError(
                    f"cannot tell whether the array {name!r} has an entry for each variable: "
                    f"save it in a file of its own"
                )
            if name in found and self._arrays[name].dtype.hasobject:
                raise InputError(
                    f"the array {name!r} has an entry for each variable, but holds pickled "
                    f"objects: save it again with a plain dtype, such as str"
                )
        return found

    def write(self, table: Table, kept: np.ndarray, file: IO[bytes]) -> None:
        """`table` is the kept part of the matrix, laid out as in the file."""
        shape = list(table.values.shape)
        shape[self._axis] = len(kept)
        aligned = self.aligned((shape[0], shape[1]))
        if self.key is None:
            from scipy.sparse import load_npz, save_npz

            save_npz(file, type(load_npz(self._source.file()))(table.values))
        mode: Any = "a" if self.key is None else "w"
        with zipfile.ZipFile(file, mode, zipfile.ZIP_DEFLATED) as archive:
            for name, header in self._arrays.items():
                if name == self.key or name in self.others:
                    suffix = "" if header is None else ".npy"
                    with archive.open(name + suffix, "w", force_zip64=True) as member:
                        if name == self.key:
                            write_array(table, member, "npy", self.dtype)
                        else:
                            self._copy(name + suffix, aligned.get(name), kept, member)

    def _copy(self, name: str, axis: int | None, kept: np.ndarray, member: IO[bytes]) -> None:
        if self._source.kind == "zarr":
            array = np.asarray(self._arrays[name.removesuffix(".npy")][...])
            array = np.array(array.tolist(), str) if array.dtype.kind == "T" else array
        else:
            with self._zip() as archive, archive.open(name) as original:
                if axis is None:  # As bytes, so that nothing is unpickled.
                    shutil.copyfileobj(original, member)
                    return
                array = np.lib.format.read_array(original)
        np.save(member, array if axis is None else array.compress(kept, axis), allow_pickle=False)

    def _shape(self, name: str) -> tuple[int, ...]:
        return getattr(self._arrays[name], "shape", ())

    @contextmanager
    def _zip(self) -> Iterator[zipfile.ZipFile]:
        with zipfile.ZipFile(self._source.file()) as archive:
            yield archive


class Annotated:
    """An AnnData, as ``.h5ad`` or Zarr. Its layers and annotations lose the same variables."""

    format, dtype = "h5ad", None

    def __init__(self, source: InputFile) -> None:
        self._source, self.key = source, source.options.sheet or "X"

    @cached_property
    def _data(self) -> Any:
        return read_anndata(self._source.file(), self._source.kind)

    @property
    def others(self) -> list[str]:
        parts = [part for part in _PARTS_OF_ANNDATA if any(getattr(self._data, part).keys())]
        return parts + ["raw"] * (self._data.raw is not None)

    def aligned(self, shape: tuple[int, int]) -> dict[str, int]:
        return {}

    def write(self, table: Table, kept: np.ndarray, file: IO[bytes]) -> None:
        import anndata

        data = self._data
        with warnings.catch_warnings(), anndata.settings.override(remove_unused_categories=False):
            warnings.filterwarnings("ignore", "(Variable|Observation) names are not unique")
            if self._source.options.transpose:
                data = data[kept].copy()
            elif self.key == "raw" and "raw" not in data.layers:  # It has variables of its own.
                data.raw = data.raw.to_adata()[:, kept].copy()
            else:
                data = data[:, kept].copy()
            _write_h5ad(data, file)


def write_anndata(table: Table, file: IO[bytes], dtype: Any) -> None:
    """A table with its names and row labels as ``.h5ad``, where a sparse one stays sparse."""
    values = held(table.values)
    values = values if dtype is None else values.astype(dtype.newbyteorder("="), copy=False)
    data = import_extra("anndata", "anndata").AnnData(values)
    data.var_names = [str(name) for name in table.numeric_names()]
    if table.row_labels is not None:
        data.obs_names = [str(label) for label in table.row_labels]
    _write_h5ad(data, file)


def _write_h5ad(data: Any, file: IO[bytes]) -> None:
    import anndata
    import h5py  # type: ignore[import-untyped]

    with (
        h5py.File(file, "w") as store,
        anndata.settings.override(allow_write_nullable_strings=True),
    ):
        anndata.io.write_elem(store, "/", data)
