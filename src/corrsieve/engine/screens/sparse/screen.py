"""The screen for sparse tables. Its time and memory follow the non-zeros.

The rows act as bridges. The longest rows cost the most, so they are left out of the index for as
long as what they hold of a column cannot lift a pair over the bar alone (prefix filtering).
"""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np
from scipy import sparse

from corrsieve.engine.candidates import Candidates, stable_order
from corrsieve.engine.collectors import Collector
from corrsieve.engine.job import Job, count_pairs
from corrsieve.engine.parts import sample_of
from corrsieve.engine.scratch import new_output, pair_scratch
from corrsieve.engine.screens.sparse import kernels as kernel
from corrsieve.measures.formulas import CLOSED, PARTNER_BITS, STEPS
from corrsieve.measures.kernels.check import correlate_sparse
from corrsieve.runtime.threads import spans

_BATCH = 1 << 16
_LARGEST_HEAP = 1024
# The shares of the bar that the planner tries to leave out of the index.
_CUT_SHARES = (0.5, 0.7, 0.85)
# Costs, in products.
_CONSIDERING, _QUERYING, _INDEXING, _TASK = 5, 100, 10, 5e6
_SAMPLE = 256
# These products are float64 sums in the order of the rows, and short ones need no second look.
_AS_GOOD_AS_CHECKED = 1e-13


