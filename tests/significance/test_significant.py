"""`significant_pairs` against SciPy's rule on every pair."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

import corrsieve as cs
from corrsieve.engine.scope import Scope
from corrsieve.measures.methods import METHODS
from corrsieve.measures.significance.discoveries import cut_from_sample
from corrsieve.queries.searching.sampling import random_pairs
from tests.search.support import make_table


def planted(shape, strength=0.7, members=30, kind="gaussian", gaps=0.0):
    table = make_table(kind, shape, gaps=gaps)
    table[:, 1:members] += strength * np.nan_to_num(table[:, :1]) * (-1) ** np.arange(1, members)
    return table


def by_brute_force(table, fdr, sign="both", **options):
    every = cs.pairs_above(table, 0, sign=sign, **options)
    p_values = np.r_[every.p_value, np.ones(every.stats["pairs"] - len(every))]
    frame = every.to_pandas()
    frame.insert(6, "q_value", stats.false_discovery_control(p_values)[: len(every)])
    return frame[frame.q_value <= fdr].reset_index(drop=True)


def assert_same(found, expected):
    assert len(expected)
    pd.testing.assert_frame_equal(found, expected, rtol=1e-4, atol=0)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("test", ["tails", "t"])
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_each_method(method, test, gaps):
    table = planted((50, 70), kind="counts", gaps=gaps)
    options = {"method": method, "test": test, "sign": "both"}
    found = cs.significant_pairs(table, **options)
    assert_same(found.to_pandas(), by_brute_force(table, 0.05, **options))


@pytest.mark.parametrize(
    "options",
    [
        {"sign": "negative"},
        {"window": 5},
        {"against": planted((50, 40))[:, ::-1] + make_table("gaussian", (50, 40), 1)},
        {"control": np.arange(50.0)},
        {"sample_weight": np.arange(50.0)},
    ],
    ids=lambda options: next(iter(options)),
)
def test_each_option(options):
    table = planted((50, 40), gaps=0.05)
    found = pickle.loads(pickle.dumps(cs.significant_pairs(table, 0.1, **options)))
    assert_same(found.to_pandas(), by_brute_force(table, 0.1, **options))


@pytest.mark.parametrize(("strength", "members"), [(1, 20), (0.45, 900)])
@pytest.mark.parametrize("constants", [0, 600])
def test_tables_that_are_wide_enough_for_a_sample(strength, members, constants):
    """With many weak effects, the rule accepts far more than its first p-values suggest."""
    table = np.c_[planted((40, 900), strength, members), np.ones((40, constants))]
    found = cs.significant_pairs(table, 0.3, test="t")
    assert_same(found.to_pandas(), by_brute_force(table, 0.3, test="t"))


def test_a_sparse_table_with_empty_columns():
    table = np.c_[np.zeros((60, 50)), planted((60, 50), kind="signed sparse")]
    found = cs.significant_pairs(sparse.csc_array(table))
    assert_same(found.to_pandas(), by_brute_force(table, 0.05))


def test_max_p():
    table = planted((50, 70), kind="heavy tails")
    every = cs.pairs_above(table, 0)
    expected = every[every.p_value <= 1e-3]
    found = cs.significant_pairs(table, max_p=1e-3)
    assert list(found) == list(expected)
    others = np.ones(len(every) - len(found))
    rates = stats.false_discovery_control(np.r_[found.p_value, others])
    np.testing.assert_allclose(found.q_value, rates[: len(found)])


def test_nothing_is_significant():
    found = cs.significant_pairs(make_table("gaussian", (30, 20)), 1e-6)
    assert found.to_pandas().shape == (0, 7)
    assert repr(found).startswith("0 of 190 pairs")


@pytest.mark.parametrize("rule", [{"fdr": 0.05}, {"max_p": 0.02}])
def test_a_large_result_is_streamed_or_refused(rule):
    table = planted((30, 700), 1.5, 650)
    batches = [*cs.iter_significant_pairs(table, **rule, max_memory="24MB")]
    assert len(batches) > 1
    frames = (
        pd.concat(b.to_pandas() for b in batches),
        cs.significant_pairs(table, **rule).to_pandas(),
    )
    assert_same(*(frame.sort_values(["left", "right"], ignore_index=True) for frame in frames))
    with pytest.raises(cs.TooLargeError, match="iter_significant_pairs"):
        cs.significant_pairs(table, **rule, max_memory="24MB")


def test_two_passes_give_one_result_where_that_fits():
    table = planted((30, 450), 1.5, 440)
    found = cs.significant_pairs(table, test="t", max_memory="24MB")
    assert_same(found.to_pandas(), by_brute_force(table, 0.05, test="t"))


def test_on_a_cluster():
    from distributed import Client

    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    table = planted((50, 70), kind="counts", gaps=0.05)
    with Client(n_workers=2, processes=False, set_as_default=False, **local) as client:
        found = cs.significant_pairs(table, client=client)
    assert_same(found.to_pandas(), by_brute_force(table, 0.05))


@given(st.floats(0, 1), st.floats(0.02, 1), st.floats(0.001, 0.9), st.integers(200, 5000))
def test_a_sample_gives_a_cut_above_all_that_is_accepted(share, shape, fdr, size):
    rng = np.random.default_rng(size)
    p_values = rng.beta(np.where(rng.random(20_000) < share, shape, 1), 1)
    accepted = p_values[stats.false_discovery_control(p_values) <= fdr]
    assert accepted.max(initial=0) <= cut_from_sample(rng.choice(p_values, size), size, fdr)


@pytest.mark.parametrize("window", [None, 2])
@pytest.mark.parametrize("right", [None, np.arange(4, 7)])
def test_every_pair_is_sampled_alike(right, window):
    scope = Scope(np.arange(4), right, np.array([5, 0, 2, 3, 1, 9, 4]), window)
    pairs = np.sort(random_pairs(scope, 20_000), axis=0)
    counts = np.unique(pairs, axis=1, return_counts=True)[1]
    assert scope.allows(*pairs).all()
    assert len(counts) == scope.pairs
    assert stats.chisquare(counts).pvalue > 1e-3


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        *(({"fdr": bad}, "fdr must be") for bad in (0, 1, 5, -0.1, np.nan, "0.05", True)),
        ({"max_p": 0}, "max_p must be"),
        ({"fdr": 0.1, "max_p": 0.1}, "not both"),
    ],
)
def test_bad_input(rule, cause):
    for function in cs.significant_pairs, cs.iter_significant_pairs:
        with pytest.raises(cs.InputError, match=cause):
            function(np.eye(5), **rule)
