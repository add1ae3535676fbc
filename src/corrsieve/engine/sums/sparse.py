"""Complete sparse columns, which are centred by algebra.

A unit column is z = a - c·u, with a sparse and u the unit vector along which means lie. So
Σ_j r_ij² is Σ_j <a_i, a_j>², which compiled code sums, and two terms in c that are cheap.
"""

from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from corrsieve.engine.candidates import stable_order
from corrsieve.engine.job import Job, Verdict
from corrsieve.engine.sums.copies import find_copies, probes
from corrsieve.engine.sums.pairwise import verdicts_of
from corrsieve.engine.sums.weighted import to_units
from corrsieve.engine.sums.work import Work
from corrsieve.measures.moments import read_columns
from corrsieve.runtime.threads import spans

# Costs in ns. Dense work this small is over before Numba could be imported.
_SMALL_COST = 3e7
_DENSE_VALUE_COST, _DENSE_PRODUCT_COST = 4, 0.035
_SPARSE_ENTRY_COST, _PANEL_ENTRY_COST = 60, 0.04
_CACHED_PANEL_ROWS, _PANEL_BYTES_PER_ROW = 4000, 256
_TASK_COST = 5e7
_BYTES_PER_ENTRY, _BYTES_PER_COLUMN = 48, 150
_BLOCK_VALUES = 1 << 18


def suits_sparse(work: Work) -> bool:
    """Whether sparse products fit in memory, and cost less than dense blocks do."""
    matrix = work.part.matrix
    cells = float(matrix.shape[0]) * matrix.shape[1]
    dense = cells * (_DENSE_VALUE_COST + _DENSE_PRODUCT_COST * min(matrix.shape))
    if dense < _SMALL_COST:
        return False
    sparse = _SPARSE_ENTRY_COST * matrix.nnz + sum(_arrange(matrix, work.job)[3])
    needed = _BYTES_PER_ENTRY * matrix.nnz + _BYTES_PER_COLUMN * matrix.shape[1]
    if dense > 20 * sparse:
        work.fitting(needed / 2, share=1)
    return bool(sparse < dense and needed <= work.job.memory)


def _by_column(operation: np.ufunc, matrix: Any, entries: np.ndarray) -> np.ndarray:
    result, filled = np.zeros(matrix.shape[1]), np.diff(matrix.indptr) > 0
    result[filled] = operation.reduceat(entries, matrix.indptr[:-1][filled])
    return result


def _arrange(matrix: Any, job: Job) -> tuple[np.ndarray, int, int, list[float]]:
    """The order of the columns that have entries, how many are full and long, and three costs."""
    lengths = np.bincount(matrix.indices, minlength=job.n_rows).astype(np.float64)
    counts = np.diff(matrix.indptr)
    order = stable_order(counts.max() - counts)[: np.count_nonzero(counts)]
    counts = counts[order].astype(np.float64)
    # Only the entries of later columns are met.
    later = np.cumsum(counts[::-1])[::-1]
    by_columns = _by_column(np.add, matrix, lengths[matrix.indices])[order] * later / matrix.nnz
    by_rows = counts * (counts + 20)
    entry_cost = _PANEL_ENTRY_COST * (1 + min(3, job.n_rows / _CACHED_PANEL_ROWS))
    by_panels = entry_cost * (later + 4 * np.arange(len(order), 0, -1))
    savings = np.cumsum(np.append(0, np.minimum(by_columns, by_rows) - by_panels))
    fits = _PANEL_BYTES_PER_ROW * job.n_rows * job.team.size < job.memory / 4
    n_full = int(savings.argmax()) * fits
    long = n_full + np.flatnonzero((by_columns < by_rows)[n_full:])
    short = n_full + np.flatnonzero((by_columns >= by_rows)[n_full:])
    order = np.concatenate([order[:n_full], order[long], order[short]])
    costs = [by_panels[:n_full].sum(), by_columns[long].sum(), by_rows[short].sum()]
    return order, n_full, len(long), costs


