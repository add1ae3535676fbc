"""Category columns, as the numbers of their levels, beside a table's numeric columns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from corrsieve.tables.mapping import Some
from corrsieve.tables.storage import Matrix, held, is_sparse, is_stored
from corrsieve.tables.table import Table
from corrsieve.tables.views import pick


@dataclass(frozen=True, eq=False)
class _Beside:
    """Joins only the block that is read. `codes` count from 1, and 0 is a gap.

    `homes` are the columns' places among the `numbers`, and their complements among the `codes`.
    """

    numbers: Matrix
    codes: list[np.ndarray]
    homes: np.ndarray
    dtype = np.dtype(np.float64)
    has_address = False

    @property
    def shape(self) -> tuple[int, int]:
        return self.numbers.shape[0], len(self.homes)

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        return self.pick(rows, columns)

    def pick(self, rows: Some, columns: Some) -> np.ndarray:
        homes = self.homes[columns]
        block = np.empty((len(self.codes[0][rows]), len(homes)), order="F")
        if len(numeric := homes[homes >= 0]) and is_stored(self.numbers):
            block[:, homes >= 0] = pick(self.numbers, rows, numeric)
        elif len(numeric):
            values = held(self.numbers)
            values = values[rows, numeric] if isinstance(rows, slice) else values[:, numeric][rows]
            block[:, homes >= 0] = values.toarray() if is_sparse(values) else values
        for at in np.flatnonzero(homes < 0):
            block[:, at] = codes = self.codes[~homes[at]][rows]
            np.putmask(block[:, at], codes == 0, np.nan)
        return block


def with_codes(table: Table, codes: Mapping[int, np.ndarray]) -> Table:
    """The table with skipped columns among its values, by position. Their 0 is a gap."""
    if not codes:
        return table
    positions = np.concatenate([table.positions, list(codes)])
    order, levels = np.argsort(positions), np.zeros(table.width, np.intp)
    homes = np.concatenate([np.arange(len(table.positions)), ~np.arange(len(codes))])[order]
    levels[list(codes)] = [each.max(initial=0) for each in codes.values()]
    moved = np.flatnonzero(homes >= 0).tolist()
    return replace(
        table,
        values=_Beside(table.values, [*codes.values()], homes),
        positions=positions[order],
        skipped={position: why for position, why in table.skipped.items() if position not in codes},
        large_integers={moved[column]: exact for column, exact in table.large_integers.items()},
        levels=levels,
    )
