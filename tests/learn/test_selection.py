import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import corrsieve as cs
from corrsieve.engine.tuning import Tuning
from corrsieve.queries.options import SignedOptions
from corrsieve.queries.request import Request
from corrsieve.queries.selecting.choosing import choose_columns
from corrsieve.queries.selecting.links import Linker
from corrsieve.queries.selecting.targets import target_source
from tests.oracle import correlations
from tests.scores.brute import greedy, matrix_of, messy

SELECTORS = [
    cs.DropCorrelated(),
    cs.DropCorrelated(prefer="target"),
    cs.SelectByCorrelation(2),
    cs.SelectByCorrelation(2, max_correlation=0.9),
]
FRAME = {"a": [1.0, 2, 3, 4, 5], "id": list("vwxyz"), "b": [2, 4, 6, 8, 11], "c": [1, 0, 1, 0, 1]}


@pytest.mark.filterwarnings("ignore:Can't check dok sparse matrix")
@parametrize_with_checks(SELECTORS)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_keep_their_names_and_text(library):
    frame, output = library.DataFrame(FRAME), library.__name__
    dropper = cs.DropCorrelated(keep="b").set_output(transform=output)
    assert dropper.fit_transform(frame).equals(frame[["id", "b", "c"]])
    chooser = cs.SelectByCorrelation(1).set_output(transform=output)
    assert chooser.fit_transform(frame, [5, 0, 4, 1, 5]).equals(frame[["c"]])
    assert list(chooser.get_feature_names_out()) == ["c"]
    with pytest.raises(ValueError, match="same order"):
        dropper.transform(frame[["b", "id", "a", "c"]])


def test_repeated_names_go_by_position():
    frame = pd.DataFrame([[1, 1, 4], [2, 3, 3], [3, 2, 2], [4, 4, 1]], columns=["a", "a", "b"])
    dropper = cs.DropCorrelated().fit(frame)
    np.testing.assert_array_equal(dropper.transform(frame), frame.iloc[:, :2])
    assert dropper.set_output(transform="pandas").transform(frame).equals(frame.iloc[:, :2])
    with pytest.raises(cs.InputError, match="same order"):
        dropper.transform(frame.iloc[:, ::-1])


def test_a_frame_becomes_numbers_unless_text_is_kept():
    frame = pd.DataFrame(FRAME).assign(c=pd.array([1, None, 1, 0, 1]), day=pd.Timestamp(0))
    assert cs.DropCorrelated().fit_transform(frame).dtype == object
    assert np.isnan(cs.SelectByCorrelation(3).fit_transform(frame, frame.a)[1, 2])


def test_a_pipeline_is_tuned_and_pickled():
    X = np.random.default_rng(0).normal(size=(60, 6)).repeat(2, axis=1)
    pipeline = make_pipeline(cs.DropCorrelated(), cs.SelectByCorrelation(), Ridge(1e-6))
    search = GridSearchCV(pipeline, {"selectbycorrelation__k": [1, 2]}, cv=2, error_score="raise")
    copy = pickle.loads(pickle.dumps(search.fit(X, X[:, 0] - X[:, 4])))
    assert list(copy.best_estimator_[:-1].get_feature_names_out()) == ["x0", "x4"]
    np.testing.assert_allclose(copy.predict(X), X[:, 0] - X[:, 4], atol=1e-4)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("gaps", "method", "sign"), [(0, "pearson", 0), (0.5, "spearman", -1)])
def test_each_target_gets_its_best_columns(store, gaps, method, sign):
    X = messy(40, 36, gaps)
    y = np.random.default_rng(1).normal(size=(40, 4)) + np.nan_to_num(X[:, [0, 7, 8, 12]])
    y[:, 2] = 3
    among = abs(matrix_of(X, method, 20)[0])
    for k, limit in [(3, None), (50, None), (3, 0.9), (2, 0.15), (30, 0.4)]:
        options = {"method": method, "sign": "negative" if sign else "both"}
        fitted = cs.SelectByCorrelation(k, max_correlation=limit, **options).fit(store(X), y)
        for target, selected, found in zip(y.T, fitted.selected_, fitted.r_, strict=True):
            r, n = correlations(target, X, method)
            order = np.argsort(-(sign * r if sign else abs(r)).round(12), kind="stable")
            expected = greedy(among, limit or 2, order[(~np.isnan(r) & (n >= 20))[order]])[:k]
            assert selected.tolist() == expected + [-1] * (min(k, 36) - len(expected))
            np.testing.assert_allclose(
                found, np.where(selected < 0, np.nan, r[selected]), atol=1e-12
            )
        assert set(fitted.get_support(indices=True)) == set(fitted.selected_.flat) - {-1}


def test_targets_that_search_for_repeats_alone_get_the_same_columns():
    X, y = messy(40, 36, 0.5), np.random.default_rng(1).normal(size=(40, 4))
    expected = cs.SelectByCorrelation(5, max_correlation=0.4).fit(X, y).selected_
    request = Request(X, {"tuning": Tuning(shared_columns=0)}, SignedOptions)
    repeats = Linker(request.scheduler, 0, 0.4)
    chosen, _ = choose_columns(request, target_source(y, request), 5, repeats)
    np.testing.assert_array_equal(chosen, expected)


def test_each_class_is_a_target():
    X = np.eye(3)[[0, 0, 1, 1, 2, 2]][:, ::-1]
    fitted = cs.SelectByCorrelation(1).fit(X, ["a", "a", "b", "b", "c", "c"])
    assert fitted.selected_.tolist() == [[2], [1], [0]]


@pytest.mark.parametrize(
    ("settings", "y", "cause"),
    [
        ({"k": 0}, [1, 2, 3, 5, 4], "k must be"),
        ({"max_correlation": 2}, [1, 2, 3, 5, 4], "max_correlation must be"),
        ({}, [1, 2], "5 rows, not 2"),
        ({}, None, "requires y"),
        ({}, pd.date_range("2020", periods=5), "numbers, or class labels"),
    ],
)
def test_bad_input_is_named(settings, y, cause):
    with pytest.raises(cs.InputError, match=cause):
        cs.SelectByCorrelation(**settings).fit(pd.DataFrame(FRAME), y)
