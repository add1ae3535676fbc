"""What p-values and slopes need to know of each column, from the vectors whose cosine is r."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from corrsieve.measures.measure import Measure
from corrsieve.measures.moments import Moments
from corrsieve.measures.significance.atoms import Summary, inverse
from corrsieve.runtime.threads import Team, even_spans, spans
from corrsieve.tables.source import Source
from corrsieve.tables.storage import ALL, Matrix, is_sparse, read_columns
from corrsieve.tables.views import pick_columns

Fit = Callable[[np.ndarray], np.ndarray]

CACHED_VALUES = 1 << 15
_TALLEST_SLAB = 1 << 13


def summaries(
    measure: Measure, source: Source, team: Team, with_atoms: bool
) -> list[tuple[np.ndarray, Summary]]:
    """Groups of a source's columns, each with its summary."""
    matrix = measure.recode(source, team, False)
    if is_sparse(matrix) and not measure.reshapes:
        summarise, groups = _of_sparse, [*_by_entries(np.diff(matrix.indptr))]
    else:
        summarise = partial(_of_reshaped, measure) if measure.reshapes else _of_dense
        height = measure.n_rows if measure.reshapes else min(measure.n_rows, _TALLEST_SLAB)
        groups = [np.r_[span] for span in spans(len(source), CACHED_VALUES // height + 1)]
    found = team.map(lambda group: summarise(pick_columns(matrix, group), with_atoms), groups)
    return [*zip(groups, found, strict=True)]


def summary_by_rows(matrix: Matrix, team: Team, with_atoms: bool, height: int) -> Summary:
    """Of columns as they are stored, in one pass that reads `height` rows at a time."""

    def summarise(rows: slice) -> Summary:
        block = read_columns(matrix, rows, ALL)
        runs = spans(len(block), CACHED_VALUES // height + 1)
        parts = (Summary.of(block[run], 1.0, with_atoms) for run in runs)
        return Summary(*map(np.concatenate, zip(*parts, strict=True)))

    slabs, so_far = even_spans(matrix.shape[0], height), list[Summary]()
    for batch in spans(len(slabs), 8 * team.size):
        so_far = [Summary.merge(so_far + team.map(summarise, slabs[batch]), with_atoms)]
    return so_far[0]


def fitted(fit: Fit, columns: np.ndarray) -> tuple[np.ndarray, ...]:
    """`fit` of columns that were first brought to a safe scale, and that scale."""
    gaps = ~np.isfinite(columns)
    scale = Moments.of(columns, centre=False).scale
    columns[gaps] = np.nan
    return fit(columns), scale


def summary_of(measure: Measure, fit: Fit, columns: np.ndarray, with_atoms: bool) -> Summary:
    """Of recoded columns after `fit`, which may weight their rows."""
    vectors, scale = fitted(fit, columns)
    if not measure.reshapes:
        found = Summary.of(vectors, 1.0, with_atoms)
        return found._replace(mean=found.mean / scale, spread=found.spread / scale)
    mean = np.zeros(len(vectors)) if measure.intercept else _take_out_means(measure, vectors)
    found = Summary.of(vectors, 1.0, with_atoms)
    return found._replace(mean=mean / scale, spread=np.hypot(found.mean, found.spread) / scale)


def _take_out_means(measure: Measure, vectors: np.ndarray) -> np.ndarray:
    """Take out of reshaped vectors, in place, what a constant column becomes. Returns how much."""
    present = np.isfinite(vectors)
    axes = present * measure.reshape(np.ones((1, measure.n_rows)))
    axes *= inverse(np.sqrt(np.vecdot(axes, axes)))[:, None]
    lengths = np.vecdot(np.where(present, vectors, 0), axes)
    vectors -= lengths[:, None] * axes
    return lengths / np.sqrt(np.maximum(present.sum(axis=1), 1))


def _of_dense(matrix: Matrix, with_atoms: bool) -> Summary:
    slabs = even_spans(matrix.shape[0], _TALLEST_SLAB)
    parts = [Summary.of(read_columns(matrix, rows, ALL), 1.0, with_atoms) for rows in slabs]
    return Summary.merge(parts, with_atoms)


def _of_reshaped(measure: Measure, matrix: Matrix, with_atoms: bool) -> Summary:
    return summary_of(measure, measure.reshape, read_columns(matrix), with_atoms)


def _of_sparse(matrix: Matrix, with_atoms: bool) -> Summary:
    """Each column is its entries, and one zero that stands for all the others."""
    assert is_sparse(matrix)
    entries = np.diff(matrix.indptr)
    listed = np.arange(entries.max() + 1) < entries[:, None]
    values, counts = np.zeros(listed.shape), listed.astype(np.float64)
    values[listed], counts[:, -1] = matrix.data[: matrix.nnz], matrix.shape[0] - entries
    return Summary.of(values, counts, with_atoms)


def _by_entries(entries: np.ndarray) -> Iterator[np.ndarray]:
    """Groups of ascending columns, none of which has twice the entries of another."""
    sizes = np.frexp(entries)[1]
    for size in np.unique(sizes).tolist():
        columns = np.flatnonzero(sizes == size)
        yield from (columns[span] for span in spans(len(columns), (CACHED_VALUES >> size) + 1))
