"""Copy columns out of any matrix into contiguous float64 rows.

The kernels see bytes, and the number type is one of their arguments. So they compile once for all
types and layouts, at the cost of a branch that always goes the same way.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import from_dtype, types
from numba.extending import intrinsic

from corrsieve.simd.compiling import compiled, inlined
from corrsieve.simd.vectors import (
    I64,
    Vector,
    address,
    convert,
    joined_in_pairs,
    prefetch,
    store,
    total,
    transposed,
)

_PREFETCH_ROWS = 24
_TYPES = [np.dtype(code) for code in ("f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8")]


class Gatherer:
    """Reads one dense or sparse matrix."""

    def __init__(self, matrix: Any) -> None:
        if isinstance(matrix, np.ndarray):
            self._source = (*_untyped(matrix), matrix.itemsize)
            self._copy = _copy_dense
        else:
            self._source = (
                _untyped(matrix.indptr),
                _untyped(matrix.indices),
                _untyped(matrix.data),
            )
            self._copy = _copy_sparse

    def __call__(self, rows: slice, columns: np.ndarray, out: np.ndarray) -> None:
        """Write ascending `columns` to the rows of `out`, and fill those up with NaN."""
        top, height = int(rows.start), int(rows.stop - rows.start)
        self._copy(*self._source, top, height, columns.astype(np.int64), out)


def _untyped(array: np.ndarray) -> tuple[Any, ...]:
    """The bytes of an array's first element, the place of its type in `_TYPES`, and its strides."""
    first = np.asarray(array)[(slice(1),) * array.ndim].reshape(-1).view(np.uint8)
    first.flags.writeable = False
    return (
        first,
        _TYPES.index(np.dtype("u1") if array.dtype == bool else array.dtype),
        *array.strides,
    )


def _reader(count: int, lanes: int) -> Any:
    """Make `read(first, kind, start, step)`, for `count` runs of `lanes` neighbouring numbers.

    The runs begin `step` bytes apart. It returns a float64 vector for each column of their block,
    or the run itself if there is only one.
    """
    wanted = Vector(types.float64, max(count, lanes))
    result = types.UniTuple(wanted, min(count, lanes))

    def read(typing: Any, first: Any, kind: Any, start: Any, step: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            places = [builder.add(values[2], builder.mul(values[3], I64(n))) for n in range(count)]

            def read_as(dtype: Any) -> list[Any]:
                run = context.get_value_type(Vector(dtype, lanes))
                runs = [
                    builder.load(address(context, builder, first, values[0], place, run), align=1)
                    for place in places
                ]
                while runs[0].type.count < wanted.lanes:
                    runs = joined_in_pairs(builder, runs)
                stored = Vector(dtype, wanted.lanes)
                return [convert(context, builder, each, stored, wanted) for each in runs]

            runs = _by_type(builder, values[1], read_as)
            runs = transposed(builder, runs) if len(runs) > 1 else runs
            return context.make_tuple(builder, result, runs)

        return result(first, types.int64, types.int64, types.int64), emit

    return intrinsic(read)


def _by_type(builder: Any, kind: Any, emit: Callable[[Any], list[Any]]) -> list[Any]:
    """Emit a branch for each of `_TYPES`. Returns the vectors of the one that `kind` picks."""
    branches, after = [builder.append_basic_block() for _ in _TYPES], builder.append_basic_block()
    switch, results = builder.switch(kind, branches[0]), []
    for code, (dtype, branch) in enumerate(zip(_TYPES, branches, strict=True)):
        switch.add_case(I64(code), branch)
        builder.position_at_end(branch)
        results.append(emit(from_dtype(dtype)))
        builder.branch(after)
    builder.position_at_end(after)
    picked = [builder.phi(vector.type) for vector in results[0]]
    for branch, vectors in zip(branches, results, strict=True):
        for phi, vector in zip(picked, vectors, strict=True):
            phi.add_incoming(vector, branch)
    return picked


_read_one, _read_run = _reader(1, 1), _reader(1, 8)
_read_spaced, _read_square = _reader(8, 1), _reader(8, 8)


@compiled(allocates=False)
def _copy_dense(
    first: np.ndarray,
    kind: int,
    row_step: int,
    column_step: int,
    size: int,
    top: int,
    height: int,
    columns: np.ndarray,
    out: np.ndarray,
) -> None:
    width, whole = out.shape[1], height - height % 8
    if row_step == size:
        for slot in range(len(columns)):
            start = top * size + columns[slot] * column_step
            for row in range(0, whole, 8):
                store(out, slot * width + row, _read_run(first, kind, start + row * size, 0)[0])
    else:
        for row in range(0, whole, 8):
            slot = 0
            while slot < len(columns):
                start, at = (top + row) * row_step + columns[slot] * column_step, slot * width + row
                run = slot + 8 <= len(columns) and columns[slot + 7] - columns[slot] == 7
                if run and column_step == size:
                    for ahead in range(_PREFETCH_ROWS, _PREFETCH_ROWS + 8):
                        prefetch(first, start + ahead * row_step + 7 * size)
                    square = _read_square(first, kind, start, row_step)
                    for column in range(8):
                        store(out, at + column * width, square[column])
                    slot += 8
                else:
                    store(out, at, _read_spaced(first, kind, start, row_step)[0])
                    slot += 1
    for slot in range(len(columns)):
        start = top * row_step + columns[slot] * column_step
        for row in range(whole, height):
            out[slot, row] = total(_read_one(first, kind, start + row * row_step, 0)[0])
        for row in range(height, width):
            out[slot, row] = np.nan


@inlined
def _number(array: tuple, place: int) -> float:
    first, kind, step = array
    return total(_read_one(first, kind, place * step, 0)[0])


@inlined
def _index(array: tuple, place: int) -> int:
    return int(_number(array, place))


@compiled(allocates=False)
def _copy_sparse(
    starts: tuple,
    rows: tuple,
    values: tuple,
    top: int,
    height: int,
    columns: np.ndarray,
    out: np.ndarray,
) -> None:
    for slot in range(len(columns)):
        for row in range(out.shape[1]):
            out[slot, row] = 0.0 if row < height else np.nan
        entry, end = _index(starts, columns[slot]), _index(starts, columns[slot] + 1)
        beyond = end
        while top > 0 and entry < beyond:
            middle = (entry + beyond) // 2
            if _index(rows, middle) < top:
                entry = middle + 1
            else:
                beyond = middle
        for place in range(entry, end):
            offset = _index(rows, place) - top
            if offset >= height:
                break
            out[slot, offset] = _number(values, place)
