"""Regular delimited text as typed columns, by PyArrow, whose floats are correctly rounded."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv

from corrsieve.tables.blocks import Block, by_type
from corrsieve.tables.frames import arrow_blocks, is_arrow_number
from corrsieve.tables.text.cells import Kind
from corrsieve.tables.text.layout import Layout

_WIDE = 2000
_BLOCK_BYTES_PER_COLUMN = 20_000
_MOST_LABEL_COLUMNS = 16


class Grid(NamedTuple):
    n_rows: int
    numbers: list[Block]
    others: dict[int, Any]  # Position -> an Arrow column of text or dates.


def read_grid(
    text: bytes, offset: int, separator: str, decimal: str, layout: Layout
) -> Grid | None:
    """The columns of `text[offset:]`, or None unless every line has the layout's width."""
    gaps = {form for gap in layout.kinds.gap_texts for form in (gap, gap.lower(), gap.upper())}
    converting = csv.ConvertOptions(null_values=sorted(gaps), decimal_point=decimal)
    try:
        if layout.width >= _WIDE and (
            grid := _unrolled(text, offset, separator, converting, layout)
        ):
            return grid
        table = _read(memoryview(text)[offset:], separator, layout.width, converting)
    except pa.ArrowInvalid:
        return None
    return _sorted_out(table, np.arange(layout.width))


def _read(body: Any, separator: str, width: int, converting: Any) -> Any:
    # PyArrow pays for each column of each block, so wide tables need large blocks.
    block_size = min(max(1 << 20, width * _BLOCK_BYTES_PER_COLUMN), 1 << 30)
    reading = csv.ReadOptions(column_names=[""] * width, block_size=block_size)
    parsing = csv.ParseOptions(
        delimiter=separator, newlines_in_values=True, ignore_empty_lines=width > 1
    )
    # Arrow's threads may let go of their input late. If that is Python's memory and Python is
    # exiting by then, the process aborts, so they get a copy.
    copy = pa.allocate_buffer(len(body))
    memoryview(copy).cast("B")[:] = body
    return csv.read_csv(pa.BufferReader(copy), reading, parsing, converting)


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
    text: bytes, offset: int, separator: str, converting: Any, layout: Layout
) -> Grid | None:
    """Read the numbers of a wide table as one long column, which spares the cost per column."""
    mark, width = separator.encode(), layout.width
    rows = [row.cells for row in layout.first_rows if len(row.cells) == width]

    def labels_among(columns: range) -> int:
        is_text = [any(layout.kinds[row[i]] is Kind.TEXT for row in rows) for i in columns]
        return max((count + 1 for count, found in enumerate(is_text) if found), default=1)

    # A first and a last column are always read apart, so that no line of them is empty.
    before = labels_among(range(_MOST_LABEL_COLUMNS))
    after = labels_among(range(-1, -1 - _MOST_LABEL_COLUMNS, -1))
    edges, middles = [], []
    for line in filter(None, text[offset:].splitlines()):
        if line.count(mark) != width - 1:
            return None
        *opening, rest = line.split(mark, before)
        middle, *closing = rest.rsplit(mark, after)
        edges.append(mark.join(opening + closing))
        middles.append(middle.replace(mark, b"\n"))
    column = _read(b"\n".join([*middles, b""]), separator, 1, converting)
    shape = len(edges), width - before - after
    blocks = list(arrow_blocks(column))
    if not blocks or blocks[0][1].size != shape[0] * shape[1]:
        return None
    block = blocks[0][1].reshape(shape)
    if (
        block.dtype.kind == "f" and (np.abs(block) >= 2**53).any()
    ):  # Integers may have been rounded.
        return None
    edge = _read(b"\n".join([*edges, b""]), separator, before + after, converting)
    grid = _sorted_out(edge, np.r_[:before, width - after : width])
    grid.numbers.append((np.arange(before, width - after), block))
    return grid
