"""The redundancy weights, as every model learns them.

`column_weights` takes any table. `centred_weights` gives the same numbers for complete columns
that a model has centred anyway, and so spares it a second reading and a second Gram matrix.
"""

from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np

from corrsieve.engine.parts import Part
from corrsieve.engine.sums.copies import find_copies, probes
from corrsieve.engine.sums.totals import COPY_SQUARE
from corrsieve.engine.sums.work import Measure, Work
from corrsieve.files import as_table
from corrsieve.learn.inputs import checked_number
from corrsieve.queries.request import make_job
from corrsieve.queries.scores import redundancy
from corrsieve.runtime.threads import single_threaded_blas, spans, thread_count

_PANEL = 64
# NumPy's BLAS threads spin for a while afterwards, against those of SciPy and scikit-learn.
_WORTH_THREADS = 4e9
_VALUES_PER_BLOCK = 1 << 16


class Weights(NamedTuple):
    """Each column's weight, the first column that it is an exact copy of, and maybe every r."""

    weights: np.ndarray
    copy_of: np.ndarray
    correlations: np.ndarray | None = None


def column_weights(
    values: Any, sample_weight: np.ndarray, strength: float, n_jobs: int | None
) -> Weights:
    """For an array or a sparse matrix, which may have gaps."""
    strength = checked_number("strength", strength, 0, 1)
    if values.shape[0] < 2:
        return Weights(np.zeros(values.shape[1]), np.arange(values.shape[1]))
    unequal = None if (sample_weight == sample_weight[0]).all() else sample_weight
    scores = redundancy(values, sample_weight=unequal, n_jobs=n_jobs)
    return Weights(scores.weights_at(strength), scores.copy_of)


def centred_weights(
    centred: np.ndarray, inverse_lengths: np.ndarray, strength: float, n_jobs: int | None
) -> Weights:
    """For complete, centred columns. The inverse length of a constant one is 0."""
    strength = checked_number("strength", strength, 0, 1)
    (n_rows, width), varies, correlations = centred.shape, inverse_lengths > 0, None
    if not varies.any():
        return Weights(np.zeros(width), np.arange(width))
    alone = thread_count(n_jobs) == 1 or centred.size * min(n_rows, width) < _WORTH_THREADS
    with single_threaded_blas() if alone else nullcontext():
        if width <= n_rows:
            correlations = centred.T @ centred
            correlations *= inverse_lengths
            correlations *= inverse_lengths[:, None]
            squares = correlations**2
            np.fill_diagonal(squares, 1)
            same = squares >= COPY_SQUARE
            copies, first = np.count_nonzero(same, axis=1), same.argmax(axis=1)
            sums = squares @ (1 / copies)
        else:
            units = centred * inverse_lengths
            copies, first = _copies(units, np.flatnonzero(varies), n_jobs)
            sums = _sums_through_rows(units, copies) if strength else np.ones(width)
    return Weights(varies / (copies * np.maximum(sums, 1) ** strength), first, correlations)


def _copies(units: np.ndarray, columns: np.ndarray, n_jobs: int | None) -> tuple[Any, Any]:
    job = make_job(len(units), "cosine", n_jobs=n_jobs)
    return find_copies(
        Work(Part.of(as_table(units)), Measure(job), None, lambda done: None),
        columns,
        (probes(len(units)) @ units).take(columns, axis=1),
        lambda left, right: np.einsum("ij,ij->j", units[:, left], units[:, right]),
    )


def _sums_through_rows(units: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """Σ_j r_ij² / m_j is z_i' G z_i, of which the symmetry of G leaves half to compute."""
    n_rows, width = units.shape
    shared = units if (copies == 1).all() else units / np.sqrt(copies)
    gram, sums = shared @ shared.T, np.zeros(width)
    panels = spans(n_rows, max(_PANEL, n_rows // 12))
    for panel in panels:
        gram[panel, : panel.start] *= 2
    for block in spans(width, max(_VALUES_PER_BLOCK // n_rows, 4 * n_rows)):
        for panel in panels:
            products = gram[panel, : panel.stop] @ units[: panel.stop, block]
            sums[block] += np.einsum("ij,ij->j", products, units[panel, block])
    return sums
