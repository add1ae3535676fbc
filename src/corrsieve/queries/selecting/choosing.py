"""For each of many targets, the columns that are most correlated with it."""

from dataclasses import replace

import numpy as np

from corrsieve.engine.candidates import BYTES_PER_PAIR, Candidates, stable_order
from corrsieve.engine.collectors import THRESHOLD_TOLERANCE
from corrsieve.engine.parts import Part
from corrsieve.engine.sums.pairwise import correlate_all, judge_columns
from corrsieve.engine.sums.work import Measure, Work
from corrsieve.measures.formulas import strength_of
from corrsieve.queries.capacity import require_room
from corrsieve.queries.selecting.greedy import Graph, Sifter
from corrsieve.queries.selecting.links import Linker, unseen
from corrsieve.queries.selecting.shortlist import shortlist
from corrsieve.runtime.threads import spans

_GROWTH = 4
# Targets share one search for repeats while their candidates are no more than this.
_SHARED_COLUMNS = 2048
# In ns: a search, a candidate in it, a pair in a sweep, and a value or a product in either.
_SEARCH_COST, _CANDIDATE_COST, _PAIR_COST, _VALUE_COST, _PRODUCT_COST = 1e6, 3000, 6, 8, 0.04
_SWEEP_BYTES, _SWEPT_TARGETS = 40, 512


def choose_columns(
    part: Part, targets: Part, k: int, ranker: Linker, repeats: Linker | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each target's `k` best columns and their r, filled up with -1 and NaN where it has fewer.

    A column that `repeats` links to one that the target already has is passed over.
    """
    require_room(k * len(targets), ranker.job)
    chosen, r = np.full((len(targets), k), -1), np.full((len(targets), k), np.nan)
    if repeats is None:
        best, owners, places = _candidates(part, targets, k, ranker)
        chosen[owners, places], r[owners, places] = best.right, best.r
        return chosen, r
    waiting, count = np.arange(len(targets)), k
    while len(waiting):
        count, unfinished = min(_GROWTH * count, len(part)), []
        if count > _GROWTH * k and _suits_sweep(part, len(waiting), k, count):
            step = int(
                np.clip(ranker.job.memory / 2 / (_SWEEP_BYTES * len(part)), 1, _SWEPT_TARGETS)
            )
            for batch in (waiting[span] for span in spans(len(waiting), step)):
                chosen[batch], r[batch] = _sweep(part, targets.pick(batch), k, ranker, repeats)
            break
        step = max(1, ranker.job.memory // (4 * BYTES_PER_PAIR * count))
        for batch in (waiting[span] for span in spans(len(waiting), step)):
            best, owners, _ = _candidates(part, targets.pick(batch), count, ranker)
            edges = np.searchsorted(owners, np.arange(1, len(batch)))
            lists, values = np.split(best.right, edges), np.split(best.r, edges)
            for at, places in enumerate(_without_repeats(part, lists, k, repeats)):
                chosen[batch[at], : len(places)] = lists[at][places]
                r[batch[at], : len(places)] = values[at][places]
                if len(places) < k and len(lists[at]) == count < len(part):
                    unfinished.append(batch[at])
        waiting = np.array(unfinished, np.intp)
    return chosen, r


def _suits_sweep(part: Part, n_targets: int, k: int, count: int) -> bool:
    """Whether sweeping costs less than `count` candidates each, and the more that may follow."""
    n_rows = part.matrix.shape[0]
    each = _SEARCH_COST + count * (_CANDIDATE_COST + _VALUE_COST * n_rows)
    column = _VALUE_COST * n_rows + n_targets * (_PAIR_COST + _PRODUCT_COST * n_rows)
    return bool(k * len(part) * column < 3 * n_targets * each)


def _sweep(
    part: Part, targets: Part, k: int, ranker: Linker, repeats: Linker
) -> tuple[np.ndarray, np.ndarray]:
    """Where most columns are repeats: a target takes its best, and strikes out its repeats."""
    work = Work(part, Measure(ranker.job), None, unseen)
    usable = np.flatnonzero(judge_columns(work, np.arange(len(part))) == 0)
    found = correlate_all(work, targets, usable)
    strengths = np.nan_to_num(strength_of(found, ranker.sign).round(12), copy=False, nan=-np.inf)
    chosen, r = np.full((len(targets), k), -1), np.full((len(targets), k), np.nan)
    for place in range(k):
        best = strengths.argmax(axis=1)
        served = np.flatnonzero(strengths[np.arange(len(best)), best] > -np.inf)
        best = best[served]
        chosen[served, place], r[served, place] = usable[best], found[served, best]
        if not len(served) or place == k - 1:
            break
        distinct, homes = np.unique(best, return_inverse=True)
        struck = np.abs(correlate_all(work, part.pick(usable[distinct]), usable))
        struck = struck >= repeats.threshold - THRESHOLD_TOLERANCE
        for target, home in zip(served, homes, strict=True):
            np.putmask(strengths[target], struck[home], -np.inf)
        strengths[served, best] = -np.inf
    return chosen, r.clip(-1, 1)


def _candidates(
    part: Part, targets: Part, count: int, ranker: Linker
) -> tuple[Candidates, np.ndarray, np.ndarray]:
    """The best pairs, target by target: with their targets, and their places for those."""
    columns = shortlist(part, targets, count, ranker)
    best = ranker.strongest(targets, part.pick(columns), count)
    best = replace(best, right=columns[best.right])[stable_order(best.left)]
    return best, best.left, np.arange(len(best)) - np.searchsorted(best.left, best.left)


def _without_repeats(
    part: Part, lists: list[np.ndarray], k: int, repeats: Linker
) -> list[np.ndarray]:
    """For each list of columns, the places of the first `k` that repeat no earlier one of those."""
    columns = np.unique(np.concatenate(lists))
    if not len(columns):
        return lists
    if len(lists) == 1:
        places = np.argsort(lists[0])
        return [np.sort(places[Sifter(repeats, part.pick(columns), places).kept])[:k]]
    listed = repeats.within(part.pick(columns)) if len(columns) <= _SHARED_COLUMNS else None
    if listed is None:
        halves = lists[: len(lists) // 2], lists[len(lists) // 2 :]
        return [places for half in halves for places in _without_repeats(part, half, k, repeats)]
    links = Candidates.join([listed[0], listed[0].turned()])
    graph = Graph(links.left, links.right, len(columns))
    return [graph.turns_kept(np.searchsorted(columns, each), k) for each in lists]
