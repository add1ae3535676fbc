"""Merges as edges of a forest, and the labels and SciPy matrix that follow from them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np


class Joins(NamedTuple):
    """Each merge names one column from either group. They need not be in order."""

    left: np.ndarray
    right: np.ndarray
    strength: np.ndarray

    @classmethod
    def of(cls, parts: Sequence[Self]) -> Self:
        empty = np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0)
        return cls(*map(np.concatenate, zip(empty, *parts, strict=True)))

    def among(self, columns: np.ndarray) -> Self:
        """The same merges, where column i is called `columns[i]`."""
        return type(self)(columns[self.left], columns[self.right], self.strength)


def components(left: np.ndarray, right: np.ndarray, width: int) -> np.ndarray:
    """A label for each column, shared by those that edges connect, in order of first columns."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(left), bool), (left, right)), shape=(width, width))
    return connected_components(graph, directed=False)[1]


def members_of(labels: np.ndarray) -> list[np.ndarray]:
    """The places of each label from 0 up, ascending. Negative labels are left out."""
    order = np.argsort(labels, kind="stable")
    starts = np.searchsorted(labels[order], np.arange(labels.max(initial=-1) + 1))
    return np.split(order, starts)[1:]


def linkage_of(joins: Joins, width: int, rest: float | None) -> np.ndarray:
    """SciPy's matrix. What the merges leave apart is joined at the distance `rest`, if given."""
    parents, sizes, rows = list(range(2 * width)), [1] * width, []

    def root(node: int) -> int:
        while parents[node] != node:
            parents[node] = parents[parents[node]]
            node = parents[node]
        return node

    def merge(first: int, second: int, distance: float) -> int:
        parents[first] = parents[second] = len(sizes)
        sizes.append(sizes[first] + sizes[second])
        rows.append((min(first, second), max(first, second), distance, sizes[-1]))
        return len(sizes) - 1

    order = np.argsort(-joins.strength, kind="stable")
    for left, right, strength in zip(*(field[order].tolist() for field in joins), strict=True):
        merge(root(left), root(right), max(1 - strength, 0))
    if rest is not None:
        # Pairing them off keeps the tree shallow, which SciPy's recursive drawing needs.
        roots = [node for node in range(len(sizes)) if parents[node] == node]
        for at in range(0, 2 * len(roots) - 2, 2):
            roots.append(merge(roots[at], roots[at + 1], rest))
    return np.array(rows, np.float64).reshape(-1, 4)
