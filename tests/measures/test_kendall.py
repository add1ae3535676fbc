"""Kendall's τ-b."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats

import corrsieve as cs
from corrsieve.engine.tuning import Tuning
from tests.measures.agreement import assert_scores_agree
from tests.oracle import correlations
from tests.search.support import (
    KINDS,
    SCREENS,
    assert_searches_agree,
    forced,
    make_table,
    store_for,
)


@pytest.mark.parametrize("screen", SCREENS)
@pytest.mark.parametrize(
    ("kind", "gaps", "options"),
    [
        ("factors", 0, {}),
        ("factors", 0.1, {"sign": "negative"}),
        ("counts", 0.1, {"window": 9}),
        ("near copies", 0, {"sign": "positive"}),
        ("signed sparse", 0, {"against": make_table("counts", (30, 8), seed=1)}),
    ],
)
def test_searches_equal_the_brute_force(screen, kind, gaps, options):
    table, options = make_table(kind, (30, 40), gaps=gaps), options | forced(screen)
    assert_searches_agree(table, store=store_for(screen), method="kendall", **options)


@pytest.mark.parametrize("n_rows", [3, 63, 64, 65, 192, 193, 1024, 1100, 17_000])
@pytest.mark.parametrize("few_checks", [0, 1e9])
def test_it_equals_scipy(n_rows, few_checks):
    table = make_table("factors", (n_rows, 5))
    table[:, 2:4] = np.sign(table[:, 2:4] - table[:, 2:4].mean(axis=0)) * np.ceil(
        abs(table[:, 2:4])
    )
    table[3::7, 3] = table[4::5, 4] = np.nan
    table[0, 0] = np.inf
    tuning = Tuning(screen="blas", few_checks=few_checks)
    found = cs.top_pairs(table, method="kendall", tuning=tuning, min_overlap=3, test="t")
    assert len(found) == 10
    for (left, right, r), p_value in zip(found, found.p_value, strict=True):
        x, y = table[~np.isnan(table[:, [left, right]]).any(axis=1)][:, [left, right]].T
        expected = stats.kendalltau(x, y, method="asymptotic")
        assert r == pytest.approx(expected.statistic, abs=1e-13)
        assert p_value == pytest.approx(expected.pvalue, rel=1e-9)


@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("shape", [(50, 8), (12, 60)])
def test_scores_equal_the_brute_force(store, shape):
    table = make_table("counts", shape, gaps=0.05)
    meaning = {"method": "kendall", "min_overlap": 3}
    assert_scores_agree(store(table), table, meaning, **meaning)


@settings(max_examples=100)
@given(
    kind=st.sampled_from(list(KINDS)),
    n_rows=st.integers(2, 40),
    seed=st.integers(0, 999),
    gaps=st.sampled_from([0, 0.2]),
)
def test_tau_is_within_a_third_of_two_thirds_of_rho(kind, n_rows, seed, gaps):
    table = make_table(kind, (n_rows, 30), seed, gaps)
    table[:, 1] = np.roll(np.sort(table[:, 0]), n_rows // 2)[np.argsort(np.argsort(table[:, 0]))]
    tau, rho = (correlations(table[:, 0], table, method)[0] for method in ("kendall", "spearman"))
    np.testing.assert_array_equal(np.isnan(tau), np.isnan(rho))
    assert not (abs(tau - 2 * rho / 3) > 1 / 3 + 1e-12).any()
