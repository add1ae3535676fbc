"""Sums of r² over many pairs with gaps, by compiled code. Importing this imports Numba."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from corrsieve.engine.job import Job
from corrsieve.engine.sums.kernels.gaps import LANES, Panel, sum_panels
from corrsieve.engine.sums.totals import COPY_SQUARE, Totals
from corrsieve.engine.sums.work import Scoring
from corrsieve.measures.columns import Columns
from corrsieve.measures.moments import to_units
from corrsieve.runtime.threads import spans
from corrsieve.simd.arrays import aligned, padded
from corrsieve.tables.source import Source
from corrsieve.tables.storage import read_columns

_PANEL = 5 * LANES
_CHECKS_AT_ONCE = 1 << 16


def sum_by_panels(
    sources: Sequence[Source], shares: Sequence[np.ndarray], scoring: Scoring
) -> list[Totals]:
    """The totals of each source, over the pairs within the only one or between the two."""
    job, same = scoring.job, len(sources) == 1
    columns = Columns(sources, job.measure, job.team, job.budget.for_checks, compiled=True)
    matrices = [side.values for side in columns.sides]
    sides = [_panels(*side, job) for side in zip(matrices, shares, strict=True)]
    sums = [[np.zeros((2, len(panel.shares))) for panel in side] for side in sides]
    totals = [Totals.none(len(each)) for each in shares]
    scratch = aligned((2 * _PANEL * (_PANEL + LANES),), np.float64)
    doubtful: list[np.ndarray] = []
    rule = float(job.measure.centre), float(job.measure.min_overlap), COPY_SQUARE, scoring.adjusted

    def ends(left: np.ndarray, right: np.ndarray) -> Any:
        return (totals[0], left, right, shares[-1]), (totals[-1], right, left, shares[0])

    def settle() -> None:
        left, right = np.concatenate(doubtful, axis=1)
        doubtful.clear()
        r, n = columns.check(left, right + columns.width * (not same), compiled=True)
        for side, *pairs in ends(left, right):
            side.add_pairs(*pairs, r, n, scoring)

    waiting = 0
    for row, left in enumerate(sides[0]):
        for column, right in list(enumerate(sides[-1]))[row * same :]:
            products = left.units.T @ right.units
            marks = np.empty((2, len(products), len(right.shares) // LANES), "<u4")
            own = sums[0][row], sums[-1][column]
            sum_panels(left, right, products, (*rule, left is right), scratch, own, marks)
            if not marks.any():
                continue
            copies, doubts = (_marked(each, row, column) for each in marks)
            for side, *pairs in ends(*copies):
                side.add_copies(*pairs)
            doubtful.append(doubts)
            if (waiting := waiting + doubts.shape[1]) > _CHECKS_AT_ONCE:
                settle()
                waiting = 0
    if waiting:
        settle()
    for side, pieces in zip(totals, sums, strict=True):
        squares, floor = np.concatenate(pieces, axis=1)[:, : len(side.squares)]
        side.squares += squares
        side.floor += floor
    return totals


def _marked(words: np.ndarray, row: int, column: int) -> np.ndarray:
    """The left and the right columns of the pairs whose bits are set."""
    left, runs = np.nonzero(words)
    marked = np.unpackbits(words[left, runs].view(np.uint8), bitorder="little").view(bool)
    at, lanes = np.divmod(np.flatnonzero(marked), LANES)
    return np.array([left[at] + row * _PANEL, runs[at] * LANES + lanes + column * _PANEL])


def _panels(matrix: Any, shares: np.ndarray, job: Job) -> list[Panel]:
    """The columns that fill up the last panel have no rows."""
    panels, n_rows = [], job.n_rows
    for span in spans(len(shares), _PANEL):
        columns = read_columns(matrix, slice(0, n_rows), span)
        count, width = len(columns), padded(len(columns), LANES)
        present = np.zeros((width, n_rows), bool)
        present[:count] = np.isfinite(columns)
        moments = to_units(columns, job.measure.centre)
        units, wholes = aligned((n_rows, width), np.float64), np.zeros((4, width))
        units[:, :count], units[:, count:] = columns.T, 0
        wholes[:, :count] = (
            columns.sum(axis=1), np.vecdot(columns, columns), moments.present, shares[span]
        )  # fmt: skip
        direct = wholes[2] < n_rows / 2
        listed = np.flatnonzero(present == direct[:, None])
        starts = np.searchsorted(listed, np.arange(width + 1) * n_rows)
        rows, by_row = (listed % n_rows).astype(np.uint32), present.T.astype(np.uint8, order="C")
        panels.append(Panel(units, by_row, wholes, starts, rows, direct, wholes[3]))
    return panels
