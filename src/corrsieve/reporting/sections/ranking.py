"""What the scores say: the overview of a table, and the ranking of its columns."""

from collections.abc import Mapping

import numpy as np

from corrsieve.queries.redundancy import Redundancy
from corrsieve.reporting.summary import Column, Overview, Ranking, Score, Some
from corrsieve.tables import Table

_MOST_RANKED, _MOST_COPY_SETS = 200, 20
_MOST_BINS = 36
_LOGARITHMIC_RATIO = 30


def by_reason(skipped: Mapping[int, str]) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for position, reason in skipped.items():
        found.setdefault(reason, []).append(position)
    return found


def copy_sets(scores: Redundancy, used: np.ndarray) -> list[list[int]]:
    """The positions in each set of exact copies, the largest set first."""
    sets: dict[int, list[int]] = {}
    copies = used[scores.copy_of[used] != used]
    for copy, first in zip(copies.tolist(), scores.copy_of[copies].tolist(), strict=True):
        sets.setdefault(first, [first]).append(copy)
    return sorted(sets.values(), key=lambda members: (-len(members), members[0]))


def overview_of(
    table: Table, scores: Redundancy, used: np.ndarray, skipped: Mapping[int, str]
) -> Overview:
    """`used` are the positions of the columns that take part, and `skipped` says why no others."""
    sets = copy_sets(scores, used)
    c2, floor = scores.c2[used], scores.noise_floor[used]
    most = scores.most_effective
    return Overview(
        n_rows=scores.n_rows,
        n_columns=len(used) + len(skipped),
        n_used=len(used),
        effective_columns=float(len(used) / c2.mean()),
        effective_if_independent=float(len(used) / floor.mean()),
        effective_adjusted=float(len(used) / _adjusted(c2, floor).mean()),
        most_effective=most if scores.caveat else None,
        n_copies=sum(map(len, sets)) - len(sets),
        n_copy_sets=len(sets),
        copy_sets=[Some.of(table, members) for members in sets[:_MOST_COPY_SETS]],
        skipped={reason: Some.of(table, some) for reason, some in by_reason(skipped).items()},
        notes=list(table.notes),
    )


def _adjusted(c2: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """The scores of `adjusted=True` without a second pass. With gaps these are only close."""
    unexplained = 1 - (floor - 1) / max(len(c2) - 1, 1)
    return 1 + np.maximum(c2 - floor, 0) / np.where(unexplained > 1e-9, unexplained, np.inf)


def ranking_of(table: Table, scores: Redundancy, ranked: np.ndarray) -> Ranking:
    """`ranked` are the positions of the columns that take part, most redundant first."""
    c2, floor = scores.c2[ranked], float(scores.noise_floor[ranked].mean())
    low = min(float(c2.min()), floor)
    high = max(float(c2.max()), floor, 1.1 * low)
    logarithmic = high > _LOGARITHMIC_RATIO * low
    bins = int(np.clip(3 * len(c2) ** 0.5, 8, _MOST_BINS))
    edges = (np.geomspace if logarithmic else np.linspace)(low, high, bins + 1)
    counts = np.histogram(c2, edges)[0]
    first = ranked[:_MOST_RANKED]
    fields = first, scores.c2[first], scores.noise_floor[first], scores.copies[first] - 1
    listed = [
        Score(Column.of(table, position), *rest)
        for position, *rest in zip(*(field.tolist() for field in fields), strict=True)
    ]
    return Ranking(
        listed, float(np.median(c2)), floor, edges.tolist(), counts.tolist(), logarithmic
    )
