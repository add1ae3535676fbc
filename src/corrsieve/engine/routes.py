"""Which screen a job gets, and how many columns that may be given."""

import shutil
import tempfile
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from corrsieve.engine.job import Job
from corrsieve.engine.scope import Scope
from corrsieve.engine.screens import Screen
from corrsieve.engine.screens.blas import BlasScreen
from corrsieve.engine.screens.integers.packing import is_packed, packed_width
from corrsieve.engine.tuning import ScreenName
from corrsieve.measures.verdicts import count_gaps
from corrsieve.tables.source import Source
from corrsieve.tables.storage import is_sparse

_BYTES_PER_COLUMN = 250
_BYTES_PER_ENTRY = 48
# For each value: its draft, and up to three planes of sketches.
_DRAFT_BYTES, _SKETCH_BYTES = 2, 3
_DENSE_BLOCKS_BYTES = 128e6


class Route(NamedTuple):
    """`width` is the most columns that one screen may be given."""

    screen: ScreenName
    width: int

    def open(self, sources: Sequence[Source], job: Job) -> Screen:
        if self.screen == "blas":
            return BlasScreen(sources, job)
        if self.screen == "sieve":
            from corrsieve.engine.screens.sieve.screen import Sieve

            return Sieve(sources, job, sieve_layout(sources, job))
        if self.screen == "integers":
            from corrsieve.engine.screens.integers.screen import IntegerScreen

            return IntegerScreen(sources, job)
        from corrsieve.engine.screens.sparse.screen import SparseScreen

        return SparseScreen(sources, job)


