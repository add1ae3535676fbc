"""The merges of a linkage, within sets of columns that no merge reaches across."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from corrsieve.engine.grades import THRESHOLD_TOLERANCE, strength_of
from corrsieve.queries.grouping.joins import Joins
from corrsieve.queries.grouping.tiles import each_pack, widest_tile
from corrsieve.queries.selecting.links import Linker
from corrsieve.tables.source import Source


def merge_within(sets: Sequence[np.ndarray], source: Source, linker: Linker, linkage: str) -> Joins:
    widest, total = widest_tile(linker.scheduler.job), sum(len(each) ** 2 for each in sets) or 1
    narrow = [columns for columns in sets if len(columns) <= widest]
    work = partial(_merge_by_scipy, linkage, linker.sign, linker.threshold - THRESHOLD_TOLERANCE)
    scheduler = linker.scheduler.stage(sum(len(each) ** 2 for each in narrow) / total)
    parts = [joins.among(columns) for columns, joins in each_pack(work, narrow, source, scheduler)]
    for columns in sets:
        if len(columns) > widest:
            from corrsieve.queries.grouping.frontier import Frontier

            stage = linker.stage(len(columns) ** 2 / total)
            parts.append(Frontier(source.pick(columns), stage, linkage).merge().among(columns))
    return Joins.of(parts)


def _merge_by_scipy(linkage: str, sign: int, least: float, r: np.ndarray, _: np.ndarray) -> Joins:
    from scipy.cluster import hierarchy
    from scipy.spatial.distance import squareform

    distances = np.maximum(1 - strength_of(squareform(r, checks=False), sign), 0)
    merges = hierarchy.linkage(distances, linkage)
    merges = merges[merges[:, 2] <= 1 - least]
    children, leaves = merges[:, :2].astype(np.intp), list(range(len(r)))
    for child in children[:, 0].tolist():
        leaves.append(leaves[child])
    left, right = np.array(leaves)[children.T]
    return Joins(left, right, 1 - merges[:, 2])
