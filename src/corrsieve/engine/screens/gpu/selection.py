"""What a collector would keep of the checked pairs, chosen on the card."""

from typing import NamedTuple, Self

import torch

from corrsieve.engine.candidates import Candidates
from corrsieve.engine.collectors import Collector
from corrsieve.engine.grades import CLOSED, LAST_PARTNER, PARTNER_BITS, STEPS, strength_of
from corrsieve.engine.job import Job
from corrsieve.engine.screens.gpu.card import Card
from corrsieve.engine.screens.gpu.tiling import Tiling
from corrsieve.runtime.threads import spans

# A pair that is held, and its share of the copies that sorting makes.
BYTES_PER_PAIR = 160


def grades_of(strengths: torch.Tensor, partners: torch.Tensor) -> torch.Tensor:
    """`grade`, for tensors."""
    steps = (strengths.clamp(-1, 1) * STEPS).round().to(torch.int64)
    return steps * (1 << PARTNER_BITS) + (LAST_PARTNER - partners.clamp(max=LAST_PARTNER))


class _Graded(NamedTuple):
    """Checked pairs of slots."""

    left: torch.Tensor
    right: torch.Tensor
    r: torch.Tensor
    grades: torch.Tensor

    def pick(self, which: torch.Tensor) -> Self:
        places = torch.nonzero(which)[:, 0] if which.dtype == torch.bool else which
        return type(self)(*(field[places] for field in self))


class Selection:
    """Stands between a sweep and its collector, with a bar for each slot.

    If the collector has a quota whose pairs fit in `room` bytes, they stay on the card until the
    end. Otherwise each pair that reaches its bar is passed on at once.
    """

    def __init__(
        self, collector: Collector, tiling: Tiling, job: Job, card: Card, room: float
    ) -> None:
        self._collector, self._tiling, self._job, self._card = collector, tiling, job, card
        self.ids, self.padding = card.send(tiling.ids), card.send(tiling.padding)
        self.bars = self._collectors_bars()
        owners = int((self.bars < CLOSED).sum()) if collector.directed else 1
        quota = collector.quota or 0
        self._quota = quota if quota * owners * BYTES_PER_PAIR <= room else 0
        self._held: _Graded | None = None

    def take(self, left: torch.Tensor, right: torch.Tensor, r: torch.Tensor) -> None:
        """Take checked pairs of slots, each listed once."""
        if self._collector.directed:
            left, right, r = torch.cat([left, right]), torch.cat([right, left]), torch.cat([r, r])
            partners = self.ids[right]
        else:
            ordered = self.ids[left] < self.ids[right]
            left, right = left.where(ordered, right), right.where(ordered, left)
            partners = self.ids[left]
        pairs = _Graded(left, right, r, grades_of(strength_of(r, self._collector.sign), partners))
        pairs = pairs.pick(pairs.grades >= self.bars[left])
        if not len(pairs.r):
            return
        if not self._quota:
            self._offer(pairs)
            self.bars = self._collectors_bars()
            return
        if self._held is not None:
            pairs = _Graded(*map(torch.cat, zip(self._held, pairs, strict=True)))
        self._raise_bars(pairs)
        self._held = pairs.pick(pairs.grades >= self.bars[pairs.left])

    def finish(self) -> None:
        if self._held is not None:
            self._offer(self._held)

    def _raise_bars(self, pairs: _Graded) -> None:
        """To the grade that fills the quota. Pairs that tie with it are left to the collector."""
        grades, order = pairs.grades.sort(descending=True)
        if self._collector.directed:
            owners, order = pairs.left[order].sort(stable=True)
            ranks = torch.arange(len(owners), device=owners.device)
            last = torch.nonzero(ranks - torch.searchsorted(owners, owners) == self._quota - 1)[
                :, 0
            ]
            self.bars[owners[last]] = grades[order[last]]
        elif len(grades) >= self._quota:
            self.bars = self.bars.maximum(grades[self._quota - 1])

    def _collectors_bars(self) -> torch.Tensor:
        bars = self._collector.bars
        own = bars[self._tiling.ids] if self._collector.directed else bars[:1]
        return self._card.send(own).expand(len(self.ids)).masked_fill(self.padding, CLOSED)

    def _offer(self, pairs: _Graded) -> None:
        job = self._job
        if len(pairs.r) > job.tuning.small_values:
            self._collector.expect_many(job.team)
        for span in spans(len(pairs.r), job.budget.batch):
            fields = self.ids[pairs.left[span]].int(), self.ids[pairs.right[span]].int()
            left, right, r = (field.cpu().numpy() for field in (*fields, pairs.r[span]))
            self._collector.offer(Candidates.of(left, right, r, 0, job.n_rows))
