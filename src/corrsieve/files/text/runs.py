"""A long text as a grid, read a run of lines at a time. Its numbers go to a scratch file."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from corrsieve.files.options import ReadOptions
from corrsieve.files.text.grid import Grid, Syntax, read_grid, sorted_out
from corrsieve.files.text.spooling import LongText
from corrsieve.runtime.memory import memory_budget
from corrsieve.tables.blocks import all_but, join, large_columns
from corrsieve.tables.scratch import ScratchMatrix
from corrsieve.tables.storage import held
from corrsieve.tables.table import Table
from corrsieve.tables.views import pick_columns

_RUNS_IN_A_BUDGET = 200
_SHORTEST_RUN, _LONGEST_RUN = 1 << 18, 1 << 24
_BYTES_PER_HELD_CELL = 150


def read_long_grid(
    text: LongText, offset: int, syntax: Syntax, options: ReadOptions
) -> Grid | None:
    """As `read_grid`. A column that is anywhere more than plain numbers is read again, whole."""
    size = memory_budget(options.max_memory) // _RUNS_IN_A_BUDGET
    size, width = min(max(size, _SHORTEST_RUN), _LONGEST_RUN), syntax.layout.width
    matrix = ScratchMatrix((0, width), np.dtype(bool))
    kinds: dict[int, set[Any]] = defaultdict(set)
    # For each column: whether any run had numbers, and numbers that were not whole.
    numeric, fractional = np.zeros((2, width), bool)
    for run in text.runs(offset, size, syntax.multiline):
        if (grid := read_grid(run, 0, syntax)) is None:
            return None
        for position, column in grid.others.items():
            kinds[position].add(column.type)
        for positions, block in grid.numbers:
            present = block.dtype.kind != "f" or ~np.isnan(block).all(axis=0)
            numeric[positions] |= present
            fractional[positions] |= present & (block.dtype.kind == "f")
            for place in large_columns(np.asarray(block)):
                kinds[int(positions[place])].add(pa.int64())
        _append(matrix, join(grid.numbers, (grid.n_rows, width)))
        options.require_room(
            _BYTES_PER_HELD_CELL * matrix.shape[0] * len(kinds),
            f"its {len(kinds):,} columns that hold more than plain numbers",
        )
    types = {p: _common_type(kinds[p], numeric[p], fractional[p]) for p in sorted(kinds)}
    positions, grid = np.array([*types], np.intp), Grid(matrix.shape[0], [], {})
    if types:
        runs = text.runs(offset, size, syntax.multiline)
        parts = [syntax.read([run], width, types) for run in runs]
        grid = sorted_out(pa.concat_tables(parts), positions)
    pa.default_memory_pool().release_unused()
    return grid._replace(stored=(np.delete(np.arange(width), positions), matrix))


def _append(matrix: ScratchMatrix, run: Table) -> None:
    values = np.zeros((run.n_rows, run.width), run.values.dtype)
    values[:, run.positions] = held(run.values)
    matrix.add(matrix.shape[0], 0, values)
    matrix.shape = matrix.shape[0] + run.n_rows, run.width
    if len(run.positions):
        matrix.dtype = np.result_type(matrix.dtype, values.dtype)


def _common_type(kinds: set[Any], numeric: bool, fractional: bool) -> Any:
    """The type that PyArrow would have found for the whole column."""
    if kinds == {pa.int64()}:
        return pa.float64() if fractional else pa.int64()
    return next(iter(kinds)) if len(kinds) == 1 and not numeric else pa.string()


def with_stored_columns(table: Table, grid: Grid) -> Table:
    """`table`, which has the grid's `numbers`, with the columns in the scratch file as well."""
    if grid.stored is None:
        return table
    positions, matrix = grid.stored
    for place, position in enumerate(table.positions.tolist()):
        matrix.add(0, position, held(table.values)[:, place : place + 1])
        matrix.dtype = np.result_type(matrix.dtype, table.values.dtype)
    positions = np.union1d(positions, table.positions)
    large = {
        int(positions.searchsorted(table.positions[place])): exact
        for place, exact in table.large_integers.items()
    }
    if matrix.dtype.kind == "f":
        for place in large_columns(held(table.values)):
            exact = np.ma.MaskedArray(held(table.values)[:, place], False)
            large[int(positions.searchsorted(table.positions[place]))] = exact
    return replace(
        table,
        values=pick_columns(matrix, positions),
        positions=positions,
        skipped=all_but(positions, table.width),
        large_integers=large,
    )
