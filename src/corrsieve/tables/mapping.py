"""Blocks copied out of a file through small windows, since mapped pages count as memory."""

import mmap
import os
from collections.abc import Iterator
from itertools import pairwise
from typing import IO, NamedTuple

import numpy as np

# A run of rows or of columns, or some of them in ascending order.
Some = slice | np.ndarray

_WINDOW_BYTES = 1 << 22
# The system maps such a page in one step, if all of it lies in the window.
LARGE_PAGE = 1 << 21


class Lines(NamedTuple):
    """Lines of numbers, which begin at `offset` and lie `line_bytes` apart."""

    offset: int
    line_bytes: int
    dtype: np.dtype

    def copy(self, file: IO[bytes], lines: Some, cells: Some, out: np.ndarray) -> None:
        """Fill `out` with some cells of some lines. Slices must have both of their ends."""
        size, end = self.dtype.itemsize, os.fstat(file.fileno()).st_size
        for across, left, width, own_cells in _windows(cells, _WINDOW_BYTES // size):
            most = max(1, _WINDOW_BYTES // self.line_bytes)
            for down, top, height, own_lines in _windows(lines, most):
                start = self.offset + top * self.line_bytes + left * size
                skipped = start % LARGE_PAGE
                length = skipped + (height - 1) * self.line_bytes + width * size
                length = max(length, min(length + -length % LARGE_PAGE, end - start + skipped))
                window = mmap.mmap(
                    file.fileno(), length, access=mmap.ACCESS_READ, offset=start - skipped
                )
                strides = self.line_bytes, size
                values = np.ndarray((height, width), self.dtype, window, skipped, strides)
                out[down, across] = values[own_lines][:, own_cells]
                del values, window


def _windows(some: Some, most: int) -> Iterator[tuple[slice, int, int, Some]]:
    """For each window: its places in `some`, its start, its length, and what is wanted of it."""
    if isinstance(some, slice):
        for start in range(some.start, some.stop, most):
            length, place = min(most, some.stop - start), start - some.start
            yield slice(place, place + length), start, length, slice(None)
        return
    for run in runs_of(some // most):
        start, length = int(some[run.start]), int(some[run.stop - 1] - some[run.start]) + 1
        is_whole = length == run.stop - run.start
        yield run, start, length, slice(None) if is_whole else some[run] - start


def runs_of(keys: np.ndarray) -> list[slice]:
    """The runs of equal keys."""
    edges = [0, *(np.flatnonzero(keys[1:] != keys[:-1]) + 1).tolist(), len(keys)]
    return [slice(*ends) for ends in pairwise(edges)] if len(keys) else []


def within(some: Some, length: int) -> Some:
    """A slice gets both of its ends."""
    if not isinstance(some, slice):
        return some
    start, stop, _ = some.indices(length)
    return slice(start, max(start, stop))


def count(some: Some) -> int:
    return some.stop - some.start if isinstance(some, slice) else len(some)
