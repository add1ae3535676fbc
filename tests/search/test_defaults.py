"""What the defaults give on the inputs that are likeliest to mislead."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

import corrsieve as cs
from tests.search.support import SCREENS, forced, make_table, store_for


@pytest.fixture(scope="module")
def houses(shared):
    frame = pd.read_csv(shared / "data/ames.csv").select_dtypes("number")
    return frame.drop(columns="Sale_Price"), frame["Sale_Price"]


def test_of_two_near_copies_the_better_measured_stays(houses):
    features = houses[0]
    noise = np.random.default_rng(0).normal(size=features.shape) * 0.4 * features.std().to_numpy()
    both = pd.concat([(features + noise).add_suffix(" twin"), features], axis=1)
    kept = both.columns[cs.drop_correlated(both).kept]
    assert len(kept) == 33
    assert sum(name.endswith("twin") for name in kept) <= 2


def test_a_column_with_many_gaps_evicts_no_complete_one(houses):
    features = houses[0].assign(recent=lambda f: f.Year_Built.where(f.Year_Built >= 2000))
    assert list(features.columns[cs.drop_correlated(features).dropped]) == ["recent"]


def test_the_best_predictor_stays(houses):
    assert "Gr_Liv_Area" in cs.DropCorrelated(0.8).fit(*houses).get_feature_names_out()


@pytest.mark.parametrize("y", [np.ones(1200), np.arange(1200).astype(str)])
def test_a_target_that_has_no_r_leaves_the_order_to_the_scores(y):
    table = make_table("factors", (1200, 20))
    assert list(cs.drop_correlated(table, y=y).kept) == list(cs.drop_correlated(table).kept)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("value", [0, 1])
def test_a_column_whose_gaps_are_all_that_varies_stays(store, value):
    table = make_table("gaussian", (40, 3))
    table[:, 0], table[:, 1] = np.where(table[:, 2] > 0, value, np.nan), value
    assert cs.drop_correlated(store(table)).dropped.tolist() == [1]
    assert cs.redundancy(store(table)).skipped == {0: "constant", 1: "constant"}


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_cosine_finds_short_texts_and_takes_no_opposite_for_a_duplicate(store):
    table = make_table("gaussian", (200, 6))
    table[2:, :2], table[:2, 1], table[:, 3] = 0, table[:2, 0], -table[:, 2]
    assert [pair[:2] for pair in cs.pairs_above(store(table), 0.9, method="cosine")] == [(0, 1)]
    assert (cs.neighbors(store(table), 1, method="cosine").r > -0.5).all()
    assert cs.drop_correlated(store(table), method="cosine").dropped.tolist() == [1]
    chooser = cs.SelectByCorrelation(6, max_correlation=0.9, method="cosine")
    assert chooser.fit(store(table), table[:, 4]).support_.sum() == 5


@pytest.mark.parametrize("screen", SCREENS)
@given(
    seed=st.integers(0, 999),
    least=st.integers(2, 9),
    n_rows=st.sampled_from([12, 100, 700]),
    method=st.sampled_from(["pearson", "spearman", "cosine"]),
)
def test_rare_columns_are_the_same_however_they_are_coded(screen, seed, least, n_rows, method):
    rng = np.random.default_rng(seed)
    table = np.tile(rng.integers(-1, 3, 40).astype(float), (n_rows, 1))
    changed = rng.random(table.shape) < rng.uniform(0, 2 * least, 40) / n_rows
    table[changed] = rng.choice([0, 1, 2, 7, np.nan], changed.sum())
    table[:, :2] = np.arange(1, 2 * n_rows + 1).reshape(-1, 2)
    counts = [pd.Series(column).value_counts() for column in table.T]
    usual = [each.get(0, 0) if method == "cosine" else each.max() for each in counts]
    rare = {at for at, each in enumerate(counts) if each.sum() - usual[at] < least}
    options = {"min_nonzero": least, "min_overlap": 2, "method": method} | forced(screen)
    assert cs.top_pairs(store_for(screen)(table), **options).skipped.keys() == rare


@pytest.mark.parametrize("screen", SCREENS)
def test_a_briefly_listed_stock_is_in_no_pair(screen):
    returns = make_table("gaussian", (1257, 30))
    returns[:-34, 0] = returns[:-126, 1] = returns[:-125, 2] = np.nan
    table, route = store_for(screen)(returns), forced(screen)
    reason = "fewer than 126 values (min_overlap)"
    assert cs.top_pairs(table, 20, **route).skipped == {0: reason, 2: reason}
    assert cs.top_pairs(table, 20, min_overlap=0.5, **route).skipped.keys() == {0, 1, 2}
    assert not cs.top_pairs(table, 20, min_overlap=30, **route).skipped


def test_the_overlap_asked_for_falls_with_the_typical_share_present():
    table = make_table("gaussian", (4000, 9))
    table[::2], table[198:, 0] = np.nan, np.nan
    assert cs.top_pairs(table).skipped == {0: "fewer than 100 values (min_overlap)"}


@pytest.mark.parametrize("shape", [(20, 60), (200, 60)])
def test_copies_are_the_pairs_that_reach_one(shape):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(shape[0], 1)) + 1e-6 * rng.normal(size=shape) * rng.uniform(0.5, 2, 60)
    pairs = cs.pairs_above(table, 1)
    assert 0 < len(pairs) < 60 * 59 // 2
    counts = np.bincount(np.r_[pairs.left, pairs.right], minlength=60) + 1
    # Rounding decides the very few pairs within 1e-15 of the tolerance.
    assert np.abs(cs.redundancy(table).copies - counts).sum() <= 4


def test_scikit_learn_takes_the_sparse_form():
    graph = cs.neighbors(make_table("factors", (30, 40)), 5, sign="positive").to_sparse()
    assert graph.indices.dtype == graph.indptr.dtype == np.int32


def test_weights_count_as_kish_rows_in_p_values():
    table, weights = make_table("factors", (50, 2)), np.linspace(0.01, 1, 50) ** 2
    pair = cs.top_pairs(table, sample_weight=weights)
    freedom = weights.sum() ** 2 / (weights**2).sum() - 2
    t = abs(pair.r) * np.sqrt(freedom / (1 - pair.r**2))
    np.testing.assert_allclose(pair.p_value, 2 * stats.t.sf(t, freedom), rtol=1e-9)
