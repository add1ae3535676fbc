"""Large results, ties and budgets, for each collector."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import corrsieve as cs
from corrsieve.engine.candidates import Candidates
from corrsieve.engine.collectors import PerColumn
from corrsieve.engine.grades import LAST_PARTNER, OPEN
from corrsieve.engine.tuning import Tuning
from corrsieve.runtime.threads import Team
from tests.search.support import SIGNS, forced, make_table


def assert_same(found, expected):
    np.testing.assert_array_equal([found.left, found.right], [expected.left, expected.right])
    np.testing.assert_allclose(found.r, expected.r, rtol=0, atol=1e-12)


@pytest.mark.parametrize("margin", [2.5, 0, -3])
@pytest.mark.parametrize("sign", SIGNS)
def test_guessed_bars_change_no_neighbour(margin, sign):
    """A negative margin makes most guesses too high."""
    table = make_table("factors", (25, 1500)) + make_table("gaussian", (25, 1500), 1)
    for options in {}, {"against": table[:, ::-1] + make_table("gaussian", (25, 1500), 2)}:
        found = cs.neighbors(
            table, 30, sign=sign, **options, **forced("sieve", guess_margin=margin)
        )
        assert_same(found, cs.neighbors(table, 30, sign=sign, **options, **forced("blas")))


def test_guessed_bars_save_estimates():
    table = make_table("gaussian", (40, 6000))

    def estimates(**settings):
        stats = cs.neighbors(table, 50, n_jobs=1, tuning=Tuning(**settings)).stats
        return stats["ruled_out_by_estimate"] + stats["checked"]

    assert estimates() < 0.7 * estimates(guess_margin=1e3, hit_cost=0)


@given(
    seed=st.integers(0, 999), k=st.integers(1, 12), first=st.sampled_from([5, LAST_PARTNER - 50])
)
def test_reservoirs_keep_the_best_through_ties_and_wide_estimates(seed, k, first):
    rng = np.random.default_rng(seed)
    truth = rng.choice([0.3, 0.5, -0.5, 0.9, np.nan, *rng.random(3)], (5, 300))
    left, right = np.divmod(rng.permutation(truth.size), 300)
    radius = np.where(np.isnan(truth[left, right]), 2, rng.choice([0, 1e-9, 0.1, 2], truth.size))
    estimates = np.nan_to_num(truth[left, right]) + rng.uniform(-1, 1, truth.size) * radius
    collector = PerColumn(0, np.full(5, OPEN), k)
    collector.check = lambda left, right: (truth[left, right - first], np.full(len(left), 9))
    collector.expect_many(Team(1))
    for some in np.array_split(np.arange(truth.size), 7):
        collector.offer(Candidates.of(left, right + first, estimates, radius)[some])
    found = collector.finish()
    for owner, row in enumerate(truth):
        best = np.argsort(-abs(row), kind="stable")[:k]
        assert (found.right[found.left == owner] - first).tolist() == best.tolist()


@pytest.mark.parametrize("threads", [1, 3])
def test_a_large_ranking_breaks_ties_by_pair(threads):
    rng = np.random.default_rng(0)
    left, right = np.divmod(rng.permutation(200_000), 500)
    r = rng.uniform(-1, 1, len(left)).round(5)
    ranked = Candidates.of(left, right, r).ranked(0, Team(threads))
    order = np.lexsort([right, left, -abs(r)])
    np.testing.assert_array_equal([ranked.left, ranked.right], [left[order], right[order]])


@pytest.mark.parametrize("cut", [{}, {"shard_width": 500}, {"task_width": 500}])
@pytest.mark.parametrize("sign", SIGNS)
def test_identical_columns_tie_by_position(sign, cut):
    table = np.tile(make_table("gaussian", (20, 1)), 1100)
    options = {"sign": sign} | forced("sieve", **cut)
    assert [pair[:2] for pair in cs.top_pairs(table, 5, **options)] == [(0, i) for i in range(1, 6)]
    found = cs.neighbors(table, 2, **options)
    assert found.right.tolist() == [1, 2, 0, 2] + [0, 1] * 1098
    assert found.stats["checked"] < 100_000


@pytest.mark.parametrize("method", ["pearson", "spearman", "cosine"])
def test_a_few_gaps_in_a_sparse_table_leave_few_pairs_to_check(method):
    rng = np.random.default_rng(0)
    table = rng.poisson(0.05, (600, 3000)) * 1.0
    table[rng.integers(600, size=8), rng.integers(3000, size=8)] = np.nan
    found = cs.top_pairs(sparse.csc_array(table), 20, method=method, **forced("sparse"))
    assert_same(found, cs.top_pairs(table, 20, method=method))
    assert found.stats["checked"] < 8 * 3000 / 4


def test_long_columns_under_a_low_bar_get_exact_tiles():
    table = make_table("gaussian", (8000, 300))
    found = cs.pairs_above(table, 0.03)
    assert found.stats["kernel"] == "blas"
    assert_same(found, cs.pairs_above(table, 0.03, **forced("sieve")))


@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize(
    "search",
    [
        lambda table, **options: cs.neighbors(table, 60, **options),
        lambda table, **options: cs.neighbors(table, 1, **options),
        lambda table, **options: cs.top_pairs(table, 500_000, **options),
        lambda table, **options: cs.pairs_above(table, 0.26, **options),
    ],
    ids=["many neighbours", "one neighbour", "top", "above"],
)
def test_a_budget_that_is_accepted_is_kept(search, store):
    table = store(make_table("signed sparse", (120, 8000)))
    search(table[:, :3000])
    tracemalloc.start()
    found = search(table, max_memory="55MB")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(found) >= 8000
    assert peak < 55e6
