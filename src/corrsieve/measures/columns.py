"""The prepared columns of one or two sources, and the exact r of any pairs among them."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from corrsieve.measures.filling import Filled, is_on_disk
from corrsieve.measures.measure import Measure
from corrsieve.runtime.threads import Team, spans
from corrsieve.simd.arrays import aligned, padded
from corrsieve.tables.source import Source
from corrsieve.tables.storage import Matrix, read_columns
from corrsieve.tables.views import pick_columns

# r, which is NaN where a pair has none, and the number of rows that it used.
Checked = tuple[np.ndarray, np.ndarray]

_CACHED_VALUES = 1 << 15
_SLAB_BYTES = 4_000_000


class Columns:
    """Columns are counted through the first source, and on through the second.

    `room` is the most bytes that a check may hold at once.
    """

    def __init__(
        self, sources: Sequence[Source], measure: Measure, team: Team, room: float, compiled: bool
    ) -> None:
        self.measure, self.team, self._room = measure, team, room
        self.sides = [measure.prepare(source, team, compiled) for source in sources]
        self.width = len(sources[0])

    def judge(self, present: np.ndarray, varies: np.ndarray, nonzero: Any = None) -> np.ndarray:
        """Each column's verdict, from what a screen found when it measured the `values`."""
        counts = [present, varies] + [nonzero] * (nonzero is not None and not self.measure.reshapes)
        halves = slice(0, self.width), slice(self.width, None)
        return np.concatenate(
            [
                self.measure.judge(side.recoded, *(each[half] for each in counts))
                for side, half in zip(self.sides, halves, strict=False)
            ]
        )

    def gather(self, rows: slice, ids: np.ndarray, out: np.ndarray) -> None:
        """Copy the `values` of ascending columns to the rows of `out`, by compiled code."""
        own = len(ids) if ids[-1] < self.width else int(np.searchsorted(ids, self.width))
        if own:
            self._gatherers[0](rows, ids[:own], out)
        if own < len(ids):
            self._gatherers[1](rows, ids[own:] - self.width, out[own:])

    @cached_property
    def _gatherers(self) -> list[Any]:
        return [_gatherer(side.values) for side in self.sides]

    def check(self, left: np.ndarray, right: np.ndarray, compiled: bool = False) -> Checked:
        """Any pairs, each fitted to the rows that it shares."""
        in_memory = not any(is_on_disk(side.values) for side in self.sides)
        quick = compiled and in_memory and not self.measure.reshapes
        check = self._check_compiled if quick else self._check_by_definition
        room = self._room
        if compiled and self.measure.has_pair_kernel:
            check, room = self._check_by_kernel, room / 3
        return in_batches(check, left, right, room / (8 * padded(self.measure.n_rows)))

    def _check_by_definition(self, ids: np.ndarray, left: np.ndarray, right: np.ndarray) -> Checked:
        columns = read_across([side.recoded for side in self.sides], ids)
        batches = spans(len(left), _CACHED_VALUES // self.measure.n_rows + 1)
        results = self.team.map(
            lambda at: self.measure.correlate(columns[left[at]], columns[right[at]]), batches
        )
        r, n = map(np.concatenate, zip(*results, strict=True))
        return r, n

    def _check_by_kernel(self, ids: np.ndarray, left: np.ndarray, right: np.ndarray) -> Checked:
        kernel = self.measure.pair_kernel(read_across([side.recoded for side in self.sides], ids))
        r, n = np.empty(len(left)), np.empty(len(left), np.int64)
        batches = self.team.split(len(left), 4 * self.measure.n_rows + 100)
        self.team.map(lambda at: kernel(left[at], right[at], r[at], n[at]), batches)
        if len(hard := np.flatnonzero(n < 0)):
            r[hard], n[hard] = self.check(ids[left[hard]], ids[right[hard]])
        return r, n

    def _check_compiled(self, ids: np.ndarray, left: np.ndarray, right: np.ndarray) -> Checked:
        from corrsieve.measures.kernels.check import correlate_with_gaps, pair_scratch

        measure, team, height = self.measure, self.team, padded(self.measure.n_rows)
        columns, (r, n) = aligned((len(ids), height), np.float64), np.empty((2, len(left)))

        def correlate(at: slice) -> None:
            scratch = pair_scratch(height, measure.n_rows * measure.ranks)
            correlate_with_gaps(columns, left[at], right[at], measure.centre, scratch, r[at], n[at])

        rows = slice(0, measure.n_rows)
        team.map(lambda at: self.gather(rows, ids[at], columns[at]), team.split(len(ids), height))
        team.map(correlate, team.split(len(left), 3 * height + 100))
        return r, n

    def check_complete(self, left: np.ndarray, right: np.ndarray, moments: np.ndarray) -> Checked:
        """Pairs without gaps, whose columns compiled code has measured."""
        from corrsieve.measures.kernels.check import centre_slab, multiply_slab, run_length

        n_rows, team, run = self.measure.n_rows, self.team, run_length(self.measure.n_rows)

        def check(ids: np.ndarray, left: np.ndarray, right: np.ndarray) -> Checked:
            # It goes down the rows in slabs, since a column of a row-major table is slow to read.
            height = min(padded(n_rows), run * max(1, _SLAB_BYTES // (8 * run * len(ids))))
            slab = aligned((len(ids), height), np.float64)
            squares, products = np.zeros(len(ids)), np.zeros(len(left))
            for rows in spans(n_rows, height):

                def centre(at: slice, rows: slice = rows) -> None:
                    self.gather(rows, ids[at], slab[at])
                    centre_slab(slab[at], ids[at], moments, run, squares[at])

                team.map(centre, team.split(len(ids), 2 * height))
                team.map(
                    lambda at: multiply_slab(slab, left[at], right[at], run, products[at]),
                    team.split(len(left), height / 4),
                )

            def divide(at: slice) -> None:
                products[at] /= np.sqrt(squares.take(left[at]) * squares.take(right[at]))

            team.map(divide, spans(len(left), _CACHED_VALUES))
            return products, np.full(len(left), n_rows, np.int32)

        return in_batches(check, left, right, self._room / (8 * run))


def _gatherer(matrix: Matrix) -> Callable[[slice, np.ndarray, np.ndarray], None]:
    from corrsieve.measures.kernels.gather import Gatherer

    if not isinstance(matrix, Filled):
        return Gatherer(matrix)
    gather = Gatherer(matrix.source)

    def gather_filled(rows: slice, columns: np.ndarray, out: np.ndarray) -> None:
        gather(rows, columns, out)
        matrix.fill(out[: len(columns), : rows.stop - rows.start], columns)

    return gather_filled


def read_across(matrices: Sequence[Matrix], ids: np.ndarray) -> np.ndarray:
    """Ascending columns, counted through one matrix and on, as the rows of a float64 array."""
    width = matrices[0].shape[1]
    chosen = zip(matrices, (ids[ids < width], ids[ids >= width] - width), strict=False)
    blocks = [read_columns(pick_columns(matrix, some)) for matrix, some in chosen if len(some)]
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)


def in_batches(
    check: Callable[..., Checked], left: np.ndarray, right: np.ndarray, most: float
) -> Checked:
    """Call `check(ids, left, right)` on pairs that have at most `most` columns among them.

    `ids` are those columns, ascending, and the pairs are then given as places in `ids`.
    """
    marks = np.zeros(max(left.max(), right.max()) + 1, bool)
    if 16 * len(marks) < len(left) and len(marks) <= most and left.min() < len(marks) // 16:
        return check(np.arange(len(marks)), left, right)
    marks[left] = marks[right] = True
    ids = np.flatnonzero(marks)
    if len(ids) <= max(most, 2):
        slots = np.empty(len(marks), np.int32)
        slots[ids] = np.arange(len(ids))
        return check(ids, slots[left], slots[right])
    # Cutting by columns keeps together the pairs that share them.
    wider = max(left, right, key=np.ptp)
    early = wider <= (int(wider.min()) + int(wider.max())) // 2
    r, n = np.empty(len(left)), np.empty(len(left), np.int64)
    for half in np.flatnonzero(early), np.flatnonzero(~early):
        r[half], n[half] = in_batches(check, left[half], right[half], most)
    return r, n
