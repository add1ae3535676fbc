"""Every node of every tree, against a brute-force search."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from corrsieve import RedundancyForestClassifier, RedundancyForestRegressor
from corrsieve.runtime.threads import Team


def impurity(targets, weights, entropy):
    """Weighted, so that a split's gain is a plain difference. Classes come one-hot."""
    mean = weights @ targets / weights.sum()
    if entropy:
        return -weights.sum() * (mean[mean > 0] @ np.log2(mean[mean > 0]))
    return (weights @ (targets - mean) ** 2).sum()


def gain(left, targets, weights, entropy):
    sides = sum(impurity(targets[side], weights[side], entropy) for side in (left, ~left))
    return impurity(targets, weights, entropy) - sides


def best_gain(X, targets, weights, entropy, least):
    lefts = [
        (column <= value) | (np.isnan(column) & gaps_left)
        for column in X.T
        for value in np.unique(column[~np.isnan(column)])
        for gaps_left in {False, np.isnan(column).any()}
    ]
    allowed = [left for left in lefts if least <= left.sum() <= len(X) - least]
    return max((gain(left, targets, weights, entropy) for left in allowed), default=None)


def check_node(nodes, index, X, targets, weights, entropy, least):
    threshold, column, link = nodes[index]
    pure = (targets == targets[0]).all()
    best = None if pure else best_gain(X, targets, weights, entropy, least)
    assert (column < 0) == (best is None)
    if column < 0:
        return
    left = (X[:, column] <= threshold) | (np.isnan(X[:, column]) & (link % 2 == 0))
    assert least <= left.sum() <= len(X) - least
    assert gain(left, targets, weights, entropy) == pytest.approx(best, abs=1e-8)
    for child, side in enumerate((left, ~left), link // 2):
        check_node(nodes, child, X[side], targets[side], weights[side], entropy, least)


def mixed_table(random, n_rows):
    """Continuous, count, 0/1, constant and mostly zero columns, some with gaps."""
    columns = [
        random.normal(size=n_rows),
        random.poisson(3, n_rows) * 3,
        random.integers(2, size=n_rows),
        np.full(n_rows, 0.1),
        random.normal(size=n_rows).round(1) * (random.random(n_rows) < 0.3),
        np.where(random.random(n_rows) < 0.3, np.nan, random.integers(-1, 2, n_rows)),
        np.where(random.random(n_rows) < 0.2, np.nan, random.normal(size=n_rows).round(1)),
    ]
    return np.column_stack(columns)


FIRST_SEVEN = np.arange(80) < 7


def thinned(X):
    """With so many empty columns that a sparse copy is not made dense."""
    return np.pad(X, [(0, 0), (0, 73)])


@pytest.mark.parametrize("kind", ["2 classes", "5 classes", "entropy", "1 number", "3 numbers"])
@pytest.mark.parametrize(("least", "listed"), list(itertools.product([1, 4], [False, True])))
def test_every_split_is_the_best_and_every_leaf_the_mean(kind, least, listed):
    random = np.random.default_rng(least + listed)
    X, weights = mixed_table(random, 90), random.uniform(0.1, 3, 90)
    settings = {"bootstrap": False, "max_features": None, "min_samples_leaf": least}
    if "number" in kind:
        y = targets = random.normal(size=(90, int(kind[0]))) + np.isnan(X[:, [5]])
        forest = RedundancyForestRegressor(1, **settings)
    else:
        y = np.unique(random.integers(2 if kind[0] == "2" else 5, size=90), return_inverse=True)[1]
        targets = np.eye(y.max() + 1)[y]
        criterion = "entropy" if kind == "entropy" else "gini"
        forest = RedundancyForestClassifier(1, criterion=criterion, **settings)
    X = thinned(X)
    table = sparse.csr_array(X) if listed else X
    forest.set_params(feature_weights=FIRST_SEVEN, random_state=0).fit(table, y, weights)
    check_node(forest._trees.nodes, 0, X[:, :7], targets, weights, kind == "entropy", least)

    together = forest.apply(table) == forest.apply(X).T
    means = together @ (targets * weights[:, None]) / (together @ weights)[:, None]
    predict = getattr(forest, "predict_proba", forest.predict)
    np.testing.assert_allclose(predict(table).reshape(means.shape), means, atol=1e-12)


@pytest.mark.parametrize("n_rows", [300, 70_000])
def test_long_columns_are_cut_exactly(n_rows):
    """Past 256 and 65,536 distinct values, codes get wider and take more rounds to rank."""
    random = np.random.default_rng(0)
    X, y = random.normal(size=(n_rows, 2)), random.normal(size=n_rows)
    forest = RedundancyForestRegressor(
        1, bootstrap=False, max_features=None, feature_weights=[1, 1]
    )
    np.testing.assert_allclose(forest.fit(X, y).predict(X), y)
    # A few rows whose ranks are far apart.
    y = np.where(X[:, 0] < np.sort(X[:, 0])[60], 100.0 + (X[:, 1] > 0.3), 0)
    np.testing.assert_array_equal(forest.fit(X, y).split_counts_, [1, 1])


def test_large_sparse_columns_are_searched_for_the_rows_of_small_nodes():
    random = np.random.default_rng(0)
    X = random.normal(size=(2000, 30)) * (random.random((2000, 30)) < [0.9] + [0.03] * 29)
    y = random.integers(3, size=2000)
    forest = RedundancyForestClassifier(3, feature_weights=np.ones(30), random_state=0)
    expected = forest.fit(X, y).predict_proba(X + 0.01)
    np.testing.assert_array_equal(
        forest.fit(sparse.csc_array(X), y).predict_proba(X + 0.01), expected
    )


@pytest.mark.parametrize("kind", [RedundancyForestClassifier, RedundancyForestRegressor])
def test_sparse_rows_reach_the_leaves_of_dense_ones(kind):
    random = np.random.default_rng(0)
    X, unseen = (
        thinned(mixed_table(random, 400) * (random.random((400, 7)) < 0.4)) for _ in range(2)
    )
    y, unseen[::9, 0] = random.integers(3, size=400), np.nan
    settings = {"feature_weights": FIRST_SEVEN, "max_features": 3, "min_samples_leaf": 2}
    dense, listed = (
        kind(40, oob_score=True, random_state=0, **settings).fit(table, y)
        for table in (X, sparse.csr_array(X))
    )
    assert listed.oob_score_ == pytest.approx(dense.oob_score_)
    np.testing.assert_array_equal(listed.predict(sparse.csc_array(unseen)), listed.predict(unseen))
    # Trees that claim to be shallow are walked, and deep ones swept. Three threads make pieces.
    rows, team, in_bag = sparse.csr_array(unseen), Team(3), random.random((40, 400)) < 0.5
    for trees in (replace(listed._trees, steps_per_row=steps) for steps in (0, np.inf)):
        np.testing.assert_array_equal(trees.leaves(rows, team), dense.apply(unseen))
        np.testing.assert_array_equal(*(trees.sums(t, team, in_bag) for t in (rows, unseen)))
