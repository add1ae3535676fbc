"""Complete sparse columns, which are centred by algebra.

A unit column is z = a - c·u, with a sparse and u the unit vector along which means lie. So
Σ_j r_ij² is Σ_j <a_i, a_j>², which compiled code sums, and two terms in c that are cheap.
"""

from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from corrsieve.engine.candidates import stable_order
from corrsieve.engine.job import Job
from corrsieve.engine.sums.copies import find_copies, probes
from corrsieve.engine.sums.work import Work
from corrsieve.measures.moments import to_units
from corrsieve.measures.verdicts import basic_verdicts
from corrsieve.runtime.threads import spans
from corrsieve.tables.storage import held, read_columns

# In ns.
_ENTRY_COST, _TASK_COST = 60, 5e7
_CACHED_PANEL_ROWS, _PANEL_BYTES_PER_ROW = 4000, 256
_BYTES_PER_ENTRY, _BYTES_PER_COLUMN = 48, 150
_BLOCK_VALUES = 1 << 18


def suits_sparse(work: Work) -> bool:
    """Whether sparse products fit in memory, and cost less than dense blocks do."""
    job, matrix = work.job, held(work.source.matrix)
    dense = job.tuning.dense_sum_cost(*matrix.shape)
    if dense < job.tuning.small_cost:
        return False
    sparse = _ENTRY_COST * matrix.nnz + sum(_arrange(matrix, job)[3])
    needed = _BYTES_PER_ENTRY * matrix.nnz + _BYTES_PER_COLUMN * matrix.shape[1]
    if dense > 20 * sparse:
        job.budget.require(needed)
    return bool(sparse < dense and job.budget.holds(needed, share=1))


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
    entry_cost = job.tuning.panel_entry_cost * (1 + min(3, job.n_rows / _CACHED_PANEL_ROWS))
    by_panels = entry_cost * (later + 4 * np.arange(len(order), 0, -1))
    savings = np.cumsum(np.append(0, np.minimum(by_columns, by_rows) - by_panels))
    fits = job.budget.holds(_PANEL_BYTES_PER_ROW * job.n_rows * job.team.size, share=1 / 4)
    n_full = int(savings.argmax()) * fits
    long = n_full + np.flatnonzero((by_columns < by_rows)[n_full:])
    short = n_full + np.flatnonzero((by_columns >= by_rows)[n_full:])
    order = np.concatenate([order[:n_full], order[long], order[short]])
    costs = [by_panels[:n_full].sum(), by_columns[long].sum(), by_rows[short].sum()]
    return order, n_full, len(long), costs


class SparseSummer:
    def __init__(self, work: Work) -> None:
        from corrsieve.measures.sparse import SparseUnits

        job, measure, n_rows = work.job, work.job.measure, work.job.n_rows
        roots = np.ones(n_rows) if measure.axis is None else measure.axis
        self._work, self._axis = work, roots / n_rows**0.5 * measure.intercept
        units = SparseUnits([work.source], measure, job.team)
        matrix, self._means = units.matrix, units.scaled["shift"].copy()
        self.verdicts = basic_verdicts(units.present, units.varies, n_rows)
        self.plain = units.varies & (units.present == n_rows)
        # Centring by algebra is accurate while zeros make up much of a column.
        crowded = np.abs(self._means) > 1
        units.entries[crowded.repeat(np.diff(matrix.indptr))] = self._means[crowded] = 0
        self._matrix = csc_array((units.entries, matrix.indices, matrix.indptr), matrix.shape)
        if not units.entries.all():
            self._matrix = self._matrix + self._centred(matrix, np.flatnonzero(crowded))

    def _centred(self, matrix: Any, columns: np.ndarray) -> Any:
        """Some columns as dense unit vectors, in a matrix of the full width."""
        job, entries = self._work.job, [np.empty(0)]
        counts = np.zeros(matrix.shape[1] + 1, np.int64)
        counts[columns + 1] = job.n_rows
        for span in spans(len(columns), _BLOCK_VALUES // job.n_rows + 1):
            units = job.measure.reshape(read_columns(matrix[:, columns[span]]))
            to_units(units, job.measure.centre)
            entries.append(units.ravel())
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
            if self._work.scheduler.cluster:  # Each task takes the whole matrix along.
                step = min(step, 2 * self._work.scheduler.slots)
            tasks += [partial(_run_kernel, kernel, *operands, start, step) for start in range(step)]
        total, sums = np.zeros(both.shape), np.zeros(shares.shape)
        for more in self._work.scheduler.each(tasks, len(tasks), both.nbytes + 1):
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
