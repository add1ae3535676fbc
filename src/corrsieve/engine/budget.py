"""How a job's memory is shared out."""

from dataclasses import dataclass, replace
from typing import Self

from corrsieve.errors import TooLargeError
from corrsieve.runtime.memory import format_size
from corrsieve.runtime.threads import Team, thread_count

# A pair in the result, and its share of the copies that sorting makes.
BYTES_PER_PAIR = 100
# This share is for pairs and for scratch space. The rest is for the columns.
_SCRATCH_SHARE = 0.3
_LEAST = 16e6
# So much of what a pair takes is in use before the screen has let go of its index.
_HELD_SHARE = 0.85


@dataclass(frozen=True)
class Budget:
    """`total` bytes, for up to `n_jobs` threads that each work in `scratch` of them."""

    total: int
    n_jobs: int | None
    scratch: int

    @property
    def team(self) -> Team:
        """As many of the threads as there is scratch space for."""
        fitting = int(_SCRATCH_SHARE * self.total) // self.scratch
        return Team(max(1, min(thread_count(self.n_jobs), fitting)))

    @property
    def for_columns(self) -> float:
        return self.total - max(_SCRATCH_SHARE * self.total, self.scratch)

    @property
    def for_checks(self) -> float:
        return self.total / 16

    @property
    def batch(self) -> int:
        """How many pairs are passed on at a time."""
        return min(max(self.pairs(1 / 20), 4096), 1 << 20)

    def pairs(self, share: float = 1) -> int:
        return int(share * self.total) // BYTES_PER_PAIR

    def holds(self, size: float, share: float) -> bool:
        return size <= share * self.total

    def side(self, matrices: float, share: float) -> int:
        """The side of so many square float64 matrices that fit in a `share`."""
        return max(1, int((share * self.total / 8 / matrices) ** 0.5))

    def columns(self, size: float, share: float | None = None, least: int = 2) -> int:
        """How many columns of `size` bytes fit in a `share`, or a refusal if not even `least`."""
        needed = least * size / (share or 1 - _SCRATCH_SHARE)
        self.require(max(needed, _LEAST, 0 if share else least * size + self.scratch))
        return max(least, int((share * self.total if share else self.for_columns) / size))

    def require(self, size: float) -> None:
        if self.total < size:
            raise TooLargeError(
                f"max_memory is {format_size(self.total)}, "
                f"but this job needs at least {format_size(1.1 * size)}"
            )

    def require_pairs(self, count: int) -> None:
        if count > self.pairs():
            raise TooLargeError(
                f"{count:,} pairs need about {format_size(count * BYTES_PER_PAIR)}, and "
                f"{format_size(self.total)} may be used. Ask for a smaller k, or raise max_memory"
            )

    def beside(self, pairs: int) -> Self:
        """What is left for a screen while a collector holds so many pairs."""
        left = self.total - int(_HELD_SHARE * BYTES_PER_PAIR * pairs)
        return replace(self, total=max(left, min(self.total, int(_LEAST))))

    def for_one_thread(self) -> Self:
        return replace(self, total=self.total // self.team.size, n_jobs=1)

    def on_worker(self, memory: int) -> Self:
        """For one task on a cluster, where it has one thread unless more were asked for."""
        return replace(self, total=min(self.total, memory), n_jobs=self.n_jobs or 1)
