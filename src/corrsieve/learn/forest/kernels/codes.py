"""Turns values into ranks once for a whole forest, and reads a node's ranks back."""

from typing import Any

import numpy as np

from corrsieve.learn.forest.kernels.parts import Codes, Rows, Scratch, Summary, as_array, pointer_at
from corrsieve.simd.compiling import compiled, inlined
from corrsieve.simd.vectors import prefetch

# A binary search for one row costs about as much as passing over this many entries.
_ENTRIES_PER_SEARCH = 16
_ROWS_TO_PREFETCH = 16


@compiled
def rank_whole_numbers(columns: Any, codes: Any, gap: Any, ranked: Any) -> None:
    """Rank, without sorting, each column of whole numbers that lie close together."""
    n_rows = columns.shape[1]
    table = np.empty(n_rows + 258, np.uint32)
    for column in range(len(columns)):
        values, out = columns[column], codes[column]
        # Gaps aside, the range is taken in integers, for which the loop is vectorised.
        low, high, odd = np.int64(2**31), np.int64(-(2**31)), 0
        for row in range(n_rows if values[-1] == np.floor(values[-1]) else 0):
            value = values[row] if values[row] == values[row] else values[-1]
            whole = np.int64(value if abs(value) < 2.0**31 else 0.0)
            low, high, odd = min(low, whole), max(high, whole), odd + (whole != value)
        levels = high - low + 1
        ranked[column] = odd == 0 and 0 < levels < len(table)
        if not ranked[column]:
            continue
        for level in range(levels + 1):
            table[level] = 0
        for row in range(n_rows):
            out[row] = values[row] - low if values[row] == values[row] else levels
        for row in range(n_rows):
            table[out[row]] = 1
        has_gaps, distinct = table[levels], 0
        for level in range(levels + 1):
            table[level], distinct = distinct, distinct + table[level]
        gap[column] = table[levels] if has_gaps else -1
        if table[levels] < levels:
            for row in range(n_rows):
                out[row] = table[out[row]]


@compiled
def rank_in_order(values: Any, order: Any, chosen: Any, codes: Any, gap: Any) -> None:
    """Rank sorted columns, in which gaps are infinite, into rows `chosen` of `codes`."""
    for column in range(len(chosen)):
        out, rank, last = codes[chosen[column]], -1, np.nan
        for row in order[column]:
            value = values[column, np.uintp(row)]
            rank += value != last
            out[np.uintp(row)], last = rank, value
        gap[chosen[column]] = rank if last == np.inf else -1


@compiled
def rank_entries(values: Any, order: Any, columns: Any, codes: Any, gap: Any) -> None:
    """Rank sorted entries, in which gaps are infinite, each within its own column."""
    ranks, last = np.full(len(gap), -1), np.full(len(gap), np.nan)
    for entry in order:
        column, value = columns[entry], values[entry]
        ranks[column] += value != last[column]
        codes[entry], last[column] = ranks[column], value
        gap[column] = ranks[column] if value == np.inf else -1


@inlined
def _take(source: Any, rows: Any, count: int, out: Any) -> None:
    for place in range(count):
        out[place] = source[rows[place]]


@inlined
def _take_codes(codes: Codes, start: int, rows: Any, count: int, out: Any) -> None:
    if codes.width == 1:
        _take(pointer_at(codes.data, start, np.uint8), rows, count, out)
    elif codes.width == 2:
        _take(pointer_at(codes.data, start, np.uint16), rows, count, out)
    else:
        _take(pointer_at(codes.data, start, np.int32), rows, count, out)


@inlined
def prefetch_codes(codes: Codes, column: int, rows: Any, size: int) -> None:
    """Start loading what a small node would otherwise spend most of its time waiting for."""
    first = codes.starts[column]
    prefetch(as_array(codes.gap), column)
    if codes.is_sparse:
        prefetch(as_array(codes.rows), first)
        prefetch(as_array(codes.rows), first + 16)
        prefetch(as_array(codes.data), first * codes.width)
    else:
        for place in range(min(size, _ROWS_TO_PREFETCH)):
            prefetch(as_array(codes.data), (first + rows[place]) * codes.width)


@inlined
def _find_entries(
    listed: Any, count: int, rows: Any, size: int, place_of: Any, start: int, scratch: Scratch
) -> int:
    """Put in `keys` which of a sparse column's entries the node has, and in `places` where."""
    found = 0
    if count < _ENTRIES_PER_SEARCH * size:
        for entry in range(count):
            place = place_of[listed[entry]] - start
            scratch.keys[found], scratch.places[found] = entry, place
            found += (place >= 0) & (place < size)
        return found
    for place in range(size):
        entry, span = 0, count
        while span > 1:
            half = span >> 1
            entry += half * (listed[entry + half] <= rows[place])
            span -= half
        scratch.keys[found], scratch.places[found] = entry, place
        found += listed[entry] == rows[place]
    return found


@inlined
def read_codes(
    codes: Codes, column: int, rows: Any, size: int, place_of: Any, start: int, scratch: Scratch
) -> int:
    """Put a node's codes for a column in `scratch.codes`, and count them.

    For sparse data these are the listed entries only, whose rows are at `scratch.places`.
    """
    first = codes.starts[column]
    if codes.is_sparse:
        listed, count = pointer_at(codes.rows, first, np.int32), codes.starts[column + 1] - first
        size = _find_entries(listed, count, rows, size, place_of, start, scratch)
        rows = scratch.keys
    _take_codes(codes, first, rows, size, scratch.codes)
    return size


@inlined
def stand_in_for_zeros(
    node: Rows, summary: Summary, count: int, zero: int, scratch: Scratch, out: Rows
) -> int:
    """Pack the listed rows, add a row (for each class) that sums the rest, and count them all."""
    lanes, extra = summary.lanes, max(summary.n_classes, 1)
    for label in range(extra):
        scratch.codes[count + label], out.labels[count + label] = zero, label
    for label in range(summary.n_classes):
        out.sums[count + label] = scratch.totals[label]
    if summary.n_classes:
        for entry in range(count):
            label, weight = node.labels[scratch.places[entry]], node.sums[scratch.places[entry]]
            out.labels[entry], out.sums[entry] = label, weight
            out.sums[count + label] -= weight
        return count + extra
    for lane in range(lanes):
        rest = 0.0 if lane else summary.weight
        for entry in range(count):
            value = node.sums[scratch.places[entry] * lanes + lane]
            out.sums[entry * lanes + lane] = value
            rest -= value
        out.sums[count * lanes + lane] = rest
    return count + 1
