import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import GroupKFold, KFold, cross_val_predict, cross_validate
from sklearn.pipeline import make_pipeline

from corrsieve import InputError, RedundancyRidge, RedundancyScaler
from corrsieve.learn.ridge_path import HeldOut, RidgePath, choose_penalty
from tests.learn.copies import A, B, related_columns, with_copies

SHAPES = [(60, 8), (20, 19), (25, 70)]


def test_the_articles_penalty_is_four_lambda_with_or_without_a_copy():
    for X in (np.c_[A, B], np.c_[A, A, B]):
        ridge = RedundancyRidge(alpha=1e-9).fit(X, 2 * A)
        assert (ridge.coef_**2 / ridge.weights_).sum() == pytest.approx(4)


@pytest.mark.parametrize("alpha", [None, 3.0, 0])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("count", [1, 90])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_copies_change_neither_predictions_nor_alpha(alpha, shape, count, storage):
    X, y = related_columns(shape[0] + 10, shape[1])
    copied = storage(with_copies(X, count))
    plain = RedundancyRidge(alpha).fit(X[10:], y[10:])
    ridge = RedundancyRidge(alpha).fit(copied[10:], y[10:])
    assert ridge.alpha_ == plain.alpha_
    np.testing.assert_allclose(ridge.predict(copied), plain.predict(X), atol=1e-7)


@pytest.mark.parametrize("alpha", [None, 3.0])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("storage", [np.asarray, sparse.csc_array])
def test_it_is_ridge_after_the_scaler_with_coefficients_in_the_callers_units(alpha, shape, storage):
    X, y = related_columns(*shape)
    X, y = X.clip(0) * np.arange(1, shape[1] + 1), np.c_[y, 100 - 3 * y + X[:, 4]]
    X[:, 0] += 50
    weights = np.arange(len(y)) % 4 * 1.5
    ridge = RedundancyRidge(alpha).fit(storage(X), y, weights)
    scaled = RedundancyScaler(strength=ridge.strength_).fit_transform(X, sample_weight=weights)
    expected = Ridge(ridge.alpha_, solver="svd").fit(scaled, y, weights).predict(scaled)
    np.testing.assert_allclose(ridge.predict(storage(X)), expected, atol=1e-6)
    np.testing.assert_allclose(X @ ridge.coef_.T + ridge.intercept_, expected, atol=1e-6)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_leave_one_out_errors_match_refitting(shape, storage):
    X, y = related_columns(*shape)
    X, weights, alphas = X.clip(0), 1.0 + np.arange(len(y)) % 3, np.array([0.01, 50])
    expected = [
        weights
        @ (y - cross_val_predict(Ridge(a), X, y, cv=len(y), params={"sample_weight": weights})) ** 2
        for a in alphas
    ]
    path = RidgePath(storage(X), y[:, None], weights)
    np.testing.assert_allclose(path.leave_one_out_errors(alphas), expected)


@pytest.mark.parametrize("cv", [None, KFold(4)])
def test_alpha_is_the_one_scikit_learn_chooses(cv):
    X, y = related_columns(60, 20)
    alpha = RedundancyRidge(cv=cv, strength=1).fit(X, y).alpha_
    peer = RidgeCV(alpha * 10 ** (np.arange(-4, 5) / 4), cv=cv, scoring="neg_mean_squared_error")
    assert peer.fit(RedundancyScaler().fit_transform(X), y).alpha_ == alpha


def test_a_table_that_is_long_both_ways_chooses_on_a_sample():
    X, y = related_columns(200, 120)
    problem = RedundancyScaler().fit_transform(X), y[:, None], np.ones(200), None, 1000, 120
    (whole, path), (sampled, no_path) = (choose_penalty(*problem, rows) for rows in (120, 100))
    assert 0.1 < sampled / whole < 10
    assert path is not None
    assert no_path is None


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_folds", [None, 4])
def test_held_out_losses_match_refitting(shape, storage, n_folds):
    X, y = related_columns(*shape)
    X, y, weights = X.clip(0), np.c_[y, X[:, 1]], 1.0 + np.arange(len(y)) % 3
    columns, folds = np.linspace(0.1, 1, shape[1]), KFold(n_folds or len(y))
    predicted = cross_val_predict(
        Ridge(2), X * columns**0.5, y, cv=folds, params={"sample_weight": weights}
    )
    held_out = HeldOut(storage(X), y, weights, n_folds and list(folds.split(X)))
    np.testing.assert_allclose(held_out.losses(columns, 2), ((y - predicted) ** 2).sum(axis=1))


def rows_in_groups():
    """Each row comes four times, so a fold that splits a group rewards learning by heart."""
    X, y = related_columns(30, 50)
    return X.repeat(4, axis=0), y.repeat(4), np.arange(120) // 4


