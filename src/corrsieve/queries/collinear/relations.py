"""Exact relations among unit vectors, each in as few and as near columns as come to hand."""

from collections import defaultdict, deque

import numpy as np

from corrsieve.queries.collinear.basis import Basis, Refusal

# Columns, and weights under which their vectors sum to zero. The last column has the weight -1.
Relation = tuple[np.ndarray, np.ndarray]

_TRIES = 4


def relation_of(refusal: Refusal, basis: Basis, largest_vif: float) -> Relation:
    """A member belongs if more would be left of the column without it than rounding explains."""
    losses = refusal.coefficients**2 / basis.vif
    needed = np.flatnonzero(losses >= min(max(1 / largest_vif, refusal.left), losses.max()))
    columns = np.append(np.array(basis.members)[needed], refusal.column)
    return columns, np.append(refusal.coefficients[needed], -1)


def simplified(relations: list[Relation]) -> list[Relation]:
    """Where an earlier relation says what some terms add up to, its column takes their place.

    So a copy of a total is named as that, and a one-hot block keeps a level that has a copy.
    """
    by_first: dict[int, deque[Relation]] = defaultdict(lambda: deque(maxlen=_TRIES))
    results = []
    for relation in relations:
        result = relation
        for column in relation[0][:-1].tolist():
            for earlier in by_first.get(column, ()):
                result = _substituted(result, earlier)
        by_first[int(relation[0][0])].append(relation)
        order = np.argsort(result[0])
        results.append((result[0][order], result[1][order]))
    return results


def _substituted(relation: Relation, earlier: Relation) -> Relation:
    (columns, weights), (terms, shares), total = relation, (e[:-1] for e in earlier), earlier[0][-1]
    found = np.isin(columns, terms)
    if np.count_nonzero(found) < len(terms):
        return relation
    ratios, rest = weights[found] / shares, columns[~found]
    if np.ptp(ratios) > 1e-9 * abs(ratios[0]):
        return relation
    distances = np.abs(rest[:-1, None] - [terms[0], total]).min(axis=0, initial=1 << 62)
    if len(terms) == 1 and distances[0] <= distances[1]:
        return relation
    return np.append(total, rest), np.append(ratios[0], weights[~found])
