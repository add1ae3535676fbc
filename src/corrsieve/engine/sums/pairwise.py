"""Sums of r² tile by tile: for columns with gaps, and where no Gram matrix fits in memory."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from corrsieve.engine.job import count_pairs
from corrsieve.engine.parts import Part
from corrsieve.engine.sums.tiles import BlockPairs, stays_sparse
from corrsieve.engine.sums.totals import COPY_SQUARE, Totals
from corrsieve.engine.sums.work import Measure, Work
from corrsieve.measures.moments import Moments
from corrsieve.measures.tiles import TILE, Columns
from corrsieve.runtime.threads import spans

# In ns: what is over before Numba could be imported, and what NumPy's tiles and a panel cost.
_SMALL_COST = 3e7
_PAIR_COST, _PRODUCT_COST, _PANEL_VALUE_COST = 80, 0.25, 15
_NARROWEST_BLOCK, _WIDEST_BLOCK = 160, 2560
_BLOCK_VALUES = 1 << 19
_TILE_ARRAYS = 20


def sum_pairs(
    work: Work, groups: list[tuple[np.ndarray, np.ndarray | None]], shares: np.ndarray
) -> Totals:
    """Total the pairs of each group: two sets of columns, or one set and None."""
    totals = Totals.none(len(work.part))
    groups = [group for group in groups if len(group[0]) and (group[1] is None or len(group[1]))]
    if not groups:
        return totals
    panelled = _panelled_width(work, groups)
    width, tile = panelled or _block_width(work), _block_width(work)
    add_up = _sum_panels if panelled else _sum_tile
    cuts: list[tuple[np.ndarray, ...]] = []
    adders: list[Any] = []
    for left, right in groups:
        sparse = (
            right is not None
            and work.part.is_sparse
            and stays_sparse(work.part.pick(right).matrix, work.measure)
        )
        most = min(tile, _BLOCK_VALUES // work.job.n_rows + 1) if sparse else width
        own = np.array_split(left, -(-len(left) // most))
        if right is None:
            cuts += [(first, later) for at, first in enumerate(own) for later in own[at + 1 :]]
            cuts += [(first,) for first in own]
        else:
            step = tile**2 // len(own[0])
            step = step if sparse else panelled or min(step, _fitting_columns(work))
            cuts += [(first, right[span]) for span in spans(len(right), step) for first in own]
        adders += [_sum_tile if sparse else add_up] * (len(cuts) - len(adders))
    # A lone task spreads its rows over the threads.
    measure = work.measure if len(cuts) == 1 else work.measure.alone()
    tasks = (
        partial(adder, [*map(work.part.pick, cut)], [shares[ids] for ids in cut], measure)
        for adder, cut in zip(adders, cuts, strict=True)
    )
    for cut, sides in zip(cuts, work.run(tasks, len(cuts), 64 * width), strict=True):
        for ids, side, partners in zip(cut, sides, cut[::-1], strict=True):
            totals.add(ids, side, partners)
    return totals


def _panelled_width(work: Work, groups: list[tuple[np.ndarray, np.ndarray | None]]) -> int:
    """How many columns a task of compiled code should take, or 0 where NumPy's tiles serve."""
    job, pairs = work.job, sum(count_pairs(*group) for group in groups)
    if job.method == "spearman" or work.measure.roots is not None:
        return 0
    columns = sum(len(side) for group in groups for side in group if side is not None)
    saved = pairs * (_PAIR_COST + _PRODUCT_COST * job.n_rows)
    fitting = int((0.7 * job.memory / job.team.size - 4e6) / (24 * job.n_rows)) - _NARROWEST_BLOCK
    cramped = fitting < 2 * _NARROWEST_BLOCK
    if cramped or saved < _SMALL_COST + _PANEL_VALUE_COST * job.n_rows * columns:
        return 0
    slots = job.team.size if work.cluster is None else work.cluster.slots
    even = int((pairs / 4 / slots) ** 0.5) if slots > 1 else fitting
    return min(max(even, 2 * _NARROWEST_BLOCK), fitting // 2, _WIDEST_BLOCK)


def correlate_all(work: Work, others: Part, columns: np.ndarray) -> np.ndarray:
    """The r, or NaN, of each of `others` with each of `columns`. All of them must vary."""
    width, r = _block_width(work), np.empty((len(others), len(columns)))
    step = min(width**2 // min(len(others), width), _fitting_columns(work))
    cuts = [
        (rows, span) for rows in spans(len(others), width) for span in spans(len(columns), step)
    ]

    def fill(rows: slice, span: slice) -> None:
        parts = [others.pick(np.arange(rows.start, rows.stop)), work.part.pick(columns[span])]
        r[rows, span] = BlockPairs(parts, work.measure.alone(), streamed=True).tile().r

    list(work.run((partial(fill, *cut) for cut in cuts), len(cuts)))
    return r


def judge_columns(work: Work, columns: np.ndarray) -> np.ndarray:
    """The verdict on each of `columns`."""
    width = _block_width(work)
    measure = work.measure if len(columns) <= width else work.measure.alone()
    tasks = (partial(_judge, part, measure) for part in work.blocks(columns, width))
    return np.concatenate([*work.run(tasks, -(-len(columns) // width))])


def verdicts_of(moments: Moments, measure: Measure) -> np.ndarray:
    """Only constant and empty columns have no score."""
    job = replace(measure.job, min_overlap=0, min_nonzero=0)
    return job.judge(moments.present, moments.nonzero, moments.squares > 0)


def _fitting_columns(work: Work) -> int:
    job, threads = work.job, work.job.team.size
    whole = job.method == "spearman" or work.measure.roots is not None or not work.part.is_stored
    rows = job.n_rows if whole else min(job.n_rows, 4096)
    return min(work.fitting(threads * (48 * rows + 400)), max(2 * TILE, _BLOCK_VALUES // rows))


def _block_width(work: Work) -> int:
    job, threads = work.job, work.job.team.size
    by_pairs = int((job.memory / 4 / threads / (8 * _TILE_ARRAYS)) ** 0.5)
    return max(1, min(TILE, _fitting_columns(work), by_pairs))


def _judge(part: Part, measure: Measure) -> np.ndarray:
    job = measure.job
    columns = Columns(part.prepared(job, streamed=True), slice(0, len(part)), 0, job, job.team)
    return verdicts_of(columns.moments, measure)


def _sum_panels(parts: list[Part], shares: list[np.ndarray], measure: Measure) -> list[Totals]:
    from corrsieve.engine.sums.panels import sum_by_panels

    pairs = BlockPairs(parts, measure, streamed=False)
    return sum_by_panels(pairs.matrices, shares, measure, pairs.check)


def _sum_tile(parts: list[Part], shares: list[np.ndarray], measure: Measure) -> list[Totals]:
    r, _, n = BlockPairs(parts, measure, streamed=True).tile()
    if len(parts) == 1:
        np.fill_diagonal(r, np.nan)
    defined = ~np.isnan(r)
    squares = np.where(defined, r * r, 0)
    copies, floor = squares >= COPY_SQUARE, defined / measure.freedom(n)
    squares = measure.excess(squares, defined, n)

    def side(turn: Callable[[Any], Any], partners: int) -> Totals:
        totals = Totals.none(len(turn(r)))
        totals.squares, totals.floor = turn(squares) @ shares[partners], turn(floor).sum(axis=1)
        if copies.any():
            totals.copies = turn(copies) @ shares[partners]
            found = turn(copies).any(axis=1)
            totals.first[found] = turn(copies).argmax(axis=1)[found]
        return totals

    return [side(np.asarray, -1), side(np.transpose, 0)][: len(parts)]
