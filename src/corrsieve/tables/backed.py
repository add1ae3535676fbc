"""AnnData's matrices that are still in their files, copied in runs to a scratch file."""

from itertools import pairwise
from typing import Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.runtime.threads import spans
from corrsieve.tables.blocks import plain_dtype
from corrsieve.tables.mapping import Lines, count, within
from corrsieve.tables.scratch import Scratch, ScratchMatrix, by_value, shared_part
from corrsieve.tables.sparse import canonical_csc
from corrsieve.tables.storage import StoredMatrix

_RUN_BYTES = 4_000_000
_RUN_ENTRIES = 500_000


def copy_dense(array: Any) -> StoredMatrix:
    """`array` is an HDF5 data set or a Zarr array."""
    (height, width), dtype = array.shape, plain_dtype(array.dtype)
    rows, columns = array.chunks or (1, width)
    cells = _RUN_BYTES // dtype.itemsize
    columns = min(width, columns * max(1, cells // (rows * columns)))
    rows *= max(1, cells // (rows * columns))
    matrix = ScratchMatrix((height, width), dtype)
    for down in spans(height, rows):
        for across in spans(width, columns):
            matrix.add(down.start, across.start, array[down, across].astype(dtype, copy=False))
    return matrix


class SparseScratch:
    """A sparse matrix in a scratch file, in tiles of compressed columns. Its blocks are dense."""

    has_address = False

    def __init__(self, group: Any) -> None:
        """`group` holds `data`, `indices` and `indptr`, as AnnData saves them."""
        from scipy.sparse import csr_array

        height, width = map(int, group.attrs["shape"])
        self.shape, self.dtype = (height, width), plain_dtype(group["data"].dtype)
        self._scratch, self._tiles = Scratch(), list[tuple[slice, slice, list[Lines]]]()
        by_rows, starts = group.attrs["encoding-type"] == "csr_matrix", group["indptr"][:]
        lines, length = self.shape if by_rows else self.shape[::-1]
        if len(starts) != lines + 1 or starts[0] or (starts[1:] < starts[:-1]).any():
            raise InputError("the sparse matrix is damaged (indptr): make or copy it again")
        edges = np.searchsorted(starts, np.arange(0, starts[-1], _RUN_ENTRIES))
        for first, stop in pairwise(np.union1d(edges, [lines]).tolist()):
            own = starts[first : stop + 1]
            entries = slice(int(own[0]), int(own[-1]))
            arrays = group["data"][entries], group["indices"][entries], own - own[0]
            run = csr_array(arrays, (stop - first, length))
            if by_rows:
                self._add(slice(first, stop), slice(0, width), canonical_csc(run))
            else:
                self._add(slice(0, height), slice(first, stop), canonical_csc(run.T))

    def __reduce__(self) -> tuple[Any, ...]:
        return by_value(self)

    @property
    def grain(self) -> tuple[int, int]:
        return self.shape[0], 1

    def _add(self, rows: slice, columns: slice, tile: Any) -> None:
        arrays = map(np.ascontiguousarray, (tile.indptr, tile.indices, tile.data))
        if tile.nnz:
            lines = [Lines(self._scratch.write(each), each.nbytes, each.dtype) for each in arrays]
            self._tiles.append((rows, columns, lines))

    def _entries(self, array: Lines, start: int, stop: int) -> np.ndarray:
        entries = np.empty((1, stop - start), array.dtype)
        array.copy(self._scratch.file, slice(0, 1), slice(start, stop), entries)
        return entries[0]

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        from scipy.sparse import csc_array

        wanted = within(rows, self.shape[0]), within(columns, self.shape[1])
        block = np.zeros((count(wanted[0]), count(wanted[1])), self.dtype, order="F")
        for tile_rows, tile_columns, (indptr, indices, data) in self._tiles:
            (down, own_rows), (across, own) = map(shared_part, wanted, (tile_rows, tile_columns))
            if count(down) and count(across):
                assert isinstance(own, slice)
                starts = self._entries(indptr, own.start, own.stop + 1)
                arrays = [
                    self._entries(each, *starts[[0, -1]].tolist()) for each in (data, indices)
                ]
                part = csc_array((*arrays, starts - starts[0]), (count(tile_rows), count(own)))
                is_whole = count(down) == count(tile_rows)
                block[down, across] = (part if is_whole else part[own_rows]).toarray()
        return block
