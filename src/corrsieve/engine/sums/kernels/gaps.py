"""Sums of r² between two panels of columns that have gaps.

A panel holds unit columns, with 0 for gaps, and their products come from BLAS. What a column sums
to on the rows of a partner is its whole sum less the rows that the partner lacks, which are few.
A column that lacks most rows lists those that it has instead.
"""

from typing import Any, NamedTuple

import numpy as np

from corrsieve.simd.compiling import compiled, inlined
from corrsieve.simd.vectors import bits, load, splat, store, total, transpose_square, where

LANES = 32
_PLACES = np.arange(LANES, dtype=np.float64)
# r is right to about 1e-13 while this share of the squares that were added up is left.
_WELL_CONDITIONED = 0.005


class Panel(NamedTuple):
    """`units` and `present` have the rows of the table, and a multiple of LANES columns.

    `wholes` has each column's sum, sum of squares and count. Column i lists the rows
    `rows[starts[i]:starts[i + 1]]`, which are those that it has where `direct`, and else its gaps.
    """

    units: np.ndarray
    present: np.ndarray
    wholes: np.ndarray
    starts: np.ndarray
    rows: np.ndarray
    direct: np.ndarray
    shares: np.ndarray


@inlined
def _on_rows_of(owners: Panel, owner: int, panel: Panel, first: int, centre: float) -> Any:
    """For LANES columns from `first`, on the rows of `owner`: sums, means, spreads and counts.

    A spread that rounding may have spoilt is 0.
    """
    width = panel.units.shape[1]
    sums = squares = counts = splat(0.0, LANES)
    for entry in range(owners.starts[owner], owners.starts[owner + 1]):
        at = owners.rows[entry] * width + first
        values = load(panel.units, at, LANES, np.float64)
        sums += values
        squares += values * values
        counts += load(panel.present, at, LANES, np.float64)
    added = squares
    if not owners.direct[owner]:
        added = load(panel.wholes, width + first, LANES, np.float64)
        sums = load(panel.wholes, first, LANES, np.float64) - sums
        squares = added - squares
        counts = load(panel.wholes, 2 * width + first, LANES, np.float64) - counts
    means = centre * sums / counts
    spreads = squares - means * sums
    return sums, means, where(spreads > _WELL_CONDITIONED * added + 1e-100, spreads, 0.0), counts


@compiled(reorder=True, allocates=False)
def sum_panels(
    left: Panel,
    right: Panel,
    products: np.ndarray,
    rule: tuple[float, float, float, bool, bool],
    scratch: np.ndarray,
    totals: tuple[np.ndarray, np.ndarray],
    marks: np.ndarray,
) -> None:
    """Add each pair's r², times its partner's share, and its floor to the two rows of `totals`.

    `rule` is whether to centre, the fewest shared rows, the r² of a copy, whether to take off the
    floor, and whether the panels are the same. A pair that is a copy, or that is left out because
    its r is in doubt, gets a bit in `marks[0]` or `marks[1]`, which have a word for LANES pairs.
    """
    centre, min_overlap, copy_square, adjusted, same = rule
    height, width = products.shape
    size = height * width
    for first in range(0, height, LANES):
        for owner in range(width):
            sums, _, spreads, _ = _on_rows_of(right, owner, left, first, centre)
            store(scratch, owner * LANES + 2 * size, sums)
            store(scratch, (width + owner) * LANES + 2 * size, spreads)
        for plane in range(2):
            for owner in range(0, width, 8):
                for lane in range(0, LANES, 8):
                    start = 2 * size + (plane * width + owner) * LANES + lane
                    target = plane * size + (first + lane) * width + owner
                    transpose_square(scratch, start, LANES, scratch, target, width)
    for first in range(0, width, LANES):
        shares = load(right.shares, first, LANES, np.float64)
        places = load(_PLACES, 0, LANES, np.float64) + first
        right_squares = right_floors = splat(0.0, LANES)
        for owner in range(height):
            at = owner * width + first
            _, means, spreads, counts = _on_rows_of(left, owner, right, first, centre)
            spreads *= load(scratch, size + at, LANES, np.float64)
            covariances = load(products, at, LANES, np.float64)
            covariances -= means * load(scratch, at, LANES, np.float64)
            due = (counts >= min_overlap) & (places > (owner if same else -1))
            sure = due & (spreads > 0.0)
            squares = where(sure, covariances * covariances / spreads, 0.0)
            marks[0, owner, first // LANES] = bits(squares >= copy_square)
            marks[1, owner, first // LANES] = bits(due) & ~bits(sure)
            floors = where(sure, 1.0 / (counts - centre), 0.0)
            if adjusted:
                squares = where(floors < 1.0, (squares - floors) / (1.0 - floors), 0.0)
            right_squares += squares * left.shares[owner]
            right_floors += floors
            totals[0][0, owner] += total(squares * shares)
            totals[0][1, owner] += total(floors)
        for plane, more in enumerate((right_squares, right_floors)):
            at = plane * width + first
            store(totals[1], at, load(totals[1], at, LANES, np.float64) + more)
