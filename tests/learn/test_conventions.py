"""What scikit-learn's users expect of any estimator."""

import pickle
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import corrsieve as cs
from tests.learn.copies import DISGUISES, RISING, expected_weights, related_columns, with_copies
from tests.tables.test_containers import Tensor

MODELS = [
    cs.RedundancyRidge(),
    cs.RedundancyRidge(alpha=1.0),
    cs.RedundancyKNeighborsClassifier(3),
    cs.RedundancyKNeighborsRegressor(3),
    cs.RedundancyForestClassifier(10, random_state=0),
    cs.RedundancyForestRegressor(10, random_state=0),
]
DATES = pd.date_range("2020", periods=4)
each_model = pytest.mark.parametrize("model", MODELS, ids=repr)


def target_for(model, y):
    return y > np.median(y) if is_classifier(model) else y


# Several checks provoke these warnings on purpose.
@pytest.mark.filterwarnings("ignore:Can't check dok sparse matrix")
@parametrize_with_checks([cs.RedundancyScaler(), *MODELS])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@each_model
def test_strength_is_tuned_in_a_pipeline_and_the_result_pickles(model):
    X, y = related_columns(60, 5)
    pipeline = make_pipeline("passthrough", model)
    grid = {f"{pipeline.steps[1][0]}__strength": [0, 0.5]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, target_for(model, y))
    best = search.best_estimator_[-1]
    np.testing.assert_allclose(best.weights_, expected_weights(X, best.strength))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


@each_model
def test_names_are_kept_and_checked(model):
    X, y = related_columns(30, 3)
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    fitted = clone(model).fit(frame, target_for(model, y))
    assert list(fitted.feature_names_in_) == ["a", "b", "c"]
    with pytest.raises(cs.InputError, match="same order"):
        fitted.predict(frame[["b", "a", "c"]])


@each_model
def test_the_callers_data_is_not_changed(model):
    X, y = related_columns(30, 3)
    X = with_copies(X, 2)
    # Every entry is listed twice, and out of order.
    columns = np.tile([4, 3, 2, 1, 0], 60)
    halves = sparse.csr_array((np.tile(X[:, ::-1], 2).ravel() / 2, columns, np.arange(31) * 10))
    for array in (X, y, halves.data, halves.indices):
        array.flags.writeable = False
    dense, listed = (clone(model).fit(t, target_for(model, y)).predict(t) for t in (X, halves))
    np.testing.assert_allclose(listed, dense, atol=1e-7)


@each_model
@pytest.mark.parametrize("disguise", DISGUISES)
def test_offsets_and_scales_change_no_prediction(model, disguise):
    y = target_for(model, np.array([1.0, 3, 2, 5, 4, 8, 6, 7]))
    others = {"constant": 0.1, "other": [1.0, -1, 2, 0, 5, 3, -2, 2]}
    plain, disguised = (pd.DataFrame({"x": x} | others) for x in (RISING, DISGUISES[disguise]))
    fitted = clone(model).fit(disguised, y)
    assert fitted.weights_[1] == 0
    expected = clone(model).fit(plain, y)
    np.testing.assert_allclose(fitted.weights_, expected.weights_)
    # A forest's threshold between neighbouring floats is the lower one, so it is asked in bag.
    if hasattr(model, "bootstrap"):
        fitted.set_params(bootstrap=False).fit(disguised, y)
        expected.set_params(bootstrap=False).fit(plain, y)
    np.testing.assert_allclose(fitted.predict(disguised), expected.predict(plain))


@each_model
def test_a_table_of_constants_predicts_one_value(model):
    X, y = np.full((9, 2), 0.7), target_for(model, np.arange(9.0))
    predictions = clone(model).fit(X, y).predict(X + np.arange(9)[:, None])
    assert np.isfinite(predictions).all()
    assert len(set(predictions)) == 1


@each_model
@pytest.mark.parametrize(
    ("X", "settings", "cause"),
    [
        ([[1], [2], [np.inf], [4]], {}, "infinity"),
        ([["a"], ["b"], ["c"], ["d"]], {}, "string"),
        ([[1], [2], [3]], {}, "inconsistent numbers"),
        ([[1], [2], [3], [4]], {"strength": 2}, "strength must be a number from 0 to 1"),
        ([[1], [2], [3], [4]], {"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_input_is_named(model, X, settings, cause):
    with pytest.raises(cs.InputError, match=cause):
        clone(model).set_params(**settings).fit(X, [0, 1, 0, 1])


def test_imports_are_lazy():
    script = (
        "import sys, corrsieve; assert 'sklearn' not in sys.modules;"
        "corrsieve.RedundancyForestClassifier; assert 'numba' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@each_model
@pytest.mark.parametrize("alone", [False, True])
@pytest.mark.parametrize(
    "values",
    [
        list("abcd"),
        DATES,
        DATES.tz_localize("UTC"),
        DATES - DATES[0],
        DATES.to_period(),
        pd.Categorical(list("abab")),
        pd.cut([1, 2, 3, 4], 2),
    ],
)
def test_columns_that_are_not_numbers_are_named(model, values, alone):
    numbers = pd.DataFrame({"x": [1.0, 2, 3, 5], "when": 0}).iloc[:, alone * 1 :]
    fitted, frame = clone(model).fit(numbers, [0, 1, 0, 1]), numbers.assign(when=values)
    with pytest.raises(cs.InputError, match=r"not numeric.*'when'"):
        fitted.predict(frame)
    with pytest.raises(cs.InputError, match=r"not numeric.*'when'"):
        fitted.fit(frame, [0, 1, 0, 1])


@pytest.mark.parametrize("model", [cs.RedundancyScaler(), cs.Treelets(), *MODELS], ids=repr)
def test_an_array_of_dates_is_refused(model):
    with pytest.raises(cs.InputError, match=r"must hold numbers.*datetime64"):
        clone(model).fit(DATES.to_numpy()[:, None], [0, 1, 0, 1])


@each_model
@pytest.mark.parametrize("times", [DATES, DATES - DATES[0]])
def test_a_missing_time_is_no_target(model, times):
    with pytest.raises(cs.InputError, match="NaT"):
        clone(model).fit([[1], [2], [3], [5]], pd.Series(times).shift())


@pytest.mark.parametrize("model", [model for model in MODELS if not is_classifier(model)], ids=repr)
@pytest.mark.parametrize("y", [list("abab"), [1, None, 2, 3], DATES.to_period()])
def test_a_regression_needs_numbers_as_targets(model, y):
    with pytest.raises(cs.InputError, match=r"float|NaN|numbers"):
        clone(model).fit([[1], [2], [3], [5]], y)


@each_model
def test_sparse_targets_are_refused(model):
    with pytest.raises((cs.InputError, TypeError), match="dense"):
        clone(model).fit([[1], [2], [3], [5]], sparse.csr_array(np.eye(4)))


@each_model
def test_tensors_that_learn_are_taken_as_arrays(model, monkeypatch):
    X, y = [[1.0, 0], [2, 5], [3, 1], [5, 2]], [0.0, 1, 0, 1]
    expected = clone(model).fit(X, y).predict(X)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(Tensor=Tensor))
    fitted = clone(model).fit(Tensor(X), Tensor(y))
    np.testing.assert_allclose(fitted.predict(Tensor(X)), expected)
