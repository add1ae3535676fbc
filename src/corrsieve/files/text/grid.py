"""Regular delimited text as typed columns, by PyArrow, whose floats are correctly rounded."""

import io
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv

from corrsieve.files.text.cells import Kind
from corrsieve.files.text.layout import Layout
from corrsieve.tables.blocks import Block, by_type
from corrsieve.tables.frames import arrow_blocks, is_arrow_number

_WIDE = 500
_BLOCK_BYTES_PER_COLUMN = 20_000
_MOST_LABEL_COLUMNS = 16


class Grid(NamedTuple):
    n_rows: int
    numbers: list[Block]
    others: dict[int, Any]  # Position -> an Arrow column of text or dates.


def read_grid(
    text: bytes, offset: int, separator: str, decimal: str, layout: Layout, multiline: bool
) -> Grid | None:
    """The columns of `text[offset:]`, or None unless every row has the layout's width."""
    gaps = {form for gap in layout.kinds.gap_texts for form in (gap, gap.lower(), gap.upper())}
    converting = csv.ConvertOptions(null_values=sorted(gaps), decimal_point=decimal)

    def read(pieces: list[Any], width: int) -> Any:
        # PyArrow pays for each column of each block, so wide tables need large blocks.
        block_size = min(max(1 << 20, width * _BLOCK_BYTES_PER_COLUMN), 1 << 30)
        reading = csv.ReadOptions(column_names=[""] * width, block_size=block_size)
        parsing = csv.ParseOptions(
            delimiter=separator, newlines_in_values=multiline, ignore_empty_lines=width > 1
        )
        return csv.read_csv(pa.BufferReader(_joined(pieces)), reading, parsing, converting)

    try:
        if layout.width >= _WIDE and (grid := _unrolled(text, offset, separator, layout, read)):
            return grid
        return _sorted_out(read([memoryview(text)[offset:]], layout.width), np.arange(layout.width))
    except pa.ArrowInvalid:
        return None


def _joined(pieces: list[Any]) -> Any:
    # Arrow's threads may let go of their input late. If that is Python's memory and Python is
    # exiting by then, the process aborts, so they get memory of their own.
    buffer = pa.allocate_buffer(sum(map(len, pieces)))
    view, start = memoryview(buffer).cast("B"), 0
    for piece in pieces:
        view[start : start + len(piece)] = piece
        start += len(piece)
    return buffer


def _sorted_out(table: Any, positions: np.ndarray) -> Grid:
    numbers = [(positions[places], block) for places, block in arrow_blocks(table)]
    others = {
        int(positions[place]): table.column(place)
        for kind, places in by_type(table.schema.types)
        if not is_arrow_number(kind)
        for place in places.tolist()
    }
    return Grid(table.num_rows, numbers, others)


def _unrolled(
    text: bytes, offset: int, separator: str, layout: Layout, read: Callable[[list[Any], int], Any]
) -> Grid | None:
    """Read the numbers of a wide table as one long column, which spares the cost per column."""
    mark, width = separator.encode(), layout.width
    rows = [row.cells for row in layout.first_rows[:5] if len(row.cells) == width]

    def labels_among(columns: range) -> int:
        is_text = [any(layout.kinds[row[i]] is Kind.TEXT for row in rows) for i in columns]
        return max((count + 1 for count, found in enumerate(is_text) if found), default=1)

    # The first and the last column are always read apart, so that no line of them is empty.
    before = labels_among(range(_MOST_LABEL_COLUMNS))
    after = labels_among(range(-1, -1 - _MOST_LABEL_COLUMNS, -1))
    lines = io.BytesIO(text)
    lines.seek(offset)
    edges: list[bytes] = []
    middles: list[bytes] = []
    for line in lines:
        if line.count(mark) != width - 1:
            if line.isspace():
                continue
            return None
        *opening, rest = line.split(mark, before)
        middle, *closing = rest.rsplit(mark, after)
        edges.append(mark.join(opening + closing))
        middles += middle.replace(mark, b"\n"), b"\n"
    blocks = list(arrow_blocks(read(middles, 1)))
    shape = len(edges), width - before - after
    if not blocks or blocks[0][1].size != shape[0] * shape[1]:
        return None
    block = blocks[0][1].reshape(shape)
    if block.dtype.kind == "f" and _may_hold_rounded_integers(block):
        return None
    grid = _sorted_out(read(edges, before + after), np.r_[:before, width - after : width])
    grid.numbers.append((np.arange(before, width - after), block))
    return grid if grid.n_rows == len(edges) else None


def _may_hold_rounded_integers(block: np.ndarray) -> bool:
    return bool(max(np.fmax.reduce(block, None), -np.fmin.reduce(block, None)) >= 2**53)
