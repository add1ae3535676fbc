"""Groups, variance inflation factors and graphs of rows, beside SciPy, statsmodels and others."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

import corrsieve as cs
from benchmarks import datasets
from benchmarks.harness import Race, allocated
from corrsieve.runtime.memory import format_size

_VIF_COLUMNS, _QUERIES = 2, 2000


def scipy_groups(table: np.ndarray, threshold: float) -> np.ndarray:
    distances = np.corrcoef(table, rowvar=False)
    np.subtract(1, np.abs(distances, out=distances), out=distances)
    distances = squareform(distances, checks=False)
    return hierarchy.fcluster(hierarchy.linkage(distances, "average"), 1 - threshold, "distance")


def groups_race(threshold: float) -> Race:
    table = cache(datasets.bladder)

    def same_groups(ours: cs.Groups, theirs: np.ndarray) -> str:
        assert len(set(zip(ours.labels, theirs, strict=True))) == len(ours) == theirs.max()
        peak, matrices = allocated(lambda: cs.groups(table(), threshold)), 12 * len(theirs) ** 2
        return f"{format_size(peak)}, where the peer's matrices take {format_size(matrices)}"

    return Race(
        f"Average-linkage groups of bladder at {threshold}",
        "`corrcoef` and SciPy's `linkage`",
        lambda: cs.groups(table(), threshold),
        lambda: scipy_groups(table(), threshold),
        same_groups,
        10,
        prepare=table,
    )


@cache
def collinear_table() -> np.ndarray:
    """5,000 × 500, in which a random half of the columns are nearly sums of three others."""
    random, table = np.random.default_rng(0), datasets.noise(5000, 500).astype(np.float64)
    table[:, 250:] = 0.3 * table[:, 250:] + table[:, random.integers(250, size=(250, 3))].sum(
        axis=2
    )
    return np.ascontiguousarray(table[:, random.permutation(500)])


def statsmodels_vifs(table: np.ndarray) -> list[float]:
    from statsmodels.stats.outliers_influence import variance_inflation_factor

    design = np.c_[table, np.ones(len(table))]
    return [variance_inflation_factor(design, at) for at in range(_VIF_COLUMNS)]


def pruned_by_inverses(table: np.ndarray) -> list[int]:
    matrix, kept = np.corrcoef(table, rowvar=False), list(range(table.shape[1]))
    while (vif := np.linalg.inv(matrix[np.ix_(kept, kept)]).diagonal()).max() > 10:
        kept.pop(vif.argmax())
    return kept


def within_the_limit(ours: cs.Selection, theirs: list[int]) -> str:
    matrix = np.corrcoef(collinear_table()[:, ours.kept], rowvar=False)
    assert np.linalg.inv(matrix).diagonal().max() <= 10 + 1e-8
    return f"keeps {len(ours.kept)} columns, and the peer {len(theirs)}"


def neighbours_race() -> Race:
    from sklearn.neighbors import KNeighborsTransformer

    rows = cache(lambda: np.ascontiguousarray(datasets.embeddings().T[:50_000]))
    peer = KNeighborsTransformer(n_neighbors=15, metric="cosine")
    return Race(
        "15 neighbours of 50,000 embeddings",
        f"`KNeighborsTransformer`, from {_QUERIES:,} rows",
        lambda: cs.NeighborsTransformer(15).fit_transform(rows()),
        lambda: peer.fit(rows()).transform(rows()[:_QUERIES]),
        lambda ours, theirs: np.testing.assert_allclose(
            ours[:_QUERIES].data, theirs.data, atol=1e-5
        ),
        10,
        50_000 / _QUERIES,
        rows,
        warm_up=False,
    )


def cases() -> Iterator[Race]:
    yield groups_race(0.7)
    yield groups_race(0.9)
    yield Race(
        "VIFs of 5,000 × 500",
        f"statsmodels' loop, from {_VIF_COLUMNS} columns",
        lambda: cs.collinearity(collinear_table()),
        lambda: statsmodels_vifs(collinear_table()),
        lambda ours, theirs: np.testing.assert_allclose(ours.vif[:_VIF_COLUMNS], theirs),
        100,
        500 / _VIF_COLUMNS,
        collinear_table,
    )
    yield Race(
        "Pruning 5,000 × 500 to VIFs of 10",
        "one inverse for each dropped column",
        lambda: cs.drop_collinear(collinear_table()),
        lambda: pruned_by_inverses(collinear_table()),
        within_the_limit,
        10,
        prepare=collinear_table,
    )
    yield neighbours_race()
