"""What a job is asked, apart from its tables and its collector."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from corrsieve.engine.budget import Budget
from corrsieve.engine.tuning import Tuning
from corrsieve.measures.measure import Measure
from corrsieve.runtime.devices import Device
from corrsieve.runtime.threads import Team

# Is told of each further share of the work that is done.
Advance = Callable[[float], None]


def unseen(share: float) -> None:
    """Progress that nobody is shown."""


def staged(advance: Advance, share: float) -> Advance:
    """The progress of a stage that is `share` of the whole."""
    return lambda done: advance(done * share)


def scratch_for(measure: Measure) -> int:
    """The most bytes that one thread works in."""
    preparing = 80 * measure.n_rows * (measure.copy_bytes > 0)
    return max(preparing, 20_000_000 if measure.n_rows > 4096 else 4_000_000)


@dataclass(frozen=True)
class Job:
    measure: Measure
    window: int | None
    budget: Budget
    tuning: Tuning
    device: Device | None = None

    @property
    def n_rows(self) -> int:
        return self.measure.n_rows

    @cached_property
    def team(self) -> Team:
        return self.budget.team

    @property
    def slab(self) -> int:
        """How many values a thread reads at a time."""
        return min(self.tuning.slab_values, max(self.budget.total // 256, 1 << 16))

    def alone(self) -> Self:
        """The same, for a task that has one thread and its share of the memory."""
        return replace(self, budget=self.budget.for_one_thread())

    def __getstate__(self) -> dict[str, object]:
        """A worker counts its own cores."""
        return {name: value for name, value in vars(self).items() if name != "team"}
