"""`groups`."""

from typing import Any, Literal, Unpack

import numpy as np

from corrsieve.engine.grades import SIGNS, strength_of
from corrsieve.engine.scheduler import Scheduler
from corrsieve.engine.sums.summing import sum_squares
from corrsieve.engine.sums.work import Work
from corrsieve.queries.checks import checked_threshold, one_of
from corrsieve.queries.grouping.forest import spanning_forest
from corrsieve.queries.grouping.joins import Joins, components, members_of
from corrsieve.queries.grouping.merging import merge_within
from corrsieve.queries.grouping.result import Groups
from corrsieve.queries.grouping.tiles import each_pack, widest_tile
from corrsieve.queries.options import SignedOptions
from corrsieve.queries.redundancy import tied_ranks
from corrsieve.queries.searching.search import Search
from corrsieve.queries.selecting.links import Linker
from corrsieve.runtime.progress import Progress
from corrsieve.tables.source import Source, numbered

LINKAGES = ("average", "single", "complete")
# At or below this, pairs without an r reach the threshold too, and no search lists those.
_NEXT_TO_ZERO = 1e-11


def groups(
    data: Any,
    threshold: float = 0.7,
    linkage: Literal["average", "single", "complete"] = "average",
    **options: Unpack[SignedOptions],
) -> Groups:
    """Cluster the columns as SciPy's `fcluster` does on 1 - |r|, but without the matrix.

    A pair that has no r, for want of shared rows or because it is outside the window, counts as 0.

    Parameters
    ----------
    data : array, data frame, sparse matrix, AnnData, Zarr array or path
    threshold : float, default=0.7
        Two groups merge while their strength is this or more: the tree is cut at 1 - `threshold`.
    linkage : {"average", "single", "complete"}, default="average"
        The strength of two groups is the mean, the highest or the lowest |r| of their pairs.
    **options
        Those of `redundancy`, and `sign`. With a one-sided one, r or -r takes the place of |r|.

    Returns
    -------
    Groups

    Examples
    --------
    >>> groups({"a": [1, 2, 3, 4], "b": [1, -1, -1, 1], "c": [8, 6, 4, 2], "d": [1, 2, 3, 5]})
    3 columns form 1 group at 0.7 (average linkage, pearson); 1 stands alone
    group  representative  others  size  effective_columns
    0      a               c, d       3               1.02
    """
    one_of("linkage", linkage, LINKAGES)
    request = Search(data, options, SignedOptions)
    threshold, table = checked_threshold(threshold, request.sign), request.table
    [source] = numbered(request.sources)
    with Progress("Grouping", request.progress) as bar:
        linker = Linker(request.scheduler.showing(bar.advance), request.sign, threshold)
        forest, verdicts = spanning_forest(linker.stage(0.3), source, linkage == "single")
        usable = verdicts == 0
        joins = Joins(forest.left, forest.right, strength_of(forest.r, request.sign))
        if threshold <= _NEXT_TO_ZERO:
            joins = merge_within(_shared(usable - 1), source, linker.stage(0.6), linkage)
        elif linkage != "single":
            trees = _labels(joins, usable)
            joins = merge_within(_shared(trees), source, linker.stage(0.6), linkage)
        labels = _labels(joins, usable)
        c2 = _c2_within(labels, source, linker.scheduler.stage(0.1))
    order = np.lexsort([tied_ranks(-c2), labels])[np.count_nonzero(~usable) :]
    request.outcome.verdicts = verdicts
    tree = request.present(forest if linkage == "single" else forest[:0])
    all_labels, all_c2 = np.full(table.width, -1), np.full(table.width, np.nan)
    all_labels[table.positions], all_c2[table.positions] = labels, c2
    return Groups(
        all_labels,
        table.positions[order[np.unique(labels[order], return_index=True)[1]]],
        all_c2,
        table.names,
        tree.skipped,
        threshold,
        linkage,
        request.job.measure.name,
        next(name for name, sign in SIGNS.items() if sign == request.sign),
        tuple(joins.among(table.positions)),
        tree if linkage == "single" else None,
    )


def _labels(joins: Joins, usable: np.ndarray) -> np.ndarray:
    """Each column's group, largest first, or -1."""
    trees = components(joins.left, joins.right, len(usable))
    sizes = np.bincount(trees, usable)
    ranks = np.empty(len(sizes), np.intp)
    ranks[np.argsort(-sizes, kind="stable")] = np.arange(len(sizes))
    return np.where(usable, ranks[trees], -1)


def _shared(labels: np.ndarray) -> list[np.ndarray]:
    """The members of the groups that have several, which are the first groups."""
    count = np.count_nonzero(np.bincount(labels[labels >= 0]) > 1)
    return members_of(np.where(labels < count, labels, -1))


def _c2_within(labels: np.ndarray, source: Source, scheduler: Scheduler) -> np.ndarray:
    c2, sets = np.where(labels < 0, np.nan, 1), _shared(labels)
    widest = min(widest_tile(scheduler.job), scheduler.job.tuning.tile)
    wide = sum(len(columns) > widest for columns in sets)
    for columns in sets[:wide]:
        [group] = numbered([source.pick(columns)])
        c2[columns] = sum_squares(Work(group, scheduler.stage(0))).c2
    for columns, sums in each_pack(_sum_squares, sets[wide:], source, scheduler):
        c2[columns] = sums
    return c2


def _sum_squares(r: np.ndarray, owners: np.ndarray) -> np.ndarray:
    return (r * r).sum(axis=1, where=owners[:, None] == owners)
