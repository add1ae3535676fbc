"""How a shard is shared out: in parts that fit the card, and to the CPU where there are gaps."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from corrsieve.engine.collectors import Collector
from corrsieve.engine.job import Advance, Job, staged
from corrsieve.engine.scope import Scope
from corrsieve.engine.screens import Screen
from corrsieve.engine.screens.gpu.card import Card
from corrsieve.engine.screens.gpu.kernels import TILE
from corrsieve.engine.screens.gpu.sketches import depth_for
from corrsieve.engine.screens.gpu.sweep import Sweep
from corrsieve.engine.screens.gpu.units import Units
from corrsieve.engine.screens.proxy import Opener
from corrsieve.errors import TooLargeError
from corrsieve.measures.columns import Checked
from corrsieve.runtime.memory import format_size
from corrsieve.runtime.threads import spans
from corrsieve.tables.source import Source

# How the room on the card is shared: the columns, the slab that is being made ready, and pairs.
_FOR_COLUMNS, _FOR_SLAB, _FOR_PAIRS = 0.55, 0.1, 0.35
_BYTES_PER_COLUMN, _BYTES_PER_SLAB_VALUE = 150, 80
_LARGEST_SLAB = 1 << 24


class GpuScreen:
    """`on_cpu` opens a screen that can scan any part of its sources' pairs."""

    def __init__(self, sources: Sequence[Source], job: Job, card: Card, on_cpu: Opener) -> None:
        self._sources, self._job, self._card, self._on_cpu = sources, job, card, on_cpu
        self.kernel, self.bridges = card.kernel, set[str]()
        ids = np.arange(sum(map(len, sources)))
        self.verdicts, self._gappy = np.zeros(len(ids), np.int8), np.zeros(len(ids), bool)
        self._whole: Units | None = None
        with card.working():
            self._room = card.room(job)
            self._width = self._most_columns()
            for span in spans(len(ids), self._width):
                units = self._load(ids[span])
                self.verdicts[span], self._gappy[span] = units.verdicts, units.gappy
                self._whole = units if len(ids) <= self._width else None
                del units
        if self._gappy.any():
            self.verdicts[self._gappy] = self._cpu.verdicts[self._gappy]

    @cached_property
    def _cpu(self) -> Screen:
        return self._on_cpu(self._sources, self._job)

    def check(self, left: np.ndarray, right: np.ndarray) -> Checked:
        """`scan` offers only checked pairs, so this is for pairs from elsewhere."""
        return self._cpu.check(left, right)

    def scan(self, scope: Scope, collector: Collector, advance: Advance) -> Counter[str]:
        complete, gappy = scope.among(~self._gappy), scope.among(self._gappy)
        if scope.right is None:
            others = [gappy, scope.over(gappy.left, complete.left)]
        else:
            others = [scope.over(gappy.left, scope.right), scope.over(complete.left, gappy.right)]
        parts = complete.cut(self._width) if complete.pairs else []
        others, tally = [task for task in others if task.pairs], Counter[str]()
        if others:
            self.kernel = ", ".join([self._card.kernel] * bool(parts) + [self._cpu.kernel])
        for scan, tasks in (self._scan_on_card, parts), (self._scan_on_cpu, others):
            for task in (each for each in tasks if each.pairs):
                tally += scan(task, collector, staged(advance, task.pairs / scope.pairs))
        return tally

    def _scan_on_card(self, scope: Scope, collector: Collector, advance: Advance) -> Counter[str]:
        with self._card.working():
            units = self._whole or self._load(np.sort(scope.ids))
            sweep = Sweep(units, scope, collector, self._job, _FOR_PAIRS * self._room)
            checked = sweep.run(advance)
        return Counter(visited=scope.pairs, survived=checked, exact=checked)

    def _scan_on_cpu(self, scope: Scope, collector: Collector, advance: Advance) -> Counter[str]:
        # A screen that guesses bars takes its scope for all there is, so it gets its own collector.
        branch = collector.branch(collector.bars.copy())
        branch.check, branch.batch = self._cpu.check, collector.batch
        branch.sink = collector.sink and collector.offer
        tally = self._cpu.scan(scope, branch, advance)
        collector.offer(branch.finish())
        collector.checked += branch.checked
        self.bridges |= self._cpu.bridges
        return tally

    def _most_columns(self) -> int:
        """How many columns fit, with their units, their codes and the padding of two sides."""
        depth = depth_for(self._job.n_rows)
        size, padding = 8 * self._job.n_rows + depth + _BYTES_PER_COLUMN, 2 * TILE * depth
        if self._room < (needed := (padding + 4 * size) / _FOR_COLUMNS):
            raise TooLargeError(
                f"this job needs at least {format_size(1.1 * needed)} on device "
                f"{self._card.name!r}, and {format_size(self._room)} may be used there: "
                "free some, or raise max_memory"
            )
        fitting = int((_FOR_COLUMNS * self._room - padding) / size)
        return max(2, min(fitting, self._job.tuning.task_width))

    def _load(self, ids: np.ndarray) -> Units:
        values = min(_FOR_SLAB * self._room / _BYTES_PER_SLAB_VALUE, _LARGEST_SLAB)
        slab = max(1, int(values / depth_for(self._job.n_rows)))
        return Units(self._sources, ids, self._job, self._card, slab)
