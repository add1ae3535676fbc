"""Which jobs take the integer route, and how much it holds at once. This imports no Numba."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from corrsieve.engine.job import Job
from corrsieve.tables.genotypes.arrays import may_be_calls, pack_array
from corrsieve.tables.genotypes.matrix import Genotypes
from corrsieve.tables.source import Source

# Its square, times 4, is still a whole number in float64.
_MOST_ROWS = 1 << 25
_BYTES_PER_COLUMN = 250
_NARROWEST, _SHORTEST, _HIGH_BAR = 512, 1000, 0.75
_RUN_VALUES = 6_000_000


def is_packed(sources: Sequence[Source], job: Job) -> bool:
    """Whether the integer route can serve these sources as they are."""
    packed = all(isinstance(source.matrix, Genotypes) for source in sources)
    return packed and _suits(job)


def packed_if_able(sources: Sequence[Source], job: Job, bar: float = 0) -> Sequence[Source]:
    """Arrays that hold only 0, 1, 2 and gaps, packed if that pays. Else the sources as they are.

    `bar` is about the |r| that pairs must reach, and 0 where every pair counts.
    """
    width, tuning = sum(map(len, sources)), job.tuning
    is_large = min(map(len, sources)) >= _NARROWEST and job.n_rows * width > tuning.small_values
    # The sieve is as quick on short columns, and rules out most complete pairs at a high bar.
    if is_large and job.window is None and bar > 0:
        is_large = job.n_rows >= _SHORTEST and (bar < _HIGH_BAR or any(map(_shows_gaps, sources)))
    if job.device is not None and bar > 0:  # A card takes the search, unless there are gaps.
        is_large = is_large and any(map(_shows_gaps, sources))
    wanted = tuning.screen == "integers" or (
        tuning.screen is None and is_large and job.device is None
    )
    if not (wanted and _suits(job) and job.budget.holds(job.n_rows * width / 4, share=1 / 4)):
        return sources
    matrices = [source.matrix for source in sources]
    if not all(isinstance(each, Genotypes) or may_be_calls(each) for each in matrices):
        return sources
    packed = [m if isinstance(m, Genotypes) else pack_array(m, job.team) for m in matrices]
    found = [replace(s, matrix=m) for s, m in zip(sources, packed, strict=True) if m is not None]
    return found if len(found) == len(sources) else sources


def _shows_gaps(source: Source) -> bool:
    matrix = source.matrix
    return isinstance(matrix, np.ndarray) and bool(np.isnan(matrix[:_SHORTEST, :64]).any())


def _suits(job: Job) -> bool:
    return job.measure.is_plain and job.n_rows <= _MOST_ROWS


def genotypes_of(source: Source) -> Genotypes:
    assert isinstance(source.matrix, Genotypes)
    return source.matrix


def packed_width(job: Job) -> int:
    """How many columns are held at once. More would only take memory, and save no time."""
    size = _BYTES_PER_COLUMN + job.n_rows / 4
    held = job.tuning.packed_bytes * min(job.team.size + 1, 8) / 8
    enough = max(int(held / size), 2 * run_length(job))
    return min(enough, job.budget.columns(size, share=0.3, least=4))


def run_length(job: Job) -> int:
    """How many columns a thread lists at a time, at up to three bytes for each value."""
    fitting = int(0.3 * job.budget.total / job.team.size / (3 * job.n_rows + 5000))
    return max(1, min(max(_RUN_VALUES // job.n_rows, 1024), 2048, fitting, job.tuning.task_width))
