"""The t test and slopes against SciPy and R, and the columns of a result."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import corrsieve as cs
from tests.search.support import make_table


@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize(("n", "gaps"), [(40, 0), (40, 0.1), (9000, 0)])
def test_against_scipy(store, n, gaps):
    left, right = np.hsplit(
        make_table("counts", (n, 8), gaps=gaps) * [1, 9, 1e-3, 5, 1, 2, 3, 4], 2
    )
    found = cs.top_pairs(store(left), 16, against=store(right), test="t").to_pandas()
    assert list(found)[4:] == ["p_value", "p_adjusted", "slope", "slope_error"]
    for row in found.itertuples():
        y, x = left[:, row.left], right[:, row.right]
        shared = np.isfinite(x + y)
        fit = stats.linregress(x[shared], y[shared])
        expected = fit.pvalue, fit.slope, fit.stderr
        assert (row.p_value, row.slope, row.slope_error) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.parametrize("scale", [1, 1e150])
def test_slopes_with_covariates_and_weights(gaps, scale):
    rng, table = np.random.default_rng(0), make_table("factors", (50, 5), gaps=gaps)
    covariates, weights = rng.normal(size=(50, 2)), rng.uniform(1, 3, 50)
    scales = np.array([scale, 1, 1, 1, 1])
    found = cs.top_pairs(table * scales, 10, control=covariates, sample_weight=weights)
    for (i, j, _), slope in zip(found, found.slope, strict=True):
        rows = np.c_[table[:, [i, j]], covariates, np.ones(50)] * np.sqrt(weights)[:, None]
        rows = rows[np.isfinite(rows).all(axis=1)]
        assert slope == pytest.approx(np.linalg.lstsq(rows[:, 1:], rows[:, 0])[0][0] * scales[i])


def test_a_cosine_has_a_slope_through_the_origin():
    x, y = 2 + make_table("gaussian", (2, 30))
    assert cs.top_pairs(y[:, None], 1, against=x[:, None], method="cosine").slope == pytest.approx(
        x @ y / (x @ x)
    )


def test_against_r(shared):
    """R's model has the later column of each pair on the left."""
    expected = pd.read_csv(shared / "reference/partial_batch.csv").set_index(["left", "right"])
    batch = pd.read_csv(shared / "data/bladder.rows.csv")[["batch"]].astype(str)
    table = np.load(shared / "data/bladder.npy")[:, 9::-1]
    found = cs.significant_pairs(table, 1 - 1e-9, control=batch, test="t").to_pandas()
    expected = expected.loc[[*zip(9 - found.right, 9 - found.left, strict=True)]]
    assert len(found) == 45
    np.testing.assert_allclose(
        found[["r", "slope", "slope_error", "p_value", "q_value"]],
        expected[["r", "beta", "se", "p", "q"]],
        rtol=1e-9,
    )


def test_other_results_have_no_slope_or_q_value():
    table = make_table("gaussian", (20, 4))
    for found in cs.top_pairs(table), cs.top_pairs(table, against=table, method="spearman"):
        assert (found.slope, found.slope_error, found.q_value) == (None, None, None)
        assert list(found.to_pandas()) == ["left", "right", "r", "n", "p_value", "p_adjusted"]
        assert found[:0].to_polars().shape == (0, 6)


def test_neighbours_as_arrays():
    table = make_table("gaussian", (20, 7))
    table[:, 2] = 0
    partners, r = cs.neighbors(table, 3).to_arrays()
    assert (partners[2] == -1).all() and np.isnan(r[2]).all()
    usable = np.array([0, 1, 3, 4, 5, 6])
    matrix = np.corrcoef(table[:, usable].T)
    best = np.argsort(-np.abs(matrix), axis=1)[:, 1:4]
    np.testing.assert_array_equal(partners[usable], usable[best])
    np.testing.assert_allclose(r[usable], np.take_along_axis(matrix, best, axis=1))
