"""Complete columns that are few for their rows: one pass sums their matrix of products."""

from functools import partial
from typing import Any

import numpy as np

from corrsieve.runtime.threads import spans
from corrsieve.scores.totals import COPY_SQUARE
from corrsieve.scores.work import Work
from corrsieve.search.standardise import read_block

_SAMPLE_ROWS = 63
_RUN_VALUES = 1 << 16
_SLAB_VALUES = 1 << 21
# Sums of products give r to about 1e-14 while centring leaves this share of the squares.
_WELL_CONDITIONED = 0.02


def tall_bytes(work: Work) -> float:
    """What `TallSummer` holds: products for each thread, and ranks or a shifted copy."""
    job, part = work.job, work.part
    copy = 16 * (job.method == "spearman") + 8 * bool(part.large_integers)
    return 8 * len(part) ** 2 * (2 * job.team.size + 2) + copy * job.n_rows * len(part)


class TallSummer:
    """Columns are measured from a typical value of theirs, and centred after the pass.

    That fails, visibly, for a gap, an extreme scale or an untypical value. Those are not `plain`.
    """

    def __init__(self, work: Work) -> None:
        job, width = work.job, len(work.part)
        matrix = work.part.prepared(job, streamed=True)
        if hasattr(matrix, "tocsr"):
            matrix = matrix.tocsr()
        sample = _sample(matrix)
        self.verdicts, self.plain = np.zeros(width, np.int8), np.zeros(width, bool)
        self.correlations = self._squares = np.zeros((0, 0))
        if np.isfinite(sample).all(axis=0).mean() < 0.25:
            return
        pivots = np.sort(sample, axis=0)[len(sample) // 2] if job.centre else np.zeros(width)
        products, sums = _multiply(work, matrix, pivots.astype(np.float64))
        with np.errstate(all="ignore"):
            raw = products.diagonal().copy()
            if job.centre:
                products -= np.outer(sums, sums / job.n_rows)
            spread = products.diagonal()
            self.plain = (spread > _WELL_CONDITIONED * raw) & (raw > 1e-120) & (raw < 1e120)
        if not self.plain.all():
            products = products[self.plain].compress(self.plain, axis=1)
        inverse = 1 / np.sqrt(products.diagonal())
        products *= inverse
        products *= inverse[:, None]
        self.correlations, self._squares = products, products * products

    def copies(self) -> tuple[np.ndarray, np.ndarray]:
        counts, first = np.ones(len(self.plain)), np.arange(len(self.plain))
        same = self._squares >= COPY_SQUARE
        if np.count_nonzero(same) > len(same):
            counts[self.plain] = np.count_nonzero(same, axis=1)
            first[self.plain] = first[self.plain][same.argmax(axis=1)]
        return counts, first

    def sums(self, shares: np.ndarray) -> np.ndarray:
        sums = np.zeros(shares.shape)
        sums[:, self.plain] = np.einsum("kj,ij->ki", shares[:, self.plain], self._squares)
        return sums


def _sample(matrix: Any) -> np.ndarray:
    height, width = matrix.shape
    if isinstance(matrix, np.ndarray):
        return matrix[:: max(1, height // _SAMPLE_ROWS)]
    return read_block(matrix, slice(0, min(height, _SAMPLE_ROWS)), slice(0, width))


def _multiply(work: Work, matrix: Any, pivots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The products of the shifted columns, and their sums."""
    job, width, roots = work.job, len(pivots), work.measure.roots
    most = work.fitting(16 * width * job.team.size, share=0.25)
    step = min(most, max(min(_SLAB_VALUES // width, -(-job.n_rows // 8)), width, 2048))

    def task(rows: slice) -> Any:
        # A task that travels takes along only its own rows.
        source = (matrix, rows) if hasattr(matrix, "read") else (matrix[rows], slice(None))
        return partial(_multiply_slab, *source, pivots, None if roots is None else roots[rows])

    slabs = spans(job.n_rows, step)
    results = work.run(map(task, slabs), len(slabs), 8 * width**2)
    products, sums = next(results)
    with np.errstate(all="ignore"):
        for more in results:
            products += more[0]
            sums += more[1]
    return products, sums


def _multiply_slab(
    matrix: Any, rows: slice, pivots: np.ndarray, roots: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    width = len(pivots)
    slab = read_block(matrix, rows, slice(0, width))
    step = max(_RUN_VALUES // width, min(8 * width, 4096))
    buffer = np.empty_like(slab[:step], np.float64)
    axis = np.ones(len(slab)) if roots is None else roots
    products: Any = 0
    sums = np.zeros(width)
    with np.errstate(all="ignore"):
        for run in spans(len(slab), step):
            shifted = np.subtract(slab[run], pivots, out=buffer[: run.stop - run.start])
            if roots is not None:
                shifted *= roots[run, None]
            sums += axis[run] @ shifted
            more = shifted.T @ shifted
            products = np.add(products, more, out=more) if run.start else more
    return products, sums
