"""Gaps filled by their columns' means, as the columns are read."""

from dataclasses import dataclass

import numpy as np

from corrsieve.measures.moments import Moments
from corrsieve.measures.verdicts import IsGap, count_gaps
from corrsieve.runtime.threads import Team, spans
from corrsieve.tables.storage import ALL, Matrix, is_sparse, is_stored, read_block, read_columns
from corrsieve.tables.views import pick_columns

_BLOCK_VALUES, _CACHED_VALUES, _RUN_ROWS = 1 << 21, 1 << 16, 1 << 14
# `Moments.merge` takes weights for counts, which it expects to be 0 or at least 1.
_HEAVY = 2.0**200


@dataclass(frozen=True, eq=False)
class Filled:
    """A dense or stored matrix whose gaps read as `means`. An empty column keeps its gaps."""

    source: Matrix
    means: np.ndarray
    is_gap: IsGap
    dtype = np.dtype(np.float64)

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        block = read_block(self.source, rows, columns).astype(np.float64)
        self.fill(block.T, columns)
        return block

    def fill(self, values: np.ndarray, columns: np.ndarray | slice) -> None:
        """Fill in place some rows of `columns`, which lie one to a row."""
        np.copyto(values, self.means[columns, None], where=self.is_gap(values))


def is_on_disk(matrix: Matrix) -> bool:
    return is_stored(matrix.source if isinstance(matrix, Filled) else matrix)


def with_means(matrix: Matrix, is_gap: IsGap, roots: np.ndarray | None, team: Team) -> Matrix:
    """The matrix with its gaps filled. Only a sparse one's non-zeros are copied."""
    if not len(gappy := np.flatnonzero(count_gaps(matrix, is_gap))):
        return matrix
    means, height = np.full(matrix.shape[1], np.nan), matrix.shape[0]
    weights = None if roots is None else _HEAVY * roots**2

    def measure(span: slice) -> None:
        some = pick_columns(matrix, gappy[span])
        runs = [_moments(some, rows, weights) for rows in spans(height, _RUN_ROWS)]
        whole = Moments.merge(runs, centre=True)
        means[gappy[span]] = np.where(
            whole.present, (whole.pivot + whole.mean) / whole.scale, np.nan
        )

    at_once = _BLOCK_VALUES if is_stored(matrix) else _CACHED_VALUES
    team.map(measure, spans(len(gappy), max(at_once // min(height, _RUN_ROWS), 16)))
    if not is_sparse(matrix):
        return Filled(matrix, means, is_gap)
    values, gaps = matrix.data.astype(np.float64), np.flatnonzero(is_gap(matrix.data))
    values[gaps] = means[np.searchsorted(matrix.indptr, gaps, "right") - 1]
    filled = type(matrix)((values, matrix.indices.copy(), matrix.indptr.copy()), matrix.shape)
    filled.eliminate_zeros()
    return filled


def _moments(matrix: Matrix, rows: slice, weights: np.ndarray | None) -> Moments:
    columns = read_columns(matrix, rows, ALL)
    if weights is None:
        return Moments.of(columns, centre=True)
    total = np.isfinite(columns) @ weights[rows]
    moments = Moments.of(columns, centre=True)
    mean = moments.mean + columns @ weights[rows] / np.maximum(total, 1)
    return moments._replace(present=total, mean=mean)
