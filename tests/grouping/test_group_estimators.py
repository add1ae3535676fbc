"""`DropCollinear`, `NeighborsTransformer` and `group_importance`."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.cluster import DBSCAN
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import KNeighborsTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import estimator_checks

import corrsieve as cs

ESTIMATORS = [cs.DropCollinear(), cs.NeighborsTransformer()]
each_metric = pytest.mark.parametrize("metric", ["cosine", "correlation"])


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.filterwarnings("ignore:Can't check dok sparse matrix")
@estimator_checks.parametrize_with_checks(ESTIMATORS)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (does not have valid|has) feature names")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_dataframe_column_names_consistency,
    ],
)
def test_names_and_set_output(estimator, check):
    check(type(estimator).__name__, clone(estimator))


def test_drop_collinear_keeps_a_frames_text():
    frame = pd.DataFrame(normal(30, 2), columns=["a", "b"]).eval("c = a + b").assign(text="t")
    fitted = cs.DropCollinear(prefer="first").set_output(transform="pandas").fit(frame)
    kept = pickle.loads(pickle.dumps(fitted)).transform(frame)
    pd.testing.assert_frame_equal(kept, frame.drop(columns="c"))


@each_metric
@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_the_graph_is_scikit_learns(metric, mode, container):
    X, new = normal(60, 7), normal(9, 7, seed=1)
    ours = cs.NeighborsTransformer(4, metric=metric, mode=mode)
    theirs = KNeighborsTransformer(n_neighbors=4, metric=metric, mode=mode)
    for own, other in [
        (ours.fit_transform(container(X)), theirs.fit_transform(X)),
        (ours.transform(container(new)), theirs.transform(new)),
        (ours.transform(container(new[:1])), theirs.transform(new[:1])),
        (ours.kneighbors_graph(), theirs.kneighbors_graph()),
    ]:
        assert type(own) is type(other)
        np.testing.assert_array_equal(own.indices, other.indices)
        np.testing.assert_allclose(own.data, other.data, atol=1e-12)


@each_metric
@pytest.mark.parametrize("void", [[0, 5], range(1, 12), range(12)])
def test_rows_without_a_direction_are_one_away(metric, void):
    X = normal(12, 4)
    X[list(void)] = 3 * (metric == "correlation")
    centred = X - X.mean(axis=1, keepdims=True) * (metric == "correlation")
    expected = pairwise_distances(centred, metric="cosine") + np.diag(np.full(12, np.inf))
    distances, places = cs.NeighborsTransformer(9, metric=metric).fit(X).kneighbors()
    np.testing.assert_allclose(distances, np.sort(expected)[:, :9])
    np.testing.assert_allclose(distances, np.take_along_axis(expected, places, axis=1))
    assert all(len(set(row)) == 9 for row in places)


def test_the_graph_serves_dbscan_with_duplicates():
    X = np.repeat(normal(3, 30), 20, axis=0) + 0.2 * normal(60, 30, seed=1)
    X[1] = X[0]
    pipeline = make_pipeline(cs.NeighborsTransformer(20), DBSCAN(0.1, metric="precomputed"))
    np.testing.assert_array_equal(pipeline.fit_predict(X), np.repeat([0, 1, 2], 20))


def test_too_many_neighbours_are_refused():
    with pytest.raises(cs.InputError, match="lower n_neighbors"):
        cs.NeighborsTransformer(5).fit_transform(normal(5, 3))


def with_copies():
    frame = pd.DataFrame(normal(300, 3), columns=["big", "small", "none"])
    return frame.assign(copy=frame.big, again=-frame.big), 2 * frame.big + frame.small


@pytest.mark.parametrize("container", [pd.DataFrame, np.array, pl.from_pandas, sparse.csr_array])
def test_copies_leave_a_groups_importance_as_it_was(container):
    frame, y = with_copies()
    X = container(frame)
    model = Ridge(1e-3, tol=1e-10).fit(X, y)
    found = cs.group_importance(model, X, y, n_repeats=2, random_state=0)
    assert [each.tolist() for each in found.members] == [[0, 3, 4], [1], [2]]
    random = np.random.RandomState(0)
    for repeat in range(2):
        moved = frame.to_numpy()[random.permutation(300)] - frame.to_numpy()
        expected = np.mean((moved[:, :3] * [2, 1, 0]) ** 2, axis=0) / np.var(y)
        np.testing.assert_allclose(found.importances[:, repeat], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("groups", "labels"),
    [
        ({"size": ["big", "copy", "ag*"], "other": "small"}, ["size", "other"]),
        ([[0, 3, 4], ["small"]], [0, 1]),
        (["s", "t", None, "s", "s"], ["s", "t", "none"]),
        (pd.Series({"again": 7, "copy": 7, "big": 7, "small": 2, "none": -1}), [7, 2, "none"]),
    ],
)
def test_the_callers_groups(groups, labels):
    X, y = with_copies()
    found = cs.group_importance(Ridge().fit(X, y), X, y, groups, random_state=0)
    listed = pickle.loads(pickle.dumps(found)).to_pandas()
    assert listed.index.tolist() == labels
    assert listed.members.iloc[0] == ["big", "copy", "again"]


def test_text_columns_are_scored_alone_and_the_table_is_unchanged():
    X, y = with_copies()
    X = X.assign(kind=pd.Categorical(np.where(X.none > 0, "a", "b"))).set_axis(np.arange(300)[::-1])
    y, before = y.to_numpy() + 20 * (X.kind == "a"), X.copy()
    encode = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    found = cs.group_importance(make_pipeline(encode, Ridge()).fit(X, y), X, y, threshold=0.9)
    assert found.to_pandas().index[:2].tolist() == ["kind", "big"]
    pd.testing.assert_frame_equal(X, before)


def test_any_object_that_predicts():
    class Model:
        def predict(self, X):
            return X["small"]

    X, y = with_copies()
    assert cs.group_importance(Model(), X, y, scoring="r2").to_pandas().index[0] == "small"
    with pytest.raises(cs.InputError, match="give scoring"):
        cs.group_importance(Model(), X, y)
    with pytest.raises(cs.InputError, match="another table"):
        cs.group_importance(Model(), X, y, cs.groups(X.iloc[:, ::-1]), scoring="r2")


def test_drop_collinear_keeps_its_covariates():
    frame = pd.DataFrame(normal(50, 3), columns=["a", "b", "age"]).eval("c = a + 9 * age")
    fitted = cs.DropCollinear(prefer="first", control=["age"]).fit(frame)
    assert fitted.get_feature_names_out().tolist() == ["a", "b", "age"]
    assert fitted.selection_.r == pytest.approx([1])
