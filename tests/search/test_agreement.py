"""Every screen gives what the oracle does."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import corrsieve as cs
from corrsieve.engine.tuning import Tuning
from corrsieve.simd.tiles import TARGET
from corrsieve.tables import Table
from tests.search.support import (
    ALL_METHODS,
    KINDS,
    METHODS,
    SCREENS,
    SIGNS,
    assert_searches_agree,
    forced,
    make_table,
    store_for,
)


@pytest.mark.parametrize(
    ("screen", "method"),
    [(s, m) for s in SCREENS for m in (METHODS if s == "sparse" else ALL_METHODS)],
)
@settings(max_examples=60)
@given(
    kind=st.sampled_from(list(KINDS)),
    shape=st.tuples(st.integers(8, 150), st.integers(12, 50)),
    seed=st.integers(0, 99),
    gaps=st.sampled_from([0, 0, 0.003, 0.15]),
    sign=st.sampled_from(SIGNS),
    against=st.sampled_from([0, 0, 2, 6]),
    cut=st.sampled_from([{}, {}, {"shard_width": 24}, {"task_width": 16, "tile": 7}]),
    window=st.sampled_from([None, None, 1, 9]),
    weighted=st.booleans(),
)
def test_any_table(screen, method, kind, shape, seed, gaps, sign, against, cut, window, weighted):
    table = make_table(kind, shape, seed, gaps)
    tables = (table[:, :against], table[:, against:]) if against else (table,)
    options = {"method": method, "sign": sign, "window": window} | forced(screen, **cut)
    if weighted and method in ("pearson", "cosine"):
        weights = np.random.default_rng(seed).exponential(size=shape[0]) ** 2
        options["sample_weight"] = weights * (np.arange(shape[0]) != 3)
    assert_searches_agree(*tables, store=store_for(screen), may_reject=True, **options)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("choice", ["whole", "16 folded", "48 folded", "4 principal"])
def test_any_bridges_over_several_rounds(kind, choice):
    table = make_table(kind, (70, 420), gaps=0.0001)
    assert_searches_agree(table, k=30, **forced("sieve", bridges=choice, shortest_round=0))


@pytest.mark.parametrize("screen", SCREENS)
@pytest.mark.parametrize("window", [3, 250])
def test_a_window_is_applied_before_any_pruning(screen, window):
    """Every column has a copy outside its window, which would set any bar at 1."""
    table = np.tile(make_table("factors", (12, 300)), 3)
    options = {"window": window, "store": store_for(screen)} | forced(screen, shortest_round=0)
    assert_searches_agree(table, k=20, **options)
    assert_searches_agree(table[:, :420], table[:, 270:], k=20, **options)


@pytest.mark.parametrize("blur", [1e-2, 1e-4])
@pytest.mark.parametrize("sign", SIGNS)
def test_crowds_of_near_copies(blur, sign):
    rng = np.random.default_rng(0)
    table = rng.standard_normal((20, 1)) * rng.choice([-1, 2], 500)
    table += blur * rng.standard_normal(table.shape)
    table[:, ::20] = rng.standard_normal((20, 25))
    assert_searches_agree(table, sign=sign, **forced("sieve"))
    assert_searches_agree(table[:, :250], table[:, 250:], sign=sign, **forced("sieve"))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("sign", SIGNS)
def test_sparse_rows_left_out_of_the_index(method, sign):
    rng = np.random.default_rng(0)
    table = rng.poisson(3 / np.arange(1, 61)[:, None], (60, 260)) * rng.choice([1.0, 1, -1], 260)
    eager = forced("sparse", sparse_sample=2, indexing_cost=0, considering_cost=1000)
    assert_searches_agree(table, store=sparse.csr_array, method=method, sign=sign, **eager)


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
    for cut in ({"shard_width": 2500}, {"task_width": 2500}):
        eager = forced("sieve", trial_cost=0, **cut)
        assert list(search(np.asfortranarray(wide), **eager)) == list(expected)
    plain = search(wide, **forced("blas"))
    np.testing.assert_array_equal([plain.left, plain.right], [expected.left, expected.right])
    np.testing.assert_allclose(plain.r, expected.r, rtol=0, atol=1e-12)


@pytest.mark.parametrize("margin", [-3, -0.3, 0, 0.3])
def test_a_guessed_bar_that_is_too_high_changes_nothing(wide, margin):
    found = cs.top_pairs(wide, 20_000, tuning=Tuning(guess_margin=margin))
    assert list(found) == list(cs.top_pairs(wide, 20_000))


def test_bridges_rule_out_most_pairs():
    """With fewer products a pair than there are rows, and nothing else to rule pairs out."""
    table = make_table("factors", (400, 6000)) + make_table("gaussian", (400, 6000), 1) / 3
    stats = cs.top_pairs(table, 10, tuning=Tuning(band=False)).stats
    assert stats["pairs"] == 6000 * 5999 // 2
    assert (stats["kernel"], stats["ruled_out_by_band"]) == (TARGET.name, 0)
    assert stats["bridges"] != "none"
    assert int(stats["bridges"].split()[0]) <= 200
    assert stats["ruled_out_by_tiles"] > 0.98 * stats["pairs"]


def test_the_band_rules_out_most_pairs_of_few_rows():
    stats = cs.top_pairs(make_table("gaussian", (5, 12_000)), 10).stats
    assert stats["ruled_out_by_band"] > 0.7 * stats["pairs"]


def test_estimates_leave_few_pairs_to_check(wide):
    stats = cs.top_pairs(wide, 10).stats
    assert stats["checked"] < min(100, stats["ruled_out_by_estimate"])


def test_a_stored_column_is_read_once_for_any_number_of_tasks(wide):
    class Counted:
        shape, dtype, values_read = wide.shape, wide.dtype, 0

        def read(self, rows, columns):
            self.values_read += wide[rows, columns].size
            return wide[rows, columns]

    matrix = Counted()
    found = cs.pairs_above(
        Table.of(matrix), 0.99, min_nonzero=1, **forced("sieve", task_width=1000)
    )
    assert (len(found), matrix.values_read) == (0, wide.size)


@pytest.mark.parametrize("screen", ["blas", "sieve"])
def test_long_columns_do_not_overflow(screen):
    rng = np.random.default_rng(0)
    table = np.sign(rng.standard_normal((300_000, 1)) + rng.standard_normal((300_000, 5)) * 0.1)
    assert_searches_agree(table, k=2, **forced(screen))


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
    options = {"method": method, "tuning": Tuning(slab_values=2000)}
    assert_searches_agree(table, **options)
    assert_searches_agree(table[:, :3], table[:, 3:], **options)
    assert_searches_agree(table[:, :1], table[:, 1:], **options)
    if method != "spearman":
        assert_searches_agree(table, sample_weight=np.linspace(0.1, 2, 900), **options)


@pytest.mark.parametrize("screen", ["blas", "sieve"])
@pytest.mark.parametrize("dtype", ["?", "u1", "i2", ">i4", "u8", "f2", "f4", ">f8"])
def test_any_dtype_and_layout_leaves_the_data_alone(screen, dtype):
    values = make_table("counts", (40, 30)).astype(dtype)

    def store(_):
        strided = np.repeat(values[::-1], 2, axis=1)[::-1, ::2]
        strided.flags.writeable = False
        return strided

    assert_searches_agree(values.astype(float), store=store, **forced(screen))


@pytest.mark.parametrize("form", ["coo", "csr", "csc", "lil", "dok", "bsr"])
def test_any_sparse_format(form):
    table = make_table("counts", (30, 20))
    assert_searches_agree(
        table, store=lambda t: sparse.coo_matrix(t, dtype="i2").asformat(form), **forced("sparse")
    )


@pytest.mark.parametrize("method", ["pearson", "spearman"])
@pytest.mark.parametrize("screen", ["blas", "sieve"])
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
    found = cs.pairs_above(
        table, 0.2, method=method, min_overlap=15, min_nonzero=1, **forced(screen)
    )
    np.testing.assert_allclose(found.r, expected[found.left, found.right], rtol=0, atol=1e-10)
    assert len(found) == np.count_nonzero(np.triu(abs(expected) >= 0.2 - 1e-12, 1))


@pytest.mark.parametrize("method", METHODS)
def test_real_counts_sparse_as_dense(shared, method):
    counts = sparse.load_npz(shared / "data/pbmc.npz")[:, :2500]
    dense = cs.pairs_above(counts.toarray(), 0.25, method=method)
    found = cs.pairs_above(counts, 0.25, method=method, **forced("sparse"))
    assert len(found) == len(dense) > 50
    assert abs(found.to_sparse() - dense.to_sparse()).max() < 1e-12
    assert found.skipped.keys() == dense.skipped.keys()


def test_ranks_of_values_that_differ_in_their_last_bits():
    table = make_table("gaussian", (60, 8), gaps=0.05)
    table[:, :3] = 1 + np.random.default_rng(0).integers(-20, 20, (60, 3)) * 2.0**-52
    table[:6, 4] = [-0.0, 0.0, np.inf, -np.inf, 5e-324, -5e-324]
    assert_searches_agree(table, method="spearman", **forced("sieve"))


def test_bicor_equals_wgcna(shared):
    gappy = pd.read_csv(shared / "reference/bladder_12_gaps.csv", header=None).to_numpy()
    for name, table in (
        ("bicor", np.load(shared / "data/bladder.npy")[:, :40]),
        ("bicor_gaps", gappy),
    ):
        expected = np.loadtxt(shared / f"reference/{name}.csv", delimiter=",")
        found = cs.pairs_above(table, 0, method="bicor", min_overlap=3)
        assert len(found) == len(expected) * (len(expected) - 1) // 2
        np.testing.assert_allclose(found.r, expected[found.left, found.right], rtol=0, atol=1e-10)
