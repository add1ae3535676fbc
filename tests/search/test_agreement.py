"""Every screen gives what the oracle does."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import corrsieve as cs
from corrsieve.engine.screens.sieve import plan, sweep
from corrsieve.engine.screens.sparse import screen as postings
from corrsieve.measures import tiles as products
from corrsieve.measures.formulas import LAST_PARTNER, grade
from corrsieve.queries import searches as queries
from corrsieve.simd.tiles import TARGET
from tests.search.support import (
    KINDS,
    METHODS,
    SCREENS,
    SIGNS,
    assert_searches_agree,
    forced,
    make_table,
    on_bridges,
    store_for,
)

needs_kernel = pytest.mark.skipif(TARGET is None, reason="this CPU has no int8 kernel")


@pytest.mark.parametrize("screen", SCREENS)
@pytest.mark.parametrize("method", METHODS)
@given(
    kind=st.sampled_from(list(KINDS)),
    shape=st.tuples(st.integers(8, 150), st.integers(12, 50)),
    seed=st.integers(0, 99),
    gaps=st.sampled_from([0, 0, 0.003, 0.15]),
    sign=st.sampled_from(SIGNS),
    against=st.sampled_from([0, 0, 2, 6]),
    width=st.sampled_from([10**9, 10**9, 24]),
)
def test_any_table(screen, method, kind, shape, seed, gaps, sign, against, width):
    table = make_table(kind, shape, seed, gaps)
    tables = (table[:, :against], table[:, against:]) if against else (table,)
    with forced(screen, width):
        assert_searches_agree(*tables, store=store_for(screen), method=method, sign=sign)


@needs_kernel
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("choice", ["whole", "16 folded", "48 folded", "4 principal"])
def test_any_bridges_over_several_rounds(kind, choice):
    table = make_table(kind, (70, 420), gaps=0.0001)
    with on_bridges(choice), mock.patch.object(sweep, "_SHORTEST_ROUND", 0):
        assert_searches_agree(table, k=30)


@pytest.mark.parametrize("blur", [1e-2, 1e-4])
@pytest.mark.parametrize("sign", SIGNS)
def test_crowds_of_near_copies(blur, sign):
    rng = np.random.default_rng(0)
    table = rng.standard_normal((20, 1)) * rng.choice([-1, 2], 500)
    table += blur * rng.standard_normal(table.shape)
    table[:, ::20] = rng.standard_normal((20, 25))
    with forced("sieve"):
        assert_searches_agree(table, sign=sign)
        assert_searches_agree(table[:, :250], table[:, 250:], sign=sign)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("sign", SIGNS)
def test_sparse_rows_left_out_of_the_index(method, sign):
    rng = np.random.default_rng(0)
    table = rng.poisson(3 / np.arange(1, 61)[:, None], (60, 260)) * rng.choice([1.0, 1, -1], 260)
    eager = {"_SAMPLE": 2, "_INDEXING": 0, "_CONSIDERING": 1000}
    with forced("postings"), mock.patch.multiple(postings, **eager):
        assert_searches_agree(table, store=sparse.csr_array, method=method, sign=sign)


@pytest.fixture(scope="module")
def wide():
    return make_table("factors", (120, 6000)) + make_table("gaussian", (120, 6000), 1)


@pytest.mark.parametrize(
    "search",
    [
        lambda table, **options: cs.top_pairs(table, 50, **options),
        lambda table, **options: cs.top_pairs(table, 20_000, **options),
        lambda table, **options: cs.pairs_above(table, 0.87, **options),
        lambda table, **options: cs.neighbors(table, 3, **options),
    ],
)
def test_threads_memory_and_plan_change_no_bit(wide, search):
    expected = search(wide, n_jobs=1)
    assert len(expected) >= 50
    assert list(search(wide, n_jobs=3)) == list(expected)
    assert list(search(wide, max_memory="20MB")) == list(expected)
    with forced("sieve", 2500), mock.patch.object(plan, "_TRIAL_COST", 0):
        assert list(search(np.asfortranarray(wide))) == list(expected)
    with forced("plain"):
        plain = search(wide)
    np.testing.assert_array_equal([plain.left, plain.right], [expected.left, expected.right])
    np.testing.assert_allclose(plain.r, expected.r, rtol=0, atol=1e-12)


@pytest.mark.parametrize("place", [100, 19_998, 19_999])
def test_a_guessed_bar_that_is_too_high_changes_nothing(wide, place):
    expected = cs.top_pairs(wide, 20_000)
    bar = grade(abs(expected.r[place]), LAST_PARTNER)
    with mock.patch.object(queries, "likely_bar", lambda *_: bar):
        assert list(cs.top_pairs(wide, 20_000)) == list(expected)


@needs_kernel
def test_bridges_rule_out_most_pairs(wide):
    stats = cs.top_pairs(wide, 10).stats
    stages = ["ruled_out_by_band", "ruled_out_by_tiles", "ruled_out_by_estimate", "checked"]
    assert sum(stats[stage] for stage in stages) == stats["pairs"] == 6000 * 5999 // 2
    assert stats["checked"] < 100
    assert stats["kernel"] == TARGET.name


@pytest.mark.parametrize("screen", ["plain", "sieve"])
def test_long_columns_do_not_overflow(screen):
    rng = np.random.default_rng(0)
    table = np.sign(rng.standard_normal((300_000, 1)) + rng.standard_normal((300_000, 5)) * 0.1)
    with forced(screen):
        assert_searches_agree(table, k=2)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["factors", "counts", "heavy tails", "extreme scales"])
@pytest.mark.parametrize("oddity", ["none", "constant", "late gap", "sorted"])
def test_tall_tables_in_one_pass(method, kind, oddity):
    table = make_table(kind, (900, 8))
    if oddity == "constant":
        table[:, 1], table[:, 2], table[5, 1] = 0.1, 0, np.nan
    elif oddity == "late gap":
        table[-2, 3] = np.nan
    elif oddity == "sorted":
        table[:, 0].sort()
    with mock.patch.object(products, "SLAB_VALUES", 2000):
        assert_searches_agree(table, method=method)
        assert_searches_agree(table[:, :3], table[:, 3:], method=method)
        assert_searches_agree(table[:, :1], table[:, 1:], method=method)


@pytest.mark.parametrize("screen", ["plain", "sieve"])
@pytest.mark.parametrize("dtype", ["?", "u1", "i2", ">i4", "u8", "f2", "f4", ">f8"])
def test_any_dtype_and_layout_leaves_the_data_alone(screen, dtype):
    values = make_table("counts", (40, 30)).astype(dtype)

    def store(_):
        strided = np.repeat(values[::-1], 2, axis=1)[::-1, ::2]
        strided.flags.writeable = False
        return strided

    with forced(screen):
        assert_searches_agree(values.astype(float), store=store)


@pytest.mark.parametrize("form", ["coo", "csr", "csc", "lil", "dok", "bsr"])
def test_any_sparse_format(form):
    table = make_table("counts", (30, 20))
    with forced("postings"):
        assert_searches_agree(
            table, store=lambda t: sparse.coo_matrix(t, dtype="i2").asformat(form)
        )


@pytest.mark.parametrize("method", ["pearson", "spearman"])
@pytest.mark.parametrize("screen", ["plain", "sieve"])
@pytest.mark.parametrize("name", ["mice_protein", "proteomics_diubi", "snps_t1d"])
def test_real_gaps_as_pandas(shared, name, screen, method):
    if name == "mice_protein":
        table = pd.read_csv(shared / "data/mice_protein.csv").select_dtypes("number").to_numpy()
    elif name == "snps_t1d":
        calls = np.load(shared / "data/snps_t1d.npz")["X"][:, :150]
        table = np.where(calls < 0, np.nan, calls)
    else:
        table = np.load(shared / "data/proteomics_diubi.npy")[:, :400].astype(float)
    expected = pd.DataFrame(table).corr(method, min_periods=15).to_numpy()
    with forced(screen):
        found = cs.pairs_above(table, 0.2, method=method, min_overlap=15, min_nonzero=1)
    np.testing.assert_allclose(found.r, expected[found.left, found.right], rtol=0, atol=1e-10)
    assert len(found) == np.count_nonzero(np.triu(abs(expected) >= 0.2 - 1e-12, 1))


@pytest.mark.parametrize("method", METHODS)
def test_real_counts_sparse_as_dense(shared, method):
    counts = sparse.load_npz(shared / "data/pbmc.npz")[:, :2500]
    dense = cs.pairs_above(counts.toarray(), 0.25, method=method)
    with forced("postings"):
        found = cs.pairs_above(counts, 0.25, method=method)
    assert len(found) == len(dense) > 50
    assert abs(found.to_sparse() - dense.to_sparse()).max() < 1e-12
    assert found.skipped.keys() == dense.skipped.keys()


def test_ranks_of_values_that_differ_in_their_last_bits():
    table = make_table("gaussian", (60, 8), gaps=0.05)
    table[:, :3] = 1 + np.random.default_rng(0).integers(-20, 20, (60, 3)) * 2.0**-52
    table[:6, 4] = [-0.0, 0.0, np.inf, -np.inf, 5e-324, -5e-324]
    with forced("sieve"):
        assert_searches_agree(table, method="spearman")
