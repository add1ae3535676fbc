"""Complete columns that are few for their rows: their matrix of products is summed down the rows.

That takes one pass for each pair of bands of columns, and one band holds most tables.
"""

from collections.abc import Iterator
from functools import partial
from itertools import combinations, islice
from typing import Any

import numpy as np

from corrsieve.engine.sums.totals import COPY_SQUARE
from corrsieve.engine.sums.work import Work
from corrsieve.measures.shifted import Band, is_sound, multiply_bands, sample_rows, typical_values
from corrsieve.runtime.threads import even_spans, spans

_READ_VALUES = 1 << 21
_WIDEST_BAND, _WIDEST_KEPT = 1024, 4096
# Products of two values: a task is long enough to be worth a thread, and short enough for Ctrl-C.
_SHORTEST_TASK, _LONGEST_TASK = 1e7, 1e10

Piece = tuple[slice, slice]


def suits_tall(work: Work) -> bool:
    """Whether there is room for the ranks, or the shifted copy, that some tables need."""
    job, part = work.job, work.part
    copy = 16 * (job.method == "spearman") + 8 * bool(part.large_integers)
    return copy * job.n_rows * len(part) <= job.memory / 2


class TallSummer:
    """Columns are measured from a typical value of theirs, and centred after the pass.

    That fails, visibly, for a gap, an extreme scale or an untypical value. Those are not `plain`.
    `correlations` is the matrix of r among the plain columns, where it is small enough to keep.
    """

    def __init__(self, work: Work) -> None:
        job, width = work.job, len(work.part)
        matrix = work.part.prepared(job, streamed=True)
        self._work, self._matrix = work, matrix.tocsr() if hasattr(matrix, "tocsr") else matrix
        self.verdicts, self.plain = np.zeros(width, np.int8), np.zeros(width, bool)
        self._offsets, self._inverse, self._sums = np.zeros((3, width))
        self._copies, self._first = np.zeros(width), np.arange(width)
        self.correlations: np.ndarray | None = None
        self._pieces: list[Piece] = []
        sample = sample_rows(self._matrix)
        if np.isfinite(sample).all(axis=0).mean() < 0.25:
            return
        self._pivots = typical_values(sample) * job.centre
        side = min(_WIDEST_BAND, int((job.memory / 2 / 8 / (3 * job.team.size + 3)) ** 0.5) + 1)
        bands = even_spans(width, side)
        self._pieces = [*zip(bands, bands, strict=True), *combinations(bands, 2)]
        if width <= _WIDEST_KEPT and 8 * width**2 <= job.memory / 8:
            self.correlations = np.empty((width, width))
        for (left, right), r in self._correlate(self._pieces, work):
            if self.correlations is not None:
                self.correlations[left, right] = r
                if left != right:
                    self.correlations[right, left] = r.T
            r *= r
            for own, other, squares in _both_ways(left, right, r):
                self._sums[own] += squares.sum(axis=1)
                if (same := squares >= COPY_SQUARE).any():
                    self._copies[own] += (counts := same.sum(axis=1))
                    first = np.where(counts, same.argmax(axis=1) + other.start, width)
                    self._first[own] = np.minimum(self._first[own], first)

    def copies(self) -> tuple[np.ndarray, np.ndarray]:
        return np.maximum(self._copies, 1), self._first

    def sums(self, shares: np.ndarray) -> np.ndarray:
        """The later rows of `shares` differ from the first only in copies, which are taken off."""
        sums, lost = np.tile(self._sums, (len(shares), 1)), (1 - shares[-1]) * self.plain
        if self.correlations is not None:
            for span in spans(len(lost), _WIDEST_BAND // 4):
                copied = np.flatnonzero(lost[span]) + span.start
                sums[-1] -= np.einsum("i,ij->j", lost[copied], self.correlations[copied] ** 2)
            return sums
        again = [piece for piece in self._pieces if lost[piece[0]].any() or lost[piece[1]].any()]
        for (left, right), r in self._correlate(again, self._work.stage(0)):
            for own, other, squares in _both_ways(left, right, np.square(r, out=r)):
                sums[-1, own] -= np.einsum("ij,j->i", squares, lost[other])
        return sums

    def _correlate(self, pieces: list[Piece], work: Work) -> Iterator[tuple[Piece, np.ndarray]]:
        """Each piece's r, with 0 for columns that are not plain. A band is judged on its own."""
        for (left, right), products, sums in self._multiply(pieces, work):
            with np.errstate(all="ignore"):
                if left == right:
                    offsets, raw = (
                        sums * work.job.centre / work.job.n_rows**0.5,
                        products.diagonal(),
                    )
                    spread = raw - offsets**2
                    plain = is_sound(raw, spread)
                    self.plain[left], self._offsets[left] = plain, offsets
                    self._inverse[left] = 1 / np.sqrt(spread)
                products -= np.outer(self._offsets[left], self._offsets[right])
                products *= self._inverse[right]
                products *= self._inverse[left, None]
            products[~self.plain[left]] = products[:, ~self.plain[right]] = 0
            yield (left, right), products

    def _multiply(self, pieces: list[Piece], work: Work) -> Iterator[tuple[Piece, Any, Any]]:
        """Each piece's products of shifted columns, and the sums of its left band."""
        if not pieces:
            return
        job, roots, side = work.job, work.measure.roots, self._pieces[0][0].stop
        read = min(work.fitting(32 * side * job.team.size, share=0.3), _READ_VALUES // side)
        fair = -(-job.n_rows * len(pieces) // 8)
        cost = side * (side + 32)
        longest = (
            _LONGEST_TASK / cost if hasattr(self._matrix, "read") or not work.cluster else read
        )
        step = int(min(max(fair, _SHORTEST_TASK / cost, 2 * side), longest))
        slabs = even_spans(job.n_rows, step)

        def band(rows: slice, columns: slice) -> Band:
            if hasattr(self._matrix, "read"):
                return Band(self._matrix, rows, columns, self._pivots[columns])
            # A task that travels takes along only its own block.
            block, height = self._matrix[rows, columns], rows.stop - rows.start
            return Band(block, slice(0, height), slice(None), self._pivots[columns])

        def task(piece: Piece, rows: slice) -> Any:
            bands = [band(rows, columns) for columns in piece[: 1 + (piece[0] != piece[1])]]
            return partial(multiply_bands, bands, read, None if roots is None else roots[rows])

        tasks = (task(piece, rows) for piece in pieces for rows in slabs)
        results = work.run(tasks, len(pieces) * len(slabs), 8 * side**2)
        for piece in pieces:
            products, sums = next(results)
            for more in islice(results, len(slabs) - 1):
                with np.errstate(all="ignore"):
                    products += more[0]
                    sums += more[1]
            yield piece, products, sums


def _both_ways(left: slice, right: slice, block: np.ndarray) -> list[Any]:
    return [(left, right, block), (right, left, block.T)][: 1 + (left != right)]
