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
from corrsieve.tables.scratch import ScratchMatrix

_WIDE = 500
_BLOCK_BYTES_PER_COLUMN = 20_000
_MOST_LABEL_COLUMNS = 16


class Grid(NamedTuple):
    n_rows: int
    numbers: list[Block]
    others: dict[int, Any]  # Position -> an Arrow column of text or dates.
    # Of a long text: the positions of further numbers, and a matrix as wide as the grid with them.
    stored: tuple[np.ndarray, ScratchMatrix] | None = None


class Syntax(NamedTuple):
    separator: str
    decimal: str
    layout: Layout
    multiline: bool

    def read(self, pieces: list[Any], width: int, types: dict[int, Any] | None = None) -> Any:
        """An Arrow table of all the columns, or of those whose `types` are given."""
        texts = self.layout.kinds.gap_texts
        gaps = {form for gap in texts for form in (gap, gap.lower(), gap.upper())}
        converting = csv.ConvertOptions(null_values=sorted(gaps), decimal_point=self.decimal)
        names = [""] * width
        for position in types or ():
            names[position] = str(position)
        if types:
            converting.column_types = {str(position): kind for position, kind in types.items()}
            converting.include_columns = [*map(str, types)]
        # PyArrow pays for each column of each block, so wide tables need large blocks.
        block_size = min(max(1 << 20, width * _BLOCK_BYTES_PER_COLUMN), 1 << 30)
        threads = sum(map(len, pieces)) > block_size  # Each keeps some of the memory that it used.
        reading = csv.ReadOptions(use_threads=threads, block_size=block_size, column_names=names)
        parsing = csv.ParseOptions(
            delimiter=self.separator,
            newlines_in_values=self.multiline,
            ignore_empty_lines=width > 1,
        )
        return csv.read_csv(pa.BufferReader(_joined(pieces)), reading, parsing, converting)


def read_grid(text: bytes, offset: int, syntax: Syntax) -> Grid | None:
    """The columns of `text[offset:]`, or None unless every row has the layout's width."""
    separator, layout, read = syntax.separator, syntax.layout, syntax.read
    try:
        if layout.width >= _WIDE and (grid := _unrolled(text, offset, separator, layout, read)):
            return grid
        return sorted_out(read([memoryview(text)[offset:]], layout.width), np.arange(layout.width))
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


def sorted_out(table: Any, positions: np.ndarray) -> Grid:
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
    grid = sorted_out(read(edges, before + after), np.r_[:before, width - after : width])
    grid.numbers.append((np.arange(before, width - after), block))
    return grid if grid.n_rows == len(edges) else None


def _may_hold_rounded_integers(block: np.ndarray) -> bool:
    return bool(max(np.fmax.reduce(block, None), -np.fmin.reduce(block, None)) >= 2**53)
