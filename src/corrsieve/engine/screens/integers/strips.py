"""The packed columns of one or two sources, and their meetings in strips."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from corrsieve.engine.job import Job
from corrsieve.engine.scope import Scope
from corrsieve.engine.screens.integers.kernels import layout, products
from corrsieve.engine.screens.integers.kernels.layout import BLOCK, STEP, STRIP
from corrsieve.engine.screens.integers.packing import genotypes_of, run_length
from corrsieve.runtime.threads import spans
from corrsieve.simd.arrays import aligned, padded
from corrsieve.tables.genotypes.kernels import count_calls
from corrsieve.tables.source import Source

_CACHED_BYTES = 1 << 21
_NO_LISTS = np.empty(0, np.uint16), np.empty(0, np.int64)


class Meeting(NamedTuple):
    """Each of `rows` meets the `columns` from `reach[0]` up to `reach[1]`. Both hold ids."""

    rows: np.ndarray
    columns: np.ndarray
    reach: np.ndarray

    @property
    def pairs(self) -> int:
        return int((self.reach[1] - self.reach[0]).sum())


class Strips:
    """Columns are counted through the first source, and on through the second."""

    def __init__(self, sources: Sequence[Source], job: Job) -> None:
        self.job, width, n_rows = job, sum(map(len, sources)), job.n_rows
        size = genotypes_of(sources[0]).column_bytes
        self._calls = np.empty((width, size), np.uint8)
        self._words = self._calls.view(np.int64)
        self.counts, self._signs = np.empty((width, 4), np.int32), np.empty(width)

        def read(part: tuple[Source, int, slice]) -> None:
            source, first, span = part
            to = slice(first + span.start, first + span.stop)
            genotypes_of(source).of_variants(span).packed(self._calls[to])
            count_calls(self._words[to], n_rows, self.counts[to])
            layout.count_rarer(self._words[to], n_rows, self.counts[to], self._signs[to])

        sides = zip(sources, (0, len(sources[0])), strict=False)
        step = _CACHED_BYTES // size + 1
        job.team.map(read, [(s, first, span) for s, first in sides for span in spans(len(s), step)])
        self._is_gappy = bool(self.counts[:, 3].any())
        self._blocks = -(-4 * size // BLOCK)
        least = job.measure.min_overlap if self._is_gappy else 0
        self._rule = float(n_rows), float(least), job.measure.fills

    def meetings(self, scope: Scope) -> list[Meeting]:
        """Tasks that cover the scope. The narrower side gives the rows."""
        sides = sorted(map(scope.by_place, scope.sides), key=len)
        if scope.window is None:  # A pair costs as much as the list of its row is long.
            sides = [
                ids[np.argsort(self.counts[ids, 1:3] @ [1, 2], kind="stable")] for ids in sides
            ]
        rows, columns = sides[0], sides[-1]
        reach = np.array([[0], [len(columns)]]).repeat(len(rows), axis=1)
        if scope.window is not None:
            own, others = scope.places[rows], scope.places[columns]
            reach[0] = others.searchsorted(own - scope.window)
            reach[1] = others.searchsorted(own + scope.window, "right")
        if scope.right is None:
            reach[0] = np.arange(1, len(rows) + 1)
        meetings, height = [], run_length(self.job)
        fair = len(columns) // (4 * self.job.team.size) if len(rows) < 4 * height else len(columns)
        step = padded(max(min(fair, 4 * height), 2 * STRIP), STRIP)
        for run in spans(len(rows), height):
            for start in range(reach[0, run.start], reach[1, run.stop - 1], step):
                stop = min(start + step, reach[1, run.stop - 1])
                part = reach[:, run].clip(start, stop) - start
                if len(met := np.flatnonzero(part[0] < part[1])):
                    some = slice(met[0], met[-1] + 1)
                    meetings.append(
                        Meeting(rows[run][some], columns[start:stop], part[:, some].copy())
                    )
        return meetings

    def visits(self, meeting: Meeting) -> Iterator[tuple]:
        """For each strip of the meeting's columns, the first operands of a kernel of `visits`."""
        rows, gappy, scratch = meeting.rows, self._is_gappy, products.new_scratch()
        values, gaps = self._lists(rows, layout.VALUES), self._lists(rows, layout.GAPS)
        panels = self._fill(rows, self._new_panels(-(-len(rows) // STRIP) * gappy))
        left = rows, self._facts(rows), values, gaps, panels
        facts, panel = self._facts(meeting.columns), self._new_panels(1)
        for span in spans(len(meeting.columns), STRIP):
            ids, known = meeting.columns[span], facts[:, span.start : span.start + STRIP].copy()
            right = ids, known, _NO_LISTS, self._lists(ids, layout.GAPS), self._fill(ids, panel)
            yield left, right, meeting.reach, span.start, self._rule, scratch

    def _facts(self, ids: np.ndarray) -> np.ndarray:
        """The rows that `products` names, for whole strips."""
        facts, n_rows = np.zeros((6, padded(len(ids), STRIP))), self.job.n_rows
        _, ones, twos, missing = self.counts[ids].T.astype(np.float64)
        total, squares, present = ones + 2 * twos, ones + 4 * twos, n_rows - missing
        scale = self._signs[ids] * present / (n_rows * (present * squares - total**2))
        facts[:, : len(ids)] = total, squares, missing, total / present, self._signs[ids], scale
        return facts

    def _lists(self, ids: np.ndarray, kind: int) -> tuple[np.ndarray, np.ndarray]:
        if kind == layout.GAPS and not self._is_gappy:
            return _NO_LISTS
        _, ones, twos, missing = self.counts[ids].sum(axis=0)
        count, length = len(ids) * self._blocks, missing if kind == layout.GAPS else ones + 2 * twos
        lists = np.empty(length + STEP * count + 8, np.uint16), np.empty(count + 1, np.int64)
        layout.fill_lists(self._words, ids, kind, *lists)
        return lists

    def _new_panels(self, count: int) -> np.ndarray:
        lines = 4 * self._calls.shape[1] + self._blocks
        return aligned((count, 1 + 2 * self._is_gappy, 16 * lines), np.int32)

    def _fill(self, ids: np.ndarray, panels: np.ndarray) -> np.ndarray:
        layout.fill_panels(self._words, ids, panels.view(np.int64), np.empty(STRIP, np.int64))
        return panels
