"""The exact r of every pair in a tile."""

from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from corrsieve.engine.parts import Part
from corrsieve.engine.screens.blas import PlainScreen
from corrsieve.engine.sums.weighted import to_units, weighted_tile
from corrsieve.engine.sums.work import Measure
from corrsieve.measures.moments import read_columns
from corrsieve.measures.tiles import Columns, Tile, correlate
from corrsieve.runtime.threads import spans

# Below this many rows of pairs, NumPy has checked them before Numba could be imported.
_FEW_CHECKS = 2e6
_DENSE_VALUES = 1 << 19
# Sums of products give r to about 1e-14 while centring leaves this share of the squares.
_WELL_CONDITIONED = 0.05


def stays_sparse(matrix: Any, measure: Measure) -> bool:
    """Whether these columns can meet any others without being made dense."""
    simple = measure.roots is None and measure.job.method != "spearman"
    return simple and hasattr(matrix, "indptr") and bool(np.isfinite(matrix.data).all())


class BlockPairs:
    """The exact r of all pairs within one block of columns, or between two."""

    def __init__(self, parts: list[Part], measure: Measure, streamed: bool) -> None:
        self._measure, self._job = measure, measure.job
        self.matrices = [part.prepared(measure.job, streamed) for part in parts]

    def tile(self) -> Tile:
        job, matrices = self._job, self.matrices
        if len(matrices) == 2 and stays_sparse(matrices[1], self._measure):
            return self._sparse_tile()
        if self._measure.roots is not None:
            return weighted_tile(matrices, self._measure.roots, job)
        runs = [Columns(each, slice(0, each.shape[1]), 0, job, job.team) for each in matrices]
        tile = correlate(runs[0], runs[-1], job, job.team)
        if np.ndim(tile.radius):
            doubtful = (tile.radius > 0) & ~np.isnan(tile.r)
            left, right = np.nonzero(np.triu(doubtful, 1) if len(runs) == 1 else doubtful)
            if len(left):
                tile.r[left, right] = self.check(left, right)[0]
                if len(runs) == 1:
                    tile.r[right, left] = tile.r[left, right]
        return tile

    def _sparse_tile(self) -> Tile:
        """The right block is complete, so a pair's rows are those that its left column has."""
        job, (left, right) = self._job, self.matrices
        units = read_columns(left, slice(0, job.n_rows), slice(0, left.shape[1]))
        present = np.isfinite(units).astype(np.float64)
        n = to_units(units, None, job.centre).present[:, None]
        scaled = right.astype(np.float64)
        scaled.data /= abs(scaled).max(axis=0).toarray().ravel().repeat(np.diff(scaled.indptr))
        squares, seen = present @ scaled.power(2), present @ (right != 0) > 0
        spreads = squares - job.centre * (present @ scaled) ** 2 / n
        sure = spreads > _WELL_CONDITIONED * squares + 1e-200
        r = units @ scaled / np.sqrt(np.where(sure, spreads, np.nan))
        doubtful = np.flatnonzero((seen & ~sure).any(axis=0))
        for span in spans(len(doubtful), max(1, _DENSE_VALUES // job.n_rows)):
            dense = copy(self)
            dense.matrices = [left, right[:, doubtful[span]].toarray()]
            r[:, doubtful[span]] = dense.tile().r
        return Tile(np.where(n < job.min_overlap, np.nan, r), 0.0, n)

    def check(self, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The r and the rows of some pairs, whose columns are numbered within their own blocks."""
        job, matrices = self._job, self.matrices
        right = right + matrices[0].shape[1] * (len(matrices) - 1)
        if len(left) * job.n_rows <= _FEW_CHECKS or any(hasattr(m, "read") for m in matrices):
            return PlainScreen(matrices, job).check(left, right)
        return self._draft.check(left, right)

    @cached_property
    def _draft(self) -> Any:
        from corrsieve.engine.screens.sieve.draft import Draft

        return Draft(
            [m.toarray() if hasattr(m, "toarray") else m for m in self.matrices], self._job
        )