def test_groups_reach_the_splitter():
    X, y, groups = rows_in_groups()
    ridge = RedundancyRidge(cv=GroupKFold(3)).fit(X, y, groups=groups)
    listed = RedundancyRidge(cv=GroupKFold(3).split(X, y, groups)).fit(X, y)
    np.testing.assert_array_equal(ridge.coef_, listed.coef_)
    assert ridge.alpha_ > 1000 * RedundancyRidge().fit(X, y).alpha_


@pytest.mark.parametrize("cv", [GroupKFold(3), None])
def test_groups_are_routed_to_a_splitter_that_asks_for_them(cv):
    X, y, groups = rows_in_groups()
    with config_context(enable_metadata_routing=True):
        pipeline, outer = make_pipeline(RedundancyRidge(cv=cv)), GroupKFold(2)
        found = cross_validate(
            pipeline, X, y, cv=outer, params={"groups": groups}, return_estimator=True
        )
    train, _ = next(outer.split(X, y, groups))
    expected = RedundancyRidge(cv=cv).fit(X[train], y[train], groups=cv and groups[train])
    np.testing.assert_array_equal(found["estimator"][0][-1].coef_, expected.coef_)


@pytest.mark.parametrize(
    ("cv", "groups"), [(None, [0, 0, 1, 1]), (2, [0, 0, 1, 1]), (GroupKFold(2), None)]
)
def test_groups_and_their_splitter_go_together(cv, groups):
    with pytest.raises(InputError, match="groups"):
        RedundancyRidge(cv=cv).fit(np.c_[A, B], A, groups=groups)


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_extreme_targets(scale):
    X, y = related_columns(30, 4)
    expected = RedundancyRidge().fit(X, y).coef_ * scale
    np.testing.assert_allclose(RedundancyRidge().fit(X, y * scale).coef_, expected)


@pytest.mark.parametrize("settings", [{"alpha": -1}, {"alpha": "1"}, {"alpha": np.inf}, {"cv": 1}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError, match=r"alpha|k-fold"):
        RedundancyRidge(**settings).fit(np.c_[A, B], A)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("alpha", "count"), [(1e-15, 9), (1e-10, 90)])
def test_a_slight_penalty_survives_copies(shape, alpha, count):
    X, y = related_columns(*shape)
    copied = with_copies(X, count)
    slight = RedundancyRidge(alpha).fit(copied, y).predict(copied)
    np.testing.assert_allclose(slight, RedundancyRidge(0).fit(X, y).predict(X), atol=1e-7)


def test_a_sparse_column_that_had_no_zero_may_have_some_later():
    X, y = related_columns(40, 4)
    X = X.clip(0) + np.array([0, 5, 0, 7])
    later = X * (np.arange(X.size).reshape(X.shape) % 3 > 0)
    predictions = RedundancyRidge().fit(sparse.csr_array(X), y).predict(sparse.csr_array(later))
    np.testing.assert_allclose(predictions, RedundancyRidge().fit(X, y).predict(later))


def test_spectra_whose_signal_is_faint_get_a_small_enough_penalty():
    random = np.random.default_rng(0)
    faint = random.normal(size=(200, 30))
    X = random.normal(size=(200, 1)) + 2e-4 * faint
    y = faint[:, 0] - faint[:, 1]
    assert RedundancyRidge().fit(X, y).score(X, y) > 0.99


@pytest.mark.parametrize("shape", [(200, 30), (30, 200)])
def test_copies_change_no_prediction_on_such_spectra(shape):
    random = np.random.default_rng(0)
    faint = random.normal(size=shape)
    X, y = random.normal(size=(len(faint), 1)) + 2e-4 * faint, faint[:, 0]
    copied = np.c_[X, -3 * X[:, [5] * 20]]
    plain, ridge = (RedundancyRidge(1e-9).fit(table[5:], y[5:]) for table in (X, copied))
    np.testing.assert_allclose(ridge.predict(copied), plain.predict(X), rtol=0, atol=1e-9)


@pytest.mark.parametrize("count", [0, 90])
def test_real_spectra_keep_their_smallest_directions(shared, count):
    meats = pd.read_csv(shared / "data" / "meats.csv")
    X, y = meats.iloc[:, :100].to_numpy(), meats["fat"].to_numpy()
    copied = with_copies(X, count)
    ridge = RedundancyRidge(strength=1).fit(copied[::2], y[::2])
    peer = make_pipeline(RedundancyScaler(), Ridge(ridge.alpha_, solver="svd")).fit(X[::2], y[::2])
    np.testing.assert_allclose(ridge.predict(copied), peer.predict(X), rtol=0, atol=1e-8)


def test_a_fold_without_weight_is_refused():
    with pytest.raises(InputError, match="fold of cv"):
        RedundancyRidge(cv=2).fit(np.c_[A, B], A, [1, 1, 0, 0])


def test_tiny_weights_and_penalty_cancel():
    X, y = related_columns(30, 4)
    X, weights = sparse.csr_array(X.clip(0)), 1.0 + np.arange(30)
    plain, tiny = (RedundancyRidge(9 * by).fit(X, y, weights * by) for by in (1, 1e-200))
    np.testing.assert_allclose(tiny.coef_, plain.coef_)
