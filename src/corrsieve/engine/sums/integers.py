"""Sums of r² over packed genotypes."""

import numpy as np

from corrsieve.engine.scope import Scope
from corrsieve.engine.screens.integers.kernels.layout import STRIP
from corrsieve.engine.screens.integers.kernels.visits import add_squares
from corrsieve.engine.screens.integers.strips import Strips
from corrsieve.engine.sums.totals import COPY_SQUARE, NO_COLUMN, Totals
from corrsieve.engine.sums.work import Scoring
from corrsieve.tables.source import Source


def sum_by_strips(
    sources: list[Source], shares: list[np.ndarray], scoring: Scoring
) -> list[Totals]:
    """The totals of each source's columns with the other's, or with its own."""
    job, width = scoring.job, len(sources[0])
    strips, totals = Strips(sources, job), Totals.none(sum(map(len, sources)))
    arrays = totals.squares, totals.copies, totals.floor, totals.first
    query = scoring.adjusted, COPY_SQUARE, np.concatenate(shares), np.empty((4, STRIP))
    for meeting in strips.meetings(Scope.of(sources, job.window)):
        for operands in strips.visits(meeting):
            add_squares(*operands, query, arrays)
    if len(sources) == 1:
        return [totals]
    left, right = (Totals(*(array[side] for array in arrays)) for side in np.s_[:width, width:])
    left.first[left.first < NO_COLUMN] -= width
    return [left, right]
