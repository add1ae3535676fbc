"""`collinearity`."""

from typing import Any, Unpack

import numpy as np

from corrsieve.queries.collinear.basis import Basis
from corrsieve.queries.collinear.relations import Relation, relation_of, simplified
from corrsieve.queries.collinear.results import Collinearity, Dependency
from corrsieve.queries.collinear.vectors import FLAT, Vectors, request_for
from corrsieve.queries.options import Options
from corrsieve.runtime.threads import single_threaded_blas


def collinearity(data: Any, **options: Unpack[Options]) -> Collinearity:
    """Each column's variance inflation factor, and the sets of columns that are exactly dependent.

    A VIF is 1 / (1 - R²) of the column's regression on all the others and a constant. As in any
    regression, a row with a gap in one of the columns is left out, unless `gaps="mean"`.

    Parameters
    ----------
    data : array, data frame, sparse matrix, AnnData, Zarr array or path
    method, control, sample_weight, gaps, n_jobs, max_memory, progress
        As in `top_pairs`. With "cosine" the regressions have no constant.

    Returns
    -------
    Collinearity

    Examples
    --------
    >>> a, b, other = np.array([[1, 2, 4, 3, 7, 1], [2, 0, 1, 5, 1, 1], [0, 1, 0, 0, 1, 1]])
    >>> found = collinearity({"total": a + b, "a": a, "b": b, "other": other})
    >>> found.vif.round(2), found.dependencies
    (array([ inf,  inf,  inf, 1.69]), [total = a + b])
    """
    request = request_for(data, options, Options)
    table, measure, vectors = request.table, request.job.measure, Vectors(request)
    positions, basis = table.positions[vectors.usable], Basis(vectors)
    dependent, relations = np.zeros(len(vectors), bool), []
    with single_threaded_blas():
        for refusal in basis.offer(np.arange(len(vectors)), np.inf):
            columns, weights = relation_of(refusal, basis, vectors.largest_vif)
            dependent[columns] = True
            # Once the members span the rows, any column is a combination of them.
            if len(basis.members) < vectors.dimensions or 2 * len(columns) <= vectors.dimensions:
                relations.append((columns, weights))
    vif = np.full(table.width, np.nan)
    vif[positions[basis.members]], vif[positions[dependent]] = np.maximum(basis.vif, 1), np.inf
    verdicts = vectors.verdicts
    judged = zip(table.positions[verdicts > 0].tolist(), verdicts[verdicts > 0], strict=True)
    skipped = table.skipped | {position: measure.reason(verdict) for position, verdict in judged}
    return Collinearity(
        vif,
        _in_own_units(simplified(relations), vectors, positions, table.names),
        len(basis.members),
        vectors.n_rows,
        measure.n_rows - vectors.n_rows,
        table.names,
        dict(sorted((skipped | dict.fromkeys(positions[basis.flat].tolist(), FLAT)).items())),
        vectors.dimensions,
    )


def _in_own_units(
    relations: list[Relation], vectors: Vectors, positions: np.ndarray, names: Any
) -> list[Dependency]:
    """Each is solved for the column that is a sum of the others, or else for its last."""
    named = np.unique(np.concatenate([[], *(columns for columns, _ in relations)])).astype(np.intp)
    scales, means = np.zeros((2, len(vectors)))
    scales[named], means[named] = vectors.scales(named)
    dependencies = []
    for columns, weights in relations:
        alone = np.flatnonzero(weights > 0)
        at = alone[0] if len(alone) == 1 and len(columns) > 2 else len(columns) - 1
        weights = weights * (scales[columns] / scales[columns[at]]) / -weights[at]
        terms = weights * means[columns]
        noise = np.abs(terms).sum() / vectors.largest_vif ** (2 / 3)
        constant = -terms.sum() if abs(terms.sum()) > noise else 0
        others = positions[np.delete(columns, at)], np.delete(weights, at)
        dependencies.append(
            Dependency(int(positions[columns[at]]), *others, float(constant), names)
        )
    return dependencies
