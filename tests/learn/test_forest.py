import _thread
import itertools
import threading

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.exceptions import NotFittedError
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import train_test_split

from corrsieve import InputError, RedundancyForestClassifier, RedundancyForestRegressor
from corrsieve.learn.forest import trees
from corrsieve.learn.forest.kernels import growth as tree_growth
from tests.learn.copies import A, B, related_columns, with_copies


def stumps(count=4000, **settings):
    return RedundancyForestRegressor(
        count, max_depth=1, bootstrap=False, random_state=0, **settings
    )


@pytest.mark.parametrize("forest", [RedundancyForestClassifier, RedundancyForestRegressor])
def test_the_articles_root_splits_fall_25_25_50(forest):
    model = forest(2000, max_depth=1, bootstrap=False, random_state=0).fit(np.c_[A, A, B], A + B)
    np.testing.assert_allclose(model.weights_, [0.5, 0.5, 1])
    np.testing.assert_allclose(model.split_counts_ / 2000, [0.25, 0.25, 0.5], atol=0.03)


def test_candidates_are_drawn_by_weight_without_replacement():
    # Of two candidates the lower column wins, so the splits tell which pairs were drawn.
    weights = np.array([0.04, 1, 0, 0.6, 0.15, 0.7])
    y = np.arange(64.0)
    X = np.column_stack([y < 32 - 5 * column for column in range(6)])
    expected = np.zeros(6)
    for first, second in itertools.permutations(range(6), 2):
        chance = weights[first] / weights.sum() * weights[second] / (weights.sum() - weights[first])
        expected[min(first, second)] += chance
    counts = stumps(feature_weights=weights, max_features=2).fit(X, y).split_counts_
    np.testing.assert_allclose(counts / 4000, expected, atol=0.02)
    assert counts[2] == counts[5] == 0


def test_columns_are_drawn_at_each_node():
    X, y = related_columns(3000, 3)
    forest = RedundancyForestRegressor(1, max_features=1, feature_weights=[6, 3, 1], random_state=0)
    counts = forest.fit(X, y).split_counts_
    np.testing.assert_allclose(counts / counts.sum(), [0.6, 0.3, 0.1], atol=0.04)


def test_a_column_of_negligible_weight_is_used_when_no_other_varies():
    forest = stumps(5, feature_weights=[1, 1e-300], max_features=1).fit(np.c_[A * 0, B], B)
    np.testing.assert_array_equal(forest.split_counts_, [0, 5])


def test_copies_count_once_among_the_candidates():
    X, y = related_columns(100, 9)
    plain = stumps(2000, max_features="sqrt").fit(X, y)
    copied = stumps(2000, max_features="sqrt").fit(with_copies(X, 60, column=8), y)
    assert plain.max_features_ == copied.max_features_ == 3
    np.testing.assert_allclose(copied.split_counts_[30:38], plain.split_counts_[:8], atol=80)


@pytest.mark.parametrize(
    ("load", "ours", "theirs"),
    [
        (load_breast_cancer, RedundancyForestClassifier, RandomForestClassifier),
        (load_digits, RedundancyForestClassifier, RandomForestClassifier),
        (load_diabetes, RedundancyForestRegressor, RandomForestRegressor),
    ],
)
def test_equal_weights_give_scikit_learns_forest(load, ours, theirs):
    X, X_test, y, y_test = train_test_split(*load(return_X_y=True), test_size=0.5, random_state=0)
    settings = {"n_estimators": 200, "max_features": "sqrt", "oob_score": True, "random_state": 0}
    forest = ours(feature_weights=np.ones(X.shape[1]), **settings).fit(X, y)
    peer = theirs(**settings).fit(X, y)
    assert forest.score(X_test, y_test) == pytest.approx(peer.score(X_test, y_test), abs=0.02)
    assert forest.oob_score_ == pytest.approx(peer.oob_score_, abs=0.03)
    splits = sum(tree.get_n_leaves() - 1 for tree in peer.estimators_)
    assert forest.split_counts_.sum() == pytest.approx(splits, rel=0.06)
    assert np.corrcoef(forest.feature_importances_, peer.feature_importances_)[0, 1] > 0.85


