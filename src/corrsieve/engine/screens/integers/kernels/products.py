"""The signed r² of a group of columns with the 256 of a panel."""

from typing import Any

import numpy as np

from corrsieve.engine.screens.integers.kernels.layout import BLOCK, STEP, STRIP
from corrsieve.simd.arrays import aligned
from corrsieve.simd.compiling import compiled, inlined
from corrsieve.simd.vectors import load, splat, store, transpose_square, where

GROUP = 32
# The rows of a side's `facts`. The scale is signed, and is 1 / (present · the sum of squares about
# the mean) unless gaps are filled.
SUM, SQUARES, MISSING, MEAN, SIGN, SCALE = range(6)
# The layers of `sums`: products, what y loses to the gaps of x, and what x loses to those of y.
_XY, _LOST_Y, _LOST_Y_TWOS, _BOTH_GAPS, _LOST_X, _LOST_X_TWOS = range(6)
# So many values of at most 2 fit in a byte.
_RUN = 18 * STEP
_TURNED = STRIP + 16


def new_scratch() -> tuple[np.ndarray, ...]:
    """Sums, the same from the panel's side, each pair's signed r², and its rows."""
    # The spare room keeps rows and layers from falling on the same sets of the cache.
    sums, turned = aligned((6, GROUP + 1, STRIP), np.int32), aligned((2, STRIP, _TURNED), np.int32)
    return sums, turned, aligned((GROUP, STRIP), np.float64), aligned((GROUP, STRIP), np.float64)


@inlined
def _four(sums: np.ndarray, layer: int, at: int) -> Any:
    return load(sums, layer * (GROUP + 1) * STRIP + at, 4, np.float64)


@inlined
def _known(facts: np.ndarray, fact: int, at: int) -> Any:
    return load(facts, fact * STRIP + at, 4, np.float64)


@inlined
def _add_bytes(sums: np.ndarray, field: int, fields: Any) -> None:
    for byte in range(4):
        at = 16 * (4 * byte + field)
        store(sums, at, load(sums, at, 16, np.int32) + (fields >> 8 * byte & 255))


@compiled(allocates=False)
def _add_lists(
    lists: tuple, first: int, count: int, blocks: int, plane: np.ndarray, sums: np.ndarray
) -> None:
    """For `count` columns from `first` on, the sum of the plane's lines that their lists name.

    Fields that overflow into their neighbours are put right by taking those neighbours off again.
    """
    entries, starts = lists
    zero = splat(np.int32(0), 16)
    for block in range(blocks):
        lines = plane[block * (BLOCK + 1) * 16 :]
        for row in range(count):
            number = (first + row) * blocks + block
            stop = starts[number + 1]
            for at in range(0, STRIP * (block == 0), 16):
                store(sums[row], at, zero)
            for begin in range(starts[number], stop, _RUN):
                evens = high_evens = odds = high_odds = zero
                for step in range(begin, min(begin + _RUN, stop), STEP):
                    whole = odd = zero
                    for entry in range(STEP):
                        line = load(lines, 2 * entries[np.uint64(step + entry)], 16, np.int32)
                        whole += line
                        odd += line >> 2 & 0x33333333
                    even = whole - (odd << 2)
                    evens += even
                    odds += odd
                    high_evens += even >> 4 & 0x0F0F0F0F
                    high_odds += odd >> 4 & 0x0F0F0F0F
                _add_bytes(sums[row], 0, evens - (high_evens << 4))
                _add_bytes(sums[row], 1, odds - (high_odds << 4))
                _add_bytes(sums[row], 2, high_evens)
                _add_bytes(sums[row], 3, high_odds)


@compiled(allocates=False)
def _sum_group(
    left: tuple, right: tuple, first: int, count: int, is_new: bool, scratch: tuple
) -> None:
    """`is_new` says that the group is the first of its strip to meet this panel."""
    _, _, values, gaps, panels = left
    ids, _, _, other_gaps, other_panels = right
    sums, turned, planes = scratch[0], scratch[1], other_panels[0]
    blocks = -(-planes.shape[1] // (16 * (BLOCK + 1)))
    _add_lists(values, first, count, blocks, planes[0], sums[_XY])
    if len(planes) == 1:
        return
    for plane in range(3):
        _add_lists(gaps, first, count, blocks, planes[plane], sums[_LOST_Y + plane])
    for plane in range(2):
        if is_new:
            _add_lists(
                other_gaps,
                np.intp(0),
                len(ids),
                blocks,
                panels[first // STRIP, plane],
                turned[plane],
            )
        for column in range(0, STRIP, 8):
            for row in range(0, count, 8):
                at, to = column * _TURNED + first % STRIP + row, row * STRIP + column
                transpose_square(turned[plane], at, _TURNED, sums[_LOST_X + plane], to, STRIP)


@compiled(allocates=False)
def correlate_group(
    left: tuple, right: tuple, first: int, count: int, is_new: bool, rule: tuple, scratch: tuple
) -> None:
    """Fill the last two of `scratch` with r·|r|, or NaN, and with the number of rows used.

    Every product below is a whole number that float64 holds, unless means are filled in.
    """
    _sum_group(left, right, first, count, is_new, scratch)
    n_rows, least, fills = rule
    sums, x, y = scratch[0], left[1], right[1]
    for row in range(count):
        at = first + row
        x_sum, x_squares, x_present = x[SUM, at], x[SQUARES, at], n_rows - x[MISSING, at]
        x_mean, x_sign, x_scale = x[MEAN, at], x[SIGN, at], x[SCALE, at]
        for j in range(0, STRIP, 4):
            pair, n = row * STRIP + j, splat(n_rows, 4)
            xy, b = _four(sums, _XY, pair), _known(y, SUM, j)
            if right[4].shape[1] == 1:
                product = n * xy - x_sum * b
                square = product * abs(product) * x_scale * _known(y, SCALE, j)
            else:
                shared = x_present - _known(y, MISSING, j) + _four(sums, _BOTH_GAPS, pair)
                lost_x, lost_y = _four(sums, _LOST_X, pair), _four(sums, _LOST_Y, pair)
                a, b = x_sum - lost_x, b - lost_y
                if fills:
                    product = n * (xy - x_mean * b - _known(y, MEAN, j) * (a - shared * x_mean))
                    square = product * abs(product) * x_scale * _known(y, SCALE, j)
                else:
                    n = shared
                    aa = x_squares - lost_x - 2.0 * _four(sums, _LOST_X_TWOS, pair)
                    bb = _known(y, SQUARES, j) - lost_y - 2.0 * _four(sums, _LOST_Y_TWOS, pair)
                    product = (n * xy - a * b) * x_sign * _known(y, SIGN, j)
                    square = product * abs(product) / ((n * aa - a * a) * (n * bb - b * b))
                    square = where(n >= least, square, np.nan)
            store(scratch[2], pair, square)
            store(scratch[3], pair, n)
