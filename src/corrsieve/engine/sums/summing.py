"""Each column's sum of r², by the cheapest means that fit in memory."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from corrsieve.engine.scope import Scope
from corrsieve.engine.screens.integers.packing import is_packed, packed_if_able
from corrsieve.engine.sums.pairwise import Group, judge_columns, sum_pairs
from corrsieve.engine.sums.tall import TallSummer, suits_tall
from corrsieve.engine.sums.wide import WideSummer
from corrsieve.engine.sums.work import Summer, Work
from corrsieve.engine.tuning import SummerName
from corrsieve.tables.source import numbered

# Up to here, exact products of all pairs cost less than a way through the rows.
_PACKED_COLUMNS_PER_ROW = 16
_STRETCH = 1 << 18


class Sums(NamedTuple):
    """`distinct` is Σ_j r_ij² / m_j, and `copies` is m. Entries with a verdict mean nothing."""

    verdicts: np.ndarray
    c2: np.ndarray
    distinct: np.ndarray
    floor: np.ndarray
    copies: np.ndarray
    first: np.ndarray


def sum_squares(work: Work) -> Sums:
    """Chromosomes are summed a few at a time, so that few arrays are as long as the table."""
    source, job = work.source, work.job
    stretches = Scope.of([source], job.window).stretches(min(_STRETCH, job.tuning.shard_width))
    if len(stretches) == 1:
        return _sum_stretch(work)
    sums = Sums(*(np.empty(len(source), kind) for kind in (np.int8, *[np.float64] * 4, np.intp)))
    for ids in stretches:
        [some] = numbered([source.pick(ids)])
        part = _sum_stretch(replace(work.stage(len(ids) / len(source)), source=some))
        for whole, values in zip(sums, part._replace(first=ids[part.first]), strict=True):
            whole[ids] = values
    return sums


def _sum_stretch(work: Work) -> Sums:
    width, scoring, n_rows = len(work.source), work.scoring, work.job.n_rows
    name = _cheapest(work)
    summer = _summer(name, work.stage(0.5))
    plain = np.zeros(width, bool) if summer is None else summer.plain
    verdicts = np.zeros(width, np.int8) if summer is None else summer.verdicts
    copies, first = (np.ones(width), np.arange(width)) if summer is None else summer.copies()
    rest = ~plain & (verdicts == 0)
    if rest.any():
        work = replace(work, source=packed_if_able([work.source], work.job)[0])
    if rest.any() and name in ("pairs", "tall"):
        verdicts[rest] = judge_columns(work.stage(0), np.flatnonzero(rest))
        rest &= verdicts == 0

    def pairs(*groups: tuple[np.ndarray, np.ndarray | None]) -> list[Group]:
        return [(np.flatnonzero(a), b if b is None else np.flatnonzero(b)) for a, b in groups]

    share = 1 if summer is None else 0.5
    totals = sum_pairs(work.stage(share), pairs((rest, None), (rest, plain)), np.ones(width))
    copies += totals.copies
    copied = copies > 1
    shares = np.array([np.ones(width), 1 / copies][: 1 + bool(copied.any())])
    # Every column has an r of 1 with itself.
    sums = shares + totals.squares
    if summer is not None:
        others = (shares * plain).sum(axis=1, keepdims=True) - shares
        sums += plain * scoring.excess(summer.sums(shares) - shares, others, n_rows)
    if rest.any() and copied.any():
        both = rest & copied
        again = pairs((both, None), (both, ~both & (verdicts == 0)), (rest & ~both, plain & copied))
        sums[1] -= sum_pairs(work.stage(0), again, 1 - shares[1]).squares
    work.scheduler.advance(share * (not rest.any()))
    floor = 1 + totals.floor + plain * (plain.sum() - 1) * scoring.floor(n_rows)
    distinct = np.maximum(sums[-1], 1) if work.adjusted or not rest.any() else sums[-1]
    first = np.minimum(first, totals.first)
    return Sums(verdicts, np.maximum(sums[0], 1), distinct, floor, copies, first)


def _cheapest(work: Work) -> SummerName:
    job, width = work.job, len(work.source)
    if job.window is not None or job.measure.proxy is not None or job.measure.has_categories:
        return "pairs"
    may_be_sparse = work.source.is_sparse and job.measure.stays_sparse
    if job.tuning.summer is not None and (may_be_sparse or job.tuning.summer != "sparse"):
        return job.tuning.summer
    if is_packed([work.source], job) and width <= _PACKED_COLUMNS_PER_ROW * job.n_rows:
        return "pairs"
    if may_be_sparse:
        from corrsieve.engine.sums.sparse import suits_sparse

        if suits_sparse(work):
            return "sparse"
    if width <= job.tuning.squarish * job.n_rows and suits_tall(work):
        return "tall"
    return "wide" if width > job.n_rows else "pairs"


def _summer(name: SummerName, work: Work) -> Summer | None:
    if name == "sparse":
        from corrsieve.engine.sums.sparse import SparseSummer

        return SparseSummer(work)
    return TallSummer(work) if name == "tall" else WideSummer(work) if name == "wide" else None