@pytest.mark.parametrize(
    "settings",
    [
        {"max_depth": 3},
        {"min_samples_split": 40},
        {"min_samples_split": 0.2, "min_samples_leaf": 0.05},
        {"min_weight_fraction_leaf": 0.08},
        {"min_impurity_decrease": 0.015},
    ],
)
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_stopping_rules_give_scikit_learns_tree(settings, classes):
    X, y = related_columns(300, 2)
    X, weights = X.astype(np.float32), np.random.default_rng(0).uniform(0.5, 2, 300)
    settings = {"min_samples_leaf": 8, "bootstrap": False, "max_features": None} | settings
    kinds = RedundancyForestRegressor, RandomForestRegressor
    if classes:
        y, kinds = (
            np.digitize(y, [0, 2][: classes - 1]),
            (RedundancyForestClassifier, RandomForestClassifier),
        )
        settings["class_weight"] = {0: 1, 1: 2.5}
    forest, peer = (kind(1, **settings).fit(X, y, weights) for kind in kinds)
    np.testing.assert_allclose(forest.predict(X + 0.01), peer.predict(X + 0.01))
    np.testing.assert_allclose(forest.feature_importances_, peer.feature_importances_)


def test_results_depend_on_the_seed_but_not_on_threads_or_row_order():
    X, y = related_columns(3000, 8)

    def predictions(seed, n_jobs, order=slice(None)):
        forest = RedundancyForestRegressor(30, feature_weights=np.arange(8), oob_score=True)
        forest.set_params(random_state=seed, n_jobs=n_jobs).fit(X[order], y[order])
        return np.array([forest.predict(X), forest.oob_prediction_[order]])

    np.testing.assert_array_equal(predictions(0, 1), predictions(0, 3))
    np.testing.assert_allclose(predictions(0, 1), predictions(0, 1, slice(None, None, -1)))
    assert not np.allclose(predictions(0, 1), predictions(1, 1))


def test_out_of_bag_rows_are_really_unseen():
    X, noise = np.random.default_rng(0).normal(size=(2, 300, 3))
    forest = RedundancyForestRegressor(oob_score=True, random_state=0).fit(X, noise)
    assert forest.oob_score_ < 0 < 0.7 < forest.score(X, noise)
    forest.set_params(oob_score=mean_absolute_error).fit(X, noise, np.arange(300) % 2)
    assert forest.oob_score_ == mean_absolute_error(noise, forest.oob_prediction_)
    np.testing.assert_array_equal(forest.oob_prediction_[::2], forest.predict(X[::2]))
    with pytest.warns(UserWarning, match="seen by every tree"):
        forest.set_params(n_estimators=2).fit(X, noise)
    assert np.isnan(forest.oob_prediction_).any()
    assert np.isfinite(forest.oob_score_)


@pytest.mark.parametrize("max_samples", [5, 0.05])
def test_max_samples_bounds_each_tree(max_samples):
    X, y = related_columns(100, 3)
    leaves = RedundancyForestRegressor(max_samples=max_samples, random_state=0).fit(X, y).apply(X)
    assert max(len(set(tree)) for tree in leaves.T) == 5


def test_heavy_whole_weights_still_leave_rows_out():
    X, y = related_columns(200, 3)
    forest = RedundancyForestRegressor(oob_score=True, random_state=0)
    weighted = forest.fit(X, y, 1000 + np.arange(200)).oob_score_
    assert weighted == pytest.approx(forest.fit(X, y).oob_score_, abs=0.05)


@pytest.mark.parametrize("bootstrap", [False, True])
@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample", {"rare": 9}])
def test_class_weights_can_even_out_classes(class_weight, bootstrap):
    X, y = np.zeros((200, 1)), ["common"] * 180 + ["rare"] * 20
    forest = RedundancyForestClassifier(
        class_weight=class_weight, bootstrap=bootstrap, random_state=0
    )
    np.testing.assert_allclose(forest.fit(X, y).predict_proba([[0]]), 0.5, atol=0.02)


def test_a_gap_that_training_never_saw_follows_the_heavier_child():
    X = np.arange(5.0)[:, None]
    for y, expected in (([0, 0, 0, 0, 1], 0), ([0, 1, 1, 1, 1], 1)):
        assert stumps(1).fit(X, y).predict([[np.nan]]) == expected


def test_gaps_alone_can_be_the_signal():
    X = np.array([[1, 2, 3, np.nan, np.nan]]).T
    forest = stumps(1).fit(X, [0, 0, 0, 1, 1])
    np.testing.assert_array_equal(forest.predict([[-1e300], [1e300], [np.nan]]), [0, 0, 1])


