import itertools

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from sklearn.pipeline import make_pipeline

from corrsieve import (
    InputError,
    RedundancyKNeighborsClassifier,
    RedundancyKNeighborsRegressor,
    RedundancyScaler,
)
from corrsieve.learn.nearest import RowIndex, leave_one_out_means
from tests.learn.copies import A, B, related_columns, with_copies


def test_the_articles_distance_is_five_with_or_without_a_copy():
    for X, query in ((np.c_[A, B], [4, 5]), (np.c_[A, A, B], [4, 4, 5])):
        distances, indices = RedundancyKNeighborsRegressor(1).fit(X, B).kneighbors([query])
        assert (distances[0, 0], indices[0, 0]) == (pytest.approx(5), 0)


@pytest.mark.parametrize("p", [1, 2, 3, np.inf])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_it_is_scikit_learns_model_after_the_scaler(p, weights):
    X, y = related_columns(80, 5)
    labels = np.array(["low", "mid", "high"])[np.digitize(y, [-1, 1])]
    for ours, theirs, target, method in (
        (RedundancyKNeighborsRegressor, KNeighborsRegressor, np.c_[y, -y], "predict"),
        (RedundancyKNeighborsClassifier, KNeighborsClassifier, labels, "predict_proba"),
    ):
        model = ours(4, p=p, weights=weights).fit(X[20:], target[20:])
        peer = make_pipeline(
            RedundancyScaler(p, strength=model.strength_), theirs(4, p=p, weights=weights)
        )
        peer.fit(X[20:], target[20:])
        np.testing.assert_allclose(getattr(model, method)(X), getattr(peer, method)(X))
        np.testing.assert_allclose(model.kneighbors(), peer[-1].kneighbors())
    assert model.predict(X).tolist() == peer.predict(X).tolist()


@pytest.mark.parametrize("p", [1, 2, 3])
@pytest.mark.parametrize("count", [1, 40])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_copies_change_no_prediction_even_where_distances_tie(p, count, storage):
    storage = storage if p < 3 else np.asarray
    X = load_iris().data.round()
    y, copied = np.random.default_rng(0).normal(size=150), storage(with_copies(X, count))
    for weights in ("uniform", "distance"):
        model = RedundancyKNeighborsRegressor(p=p, weights=weights)
        expected = model.fit(X[::2], y[::2]).predict(X)
        np.testing.assert_allclose(model.fit(copied[::2], y[::2]).predict(copied), expected)


@pytest.mark.parametrize("algorithm", ["brute", "kd_tree"])
def test_of_equally_near_rows_the_earlier_come_first(algorithm):
    X = np.random.default_rng(0).integers(3, size=(900, 2))
    model = RedundancyKNeighborsRegressor(7, algorithm=algorithm).fit(X, X[:, 0])
    scaled = RedundancyScaler(strength=model.strength_).fit_transform(X)
    distances = cdist(scaled, scaled).round(9)
    np.testing.assert_array_equal(model.kneighbors(X)[1], distances.argsort(kind="stable")[:, :7])
    np.fill_diagonal(distances, np.inf)
    np.testing.assert_array_equal(model.kneighbors()[1], distances.argsort(kind="stable")[:, :7])


def test_the_graph_and_either_storage_of_queries():
    X, y = related_columns(30, 4)
    X = X.clip(0)
    expected = RedundancyKNeighborsRegressor().fit(X, y).kneighbors_graph(X, 2).toarray()
    assert (expected.sum(axis=1) == 2).all()
    for fitted, asked in ((X, sparse.csr_array(X)), (sparse.csr_array(X), X)):
        graph = RedundancyKNeighborsRegressor().fit(fitted, y).kneighbors_graph(asked, 2)
        np.testing.assert_array_equal(graph.toarray(), expected)


@pytest.mark.parametrize(
    "settings",
    [{"n_neighbors": 0}, {"n_neighbors": None}, {"n_neighbors": 9}, {"p": 0}, {"weights": "heavy"}],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        RedundancyKNeighborsClassifier(**settings).fit(np.c_[A, B], A).predict([[0, 0]])


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("count", [1, 6, 59])
def test_repeated_and_equidistant_rows_come_in_order(storage, count):
    # The corners of a cube, so that many rows are equally far; two of them occur many times.
    corners = np.array(list(itertools.product([0.0, 1], repeat=5)))
    X = np.random.default_rng(0).permutation(np.r_[corners, corners[[0, -1] * 14]])
    model = RedundancyKNeighborsRegressor(count).fit(storage(X), X[:, 0])
    scaled = RedundancyScaler(strength=model.strength_).fit_transform(X)
    distances = cdist(scaled, scaled)
    expected = distances.round(9).argsort(kind="stable")[:, :count]
    near, found = model.kneighbors(storage(X))
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_allclose(near, np.take_along_axis(distances, expected, 1))


def test_rows_that_only_share_a_fingerprint_stay_apart():
    X = np.array([[1e30, 1], [1e30, 2], [1e30, 1]])
    _, found = RowIndex(X, NearestNeighbors(p=1), 1).nearest(X[:1], 3, 1)
    np.testing.assert_array_equal(found, [[0, 2, 1]])


@pytest.mark.parametrize(
    ("p", "storage"),
    [(3, np.asarray), *itertools.product([1, 2], [np.asarray, sparse.csr_array])],
)
def test_leave_one_out_means_take_in_every_tie(p, storage):
    random = np.random.default_rng(0)
    X, targets = random.integers(3, size=(80, 4)) * 0.1, random.normal(size=(80, 2))
    spread = np.array([1, 1, 0.5, 0.7])
    distances = cdist(X * spread, X * spread, "minkowski", p=p).round(9) + np.diag([np.inf] * 80)
    near = distances <= np.sort(distances)[:, [4]]
    means = leave_one_out_means(storage(X), spread, targets, 5, p)
    np.testing.assert_allclose(means, near @ targets / near.sum(axis=1, keepdims=True))


def test_several_outputs_and_a_function_for_the_votes():
    X, y = related_columns(50, 4)
    labels, settings = np.c_[y > 0, np.digitize(y, [-1, 1])], {"weights": lambda d: np.exp(-d)}
    model = RedundancyKNeighborsClassifier(strength=1, **settings).fit(X, labels)
    peer = make_pipeline(RedundancyScaler(), KNeighborsClassifier(**settings)).fit(X, labels)
    np.testing.assert_array_equal(model.predict(X + 0.1), peer.predict(X + 0.1))
    np.testing.assert_allclose(model.predict_proba(X + 0.1)[1], peer.predict_proba(X + 0.1)[1])


def test_an_outlying_row_is_at_no_distance_from_itself():
    X, y = load_breast_cancer(return_X_y=True)
    X = with_copies(X * np.where(np.arange(len(X)) % 100, 1, 30)[:, None], 9)
    model = RedundancyKNeighborsRegressor().fit(X, y).set_params(weights="distance")
    np.testing.assert_array_equal(model.predict(X), y)
