"""`strength="auto"` leaves 0 for a clear gain, and only then."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import corrsieve as cs
from corrsieve.learn.weights import choose_strength
from tests.learn.copies import with_copies

each_model = pytest.mark.parametrize(
    "model",
    [
        cs.RedundancyRidge(),
        cs.RedundancyRidge(10),
        cs.RedundancyRidge(cv=3),
        cs.RedundancyKNeighborsClassifier(),
        cs.RedundancyKNeighborsRegressor(),
        cs.RedundancyKNeighborsRegressor(p=1),
        cs.RedundancyForestClassifier(50, random_state=0),
        cs.RedundancyForestRegressor(50, max_features="sqrt", random_state=0),
    ],
    ids=repr,
)


def crowded(model, crowd_tells):
    """Three columns on their own and a crowd of 200 in five families. Either has the signal."""
    random = np.random.default_rng(0)
    own, families = random.normal(size=(200, 3)), random.normal(size=(200, 5))
    crowd = families.repeat(40, axis=1) + 0.5 * random.normal(size=(200, 200))
    y = (families if crowd_tells else own).sum(axis=1) + random.normal(size=200)
    own = np.c_[own, random.normal(size=(200, 30 * crowd_tells))]
    return np.c_[own, crowd], y > 0 if is_classifier(model) else y


@each_model
@pytest.mark.parametrize("crowd_tells", [False, True])
def test_a_crowd_is_discounted_only_where_that_helps(model, crowd_tells):
    X, y = crowded(model, crowd_tells)
    if crowd_tells and getattr(model, "alpha", None):
        # Discounting would also make up for a penalty that is too small for the crowd.
        model = clone(model).set_params(alpha=500)
    chosen = clone(model).fit(X, y)
    assert chosen.strength_ in ([0] if crowd_tells else [0.5, 1])
    given = clone(model).set_params(strength=chosen.strength_).fit(X, y)
    assert given.strength_ == chosen.strength_
    np.testing.assert_array_equal(chosen.weights_, given.weights_)
    np.testing.assert_allclose(chosen.predict(X + 0.1), given.predict(X + 0.1), atol=1e-12)


@each_model
@pytest.mark.parametrize("crowd_tells", [False, True])
def test_neither_copies_nor_storage_change_the_choice(model, crowd_tells):
    X, y = crowded(model, crowd_tells)
    X = X.clip(0)
    copied = np.c_[X, with_copies(X[:, :1], 60)]
    tables = X, copied, sparse.csr_array(copied)
    assert len({clone(model).fit(table, y).strength_ for table in tables}) == 1


def test_a_forest_chooses_alike_on_repeated_rows_and_without_bags():
    forest = cs.RedundancyForestClassifier(50, random_state=0)
    X, y = crowded(forest, crowd_tells=False)
    counts = np.arange(200) % 4
    weighted = clone(forest).fit(X, y, counts)
    repeated = clone(forest).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert weighted.strength_ == repeated.strength_ > 0
    assert forest.set_params(bootstrap=False).fit(X, y).strength_ > 0
    assert forest.set_params(feature_weights=np.ones(203)).fit(X, y).strength_ is None


@pytest.mark.parametrize(
    ("half", "whole", "scatter", "expected"),
    [
        (0.1, 0.2, 0.1, 1),
        (0.2, 0.1, 0.1, 0.5),
        (0.01, 0.2, 0.1, 1),
        (0.1, 0.15, 1, 0),
        (1e-3, 2e-3, 0, 0),
        (-0.1, -0.2, 0.1, 0),
    ],
)
def test_a_gain_must_be_clear(half, whole, scatter, expected):
    gains, noise = {0: 0, 0.5: half, 1: whole}, np.resize([scatter, -scatter], 100)
    chosen = choose_strength(lambda at: 1 - gains[at] + noise * (at > 0), np.ones(100))
    assert chosen == expected


def scores(ours, theirs, X, y):
    folds = KFold(5, shuffle=True, random_state=0)
    models = ours, make_pipeline(StandardScaler(), theirs)
    return [cross_val_score(model, X, y, cv=folds).mean() for model in models]


def test_noise_columns_cost_no_more_than_in_scikit_learn():
    X, y = load_breast_cancer(return_X_y=True)
    X = np.c_[X, np.random.default_rng(0).normal(size=(len(X), 100))]
    ours, theirs = scores(cs.RedundancyKNeighborsClassifier(), KNeighborsClassifier(), X, y)
    assert ours >= theirs > 0.9


def test_a_one_hot_table_scores_as_in_scikit_learn_once_copies_are_gone(shared):
    ames = pd.read_csv(shared / "data" / "ames.csv")
    y, X = np.log(ames.pop("Sale_Price")), pd.get_dummies(ames).to_numpy(float)
    X = X[:, np.unique(cs.redundancy(X).copy_of)]
    ours, theirs = scores(cs.RedundancyKNeighborsRegressor(), KNeighborsRegressor(), X, y)
    assert ours == pytest.approx(theirs, abs=1e-3)
    assert ours > 0.744
