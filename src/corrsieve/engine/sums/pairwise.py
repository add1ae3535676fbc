"""Sums of r² tile by tile: for gaps, for windows, and where no Gram matrix fits in memory."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from corrsieve.engine.job import Job
from corrsieve.engine.scope import Scope
from corrsieve.engine.screens.blas import exact_tile, meets_any_sparsely
from corrsieve.engine.screens.integers.packing import (
    genotypes_of,
    is_packed,
    packed_width,
)
from corrsieve.engine.screens.sieve.layout import most_dense
from corrsieve.engine.sums.totals import COPY_SQUARE, Totals
from corrsieve.engine.sums.work import Scoring, Work
from corrsieve.measures.tiles import Block
from corrsieve.measures.verdicts import basic_verdicts
from corrsieve.tables.source import Source

# The pairs between two sets of columns, or within one set and None.
Group = tuple[np.ndarray, np.ndarray | None]

_NARROWEST_PANELS, _WIDEST_PANELS = 160, 2560
_BLOCK_VALUES = 1 << 19
_TILE_ARRAYS = 20


def sum_pairs(work: Work, groups: list[Group], shares: np.ndarray) -> Totals:
    """Total the pairs of each group."""
    source, job, totals = work.source, work.job, Totals.none(len(work.source))
    groups = [(a, b) for a, b in groups if len(a) > (b is None) and (b is None or len(b))]
    if not groups:
        return totals
    whole = Scope.of([source], job.window)
    scopes = [whole.over(*group) for group in groups]
    panelled, tile = _panelled_width(work, scopes), _tile_width(work)
    cuts: list[tuple[Any, list[np.ndarray]]] = []
    stripped = _stripped_width(work, scopes)
    for scope in scopes:
        if stripped:
            cuts += [(_sum_strips, piece.sides) for piece in scope.pieces(stripped, stripped)]
            continue
        sparse = source.is_sparse and scope.right is not None
        sparse = sparse and meets_any_sparsely(source.pick(scope.sides[-1]), job)
        own = min(tile, _BLOCK_VALUES // job.n_rows + 1) if sparse else panelled or tile
        step = tile**2 // min(own, len(scope.left))
        step = step if sparse else panelled or min(step, _fitting_columns(work))
        adder = _sum_panels if panelled and not sparse else _sum_tile
        cuts += [(adder, piece.sides) for piece in scope.pieces(own, step)]
    # A lone task spreads its rows over the threads.
    scoring = work.scoring if len(cuts) == 1 else work.scoring.alone()
    tasks = (
        partial(adder, [*map(source.pick, cut)], [shares[ids] for ids in cut], scoring)
        for adder, cut in cuts
    )
    results = work.scheduler.each(tasks, len(cuts), 64 * (stripped or panelled or tile))
    for (_, cut), sides in zip(cuts, results, strict=True):
        for ids, side, partners in zip(cut, sides, cut[::-1], strict=True):
            totals.add(ids, side, partners)
    return totals


def judge_columns(work: Work, columns: np.ndarray) -> np.ndarray:
    """The verdict on each of `columns`. Only constant and empty ones have no score."""
    if is_packed([work.source], work.job):
        counts, n_rows = genotypes_of(work.source).counts[columns], work.job.n_rows
        present = n_rows - counts[:, 3]
        varies = counts[:, :3].max(axis=1) < present
        present = n_rows * (present > 0) if work.job.measure.fills else present
        return basic_verdicts(present, varies, n_rows)
    width = _tile_width(work)
    job = work.job if len(columns) <= width else work.job.alone()
    tasks = (partial(_judge, source, job) for source in work.blocks(columns, width))
    return np.concatenate([*work.scheduler.each(tasks, -(-len(columns) // width))])


def _stripped_width(work: Work, scopes: list[Scope]) -> int:
    """How many columns a task of the integer route should take, or 0 where it does not serve."""
    job, width, tuning = work.job, len(work.source), work.job.tuning
    if not is_packed([work.source], job) or tuning.screen not in (None, "integers"):
        return 0
    if not tuning.screen and tuning.is_small(job.n_rows, width, sum(s.pairs for s in scopes)):
        return 0
    # It does not depend on the threads, so neither do the last bits of the sums.
    enough = int(min(max(width / 32, 1024), tuning.packed_bytes / job.n_rows / 2 + 1024))
    return min(enough, packed_width(job.alone()) // 2, tuning.block_width)


def _panelled_width(work: Work, scopes: list[Scope]) -> int:
    """How many columns a task of compiled code should take, or 0 where NumPy's tiles serve."""
    job, pairs, slots = work.job, sum(scope.pairs for scope in scopes), work.scheduler.slots
    if job.measure.reshapes or not job.measure.linear or job.window is not None:
        return 0
    room = 0.7 * job.alone().budget.total - 4e6
    fitting = int(room / (24 * job.n_rows)) - _NARROWEST_PANELS
    columns = sum(len(scope.ids) for scope in scopes)
    if fitting < 2 * _NARROWEST_PANELS or not job.tuning.suits_panels(job.n_rows, columns, pairs):
        return 0
    even = int((pairs / 4 / slots) ** 0.5) if slots > 1 else fitting
    most = min(fitting // 2, _WIDEST_PANELS, job.tuning.block_width)
    return min(max(even, 2 * _NARROWEST_PANELS), most)


def _fitting_columns(work: Work) -> int:
    job = work.job
    whole = job.measure.copy_bytes or not work.source.is_stored
    rows = job.n_rows if whole else min(job.n_rows, 4096)
    fitting = min(work.fitting(48 * rows + 400), most_dense([work.source], job) // 2)
    return min(fitting, max(2 * job.tuning.tile, _BLOCK_VALUES // rows))


def _tile_width(work: Work) -> int:
    job = work.job
    by_pairs = job.budget.side(_TILE_ARRAYS * job.team.size, share=1 / 4)
    return min(job.tuning.tile, _fitting_columns(work), by_pairs)


def _judge(source: Source, job: Job) -> np.ndarray:
    prepared = job.measure.prepare(source, job.team)
    moments = Block(prepared, slice(0, len(source)), job.measure, job.team, job.slab).moments
    return basic_verdicts(moments.present, moments.squares > 0, job.n_rows)


def _sum_panels(sources: list[Source], shares: list[np.ndarray], scoring: Scoring) -> list[Totals]:
    from corrsieve.engine.sums.panels import sum_by_panels

    return sum_by_panels(sources, shares, scoring)


def _sum_strips(sources: list[Source], shares: list[np.ndarray], scoring: Scoring) -> list[Totals]:
    from corrsieve.engine.sums.integers import sum_by_strips

    return sum_by_strips(sources, shares, scoring)


def _sum_tile(sources: list[Source], shares: list[np.ndarray], scoring: Scoring) -> list[Totals]:
    r, _, n = exact_tile(sources, scoring.job)
    if len(sources) == 1:
        np.fill_diagonal(r, np.nan)
    defined = ~np.isnan(r)
    squares = np.where(defined, r * r, 0)
    copies, floor = squares >= COPY_SQUARE, defined * scoring.floor(n)
    squares = scoring.excess(squares, defined, n)

    def side(turn: Callable[[Any], Any], partners: int) -> Totals:
        totals = Totals.none(len(turn(r)))
        totals.squares, totals.floor = turn(squares) @ shares[partners], turn(floor).sum(axis=1)
        if copies.any():
            totals.copies = turn(copies) @ shares[partners]
            found = turn(copies).any(axis=1)
            totals.first[found] = turn(copies).argmax(axis=1)[found]
        return totals

    return [side(np.asarray, -1), side(np.transpose, 0)][: len(sources)]
