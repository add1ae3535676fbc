"""For each of many targets, the columns that are most correlated with it."""

import numpy as np

from corrsieve.engine.candidates import Candidates, stable_order
from corrsieve.queries.request import Request
from corrsieve.queries.selecting.directions import explained
from corrsieve.queries.selecting.greedy import Graph, Greedy
from corrsieve.queries.selecting.links import Linker, strongest
from corrsieve.runtime.threads import spans
from corrsieve.tables.source import Source

_GROWTH = 4


def choose_columns(
    request: Request, targets: Source, k: int, repeats: Linker | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each target's `k` best columns and their r, filled up with -1 and NaN where it has fewer.

    A column that `repeats` links to one that the target already has is passed over.
    """
    source, budget = request.sources[0], request.job.budget
    budget.require_pairs(k * len(targets))
    chosen, r = np.full((len(targets), k), -1), np.full((len(targets), k), np.nan)
    if repeats is None:
        best, owners, places = _candidates(request, targets, k)
        chosen[owners, places], r[owners, places] = best.right, best.r
        return chosen, r
    waiting, count = np.arange(len(targets)), k
    while len(waiting):
        count, unfinished = min(_GROWTH * count, len(source)), []
        step = max(1, budget.pairs(1 / 4) // count)
        for batch in (waiting[span] for span in spans(len(waiting), step)):
            best, owners, _ = _candidates(request, targets.pick(batch), count)
            edges = np.searchsorted(owners, np.arange(1, len(batch)))
            lists, values = np.split(best.right, edges), np.split(best.r, edges)
            for at, places in enumerate(_without_repeats(source, lists, k, repeats)):
                chosen[batch[at], : len(places)] = lists[at][places]
                r[batch[at], : len(places)] = values[at][places]
                if len(places) < k and len(lists[at]) == count < len(source):
                    unfinished.append(batch[at])
        waiting = np.array(unfinished, np.intp)
    return chosen, r


def _candidates(
    request: Request, targets: Source, count: int
) -> tuple[Candidates, np.ndarray, np.ndarray]:
    """The best pairs, target by target: with their targets, and their places for those."""
    best = strongest(request.scheduler, targets, request.sources[0], count, request.sign)
    best = best[stable_order(best.left)]
    return best, best.left, np.arange(len(best)) - np.searchsorted(best.left, best.left)


def _without_repeats(
    source: Source, lists: list[np.ndarray], k: int, repeats: Linker
) -> list[np.ndarray]:
    """For each list of columns, the places of the first `k` that repeat no earlier one of those."""
    columns = np.unique(np.concatenate(lists))
    if not len(columns):
        return lists
    if len(lists) == 1:
        places = np.argsort(lists[0])
        return [np.sort(places[Greedy(repeats, source.pick(columns), places).kept])[:k]]
    few = len(columns) <= repeats.scheduler.job.tuning.shared_columns
    listed = repeats.within(source.pick(columns)) if few else None
    if listed is None:
        halves = lists[: len(lists) // 2], lists[len(lists) // 2 :]
        return [places for half in halves for places in _without_repeats(source, half, k, repeats)]
    links = Candidates.join([listed[0], listed[0].turned()])
    links = explained(links, *[source.pick(columns)] * 2)
    graph = Graph(links.right, links.left, len(columns))
    return [graph.turns_kept(np.searchsorted(columns, each), k) for each in lists]
