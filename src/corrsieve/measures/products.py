"""Where r is the product of two unit vectors: saying so, and tiles of sparse columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from corrsieve.measures.measure import Measure
from corrsieve.measures.shifted import WELL_CONDITIONED

# A sparse product costs about as much as this many dense ones.
_SPARSE_COST = 60


def is_product(measure: Measure) -> bool:
    """Whether r is the cosine of the vectors that `refit` gives."""
    return type(measure).correlate is Measure.correlate and not measure.has_categories


def sparse_correlations(matrices: Sequence[Any], centre: bool) -> np.ndarray | None:
    """Cosines within one sparse matrix or between two, from their non-zeros alone.

    None if a dense tile would be quicker or is needed: for gaps, or columns that hardly vary.
    """
    n_rows, sides = matrices[0].shape[0], []
    densities = [matrix.nnz / (n_rows * matrix.shape[1]) for matrix in matrices]
    if densities[0] * densities[-1] * _SPARSE_COST > 1:
        return None
    for matrix in matrices:
        units, counts = matrix.astype(np.float64), np.diff(matrix.indptr)
        owners = np.repeat(np.arange(len(counts)), counts)
        with np.errstate(all="ignore"):
            squares = np.bincount(owners, units.data**2, len(counts))
            offsets = np.bincount(owners, units.data, len(counts)) * centre / n_rows**0.5
            spreads = squares - offsets**2
        if not ((spreads > 5 * WELL_CONDITIONED * squares + 1e-200) & (squares < 1e200)).all():
            return None
        units.data /= np.sqrt(spreads)[owners]
        sides.append((units, offsets / np.sqrt(spreads)))
    (left, own), (right, other) = sides[0], sides[-1]
    r = (left.T @ right.tocsr()).toarray()
    r -= own[:, None] * other
    return r