@pytest.mark.parametrize("strength", ["auto", 1])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("present", [1, 0, np.arange(200.0)], ids=["one", "zero", "few"])
@pytest.mark.parametrize("others", [0, 3])
def test_a_column_without_a_correlation_still_tells_by_its_gaps(strength, storage, present, others):
    y = np.arange(200) % 10 == 0
    X = np.c_[np.where(y, present, np.nan), related_columns(200, 3)[0][:, :others]]
    forest = RedundancyForestClassifier(30, strength=strength, random_state=0)
    assert forest.fit(storage(X[:100]), y[:100]).score(storage(X[100:]), y[100:]) == 1


def test_such_columns_are_weighted_like_the_others_and_their_copies_count_once():
    X, y = related_columns(100, 9)
    marks = np.where(y > 0, 1, np.nan)
    X = np.c_[X, marks, 5 * marks, np.full(100, np.nan), np.ones(100)]
    weights = stumps(1, strength=1).fit(X, y).weights_
    np.testing.assert_allclose(weights[9:], np.median(weights[:9]) * np.array([0.5, 0.5, 0, 0]))


@pytest.mark.parametrize(("scale", "offset"), [(1e200, 0), (1e-200, 0), (1, 1e12)])
def test_extreme_targets(scale, offset):
    X, y = related_columns(50, 3)
    forest = RedundancyForestRegressor(3, bootstrap=False)
    np.testing.assert_allclose(
        forest.fit(X, y * scale + offset).predict(X), y * scale + offset, 1e-14
    )


def test_a_failed_fit_leaves_no_old_trees():
    forest = stumps(1).fit(np.c_[A, B], B)
    with pytest.raises(InputError):
        forest.set_params(max_depth=0).fit(np.c_[A], B)
    with pytest.raises(NotFittedError):
        forest.predict(np.c_[A])


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_trees_that_are_half_grown(n_jobs, monkeypatch):
    X, y = related_columns(40_000, 40)
    outcomes, once = [], threading.Lock()

    def grow(*arguments):
        outcomes.append(tree_growth.grow(*arguments))
        if once.acquire(blocking=False):
            _thread.interrupt_main()
        return outcomes[-1]

    monkeypatch.setattr(trees, "grow", grow)
    forest = RedundancyForestRegressor(
        max_features=None, feature_weights=np.ones(40), n_jobs=n_jobs
    )
    with pytest.raises(KeyboardInterrupt):
        forest.fit(X, y)
    assert outcomes[0], "the first call should return before its tree is grown"
    assert len(outcomes) < 20


@pytest.mark.parametrize(
    "settings",
    [
        {"n_estimators": 0},
        {"criterion": "best"},
        {"max_features": "auto"},
        {"max_features": 1.5},
        {"max_depth": 0},
        {"min_samples_split": 1},
        {"min_samples_leaf": 1.5},
        {"max_samples": 0.0},
        {"oob_score": True, "bootstrap": False},
        {"class_weight": "even"},
        {"class_weight": {1: -1}},
        {"feature_weights": [1]},
        {"feature_weights": [1, -1]},
        {"feature_weights": [0, 0]},
        {"feature_weights": {0: 1}},
        {"feature_weights": [1, np.nan]},
    ],
    ids=str,
)
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        RedundancyForestClassifier(**settings).fit(np.c_[A, B], A)


def test_many_draws_from_many_tiers_follow_the_weights():
    # The only column that splits perfectly wins exactly when it is among the candidates.
    random = np.random.default_rng(0)
    weights, y = 2.0 ** random.uniform(-6, 0, 300), np.arange(12.0) < 6
    weights[0] = 0.3
    X = np.c_[y, np.tile(np.arange(12)[:, None] % 2, 299)]
    races = random.exponential(size=(10_000, 300)) / weights
    expected = np.mean((races < races[:, [0]]).sum(axis=1) < 90)
    counts = stumps(3000, feature_weights=weights, max_features=90).fit(X, y).split_counts_
    assert counts[0] / 3000 == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_labelled_feature_weights_go_by_name(kind):
    forest = stumps(3, feature_weights=kind({"b": 1, "a": 0}))
    assert list(forest.fit(pd.DataFrame({"a": A, "b": B}), A + B).split_counts_) == [0, 3]
    with pytest.raises(InputError, match="no entry for the column 'c'"):
        forest.fit(pd.DataFrame({"a": A, "c": B}), A + B)
