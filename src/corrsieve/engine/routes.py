"""Which screen a job gets, and how wide its parts may be."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from corrsieve.engine.job import SCRATCH_SHARE, Job, Screen, count_pairs
from corrsieve.engine.parts import Part
from corrsieve.engine.screens.blas import PlainScreen
from corrsieve.errors import TooLargeError
from corrsieve.measures.moments import read_block
from corrsieve.measures.tiles import TILE
from corrsieve.runtime.memory import format_size
from corrsieve.runtime.process import is_only_job

# A job this small is over, in about 10 ms, long before Numba could be imported.
_SMALL_WORK, _SMALL_VALUES = 2.5e8, 2e6
# One this brief, without gaps, is over by the time that Numba has loaded.
_BRIEF_WORK, _BRIEF_VALUES = 1.2e10, 1.6e7
# With gaps, Spearman may have to rank every pair again, which NumPy does slowly.
_SMALL_RANKING = 4e6
_TALL_ROWS, _NARROW = 1 << 16, 64
_BYTES_PER_COLUMN = 250
_BYTES_PER_ENTRY = 48
_DENSE_PARTS_BYTES = 128e6


@dataclass(frozen=True)
class Route:
    """`width` is the most columns that one screen may be given."""

    screen: Literal["plain", "sieve", "postings"]
    width: int

    def open(self, parts: Sequence[Part], job: Job) -> Screen:
        matrices: list[Any] = [
            part.prepared(job, streamed=self.screen == "plain") for part in parts
        ]
        if self.screen == "plain":
            return PlainScreen(matrices, job)
        if self.screen == "sieve":
            from corrsieve.engine.screens.sieve.screen import dense_screen

            return dense_screen(matrices, job)
        from corrsieve.engine.screens.sparse.screen import Postings

        return Postings(matrices, job)


def choose_route(sides: Sequence[Part], job: Job) -> Route:
    n_rows, width = job.n_rows, sum(map(len, sides))
    pairs = count_pairs(*sides)
    if _is_small(sides, job):
        return Route("plain", width)
    room = job.memory - max(SCRATCH_SHARE * job.memory, job.scratch)
    if any(side.is_sparse for side in sides):
        entries = sum(side.matrix.nnz if side.is_sparse else n_rows * len(side) for side in sides)
        if _suits_postings(sides, pairs, n_rows):
            per_column = _BYTES_PER_COLUMN / 2 + _BYTES_PER_ENTRY * entries / width
            return Route("postings", _fitting(room, per_column, job))
        room = min(room, max(_DENSE_PARTS_BYTES, 2 * _BYTES_PER_ENTRY * entries, 1000 * n_rows))
    # A copy of what is on disk, the ranks, the drafts and up to three planes of sketches.
    copy = max(side.matrix.dtype.itemsize * side.is_stored for side in sides)
    ranks = 8 * (job.method == "spearman")
    per_column = _BYTES_PER_COLUMN + n_rows * (copy + ranks / 2 + 5)
    crowded = room < per_column * min(width, 4 * TILE) and n_rows > 4 * TILE
    if crowded or (n_rows > _TALL_ROWS and width <= _NARROW):
        per_column = n_rows * (copy + ranks) if ranks else 9 * min(n_rows, 4096) * (width > TILE)
        return Route("plain", _fitting(room, per_column + _BYTES_PER_COLUMN, job))
    return Route("sieve", _fitting(room, per_column, job))


def _is_small(sides: Sequence[Part], job: Job) -> bool:
    pairs, values = count_pairs(*sides), job.n_rows * sum(map(len, sides))
    work = pairs * (job.n_rows + 200)
    if work <= _SMALL_WORK and values <= _SMALL_VALUES:
        return not (
            job.drift and pairs * job.n_rows > _SMALL_RANKING and any(map(_has_gaps, sides))
        )
    brief = work <= _BRIEF_WORK and values <= min(_BRIEF_VALUES, job.memory / 40)
    return is_only_job() and brief and not any(map(_has_gaps, sides))


def _has_gaps(side: Part) -> bool:
    return bool(np.isnan(read_block(side.matrix, slice(None), slice(None))).any())


def _fitting(room: float, per_column: float, job: Job) -> int:
    least = max(4 * per_column / (1 - SCRATCH_SHARE), 4 * per_column + job.scratch, 16e6)
    if job.memory < least:
        raise TooLargeError(
            f"max_memory is {format_size(job.memory)}, "
            f"but this search needs at least {format_size(1.1 * least)}"
        )
    return max(4, int(room / per_column))


def _suits_postings(sides: Sequence[Part], pairs: float, n_rows: int) -> bool:
    """Compare the products that sparse storage leaves with the cost, in ns, of dense blocks."""
    lengths, gappy = [], 0.0
    for side in sides:
        if not side.is_sparse:
            lengths.append(np.full(n_rows, float(len(side))))
            continue
        matrix = side.matrix
        lengths.append(np.bincount(matrix.indices, minlength=n_rows).astype(np.float64))
        if matrix.dtype.kind == "f":
            gaps = np.count_nonzero(~np.isfinite(matrix.data))
            gappy += min(1.0, gaps / len(side)) * (100 + 10 * matrix.nnz / len(side))
    sparse_cost = 0.3 * float(lengths[0] @ lengths[-1]) + 2 * gappy * pairs
    return sparse_cost < n_rows * (pairs / 600 + 0.5 * sum(map(len, sides)))
