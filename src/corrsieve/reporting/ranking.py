"""What the scores say: the overview of a table, and the ranking of its columns."""

from collections.abc import Mapping, Sequence

import numpy as np

from corrsieve.queries.redundancy import Redundancy
from corrsieve.reporting.summary import Column, Overview, Ranking, Score, Some
from corrsieve.tables import Table

_MOST_RANKED, _MOST_COPY_SETS, _MOST_NAMED = 200, 20, 12
_MOST_BINS = 36
_LOGARITHMIC_RATIO = 30


def overview_of(
    table: Table, scores: Redundancy, used: np.ndarray, skipped: Mapping[int, str]
) -> Overview:
    """`used` are the positions of the columns that take part, and `skipped` says why no others."""

    def some(positions: Sequence[int]) -> Some:
        return Some(len(positions), [Column.of(table, at) for at in positions[:_MOST_NAMED]])

    by_reason: dict[str, list[int]] = {}
    for position, reason in skipped.items():
        by_reason.setdefault(reason, []).append(position)
    copies = used[scores.copy_of[used] != used]
    originals, counts = np.unique(scores.copy_of[copies], return_counts=True)
    largest = originals[np.argsort(-counts, kind="stable")[:_MOST_COPY_SETS]].tolist()
    sets = [some([at, *copies[scores.copy_of[copies] == at].tolist()]) for at in largest]
    c2, floor = scores.c2[used], scores.noise_floor[used]
    most = scores.most_effective
    return Overview(
        n_rows=table.n_rows,
        n_columns=len(used) + len(skipped),
        n_used=len(used),
        effective_columns=float(len(used) / c2.mean()),
        effective_if_independent=float(len(used) / floor.mean()),
        effective_adjusted=float(len(used) / _adjusted(c2, floor).mean()),
        most_effective=most if scores.caveat else None,
        n_copies=len(copies),
        n_copy_sets=len(originals),
        copy_sets=sets,
        skipped={reason: some(positions) for reason, positions in by_reason.items()},
        notes=list(table.notes),
    )


def _adjusted(c2: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """The scores of `adjusted=True` without a second pass. With gaps these are only close."""
    unexplained = 1 - (floor - 1) / (len(c2) - 1)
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
