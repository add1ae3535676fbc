"""The largest groups, and the heat map that shows them."""

from collections.abc import Callable
from string import ascii_uppercase
from typing import Any

import numpy as np

from corrsieve.queries.grouping.result import Groups
from corrsieve.queries.redundancy import tied_ranks
from corrsieve.queries.searching.pairs import Pairs
from corrsieve.queries.searching.searches import pairs_above
from corrsieve.queries.selecting.selection import Selection
from corrsieve.reporting.sections.listing import defined
from corrsieve.reporting.summary import Column, Group, Grouping, HeatMap
from corrsieve.tables import Table

_MOST_MAPPED, _MOST_GROUPS, _MOST_NAMED = 40, 10, 400
_FEW_DROPPED = 5000


def affordable(selections: list[Selection], least: float, width: int) -> Selection:
    """The one at the lowest threshold from `least` where few columns go, or else the highest."""
    most = max(_FEW_DROPPED, width // 10)
    fit = [s for s in selections if s.threshold >= least and (s.partner >= 0).sum() <= most]
    return min(fit, key=lambda each: each.threshold, default=selections[0])


def linked(table: Table, selection: Selection, options: dict[str, Any]) -> np.ndarray:
    """The columns that may be in a group. No two kept ones are linked, so they are not searched."""
    goes = ~selection.support[table.positions]
    dropped, kept = table.positions[goes], table.positions[~goes]
    if not (len(dropped) and len(kept)):
        return dropped
    sides = table.select(dropped), table.select(kept)
    links = pairs_above(sides[0], selection.threshold, against=sides[1], test="t", **options)
    return np.union1d(dropped, links.right)


def members_of(found: Groups | None) -> list[list[int]]:
    """Of each group of two or more, the largest first: its positions, the most central first."""
    if found is None:
        return []
    sizes = found.sizes[found.sizes > 1]
    grouped = np.flatnonzero((found.labels >= 0) & (found.labels < len(sizes)))
    order = grouped[np.lexsort([tied_ranks(-found.c2[grouped]), found.labels[grouped]])]
    return [members.tolist() for members in np.split(order, np.cumsum(sizes))[:-1]]


def grouping_of(
    table: Table,
    found: Groups | None,
    cut: float,
    ranked: np.ndarray,
    pairs_among: Callable[[np.ndarray], Pairs],
) -> Grouping:
    """`ranked` are the positions that were grouped, most redundant first."""
    shared, listed = members_of(found), []
    largest = shared[:_MOST_GROUPS]
    if found is not None and largest:
        facts = ascii_uppercase, largest, found.effective_columns, _summed_strengths(found)
        for label, members, worth, total in zip(*facts, strict=False):
            named, size = [Column.of(table, at) for at in members[:_MOST_NAMED]], len(members)
            mean = 2 * total / (size * (size - 1))
            listed.append(Group(label, named, float(worth), float(mean), size))
    positions, homes = _mapped(largest, ranked)
    r = np.eye(1) if len(positions) < 2 else _matrix(positions, pairs_among(positions))
    opposed = (r[homes.searchsorted(homes), np.arange(len(r))] < 0) & (homes < len(largest))
    order = np.lexsort([opposed, homes])
    heat_map = HeatMap(
        [Column.of(table, at) for at in positions[order]],
        [listed[home].label if home < len(listed) else None for home in homes[order]],
        [defined(row) for row in r[np.ix_(order, order)]],
    )
    return Grouping(len(ranked), cut, len(shared), listed, heat_map)


def _summed_strengths(found: Groups) -> np.ndarray:
    """Over each group's pairs. A merge of average linkage has the mean of those it joins."""
    labels, sizes = found.labels.tolist(), [1] * len(found.labels)
    totals = np.zeros(len(found))
    for left, right, distance, size in found.to_linkage(whole=False).tolist():
        labels.append(labels[int(left)])
        sizes.append(size)
        totals[labels[-1]] += sizes[int(left)] * sizes[int(right)] * (1 - distance)
    return totals


def _mapped(groups: list[list[int]], ranked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The map's columns and their groups. Groups share it, so that the largest cannot fill it."""
    turns = [
        (max(place - 1, 0) / len(members) ** 0.5, home, place, position)
        for home, members in enumerate(groups)
        for place, position in enumerate(members[:_MOST_MAPPED])
    ]
    others = ranked[~np.isin(ranked, np.concatenate([[], *groups]))][:_MOST_MAPPED].tolist()
    turns += [(np.inf, len(groups), *each) for each in enumerate(others)]
    homes, _, positions = np.array(sorted(turn[1:] for turn in sorted(turns)[:_MOST_MAPPED])).T
    return positions, homes


def _matrix(positions: np.ndarray, pairs: Pairs) -> np.ndarray:
    order = np.argsort(positions)
    left, right = (order[np.searchsorted(positions[order], e)] for e in (pairs.left, pairs.right))
    r = np.full((len(positions), len(positions)), np.nan)
    r[left, right] = r[right, left] = pairs.r
    np.fill_diagonal(r, 1)
    return r
