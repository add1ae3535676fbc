"""One cheap pass that rules out most columns for a few targets, before the exact search."""

import numpy as np

from corrsieve.engine.parts import Part
from corrsieve.engine.sums.weighted import to_units
from corrsieve.measures.formulas import strength_of
from corrsieve.measures.moments import read_columns
from corrsieve.queries.selecting.links import Linker
from corrsieve.runtime.threads import single_threaded_blas, spans

_FEW_TARGETS, _MANY_VALUES = 16, 200_000
_RUN_VALUES, _SHORTEST_RUN, _BLOCK_VALUES = 1 << 16, 1024, 1 << 21
# While centring leaves this share of the squares, r is right to far better than the margin.
_WELL_CONDITIONED, _MARGIN = 1e-4, 1e-7


def shortlist(part: Part, targets: Part, count: int, ranker: Linker) -> np.ndarray:
    """The columns that may be among the best `count` of a target, or all if that is unknown."""
    job, width, everything = ranker.job, len(part), np.arange(len(part))
    large = job.n_rows * width >= _MANY_VALUES and 2 * count * len(targets) < width
    plain = isinstance(part.matrix, np.ndarray) and job.method != "spearman"
    if not (large and plain and len(targets) <= _FEW_TARGETS):
        return everything
    matrix = part.prepared(job, streamed=True)
    units = read_columns(targets.prepared(job), slice(0, job.n_rows), slice(0, len(targets)))
    if to_units(units, None, job.centre).present.min() < job.n_rows or hasattr(matrix, "read"):
        return everything
    axes = np.vstack([units, np.full(job.n_rows, job.centre / job.n_rows**0.5)])
    # A run is long in the direction along which the table lies in memory.
    by_column = matrix.strides[0] < matrix.strides[1]
    across = max(_RUN_VALUES // job.n_rows, 8 if by_column else _SHORTEST_RUN)

    def sum_up(block: tuple[slice, slice]) -> np.ndarray:
        values, pivots = matrix[block], matrix[0, block[1]].astype(np.float64)
        pivots = pivots if job.centre else np.zeros(len(pivots))
        sums, run = np.zeros((len(axes) + 1, len(pivots))), max(1, _RUN_VALUES // len(pivots))
        buffer = np.empty_like(values[:run], np.float64)
        with np.errstate(all="ignore"):
            for rows in spans(len(values), run):
                shifted = buffer[: rows.stop - rows.start]
                shifted[:] = values[rows]
                shifted -= pivots
                sums[:-1] += axes[:, block[0]][:, rows] @ shifted
                sums[-1] += np.einsum("ij,ij->j", shifted, shifted)
        return sums

    slabs = spans(job.n_rows, _BLOCK_VALUES // min(across, width))
    blocks = [(rows, columns) for columns in spans(width, across) for rows in slabs]
    sums = np.zeros((len(axes) + 1, width))
    with single_threaded_blas(), np.errstate(all="ignore"):
        for (_, columns), more in zip(blocks, job.team.map(sum_up, blocks), strict=True):
            sums[:, columns] += more
        raw, spread = sums[-1], sums[-1] - sums[-2] ** 2
        sure = (spread > _WELL_CONDITIONED * raw) & (raw > 1e-200) & (raw < 1e200)
        strengths = np.where(sure, strength_of(sums[:-2] / np.sqrt(spread), ranker.sign), -np.inf)
    bars = np.partition(strengths, -count, axis=1)[:, -count, None] - _MARGIN
    return np.flatnonzero(~sure | (strengths >= bars).any(axis=0))
