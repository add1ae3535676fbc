"""Complete columns that are few for their rows: their matrix of products is summed down the rows.

That takes one pass for each pair of blocks of columns, and one block holds most tables.
"""

from collections.abc import Iterator
from functools import partial
from itertools import combinations, islice
from typing import Any

import numpy as np

from corrsieve.engine.screens.sieve.layout import most_dense
from corrsieve.engine.sums.totals import COPY_SQUARE
from corrsieve.engine.sums.work import Work
from corrsieve.measures.shifted import Centring, Slab, multiply_slabs, sample_rows, typical_values
from corrsieve.runtime.threads import even_spans
from corrsieve.tables.storage import ALL, held, is_sparse, is_stored

# Products of two values: a task is long enough to be worth a thread, and short enough for Ctrl-C.
_SHORTEST_TASK, _LONGEST_TASK = 1e7, 1e10

Piece = tuple[slice, slice]


def suits_tall(work: Work) -> bool:
    """Whether there is room for the copy that preparing some tables takes."""
    if len(work.source) > most_dense([work.source], work.job):
        return False
    copy = 4 * work.job.measure.copy_bytes + 8 * bool(work.source.large_integers)
    return work.job.budget.holds(copy * work.job.n_rows * len(work.source), share=0.5)


class TallSummer:
    """The columns that one shifted pass can be trusted with are `plain`."""

    def __init__(self, work: Work) -> None:
        job, width, tuning = work.job, len(work.source), work.job.tuning
        matrix = job.measure.prepare(work.source, job.team).values
        self._work, self._matrix = work, matrix.tocsr() if is_sparse(matrix) else matrix
        self.verdicts, self.plain = np.zeros(width, np.int8), np.zeros(width, bool)
        self._sums, self._copies, self._first = np.zeros(width), np.zeros(width), np.arange(width)
        self._centrings: dict[int, Centring] = {}
        self._kept: dict[tuple[int, int], np.ndarray] = {}
        self._pieces: list[Piece] = []
        sample = sample_rows(self._matrix)
        if np.isfinite(sample).all(axis=0).mean() < 0.25:
            return
        self._pivots = typical_values(sample) * job.measure.centre
        side = min(tuning.longest_side // 4, job.budget.side(3 * job.team.size + 3, share=0.5))
        blocks = even_spans(width, side)
        self._pieces = [*zip(blocks, blocks, strict=True), *combinations(blocks, 2)]
        keep = 8 * width**2 <= tuning.kept_bytes / 8 and job.budget.holds(8 * width**2, 1 / 8)
        for (left, right), squares in self._squares(self._pieces, work):
            if keep:
                self._kept[left.start, right.start] = squares
            for own, other, turned in _both_ways(left, right, squares):
                self._sums[own] += turned.sum(axis=1)
                if (same := turned >= COPY_SQUARE).any():
                    self._copies[own] += (counts := same.sum(axis=1))
                    first = np.where(counts, same.argmax(axis=1) + other.start, width)
                    self._first[own] = np.minimum(self._first[own], first)

    def copies(self) -> tuple[np.ndarray, np.ndarray]:
        return np.maximum(self._copies, 1), self._first

    def sums(self, shares: np.ndarray) -> np.ndarray:
        """The later rows of `shares` differ from the first only in copies, which are taken off."""
        sums, lost = np.tile(self._sums, (len(shares), 1)), (1 - shares[-1]) * self.plain
        again = [piece for piece in self._pieces if lost[piece[0]].any() or lost[piece[1]].any()]
        kept = ((piece, self._kept[piece[0].start, piece[1].start]) for piece in again)
        for piece, squares in kept if self._kept else self._squares(again, self._work.stage(0)):
            for own, other, turned in _both_ways(*piece, squares):
                sums[-1, own] -= np.einsum("ij,j->i", turned, lost[other])
        return sums

    def _squares(self, pieces: list[Piece], work: Work) -> Iterator[tuple[Piece, np.ndarray]]:
        """Each piece's r², with 0 for columns that are not plain. A block is judged on its own."""
        for (left, right), products, sums in self._multiply(pieces, work):
            if left == right:
                centring = Centring.of(products, sums, work.job.n_rows, work.job.measure.centre)
                self._centrings[left.start], self.plain[left] = centring, centring.sound
            r = self._centrings[left.start].correlations(products, self._centrings[right.start])
            yield (left, right), np.square(r, out=r)

    def _multiply(self, pieces: list[Piece], work: Work) -> Iterator[tuple[Piece, Any, Any]]:
        """Each piece's products of shifted columns, and the sums of its left block."""
        if not pieces:
            return
        job, side, stored = work.job, self._pieces[0][0].stop, is_stored(self._matrix)
        read = min(work.fitting(32 * side, share=0.3), job.tuning.slab_values // side + 1)
        fair, cost = -(-job.n_rows * len(pieces) // 8), side * (side + 32)
        longest = _LONGEST_TASK / cost if stored or not work.scheduler.cluster else read
        step = min(max(fair, _SHORTEST_TASK / cost, 2 * side), longest, 2 * job.tuning.block_width)
        runs = even_spans(job.n_rows, int(step))

        def slab(rows: slice, columns: slice) -> Slab:
            if stored:
                return Slab(self._matrix, rows, columns, self._pivots[columns])
            # A task that travels takes along only its own block.
            block, height = held(self._matrix)[rows, columns], rows.stop - rows.start
            return Slab(block, slice(0, height), ALL, self._pivots[columns])

        def task(piece: Piece, rows: slice) -> Any:
            slabs = [slab(rows, columns) for columns in piece[: 1 + (piece[0] != piece[1])]]
            return partial(multiply_slabs, slabs, read)

        tasks = (task(piece, rows) for piece in pieces for rows in runs)
        results = work.scheduler.each(tasks, len(pieces) * len(runs), 8 * side**2)
        for piece in pieces:
            products, sums = next(results)
            for more in islice(results, len(runs) - 1):
                with np.errstate(all="ignore"):
                    products += more[0]
                    sums += more[1]
            yield piece, products, sums


def _both_ways(left: slice, right: slice, block: np.ndarray) -> list[Any]:
    return [(left, right, block), (right, left, block.T)][: 1 + (left != right)]
