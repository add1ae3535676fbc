"""Exact copies among complete columns, without visiting pairs.

A fingerprint is the size of a unit column's products with a few fixed random vectors. Copies have
nearly the same one, and so share a cell in at least one of several staggered grids.
"""

from collections.abc import Callable

import numpy as np

from corrsieve.engine.grades import THRESHOLD_TOLERANCE
from corrsieve.engine.sums.pairwise import Group, sum_pairs
from corrsieve.engine.sums.work import Work

PROBES = 4
# A product with normal numbers differs by 9 times the distance between two copies once in 10^18.
_DRIFT = 9 * (2 * THRESHOLD_TOLERANCE) ** 0.5
_GRIDS = PROBES + 1
_BLOCK = 320
# Being a copy is not transitive, so only columns that rounding alone tells apart count as one.
_IDENTICAL = 1 - 1e-14
_MIXERS = np.random.default_rng(0).integers(1, 2**63, PROBES) | 1


def probes(n_rows: int) -> np.ndarray:
    """The random vectors, of shape (PROBES, n_rows)."""
    return np.random.default_rng(0).standard_normal((PROBES, n_rows))


def find_copies(
    work: Work,
    columns: np.ndarray,
    prints: np.ndarray,
    correlate: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """For every column of `work`: its number of exact copies, itself included, and the first.

    Only `columns` are compared. `prints` has their products with the probes, one probe to a row,
    and `correlate` gives the r of pairs of columns.
    """
    first = np.arange(len(work.source))
    steps = (np.abs(prints) / _DRIFT).astype(np.int32)
    members, leaders = _sharing_a_cell(steps, 0)
    if len(members):
        same = correlate(columns[members], columns[leaders]) ** 2 >= _IDENTICAL
        first[columns[members[same]]] = columns[leaders[same]]
        distinct = first[columns] == columns
        columns, steps = columns[distinct], steps[:, distinct]
    counts = np.bincount(first, minlength=len(first)).astype(np.float64)
    # What is left are copies across a border of the first grid, and columns that nearly are copies.
    near = [end for grid in range(_GRIDS) for end in _sharing_a_cell(steps, grid)]
    suspects = np.unique(np.concatenate(near))
    if not len(suspects):
        return counts[first], first
    width = min(_BLOCK, work.job.tuning.block_width)
    groups = _in_reach(columns[suspects], steps[0, suspects], width)
    totals = sum_pairs(work.stage(0), groups, counts)
    return (counts + totals.copies)[first], np.minimum(first, totals.first[first])


def _in_reach(columns: np.ndarray, steps: np.ndarray, width: int) -> list[Group]:
    """Groups that hold every pair of `columns` whose `steps` differ by at most 1."""
    order = np.argsort(steps)
    columns, steps = columns[order], steps[order]
    groups: list[Group] = []
    start = 0
    while start < len(columns):
        stop = int(np.searchsorted(steps, steps[min(start + width, len(steps)) - 1], "right"))
        border = int(np.searchsorted(steps, steps[stop - 1]))
        reach = int(np.searchsorted(steps, steps[stop - 1] + 1, "right"))
        groups.append((np.sort(columns[start:stop]), None))
        groups.append((np.sort(columns[border:stop]), np.sort(columns[stop:reach])))
        start = stop
    return groups


def _sharing_a_cell(steps: np.ndarray, grid: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns that are not the first in their cell, ascending, and those first ones."""
    cells = sum((row + grid) // _GRIDS * mixer for row, mixer in zip(steps, _MIXERS, strict=True))
    ordered = np.sort(cells)
    if not (ordered[1:] == ordered[:-1]).any():
        return np.empty(0, np.intp), np.empty(0, np.intp)
    _, firsts, homes = np.unique(cells, return_index=True, return_inverse=True)
    leaders = firsts[homes]
    members = np.flatnonzero(leaders != np.arange(len(leaders)))
    return members, leaders[members]
