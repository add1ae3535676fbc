"""Groups among the most redundant columns, and the heat map that shows them."""

from math import ceil
from string import ascii_uppercase

import numpy as np
from scipy.cluster.hierarchy import fcluster, leaves_list, linkage

from corrsieve.measures.significance import unweighted_freedom
from corrsieve.queries.searching.pairs import Pairs
from corrsieve.reporting.listing import defined
from corrsieve.reporting.summary import SIGNIFICANCE, Column, Group, Grouping, HeatMap
from corrsieve.tables import Table

_MOST_CLUSTERED, _MOST_FROM_PAIRS = 400, 150
_MOST_MAPPED, _MOST_GROUPS = 40, 10
_LOWEST_CUT, _HIGHEST_CUT = 0.5, 0.99


def columns_to_cluster(ranked: np.ndarray, strongest: Pairs) -> np.ndarray:
    """The first of `ranked`, and the columns of the strongest pairs, in the order of `ranked`.

    In a wide table the most redundant columns may all be one group. The pairs bring in others.
    """
    paired = dict.fromkeys(np.column_stack([strongest.left, strongest.right]).ravel().tolist())
    chosen = np.isin(ranked, list(paired)[:_MOST_FROM_PAIRS])
    chosen[np.flatnonzero(~chosen)[: _MOST_CLUSTERED - chosen.sum()]] = True
    return ranked[chosen]


def find_groups(table: Table, positions: np.ndarray, among: Pairs, searched: int) -> Grouping:
    """`positions` are the most redundant first, and `among` has every defined pair of them.

    They were chosen from a table of `searched` pairs, which sets what chance could do.
    """
    r = _matrix(positions, among)
    strength = np.nan_to_num(np.abs(r))
    tree = linkage(1 - strength[np.triu_indices(len(r), 1)], "average")
    cut = _cut(among, searched)
    clusters = fcluster(tree, 1 - cut + 1e-12, "distance")
    found = [np.flatnonzero(clusters == label) for label in dict.fromkeys(clusters.tolist())]
    found = sorted((members for members in found if len(members) > 1), key=len, reverse=True)
    groups = dict(zip(ascii_uppercase, found[:_MOST_GROUPS], strict=False))

    def columns(places: np.ndarray) -> list[Column]:
        return [Column.of(table, position) for position in positions[places].tolist()]

    def describe(label: str, members: np.ndarray) -> Group:
        block, size = strength[np.ix_(members, members)], len(members)
        effective, mean = size**2 / (block**2).sum(), (block.sum() - size) / (size * (size - 1))
        return Group(label, columns(members), float(effective), float(mean))

    mapped = _mapped(list(groups.values()), r, np.argsort(leaves_list(tree)))
    labels = {place: label for label, members in groups.items() for place in members.tolist()}
    cells = [defined(row) for row in r[np.ix_(mapped, mapped)]]
    heat_map = HeatMap(columns(mapped), [labels.get(place) for place in mapped.tolist()], cells)
    listed = [describe(*group) for group in groups.items()]
    return Grouping(len(positions), cut, len(found), listed, heat_map)


def _matrix(positions: np.ndarray, pairs: Pairs) -> np.ndarray:
    order = np.argsort(positions)
    left, right = (order[np.searchsorted(positions[order], e)] for e in (pairs.left, pairs.right))
    r = np.full((len(positions), len(positions)), np.nan)
    r[left, right] = r[right, left] = pairs.r
    np.fill_diagonal(r, 1)
    return r


def _cut(among: Pairs, searched: int) -> float:
    """With few rows and many columns, chance alone would make groups at the usual cut."""
    if not len(among):
        return _LOWEST_CUT
    chance = unweighted_freedom(among.method).critical_r(
        SIGNIFICANCE / searched, np.median(among.n)
    )
    return min(_HIGHEST_CUT, max(_LOWEST_CUT, ceil(100 * chance) / 100))


def _mapped(groups: list[np.ndarray], r: np.ndarray, leaf: np.ndarray) -> np.ndarray:
    """The heat map's columns, in order. Groups share it, so that the largest cannot fill it."""
    turn, home = np.full(len(r), np.inf), np.full(len(r), len(groups))
    opposed = np.zeros(len(r), bool)
    for number, members in enumerate(groups):
        turn[members] = np.maximum(np.arange(len(members)) - 1, 0) / len(members) ** 0.5
        home[members], opposed[members] = number, r[members[0], members] < 0
    chosen = np.argsort(turn, kind="stable")[:_MOST_MAPPED]
    return chosen[np.lexsort((leaf[chosen], opposed[chosen], home[chosen]))]