class SparseSummer:
    def __init__(self, work: Work) -> None:
        self._work, roots, n_rows = work, work.measure.roots, work.job.n_rows
        self._axis = (np.ones(n_rows) if roots is None else roots) / n_rows**0.5 * work.job.centre
        matrix = work.part.prepared(work.job)
        values, counts = matrix.data.astype(np.float64), np.diff(matrix.indptr)
        peaks = _by_column(np.maximum, matrix, np.abs(values))
        self.verdicts = np.where(counts > 0, 0, Verdict.CONSTANT).astype(np.int8)
        # Centring by algebra is accurate while zeros make up much of a column.
        filled = _by_column(np.add, matrix, self._axis[matrix.indices] ** 2)
        crowded = (filled > 0.5) | (counts > n_rows / 2)
        self.plain = np.isfinite(peaks) & (counts > 0) & ~crowded
        if not np.isfinite(peaks).all():
            gaps = _by_column(np.add, matrix, np.where(np.isfinite(values), 0.0, 1.0))
            self.verdicts[(gaps == counts) & ~crowded] = Verdict.CONSTANT
        values[np.repeat(~self.plain, counts)] = 0
        values /= np.repeat(np.where(self.plain, peaks, 1), counts)
        if roots is not None:
            values *= roots[matrix.indices]
        sparse = csc_array((values, matrix.indices, matrix.indptr), matrix.shape)
        means = self._axis @ sparse
        squares = _by_column(np.add, matrix, values * values) - means**2
        inverse = 1 / np.sqrt(np.where(squares > 0, squares, np.inf))
        values *= np.repeat(inverse, counts)
        self._means = means * inverse
        centred = self._centred(matrix, np.flatnonzero(crowded))
        self._matrix = sparse + centred if centred.nnz or not values.all() else sparse

    def _centred(self, matrix: Any, columns: np.ndarray) -> Any:
        """The plain ones among `columns` as unit vectors, in a matrix of the full width."""
        job, measure, entries = self._work.job, self._work.measure, [np.empty(0)]
        counts = np.zeros(matrix.shape[1] + 1, np.int64)
        for span in spans(len(columns), max(1, _BLOCK_VALUES // job.n_rows)):
            block = columns[span]
            units = read_columns(matrix[:, block], slice(None), slice(None))
            moments = to_units(units, measure.roots, job.centre)
            self.verdicts[block] = verdicts_of(moments, measure)
            self.plain[block] = (moments.present == job.n_rows) & (self.verdicts[block] == 0)
            entries.append(units[self.plain[block]].ravel())
            counts[block + 1] = job.n_rows * self.plain[block]
        rows = np.tile(np.arange(job.n_rows, dtype=np.int32), np.count_nonzero(counts))
        starts = np.cumsum(counts)
        starts = starts.astype(np.int32) if len(rows) < 2**31 else starts
        return csc_array((np.concatenate(entries), rows, starts), matrix.shape)

    def copies(self) -> tuple[np.ndarray, np.ndarray]:
        vectors = probes(len(self._axis))
        vectors -= np.outer(vectors @ self._axis, self._axis)
        columns = np.flatnonzero(self.plain)
        prints = np.array([(vector @ self._matrix)[columns] for vector in vectors], np.float32)
        return find_copies(self._work, columns, prints, self._correlate)

    def _correlate(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        products = self._matrix[:, left].multiply(self._matrix[:, right]).sum(axis=0)
        return products - self._means[left] * self._means[right]

    def sums(self, shares: np.ndarray) -> np.ndarray:
        matrix, means = self._matrix, self._means
        sums = self._squared_products(shares)
        for row, share in zip(sums, shares, strict=True):
            row -= 2 * means * ((matrix @ (share * means)) @ matrix)
            row += means**2 * (share * means**2).sum()
        return sums

    def _squared_products(self, shares: np.ndarray) -> np.ndarray:
        """The fullest columns are made dense, and long ones look up their partners.

        Short ones meet in the Gram matrix of the rows.
        """
        from corrsieve.engine.sums.kernels.sparse import LANES

        order, n_full, n_long, costs = _arrange(self._matrix, self._work.job)
        ordered = self._matrix[:, order]
        both = np.ascontiguousarray(shares[[0, -1]][:, order].T)
        rest, n_rows = ordered[:, n_full:] if n_full else ordered, len(self._axis)
        dense = _arrays(ordered), n_rows, n_full, both
        sparse = _arrays(rest), _arrays(rest.tocsr()), n_long, both[n_full:]
        kernels = [
            ("sum_by_panels", dense, -(-n_full // LANES)),
            ("sum_by_columns", sparse, n_long),
            ("sum_by_rows", sparse, n_rows),
        ]
        tasks: list[Any] = []
        for (kernel, operands, count), cost in zip(kernels, costs, strict=True):
            step = min(count, int(cost / max(_TASK_COST, 50 * len(order))) + bool(cost))
            if self._work.cluster is not None:  # Each task takes the whole matrix along.
                step = min(step, 2 * self._work.cluster.slots)
            tasks += [partial(_run_kernel, kernel, *operands, start, step) for start in range(step)]
        total, sums = np.zeros(both.shape), np.zeros(shares.shape)
        for more in self._work.run(tasks, len(tasks), both.nbytes + 1):
            total[len(total) - len(more) :] += more
        sums[:, order] = total.T[: len(shares)]
        return sums


def _run_kernel(name: str, *operands: Any) -> np.ndarray:
    """By name, because a compiled function would be pickled as code, and lose its cache."""
    from corrsieve.engine.sums.kernels import sparse as scores

    return getattr(scores, name)(*operands)


def _arrays(matrix: Any) -> tuple[np.ndarray, ...]:
    """The same types for any matrix, so that kernels compile once. Unsigned indices cannot wrap."""
    indices = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    return matrix.indptr.astype(np.uint64), indices, matrix.data
