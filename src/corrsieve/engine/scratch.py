"""Room for compiled code to work in, since it allocates none itself."""

import numpy as np

from corrsieve.engine.job import Job
from corrsieve.measures.kernels.moments import LANES, MOMENTS
from corrsieve.simd.arrays import aligned, padded


def pair_scratch(job: Job, height: int, ranks_change: bool) -> tuple[np.ndarray, ...]:
    """What the check of one pair at a time needs, for columns of up to `height` values."""
    ranking = ranks_change and job.method == "spearman"
    counts = np.zeros(4 * job.n_rows + 1 if ranking else 0, np.int32)
    return aligned((2, padded(height + LANES)), np.float64), counts, np.empty(2, MOMENTS)


def new_output(room: int) -> tuple[np.ndarray, ...]:
    """The left, right, r and radius of the pairs that a scan lets through."""
    return np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room), np.empty(room)
