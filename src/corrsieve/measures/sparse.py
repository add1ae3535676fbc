"""Sparse columns as unit vectors, centred by algebra. Importing this imports Numba."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from corrsieve.measures.columns import Checked
from corrsieve.measures.kernels.check import correlate_sparse, pair_scratch
from corrsieve.measures.kernels.sparse import SCALED, scale_columns
from corrsieve.measures.measure import Measure
from corrsieve.runtime.threads import Team, spans
from corrsieve.tables.source import Source
from corrsieve.tables.storage import held

_BLOCK_VALUES = 1 << 18


class SparseUnits:
    """For complete columns r = a_i·a_j - shift_i·shift_j, where a has only the non-zeros.

    Attributes
    ----------
    matrix : csc_array
        The recoded columns of one or two sources, side by side.
    entries : ndarray of shape (nnz,)
        The a, laid out as `matrix.data` is. They are 0 in a column that has gaps.
    scaled : ndarray of `SCALED`
    """

    def __init__(self, sources: Sequence[Source], measure: Measure, team: Team) -> None:
        self._measure, self._team = measure, team
        blocks = [sparse.csc_array(held(measure.recode(each, team, True))) for each in sources]
        self.matrix = matrix = blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, "csc")
        self.starts, self.rows = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32)
        values = np.require(matrix.data, np.float64, ["C", "W"])
        self._arrays, width = (self.starts, self.rows, values, measure.n_rows), matrix.shape[1]
        self._sizes = np.diff(self.starts)
        self.entries, self.scaled = np.empty(len(values)), np.empty(width, SCALED)
        counts = np.empty((3, width), np.int32)
        roots = measure.design.roots if measure.design else np.empty(0)

        def scale(span: slice) -> None:
            scratch = pair_scratch(int(self._sizes[span].max()), 0)
            out = self.entries, self.scaled, counts
            scale_columns(
                self._arrays, span.start, span.stop, measure.intercept, roots, scratch, out
            )

        team.map(scale, team.split(width, 60 + 3 * len(values) / width))
        self.present, self.nonzero, self.varies = counts[0], counts[1], counts[2] > 0

    def check(self, left: np.ndarray, right: np.ndarray) -> Checked:
        measure, r, n = self._measure, np.empty(len(left)), np.empty(len(left), np.int64)
        sizes, gappy = self._sizes[left] + self._sizes[right], self.present.min() < measure.n_rows

        def correlate(at: slice) -> None:
            scratch = pair_scratch(int(sizes[at].max()), measure.n_rows * measure.ranks * gappy)
            pairs = left[at], right[at]
            correlate_sparse(self._arrays, *pairs, measure.centre, scratch, r[at], n[at])

        def by_definition(at: slice) -> None:
            x, y = (self.matrix[:, ids[at]].T.astype(float).toarray() for ids in (left, right))
            r[at], n[at] = measure.correlate(x, y)

        if measure.reshapes:
            self._team.map(by_definition, spans(len(left), _BLOCK_VALUES // measure.n_rows + 1))
        else:
            self._team.map(correlate, self._team.split(len(left), 100 + 5 * sizes.mean()))
        if gappy:
            r[n < measure.min_overlap] = np.nan
        return r, n
