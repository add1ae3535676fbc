"""Which column of a link can stand for the other, where some are categories.

A link's strength is the share explained of its coarser column, which has fewer levels. A number is
as coarse as two levels are. So the finer column stands for the coarser, and never the reverse.
"""

import numpy as np

from corrsieve.engine.candidates import Candidates
from corrsieve.tables.source import Source
from corrsieve.tables.storage import read_columns


def fineness(source: Source) -> np.ndarray:
    return np.full(len(source), 2) if source.levels is None else np.maximum(source.levels, 2)


def explained(links: Candidates, columns: Source, partners: Source) -> Candidates:
    """The links whose left, in `columns`, is explained by their right, in `partners`."""
    if columns.levels is None:
        return links
    own, other = fineness(columns)[links.left], fineness(partners)[links.right]
    # A pair with gaps may lack some levels on the rows that it shares.
    for at in np.flatnonzero((own > 2) & (links.n < columns.n_rows)):
        pair = _column(columns, links.left[at]), _column(partners, links.right[at])
        shared = np.isfinite(pair).all(axis=0)
        own[at] = len(np.unique(pair[0][shared]))
        other[at] = len(np.unique(pair[1][shared])) if other[at] > 2 else 2
    return links[own <= other]


def binding(links: Candidates, source: Source, ranks: np.ndarray) -> Candidates:
    """The links within `source` whose later column is explained by the earlier."""
    if source.levels is None:
        return links
    later = ranks[links.left] > ranks[links.right]
    return explained(Candidates.join([links[later], links[~later].turned()]), source, source)


def _column(source: Source, at: int) -> np.ndarray:
    return read_columns(source.matrix, columns=slice(at, at + 1))[0]
