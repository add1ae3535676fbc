"""How the sieve shares out its memory. This module does not import Numba."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from corrsieve.engine.job import Job
from corrsieve.tables.scratch import has_scratch_room
from corrsieve.tables.source import Source

BYTES_PER_COLUMN = 250
BYTES_PER_ENTRY = 48
# For each value: its draft, and up to three planes of sketches.
_DRAFT_BYTES, _SKETCH_BYTES = 2, 3
_DENSE_BLOCKS_BYTES = 128e6
# With room for fewer whole columns than this, BLAS is quicker. It goes down the rows.
_FEWEST_PREPARED, _FEWEST_SKETCHED = 32, 160


class Layout(NamedTuple):
    """How the sieve holds its index.

    Unless the prepared columns are `resident`, they are read again for the pairs that are checked.
    Drafts that are `spilled` lie in a scratch file. The `room` that is left serves in turn for the
    columns that are being prepared, for samples, and for sketches.
    """

    resident: bool
    spilled: bool
    room: float

    @classmethod
    def of(cls, sources: Sequence[Source], job: Job) -> Self:
        width, copy = sum(map(len, sources)), copy_bytes(sources, job)
        values, room = job.n_rows * width, _room(sources, job) - BYTES_PER_COLUMN * width
        if width > job.tuning.task_width:
            return cls(not copy, True, room)
        if values * (copy + _DRAFT_BYTES + _SKETCH_BYTES) <= room:
            return cls(True, False, room - values * (copy + _DRAFT_BYTES))
        spilled = _DRAFT_BYTES * values > 0.6 * room and _may_spill(sources, job)
        return cls(not copy, spilled, room - _DRAFT_BYTES * values * (not spilled))


def copy_bytes(sources: Sequence[Source], job: Job) -> int:
    """For each value: a copy of what is on disk, and what preparing it takes."""
    loading = max(source.matrix.dtype.itemsize * source.is_stored for source in sources)
    return loading + job.measure.copy_bytes


def _room(sources: Sequence[Source], job: Job) -> float:
    """The memory for columns, which follows the non-zeros of a sparse table."""
    if not any(source.is_sparse for source in sources):
        return job.budget.for_columns
    entries = sum(source.n_entries for source in sources)
    fair = max(_DENSE_BLOCKS_BYTES, 2 * BYTES_PER_ENTRY * entries, 1000 * job.n_rows)
    return min(job.budget.for_columns, fair)


def most_dense(sources: Sequence[Source], job: Job) -> int:
    """How many columns may be prepared at once, where that makes sparse ones dense."""
    if not (job.measure.reshapes and any(source.is_sparse for source in sources)):
        return 1 << 31
    return max(4, int(_room(sources, job) / (2 * job.n_rows * job.measure.copy_bytes)))


def _may_spill(sources: Sequence[Source], job: Job) -> bool:
    if any(source.is_sparse for source in sources):
        return False
    return has_scratch_room(2 * _DRAFT_BYTES * job.n_rows * sum(map(len, sources)))


def most_columns(sources: Sequence[Source], job: Job) -> int:
    """How many columns one sieve may be given."""
    n_rows, width, copy = job.n_rows, sum(map(len, sources)), copy_bytes(sources, job)
    size = BYTES_PER_COLUMN + n_rows * (copy + _DRAFT_BYTES + _SKETCH_BYTES)
    most = min(job.budget.columns(size, least=4), max(4, int(_room(sources, job) / size)))
    if most < width and job.measure.proxy is None:  # Which holds all its columns for checks.
        # What is known of each column stays in memory, and so do the drafts if they must.
        drafts = 0 if _may_spill(sources, job) else _DRAFT_BYTES * n_rows
        most = max(most, int(0.6 * _room(sources, job) / (BYTES_PER_COLUMN + drafts)))
    return most


def suits_sieve(sources: Sequence[Source], job: Job) -> bool:
    """Whether it has room for enough whole columns to beat BLAS, which goes down the rows."""
    n_rows, width, tuning = job.n_rows, sum(map(len, sources)), job.tuning
    size = BYTES_PER_COLUMN + n_rows * (copy_bytes(sources, job) + _DRAFT_BYTES + _SKETCH_BYTES)
    cramped = _room(sources, job) < size * min(width, 4 * tuning.tile) and n_rows > 4 * tuning.tile
    if cramped and width > 4 * tuning.narrow and _may_spill(sources, job):
        least = _FEWEST_PREPARED * copy_bytes(sources, job) + _FEWEST_SKETCHED
        cramped = _room(sources, job) < n_rows * least
    return not (cramped or (n_rows > tuning.tall_rows and width <= tuning.narrow))