class Postings:
    kernel, bridges = "postings", "none"

    def __init__(self, matrices: Sequence[Any], job: Job) -> None:
        self._job, self._team = job, job.team
        blocks = [sparse.csc_array(matrix) for matrix in matrices]
        matrix = blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, format="csc")
        self._shape, width = matrix.shape, matrix.shape[1]
        self._starts, self._rows = (
            matrix.indptr.astype(np.int64),
            np.asarray(matrix.indices, np.int32),
        )
        values = np.asarray(matrix.data, np.result_type(matrix.dtype, np.float32))
        self._matrix = self._starts, self._rows, values, job.n_rows
        self._sizes = np.diff(self._starts)
        self._entries, self._scaled = np.empty(len(values)), np.empty(width, kernel.SCALED)
        counts = np.empty((3, width), np.int32)

        def scale(span: slice) -> None:
            scratch = pair_scratch(job, int(self._sizes[span].max()), ranks_change=False)
            out = self._entries, self._scaled, counts
            kernel.scale_columns(self._matrix, (span.start, span.stop), job.centre, scratch, out)

        self._team.map(scale, self._team.split(width, 60 + 3 * len(values) / width))
        self.verdicts = job.judge(counts[0], counts[1], counts[2] > 0)
        self._gappy = counts[0] < job.n_rows

    def check(self, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        job, r, n = self._job, np.empty(len(left)), np.empty(len(left), np.int64)
        sizes = self._sizes[left] + self._sizes[right]

        def correlate(at: slice) -> None:
            scratch = pair_scratch(job, int(sizes[at].max()), ranks_change=self._gappy.any())
            correlate_sparse(self._matrix, left[at], right[at], job.centre, scratch, r[at], n[at])

        self._team.map(correlate, self._team.split(len(left), 100 + 5 * sizes.mean()))
        r[n < job.min_overlap] = np.nan
        return r, n

    def scan(
        self,
        left: np.ndarray,
        right: np.ndarray | None,
        collector: Collector,
        advance: Callable[[float], None],
    ) -> Counter[str]:
        usable = (self.verdicts == 0) & ~self._gappy
        scaled = self._starts, self._rows, self._entries, self._scaled, usable
        index = _Index(scaled, self._shape, self._job, collector)
        sweeps = [(left, left if right is None else right)]
        if right is not None and collector.directed and collector.bars[right].min() < CLOSED:
            sweeps.append((right, left))
        state, loose = np.zeros(kernel.COUNTERS, np.int64), 0
        for queries, partners in sweeps:
            span = int(partners[0]), int(partners[-1]) + 1
            state += index.sweep(queries[usable[queries]], span, lambda s: advance(s / len(sweeps)))
            loose += self._offer_gappy(queries, partners, collector)
        survived, exact = int(state[kernel.CONSIDERED]) + loose, int(state[kernel.EXACT])
        return Counter(visited=count_pairs(left, right), survived=survived, exact=exact)

    def _offer_gappy(self, queries: np.ndarray, partners: np.ndarray, collector: Collector) -> int:
        """No bound is tried on the pairs of a column with gaps."""
        offered, gappy = 0, self._gappy[queries]
        for lefts, rights in (
            (queries[gappy], partners),
            (queries[~gappy], partners[self._gappy[partners]]),
        ):
            for span in spans(len(lefts) * len(rights), _BATCH):
                rows, columns = np.divmod(np.arange(span.start, span.stop), len(rights))
                pairs = Candidates.of(lefts[rows], rights[columns], 0, radius=2)
                pairs = pairs[
                    pairs.left != pairs.right if collector.directed else pairs.left < pairs.right
                ]
                collector.offer(pairs)
                offered += len(pairs)
        return offered


class _Index:
    """The lists of each row's entries, less those that the current cut leaves out."""

    def __init__(
        self, table: tuple, shape: tuple[int, int], job: Job, collector: Collector
    ) -> None:
        self._table, self._shape, self._team, self._collector = table, shape, job.team, collector
        starts, rows, entries, scaled, usable = table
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
        for span in spans(len(filled), _BATCH):  # A sum widens its whole input first.
            edges = starts[filled[span] - 1]
            block = kept[edges[0] : starts[filled[span][-1]]]
            counts[filled[span]] = np.add.reduceat(block, edges - edges[0], dtype=np.int32)
        query_cuts = cuts if self._longest == 1 else cuts_at(cut / self._longest)
        lists = np.cumsum(counts), columns[kept], values[kept]
        return *lists, self._row_ranks, query_cuts, cut * (1 + 1e-9)

    def sweep(
        self, queries: np.ndarray, partners: tuple[int, int], advance: Callable[[float], None]
    ) -> np.ndarray:
        """Search from each query. A search for the best plans its cut once it has found a bar."""
        collector, state = self._collector, np.zeros(kernel.COUNTERS, np.int64)
        early = len(queries) // 50 if collector.quota and not collector.directed else 0
        each = self._products / self._shape[1] + _QUERYING
        step = int(np.clip(len(queries) / (8 * self._team.size), 1, max(1, _TASK / each)))

        def work(some: np.ndarray) -> np.ndarray:
            done = self._run(self._current, some, partners, collector.offer)
            advance(len(some) / len(queries))
            return done

        for stage in queries[:early], queries[early:]:
            if len(stage) > early and not collector.directed:
                self._plan(stage, partners)
            state += sum(self._team.map(work, [stage[span] for span in spans(len(stage), step)]))
        return state

    def _plan(self, queries: np.ndarray, partners: tuple[int, int]) -> None:
        bar, sample = (self._collector.bars[0] >> PARTNER_BITS) / STEPS, sample_of(queries, _SAMPLE)
        if bar <= 0 or len(queries) < 16 * _SAMPLE:
            return

        def cost(index: tuple) -> float:
            state = self._run(index, sample, partners, lambda _: None)
            work = (
                state[kernel.PRODUCTS]
                + _CONSIDERING * state[kernel.CONSIDERED]
                + state[kernel.VERIFIED]
            )
            return work * len(queries) / len(sample)

        lowest = cost(self._current)
        for share in _CUT_SHARES:
            if lowest < 3 * _INDEXING * len(self._lists[1]):
                break
            index = self._cut_at(share * bar)
            if (price := cost(index)) >= lowest:
                break
            self._current, lowest = index, price

    def _run(
        self,
        index: tuple,
        queries: np.ndarray,
        partners: tuple[int, int],
        offer: Callable[[Candidates], None],
    ) -> np.ndarray:
        collector, (height, width) = self._collector, self._shape
        scratch, out = self._borrow(height, width)
        rule, state = (
            (collector.bars, collector.sign, collector.directed),
            np.zeros(kernel.COUNTERS, np.int64),
        )
        operands = self._table, index, self._by_shift, (queries, *partners), rule, scratch
        while state[kernel.CURSOR] < len(queries):
            count = kernel.scan_postings(*operands, state, out, _BATCH)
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
        return scratch, new_output(_BATCH + width)
