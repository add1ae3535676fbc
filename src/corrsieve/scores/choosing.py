"""For each of many targets, the columns that are most correlated with it."""

import numpy as np

from corrsieve.runtime.threads import spans
from corrsieve.scores.greedy import Graph, Sifter
from corrsieve.scores.links import Linker
from corrsieve.search.candidates import BYTES_PER_PAIR, Candidates, stable_order
from corrsieve.search.capacity import require_room
from corrsieve.search.parts import Part

_GROWTH = 4
# Targets share one search for repeats while their candidates are no more than this.
_SHARED_COLUMNS = 2048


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


def _candidates(
    part: Part, targets: Part, count: int, ranker: Linker
) -> tuple[Candidates, np.ndarray, np.ndarray]:
    """The best pairs, target by target: with their targets, and their places for those."""
    best = ranker.strongest(targets, part, count)
    best = best[stable_order(best.left)]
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
