"""A task is the pairs within one part of a table, or between two parts."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from corrsieve.engine.candidates import Candidates
from corrsieve.engine.collectors import Collector
from corrsieve.engine.job import Job, Verdict, count_pairs
from corrsieve.engine.parts import Part
from corrsieve.engine.routes import Route
from corrsieve.measures.formulas import PARTNER_BITS
from corrsieve.runtime.threads import single_threaded_blas


@dataclass
class Outcome:
    """What a search learnt besides its pairs. `verdicts` are by id."""

    verdicts: np.ndarray
    tally: Counter[str] = field(default_factory=Counter)
    kernels: set[str] = field(default_factory=set)
    bridges: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Task:
    """The pairs within one part, or between two."""

    parts: tuple[Part, ...]
    route: Route
    job: Job

    @property
    def ids(self) -> np.ndarray:
        return np.concatenate([part.ids for part in self.parts])

    @property
    def pairs(self) -> float:
        return count_pairs(*self.parts) + 1

    def branch(self, collector: Collector) -> Collector:
        """A collector on this task's own numbering, whose bars let all ties through."""
        return collector.branch(collector.bars[self.ids] >> PARTNER_BITS << PARTNER_BITS)

    def run(
        self, collector: Collector, advance: Callable[[float], None]
    ) -> tuple[Candidates, Outcome]:
        """Returns what `collector` kept, by id, and verdicts in the order of `ids`."""
        with single_threaded_blas():
            screen = self.route.open(self.parts, self.job)
            collector.check = screen.check
            usable = np.flatnonzero(screen.verdicts == Verdict.USABLE)
            left, right = np.split(usable, [np.searchsorted(usable, len(self.parts[0]))])
            tally: Counter[str] = Counter()
            if len(self.parts) == 1 and len(left) > 1:
                tally = screen.scan(left, None, collector, advance)
            elif len(left) and len(right):
                tally = screen.scan(left, right, collector, advance)
            found = collector.finish()
        del collector.check
        tally["checked"] = collector.checked
        outcome = Outcome(screen.verdicts, tally, {screen.kernel}, {screen.bridges})
        return self.by_id(found), outcome

    def by_id(self, found: Candidates) -> Candidates:
        ids = self.ids.astype(np.int32)
        if ids[-1] == len(ids) - 1:
            return found
        return replace(found, left=ids[found.left], right=ids[found.right])


def cut_tasks(sides: Sequence[Part], job: Job, route: Route, at_least: int) -> list[Task]:
    """Pairs within a part come first, as they include the only look at some columns."""
    widths = [len(side) for side in sides]
    if sum(widths) <= route.width and at_least == 1:
        return [Task(tuple(sides), route, job)]
    pairs = count_pairs(*sides)
    narrow = min(*widths, route.width // 2, int((pairs / at_least) ** 0.5) + 1)
    wide = min(route.width - narrow, int(pairs / at_least / narrow) + 1)
    steps = [narrow if width == min(widths) else wide for width in widths]
    cuts = [
        [side.pick(run) for run in np.array_split(np.arange(len(side)), -(-len(side) // step))]
        for side, step in zip(sides, steps, strict=True)
    ]
    if len(sides) == 2:
        return [Task(parts, route, job) for parts in product(*cuts)]
    tasks = [Task((part,), route, job) for part in cuts[0]]
    for at, part in enumerate(cuts[0]):
        tasks += [Task((part, later), route, job) for later in cuts[0][at + 1 :]]
    return tasks
