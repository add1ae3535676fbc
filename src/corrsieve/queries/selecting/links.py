"""Links, the pairs that reach a threshold, asked of the search in memory that stays bounded."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self, get_args

import numpy as np

from corrsieve.engine.candidates import BYTES_PER_PAIR, Candidates
from corrsieve.engine.collectors import THRESHOLD_TOLERANCE, Above, Collector, PerColumn
from corrsieve.engine.executor import execute
from corrsieve.engine.job import SIGNS, Advance, Job, Sign, count_pairs
from corrsieve.engine.parts import Part, sample_of
from corrsieve.engine.sums.summing import Sums
from corrsieve.engine.tasks import Outcome
from corrsieve.errors import InputError
from corrsieve.measures.formulas import CLOSED, OPEN, strength_of
from corrsieve.queries.capacity import batch_size
from corrsieve.queries.request import one_of
from corrsieve.runtime.threads import spans

# Listing more links than this costs more than searching the columns again in two halves.
_FEW_LINKS, _LINKS_PER_COLUMN = 20_000, 12
_SAMPLED_LINKS = 16
_WIDE = 30_000
# Closer to ±1 than this is the rounding of a matrix of products.
_PERFECT = 1 - 1e-13


def unseen(share: float) -> None:
    """Progress that nobody is shown."""


class _TooManyError(Exception):
    """Ends a search whose links are too many to list."""


@dataclass(frozen=True)
class Linker:
    """Searches parts. Its pairs number the columns of each part from 0."""

    job: Job
    sign: int
    threshold: float = 0.0
    client: Any = None

    @classmethod
    def of(cls, job: Job, sign: Sign, client: Any = None) -> Self:
        return cls(job, SIGNS[one_of("sign", sign, get_args(Sign))], client=client)

    def at(self, threshold: Any, name: str = "threshold") -> Self:
        least = -abs(self.sign)
        if not isinstance(threshold, Real) or not least <= float(threshold) <= 1:
            raise InputError(f"{name} must be a number from {least} to 1, not {threshold!r}")
        return replace(self, threshold=float(threshold))

    def within(
        self, part: Part, advance: Advance = unseen, sparing: bool = False
    ) -> tuple[Candidates, np.ndarray] | None:
        """All the links of `part` and each column's verdict, or None if the links are too many.

        For a `sparing` caller a few are too many in a wide part, where each saves much searching.
        """
        room = self.job.memory // (4 * BYTES_PER_PAIR)
        most = min(4 * (_FEW_LINKS + _LINKS_PER_COLUMN * len(part)), max(room, 4))
        wanted = min(most / 4, 2 * len(part) if sparing and len(part) > _WIDE else most)
        if count_pairs(part) > most:
            size = int(len(part) * (_SAMPLED_LINKS / wanted) ** 0.5) + 2
            sample = part.pick(sample_of(np.arange(len(part)), size))
            if replace(self, client=None)._listed(sample, _SAMPLED_LINKS, unseen) is None:
                return None
        return self._listed(part, most, advance)

    def _listed(
        self, part: Part, most: int, advance: Advance
    ) -> tuple[Candidates, np.ndarray] | None:
        batches: list[Candidates] = []

        def hold(found: Candidates) -> None:
            batches.append(found)
            if sum(map(len, batches)) > most:
                raise _TooManyError

        try:
            verdicts = self._stream([part], hold, max(most, 4096), advance)
        except _TooManyError:
            return None
        return Candidates.join(batches), verdicts

    def between(
        self, left: Part, right: Part, sink: Callable[[Candidates], None], advance: Advance = unseen
    ) -> None:
        """Pass the links from `left` to `right` to `sink`, a batch at a time."""
        self._stream([left, right], lambda found: sink(_apart(found, left)), 1 << 18, advance)

    def strongest(self, left: Part, right: Part, k: int) -> Candidates:
        """The `k` strongest partners in `right` of each column of `left`, at any strength."""
        bars = np.full(len(left) + len(right), CLOSED)
        bars[: len(left)] = OPEN
        collector = PerColumn(self.sign, bars, min(k, len(right)))
        return _apart(self._search([left, right], collector, unseen)[0], left)

    def _stream(
        self, parts: list[Part], sink: Callable[[Candidates], None], batch: int, advance: Advance
    ) -> np.ndarray:
        collector = Above(self.sign, np.full(sum(map(len, parts)), OPEN), self.threshold)
        collector.batch, collector.sink = min(batch, batch_size(self.job)), sink
        last, verdicts = self._search(parts, collector, advance)
        sink(last)
        return verdicts

    def _search(
        self, parts: Sequence[Part], collector: Collector, advance: Advance
    ) -> tuple[Candidates, np.ndarray]:
        sides = [
            replace(part, ids=np.arange(len(part)) + first)
            for part, first in zip(parts, (0, len(parts[0])), strict=False)
        ]
        outcome = Outcome(np.zeros(len(collector.bars), np.int8))
        return execute(sides, self.job, collector, advance, self.client, outcome), outcome.verdicts


@dataclass(frozen=True, kw_only=True)
class MatrixLinker(Linker):
    """Looks links up where scoring has left the whole matrix. It needs only the `ids` of parts."""

    known: Sums

    def _stream(
        self, parts: list[Part], sink: Callable[[Candidates], None], batch: int, advance: Advance
    ) -> np.ndarray:
        verdicts, matrix = self.known.verdicts, self.known.correlations
        assert matrix is not None
        left, right = (np.flatnonzero(verdicts[part.ids] == 0) for part in (parts[0], parts[-1]))
        rows, columns = parts[0].ids[left], parts[-1].ids[right]
        for span in spans(len(left), max(1, batch // max(len(right), 1))) or [slice(0, 0)]:
            r = matrix[rows[span]]
            r = r if len(columns) == len(matrix) else r.take(columns, axis=1)
            linked = np.flatnonzero(
                strength_of(r, self.sign) >= self.threshold - THRESHOLD_TOLERANCE
            )
            own, other = np.divmod(linked, len(right))
            second = right[other] + len(parts[0]) * (len(parts) - 1)
            found = Candidates.of(left[span][own], second, r.take(linked))
            np.sign(found.r, out=found.r, where=np.abs(found.r) > _PERFECT)
            sink(found[found.left < found.right])
        advance(1)
        return verdicts[parts[0].ids]


def _apart(found: Candidates, left: Part) -> Candidates:
    return replace(found, right=found.right - len(left))
