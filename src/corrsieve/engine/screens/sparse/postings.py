"""The index of the sparse screen, and the choice of what to leave out of it."""

from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

import numpy as np
from scipy import sparse

from corrsieve.engine.candidates import Candidates, new_output, stable_order
from corrsieve.engine.collectors import Collector
from corrsieve.engine.grades import PARTNER_BITS, STEPS
from corrsieve.engine.job import Advance, Job
from corrsieve.engine.scope import Scope
from corrsieve.engine.screens.sparse import kernels as kernel
from corrsieve.measures.sparse import SparseUnits
from corrsieve.runtime.threads import spans
from corrsieve.tables.source import sample_of

BATCH = 1 << 16
_LARGEST_HEAP = 1024
# The shares of the bar that the planner tries to leave out of the index.
_CUT_SHARES = (0.5, 0.7, 0.85)
_PRODUCTS_AT_ONCE = 5e6
# These products are float64 sums in the order of the rows, and short ones need no second look.
_AS_GOOD_AS_CHECKED = 1e-13

# The first and the stop of a run of partners, and whether their places are in order.
Partners = tuple[int, int, bool]


class Postings:
    """The lists of each row's entries, less those that the current cut leaves out."""

    def __init__(
        self, units: SparseUnits, usable: np.ndarray, scope: Scope, job: Job, collector: Collector
    ) -> None:
        self._table = units.starts, units.rows, units.entries, units.scaled, usable
        self._scope, self._team, self._tuning = scope, job.team, job.tuning
        self._shape = shape = units.matrix.shape
        self._collector = collector
        starts, rows, entries, scaled, _ = self._table
        index_type = np.int32 if len(entries) < 2**31 else np.int64
        by_row = sparse.csc_array((entries, rows, starts.astype(index_type)), shape).tocsr()
        self._lists = (
            by_row.indptr.astype(np.int64),
            np.asarray(by_row.indices, np.int32),
            by_row.data,
        )
        lengths = np.diff(self._lists[0])
        self._longest_first = stable_order(lengths.max() - lengths)
        self._row_ranks = np.empty(shape[0], np.int32)
        self._row_ranks[self._longest_first] = np.arange(shape[0])
        self._products = float(lengths.astype(np.float64) @ lengths)

        shifts = np.where(usable, scaled["shift"], 0)
        order = np.argsort(shifts)
        new = np.diff(shifts[order], prepend=np.nan) != 0
        levels = np.empty(shape[1], np.int32)
        levels[order] = np.cumsum(new)
        order = stable_order(levels)
        order = order[usable[order]].astype(np.int32)
        runs = np.append(np.flatnonzero(np.diff(levels[order], prepend=-1)), len(order))
        self._longest = float(np.sqrt(1 + np.abs(shifts).max() ** 2))
        self._by_shift = (
            order,
            runs,
            float(np.abs(shifts).max()),
            float(scaled["error"][usable].max(initial=0)),
        )
        self._current = self._cut_at(0.0)
        self._idle: SimpleQueue[tuple] = SimpleQueue()

    def _cut_at(self, cut: float) -> tuple:
        starts, columns, values = self._lists
        if not cut:
            return *self._lists, self._row_ranks, np.zeros(self._shape[1], np.int32), 0.0

        def cuts_at(most: float) -> np.ndarray:
            cuts = np.zeros(self._shape[1], np.int32)
            kernel.find_cuts(self._lists, self._longest_first, most, np.zeros(len(cuts)), cuts)
            return cuts

        cuts = cuts_at(cut)
        kept = self._row_ranks.repeat(np.diff(starts)) >= cuts[columns]
        counts = np.append(0, np.diff(starts))
        filled = np.flatnonzero(counts)
        for span in spans(len(filled), BATCH):  # A sum widens its whole input first.
            edges = starts[filled[span] - 1]
            block = kept[edges[0] : starts[filled[span][-1]]]
            counts[filled[span]] = np.add.reduceat(block, edges - edges[0], dtype=np.int32)
        query_cuts = cuts if self._longest == 1 else cuts_at(cut / self._longest)
        lists = np.cumsum(counts), columns[kept], values[kept]
        return *lists, self._row_ranks, query_cuts, cut * (1 + 1e-9)

    def sweep(self, queries: np.ndarray, others: np.ndarray, advance: Advance) -> np.ndarray:
        """Search from each query. A search for the best plans its cut once it has found a bar."""
        collector, state = self._collector, np.zeros(kernel.COUNTERS, np.int64)
        first, stop = int(others[0]), int(others[-1]) + 1
        partners = first, stop, bool((np.diff(self._scope.places[first:stop]) >= 0).all())
        early = len(queries) // 50 if collector.quota and not collector.directed else 0
        each = self._products / self._shape[1] + self._tuning.querying_cost
        step = int(
            np.clip(len(queries) / (8 * self._team.size), 1, max(1, _PRODUCTS_AT_ONCE / each))
        )

        def work(some: np.ndarray) -> np.ndarray:
            done = self._run(self._current, some, partners, collector.offer)
            advance(len(some) / len(queries))
            return done

        for stage in queries[:early], queries[early:]:
            if len(stage) > early and not collector.directed:
                self._plan(stage, partners)
            state += sum(self._team.map(work, [stage[span] for span in spans(len(stage), step)]))
        return state

    def _plan(self, queries: np.ndarray, partners: Partners) -> None:
        bar, sample = (
            (self._collector.bars[0] >> PARTNER_BITS) / STEPS,
            sample_of(queries, self._tuning.sparse_sample),
        )
        if bar <= 0 or len(queries) < 16 * self._tuning.sparse_sample:
            return

        def cost(index: tuple) -> float:
            state = self._run(index, sample, partners, lambda _: None)
            work = (
                state[kernel.PRODUCTS]
                + self._tuning.considering_cost * state[kernel.CONSIDERED]
                + state[kernel.VERIFIED]
            )
            return work * len(queries) / len(sample)

        lowest = cost(self._current)
        for share in _CUT_SHARES:
            if lowest < 3 * self._tuning.indexing_cost * len(self._lists[1]):
                break
            index = self._cut_at(share * bar)
            if (price := cost(index)) >= lowest:
                break
            self._current, lowest = index, price

    def _run(
        self,
        index: tuple,
        queries: np.ndarray,
        partners: Partners,
        offer: Callable[[Candidates], None],
    ) -> np.ndarray:
        collector, (height, width) = self._collector, self._shape
        scratch, out = self._borrow(height, width)
        rule, state = (
            (collector.bars, collector.sign, collector.directed),
            np.zeros(kernel.COUNTERS, np.int64),
        )
        operands = (
            self._table,
            index,
            self._by_shift,
            (queries, *partners),
            self._scope.rule,
            rule,
            scratch,
        )
        while state[kernel.CURSOR] < len(queries):
            count = kernel.scan_postings(*operands, state, out, BATCH)
            found = Candidates.of(*[*(array[:count] for array in out), height])
            found.radius[found.radius < _AS_GOOD_AS_CHECKED] = 0
            state[kernel.EXACT] += count - np.count_nonzero(found.radius)
            offer(found)
        self._idle.put((scratch, out))
        return state

    def _borrow(self, height: int, width: int) -> tuple:
        """Scratch space is as large as the table is wide, so each thread's is used again."""
        with suppress(Empty):
            return self._idle.get_nowait()
        quota = self._collector.quota or 0
        heap = np.empty(
            quota if self._collector.directed or quota <= _LARGEST_HEAP else 0, np.int64
        )
        longest = int(np.diff(self._table[0]).max())
        scratch = (
            np.zeros(width),
            np.zeros(width + 1, np.int32),
            np.zeros(height),
            np.empty((longest, 2), np.int64),
            heap,
        )
        return scratch, new_output(BATCH + width)
