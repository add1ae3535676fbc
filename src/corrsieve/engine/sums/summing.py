"""Each column's sum of r², by the cheapest means that fit in memory."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from corrsieve.engine.parts import Part
from corrsieve.engine.sums.pairwise import judge_columns, sum_pairs
from corrsieve.engine.sums.tall import TallSummer, suits_tall
from corrsieve.engine.sums.wide import WideSummer
from corrsieve.engine.sums.work import Measure, Summer, Work
from corrsieve.runtime.cluster import Cluster
from corrsieve.runtime.progress import Progress

_SQUARISH = 1.7


class Sums(NamedTuple):
    """`distinct` is Σ_j r_ij² / m_j, and `copies` is m. Entries with a verdict mean nothing.

    `correlations` has the r of all columns without a verdict, if it was formed on the way.
    """

    verdicts: np.ndarray
    c2: np.ndarray
    distinct: np.ndarray
    floor: np.ndarray
    copies: np.ndarray
    first: np.ndarray
    correlations: np.ndarray | None


def sum_squares(part: Part, measure: Measure, client: Any, progress: bool | None) -> Sums:
    cluster, job = None if client is None else Cluster(client), measure.job
    if cluster is not None:
        job = job.on_worker(cluster.memory)
    with Progress("Scoring", progress) as bar:
        return _sum_squares(Work(part, replace(measure, job=job), cluster, bar.advance))


def _sum_squares(work: Work) -> Sums:
    width, measure, n_rows = len(work.part), work.measure, work.job.n_rows
    summer = _summer(work.stage(0.5))
    plain = np.zeros(width, bool) if summer is None else summer.plain
    verdicts = np.zeros(width, np.int8) if summer is None else summer.verdicts
    copies, first = (np.ones(width), np.arange(width)) if summer is None else summer.copies()
    rest = ~plain & (verdicts == 0)
    if rest.any() and (summer is None or isinstance(summer, TallSummer)):
        verdicts[rest] = judge_columns(work.stage(0), np.flatnonzero(rest))
        rest &= verdicts == 0

    def pairs(*groups: tuple[np.ndarray, np.ndarray | None]) -> list:
        return [(np.flatnonzero(a), b if b is None else np.flatnonzero(b)) for a, b in groups]

    totals = sum_pairs(work.stage(0.5), pairs((rest, None), (rest, plain)), np.ones(width))
    copies += totals.copies
    copied = copies > 1
    shares = np.array([np.ones(width), 1 / copies][: 1 + bool(copied.any())])
    # Every column has an r of 1 with itself.
    sums = shares + totals.squares
    if summer is not None:
        others = (shares * plain).sum(axis=1, keepdims=True) - shares
        sums += plain * measure.excess(summer.sums(shares) - shares, others, n_rows)
    if rest.any() and copied.any():
        both = rest & copied
        again = pairs((both, None), (both, ~both & (verdicts == 0)), (rest & ~both, plain & copied))
        sums[1] -= sum_pairs(work.stage(0), again, 1 - shares[1]).squares
    work.advance(0.5 * (not rest.any()))
    floor = 1 + totals.floor + plain * (plain.sum() - 1) / measure.freedom(n_rows)
    distinct = np.maximum(sums[-1], 1) if measure.adjusted or not rest.any() else sums[-1]
    whole = summer.correlations if isinstance(summer, TallSummer) and not rest.any() else None
    first = np.minimum(first, totals.first)
    return Sums(verdicts, np.maximum(sums[0], 1), distinct, floor, copies, first, whole)


def _summer(work: Work) -> Summer | None:
    width, n_rows = len(work.part), work.job.n_rows
    if work.part.is_sparse:
        from corrsieve.engine.sums.sparse import SparseSummer, suits_sparse

        if suits_sparse(work):
            return SparseSummer(work)
    # The way through the rows takes two products, which pays only where columns are many more.
    if width <= _SQUARISH * n_rows and suits_tall(work):
        return TallSummer(work)
    return WideSummer(work) if width > n_rows else None
