"""The pairs of the sparse columns that have gaps, which the index leaves out.

Such a column is made a dense unit vector, with 0 in its gaps. Its product with a complete column
is their r, but for the turn that losing those rows gives the complete one.
"""

import numpy as np
from scipy import sparse

from corrsieve.engine.candidates import Candidates
from corrsieve.engine.collectors import Collector
from corrsieve.engine.grades import PARTNER_BITS, STEPS, strength_of
from corrsieve.engine.job import Job
from corrsieve.engine.scope import Scope
from corrsieve.measures.chords import chord_of, radius_of
from corrsieve.measures.methods.spearman import RANK_DRIFT
from corrsieve.measures.moments import to_units
from corrsieve.measures.sparse import SparseUnits
from corrsieve.tables.storage import read_columns


def offer_gappy(units: SparseUnits, scope: Scope, job: Job, collector: Collector) -> int:
    """Offer the pairs of `scope` that have a column with gaps, and return how many."""
    gappy, offered = units.present < job.n_rows, 0
    estimator, left, right = _Estimator(units, job), scope.left, scope.sides[-1]

    def offer(column: int, complete: np.ndarray, others: np.ndarray) -> int:
        if scope.window is not None:
            complete, others = (
                ids[scope.allows(np.array(column), ids)] for ids in (complete, others)
            )
        r, radius = (each[complete] for each in estimator.estimate(column))
        bars = np.minimum(collector.bars[complete], collector.bars[column])
        best = strength_of(r, collector.sign) + radius
        wanted = np.flatnonzero(best >= ((bars >> PARTNER_BITS) - 1) / STEPS)
        # No bound is tried between two columns that both have gaps.
        for partners, *estimates in (complete[wanted], r[wanted], radius[wanted]), (others, 0, 2):
            ends = np.minimum(column, partners), np.maximum(column, partners)
            collector.offer_pairs(Candidates.of(*ends, *estimates))
        return len(wanted) + len(others)

    complete, others = right[~gappy[right]], right[gappy[right]]
    offered += sum(
        job.team.map(lambda at: offer(at, complete, others[others > at]), left[gappy[left]])
    )
    if scope.right is not None:
        offered += sum(job.team.map(lambda at: offer(at, left[~gappy[left]], left[:0]), others))
    return offered


class _Estimator:
    def __init__(self, units: SparseUnits, job: Job) -> None:
        matrix, measure = units.matrix, job.measure
        self._matrix, self._measure, self._scaled = matrix, measure, units.scaled
        self._entries = sparse.csc_array(
            (units.entries, matrix.indices, matrix.indptr), matrix.shape
        )
        self._by_row = self._entries.tocsr()
        # What a lost row can bend a unit column of ranks, which are at least 1 apart from zero.
        self._drift = 0.0
        if measure.ranks:
            scales, filled = np.zeros(matrix.shape[1]), np.diff(matrix.indptr) > 0
            firsts = matrix.indptr[:-1][filled]
            scales[filled] = units.entries[firsts] / matrix.data[firsts]
            self._drift = RANK_DRIFT * measure.n_rows**0.5 * np.nan_to_num(scales)

    def estimate(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """r with each complete column, and a radius that holds the true value."""
        measure, shifts = self._measure, np.abs(self._scaled["shift"])
        unit = measure.reshape(read_columns(self._matrix[:, [column]]))
        gaps = np.flatnonzero(~np.isfinite(unit[0]))
        to_units(unit, measure.centre)
        # The share of the weight that the gaps have.
        lost = (
            len(gaps) if measure.axis is None else measure.axis[gaps] @ measure.axis[gaps]
        ) / measure.n_rows
        removed = np.sqrt(self._by_row[gaps].power(2).sum(axis=0)) + shifts * lost**0.5
        sine = removed / max(1 - lost, 1e-12) ** 0.5 + self._drift * len(gaps)
        chord = chord_of(np.minimum(sine, 1))
        r = np.where(chord < 2, unit[0] @ self._entries, 0).clip(-1, 1)
        rounding = self._scaled["error"] ** 2 + (1 + shifts) * measure.n_rows * 2.0**-52
        return r, radius_of(r, chord) + rounding
