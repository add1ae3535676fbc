"""Which jobs take the integer route, and how much it holds at once. This imports no Numba."""

from collections.abc import Sequence

from corrsieve.engine.job import Job
from corrsieve.tables.genotypes.matrix import Genotypes
from corrsieve.tables.source import Source

# Its square, times 4, is still a whole number in float64.
_MOST_ROWS = 1 << 25
_BYTES_PER_COLUMN = 250
_RUN_VALUES = 6_000_000


def is_packed(sources: Sequence[Source], job: Job) -> bool:
    """Whether the integer route can serve these sources as they are."""
    packed = all(isinstance(source.matrix, Genotypes) for source in sources)
    return packed and job.measure.is_plain and job.n_rows <= _MOST_ROWS


def genotypes_of(source: Source) -> Genotypes:
    assert isinstance(source.matrix, Genotypes)
    return source.matrix


def packed_width(job: Job) -> int:
    """How many columns are held at once. More would only take memory, and save no time."""
    size = _BYTES_PER_COLUMN + job.n_rows / 4
    enough = max(int(job.tuning.packed_bytes / size), 2 * run_length(job))
    return min(enough, job.budget.columns(size, share=0.3, least=4))


def run_length(job: Job) -> int:
    """How many columns a thread lists at a time, at up to three bytes for each value."""
    fitting = int(0.3 * job.budget.total / job.team.size / (3 * job.n_rows + 5000))
    return max(1, min(max(_RUN_VALUES // job.n_rows, 1024), 2048, fitting, job.tuning.task_width))
