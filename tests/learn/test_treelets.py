"""What the estimator makes of its merges."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.cluster import hierarchy
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import corrsieve as cs
from tests.learn.naive_treelets import naive_treelets
from tests.search.support import SIGNS, make_table

X = make_table("factors", (30, 24)) + 0.5 * make_table("gaussian", (30, 24), seed=1) + 3
LONG = sparse.csr_array((10**5, 24))


@pytest.mark.filterwarnings("ignore:Can't check dok sparse matrix")
@parametrize_with_checks([cs.Treelets(), cs.Treelets(1, standardize=True)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("n_levels", [None, 0, 9])
def test_the_basis_is_orthonormal_and_the_round_trip_is_lossless(n_levels, standardize):
    table = np.column_stack([X, np.full(30, 0.7), X[:, 2]])
    fitted = cs.Treelets(n_levels=n_levels, standardize=standardize).fit(table)
    basis, new = fitted.basis(), make_table("gaussian", (6000, 26), seed=2)
    np.testing.assert_allclose((basis @ basis.T).toarray(), np.eye(26), atol=1e-14)
    coordinates = fitted.transform(new)
    expected = (new - fitted.mean_) / fitted.scale_ @ basis.T
    np.testing.assert_allclose(coordinates, expected, atol=1e-12)
    np.testing.assert_allclose(fitted.inverse_transform(coordinates), new, atol=1e-12)
    np.testing.assert_allclose(fitted.transform(sparse.csc_array(new)), coordinates, atol=1e-12)


def test_each_level_decorrelates_its_pair_within_their_group():
    fitted, variances = cs.Treelets().fit(X), naive_treelets(X)[3]
    for level, (stays, retires) in enumerate(fitted.merges_, 1):
        basis, groups = fitted.basis(level).toarray(), fitted.groups(level)
        covariance = basis @ np.cov(X.T, bias=True) @ basis.T
        assert covariance[stays, retires] == pytest.approx(0, abs=1e-12)
        np.testing.assert_allclose(covariance.diagonal(), variances[level], atol=1e-12)
        np.testing.assert_allclose(fitted.energy(level), variances[level] / variances[0].sum())
        np.testing.assert_array_equal(basis[[stays, retires]] != 0, [groups == stays] * 2)
        assert len(set(groups)) == 24 - level


@pytest.mark.parametrize("count", [1, 2, 5, 12, 23, 24])
@pytest.mark.parametrize("n_levels", [None, 8])
def test_components_come_from_the_lowest_best_level(count, n_levels):
    variances = naive_treelets(X, levels=n_levels)[3]
    shares = variances / variances[0].sum()
    level = np.sort(shares)[:, -count:].sum(axis=1).round(12).argmax()
    positions = np.argsort(-shares[level])[:count]

    fitted = cs.Treelets(count, n_levels=n_levels).fit(X)
    assert (fitted.level_, list(fitted.positions_)) == (level, list(positions))
    np.testing.assert_allclose(fitted.explained_variance_ratio_, shares[level, positions])
    components = fitted.components_.toarray()
    np.testing.assert_allclose(components, fitted.basis(level).toarray()[positions])
    coordinates = fitted.transform(X)
    np.testing.assert_allclose(coordinates, (X - X.mean(axis=0)) @ components.T, atol=1e-12)
    projected = coordinates @ components + X.mean(axis=0)
    np.testing.assert_allclose(fitted.inverse_transform(coordinates), projected, atol=1e-12)


def test_three_blocks_are_found_at_the_level_that_completes_them():
    blocks = np.arange(15) % 3
    table = make_table("gaussian", (400, 3))[:, blocks] + 0.1 * make_table("gaussian", (400, 15), 1)
    fitted = cs.Treelets(3).fit(table)
    assert fitted.level_ == 12
    np.testing.assert_array_equal(fitted.groups(12) % 3, blocks)


@pytest.mark.parametrize("sign", SIGNS)
@pytest.mark.parametrize("n_levels", [None, 10])
def test_every_cut_of_the_linkage_is_a_level(sign, n_levels):
    fitted = cs.Treelets(sign=sign, n_levels=n_levels).fit(X)
    linkage = fitted.linkage()
    assert hierarchy.is_valid_linkage(linkage, throw=True)
    assert hierarchy.is_monotonic(linkage)
    assert hierarchy.to_tree(linkage).count == 24
    assert linkage[0, 2] == pytest.approx(1 - abs(fitted.correlations_[0]))
    for height in linkage[: len(fitted.merges_), 2]:
        cut = hierarchy.fcluster(linkage, height, "distance")
        groups = fitted.groups(np.count_nonzero(linkage[:, 2] <= height))
        np.testing.assert_array_equal(cut[:, None] == cut, groups[:, None] == groups)


def test_one_column_is_only_centred():
    fitted = cs.Treelets().fit([[1], [3]])
    assert (fitted.merges_.shape, fitted.linkage().shape) == ((0, 2), (0, 4))
    assert fitted.transform([[5]]).tolist() == [[3]]


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_outputs_are_named_after_their_columns(library):
    frame = pd.DataFrame({"a": [1, 2, 3, 4], "b": [5, 1, 2, 4], "c": [2, 4, 6, 8]})
    treelets = cs.Treelets(n_levels=1).set_output(transform=library)
    assert list(treelets.fit_transform(frame).columns) == ["diff_a", "sum_b", "sum_c"]
    coordinates = treelets.set_params(n_components=2).fit(frame).transform(frame)
    assert list(coordinates.columns) == ["sum_c", "sum_b"]
    np.testing.assert_allclose(treelets.inverse_transform(coordinates), frame)
    with pytest.raises(cs.InputError, match="same order"):
        treelets.transform(frame[["b", "a", "c"]])


def test_it_is_tuned_in_a_pipeline_and_pickles():
    grid = {"treelets__n_components": [1, 6]}
    search = GridSearchCV(make_pipeline(cs.Treelets(), Ridge()), grid, cv=2).fit(X, X[:, 0])
    assert search.best_params_ == {"treelets__n_components": 6}
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


@pytest.mark.parametrize("gap", [np.nan, np.inf])
@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
def test_gaps_are_refused(gap, store):
    gappy = X.copy()
    gappy[3, [5, 7]] = gap
    for step in (cs.Treelets().fit, cs.Treelets().fit(X).transform):
        with pytest.raises(cs.InputError, match="column 5 and 1 more: impute"):
            step(store(gappy))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: cs.Treelets(25).fit(X), "only 24 column"),
        (lambda: cs.Treelets(0.5).fit(X), "n_components must"),
        (lambda: cs.Treelets(n_levels=-1).fit(X), "n_levels must"),
        (lambda: cs.Treelets(sign="abs").fit(X), "sign must"),
        (lambda: cs.Treelets(standardize="no").fit(X), "standardize must"),
        (lambda: cs.Treelets().fit(X[:1]), "1 sample"),
        (lambda: cs.Treelets().fit(np.sign(X - 3) * 1e308), "overflow"),
        (lambda: cs.Treelets().fit(X).groups(24), "has 23 levels"),
        (lambda: cs.Treelets(2).fit(X).inverse_transform(X), "24 columns, not 2"),
        (lambda: cs.Treelets().fit(sparse.eye_array(10**6, format="csr")), "need 14TB"),
        (lambda: cs.Treelets().fit(X).set_params(max_memory=100).basis(), "lower level"),
        (lambda: cs.Treelets(max_memory="9MB", n_jobs=1).fit(X).transform(LONG), "fewer rows"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(cs.InputError, match=cause):
        call()


@pytest.mark.parametrize("method", ["basis", "energy", "groups", "linkage"])
def test_it_must_be_fitted_first(method):
    with pytest.raises(NotFittedError):
        getattr(cs.Treelets(), method)()


def test_a_small_table_needs_no_compiler():
    script = (
        "import sys, corrsieve, numpy; corrsieve.Treelets().fit_transform(numpy.eye(50, 200));"
        "assert 'numba' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