def choose_route(sources: Sequence[Source], pairs: int, job: Job) -> Route:
    n_rows, width, budget, tuning = job.n_rows, sum(map(len, sources)), job.budget, job.tuning
    # The tiles of BLAS are runs of ids, which a window thins out only if they are runs of places.
    is_ordered = Scope.of(sources, job.window).is_ordered
    if tuning.screen is None and _is_small(sources, pairs if is_ordered else width**2 // 2, job):
        return Route("blas", min(width, tuning.shard_width))
    if tuning.screen in (None, "integers") and is_packed(sources, job):
        return Route("integers", min(packed_width(job), tuning.shard_width))
    forced = None if tuning.screen == "integers" else tuning.screen
    screen, copy = forced or _cheapest(sources, pairs, job), _copy_bytes(sources, job)
    if screen == "sparse":
        entries = sum(source.n_entries for source in sources)
        most = budget.columns(_BYTES_PER_COLUMN / 2 + _BYTES_PER_ENTRY * entries / width, least=4)
    elif screen == "blas":
        kept = 9 * min(n_rows, 4096) * (width > tuning.tile)
        held = n_rows * (copy + 4) if job.measure.copy_bytes else kept
        most = budget.columns(_BYTES_PER_COLUMN + held, least=4)
        most = most if is_ordered else min(most, 2 * tuning.tile)
    else:
        size = _BYTES_PER_COLUMN + n_rows * (copy + _DRAFT_BYTES + _SKETCH_BYTES)
        most = min(budget.columns(size, least=4), max(4, int(_room(sources, job) / size)))
        if most < width:
            # What is known of each column stays in memory, and so do the drafts if they must.
            drafts = 0 if _may_spill(sources, job) else _DRAFT_BYTES * n_rows
            most = max(most, int(0.6 * _room(sources, job) / (_BYTES_PER_COLUMN + drafts)))
    return Route(screen, min(most, tuning.shard_width))


class Layout(NamedTuple):
    """How the sieve holds its index.

    Unless the prepared columns are `resident`, they are read again for the pairs that are checked.
    Drafts that are `spilled` lie in a scratch file. A task has at most `task_width` columns.
    """

    resident: bool
    spilled: bool
    task_width: int


def sieve_layout(sources: Sequence[Source], job: Job) -> Layout:
    n_rows, width, copy = job.n_rows, sum(map(len, sources)), _copy_bytes(sources, job)
    room = _room(sources, job) - _BYTES_PER_COLUMN * width
    if width > job.tuning.task_width:
        return Layout(not copy, True, job.tuning.task_width)
    if n_rows * width * (copy + _DRAFT_BYTES + _SKETCH_BYTES) <= room:
        return Layout(True, False, width)
    drafts = _DRAFT_BYTES * n_rows * width
    spilled = drafts > 0.7 * room and _may_spill(sources, job)
    each = n_rows * (max(_SKETCH_BYTES, 1.5 * copy) + _DRAFT_BYTES * spilled)
    return Layout(not copy, spilled, max(4, int((room - drafts * (not spilled)) / each)))


def _copy_bytes(sources: Sequence[Source], job: Job) -> int:
    """For each value: a copy of what is on disk, and what preparing it takes."""
    loading = max(source.matrix.dtype.itemsize * source.is_stored for source in sources)
    return loading + job.measure.copy_bytes


def _room(sources: Sequence[Source], job: Job) -> float:
    """The memory for columns, which follows the non-zeros of a sparse table."""
    if not any(source.is_sparse for source in sources):
        return job.budget.for_columns
    entries = sum(source.n_entries for source in sources)
    fair = max(_DENSE_BLOCKS_BYTES, 2 * _BYTES_PER_ENTRY * entries, 1000 * job.n_rows)
    return min(job.budget.for_columns, fair)


def _may_spill(sources: Sequence[Source], job: Job) -> bool:
    if any(source.is_sparse for source in sources):
        return False
    try:
        free = shutil.disk_usage(tempfile.gettempdir()).free
    except OSError:
        return False
    return 4 * _DRAFT_BYTES * job.n_rows * sum(map(len, sources)) < free


def _is_small(sources: Sequence[Source], pairs: int, job: Job) -> bool:
    width = sum(map(len, sources))
    tiled = pairs if job.window is None else pairs + width * min(width // 2, job.tuning.tile)
    if not job.tuning.is_small(job.n_rows, width, tiled):
        return False
    if job.measure.linear or pairs * job.n_rows <= job.tuning.few_checks:
        return True
    return not any(count_gaps(source.matrix, job.measure.is_gap).any() for source in sources)


def _cheapest(sources: Sequence[Source], pairs: int, job: Job) -> ScreenName:
    n_rows, width, tuning = job.n_rows, sum(map(len, sources)), job.tuning
    if any(source.is_sparse for source in sources) and job.measure.stays_sparse:
        products = _sparse_products(sources, pairs)
        if tuning.suits_sparse_screen(n_rows, width, pairs, products):
            return "sparse"
    size = _BYTES_PER_COLUMN + n_rows * (_copy_bytes(sources, job) + _DRAFT_BYTES + _SKETCH_BYTES)
    cramped = _room(sources, job) < size * min(width, 4 * tuning.tile) and n_rows > 4 * tuning.tile
    if cramped and width > 4 * tuning.tile and _may_spill(sources, job):
        cramped = _room(sources, job) < size * tuning.narrow
    return "blas" if cramped or (n_rows > tuning.tall_rows and width <= tuning.narrow) else "sieve"


def _sparse_products(sources: Sequence[Source], pairs: int) -> float:
    """The products that sparse storage leaves. A pair with gaps is checked, which costs many."""
    lengths, checks = [], 0.0
    for source in sources:
        matrix = source.matrix
        if not is_sparse(matrix):
            lengths.append(np.full(source.n_rows, float(len(source))))
            continue
        lengths.append(np.bincount(matrix.indices, minlength=source.n_rows).astype(np.float64))
        if matrix.dtype.kind == "f":
            gappy = min(1.0, np.count_nonzero(~np.isfinite(matrix.data)) / len(source))
            checks += gappy * pairs * (700 + 70 * matrix.nnz / len(source))
    share = pairs / max(len(sources[0]) * len(sources[-1]) / (3 - len(sources)), 1)
    return float(lengths[0] @ lengths[-1]) * min(share, 1) + checks
