"""Every way of finding merges gives what the definition does."""

import os
import platform
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import corrsieve as cs
from corrsieve.learn.treelets.growth import TreeletTuning
from corrsieve.learn.treelets.tree import TreeletTree
from corrsieve.runtime.threads import Team
from tests.learn.naive_treelets import naive_treelets
from tests.search.support import SIGNS, make_table

WAYS = {
    "matrix": TreeletTuning(by_matrix=True),
    "columns": TreeletTuning(by_matrix=False),
    "columns after a search": TreeletTuning(by_matrix=False, small_search=0),
}


def grow(X, way, n_levels=None, sign="both", standardize=False, n_jobs=None):
    X = np.array(X) if isinstance(X, list) else X
    return TreeletTree.grow(X, n_levels, sign, standardize, n_jobs, tuning=way)


def pairs(tree):
    return [list(pair) for pair in tree.merges[["stays", "retires"]].tolist()]


def coordinates(tree, X):
    return tree.transform(X, *tree.choose(None), Team())


def assert_as_naive(X, way, store=np.asarray, **settings):
    tree = grow(store(X), way, **settings)
    merges, angles, correlations, variances = naive_treelets(X, **settings)
    np.testing.assert_array_equal(pairs(tree), merges)
    np.testing.assert_allclose(tree.merges["r"], correlations, rtol=0, atol=1e-11)
    np.testing.assert_allclose(tree.merges["angle"], angles, rtol=0, atol=1e-10)
    np.testing.assert_allclose(tree.energy(None), variances[-1] / variances[0].sum(), atol=1e-12)


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
class TestEveryWay:
    @pytest.mark.parametrize("kind", ["gaussian", "heavy tails", "factors", "near copies"])
    @pytest.mark.parametrize("sign", SIGNS)
    @pytest.mark.parametrize(("shape", "standardize"), [((5, 150), False), ((70, 90), True)])
    def test_merges(self, way, kind, sign, shape, standardize):
        assert_as_naive(make_table(kind, shape), way, sign=sign, standardize=standardize)

    @pytest.mark.parametrize("sign", SIGNS)
    @pytest.mark.parametrize("n_rows", [2, 4, 9])
    def test_ties_go_to_the_earliest_pair(self, way, n_rows, sign):
        X = np.random.default_rng(n_rows).integers(3, size=(n_rows, 130))
        assert_as_naive(X[:, X.std(axis=0) > 0], way, sign=sign)

    @pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_matrix, np.asfortranarray])
    def test_storage_changes_nothing(self, way, layout):
        assert_as_naive(make_table("signed sparse", (80, 40)).astype(np.float32), way, layout)

    @pytest.mark.parametrize("sign", SIGNS)
    def test_spiky_counts(self, way, sign):
        X = np.random.default_rng(0).poisson(0.02, (150, 120))
        assert_as_naive(X[:, X.any(axis=0)], way, sign=sign)

    def test_a_tall_table_is_read_in_blocks(self, way):
        X = make_table("factors", (5000, 40)) + 1000
        assert_as_naive(X, way)
        one, three = (grow(X, way, n_jobs=n_jobs) for n_jobs in (1, 3))
        np.testing.assert_array_equal(one.merges["angle"], three.merges["angle"])

    def test_fewer_levels_are_the_start_of_the_whole_tree(self, way):
        X = make_table("factors", (12, 50))
        whole = pairs(grow(X, way, n_levels=1000))
        for levels in (0, 1, 20):
            tree = grow(X, way, n_levels=levels)
            np.testing.assert_array_equal(pairs(tree), whole[:levels])

    def test_equal_variances_turn_by_45_degrees_and_the_earlier_column_stays(self, way):
        tree = grow([[1, 4], [2, 2], [3, 3], [4, 1]], way)
        assert pairs(tree) == [[0, 1]]
        assert [*tree.merges["angle"], *tree.merges["r"]] == pytest.approx([-np.pi / 4, -0.8])

    def test_uncorrelated_columns_are_not_turned(self, way):
        X = 0.1 * np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) + 0.7
        assert not grow(X, way).merges["angle"].any()

    def test_constant_columns_join_last(self, way):
        X = np.column_stack([[0.1] * 3, [1, 2, 3], [0.7] * 3, [2, 6, 4]])
        for standardize, (stays, retires) in ((False, (3, 1)), (True, (1, 3))):
            tree = grow(X, way, standardize=standardize)
            assert pairs(tree) == [[stays, retires], [stays, 0], [stays, 2]]
            assert tree.merges["r"] == pytest.approx([0.5, 0, 0])
            assert not coordinates(tree, X)[:, [0, 2]].any()
        assert pairs(grow(X[:, [0, 2]], way)) == [[0, 1]]
        assert pairs(grow(X[:, :2], way)) == [[1, 0]]

    def test_a_sea_of_copies_becomes_one_coordinate(self, way):
        X = np.outer([1.0, 2, 4, 3], np.resize([1, -1], 500))
        tree = grow(X, way)
        assert pairs(tree) == [[0, column] for column in range(1, 500)]
        np.testing.assert_allclose(coordinates(tree, X)[:, 1:], 0, atol=1e-12)

    @pytest.mark.parametrize(
        "disguise", [lambda X: X * 1e200, lambda X: X * 1e-200, lambda X: X + 2.0**52]
    )
    def test_scales_and_offsets_lose_nothing(self, way, disguise):
        X = np.random.default_rng(0).integers(-1000, 1000, (8, 30))
        plain, disguised = grow(X, way), grow(disguise(X), way)
        np.testing.assert_array_equal(pairs(disguised), pairs(plain))
        np.testing.assert_allclose(disguised.merges["angle"], plain.merges["angle"], atol=1e-12)
        np.testing.assert_allclose(disguised.energy(None), plain.energy(None), atol=1e-12)
        back = disguised.inverse(coordinates(disguised, disguise(X)), *plain.choose(None), Team())
        np.testing.assert_allclose(back, disguise(X), atol=1e-12 * np.ptp(disguise(X)))

    @pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
    def test_a_column_that_sampled_rows_misjudge_loses_nothing(self, way, store):
        X = make_table("factors", (6300, 5))
        X[:, 0] += 1e6 * ((np.arange(6300) % 100 > 0) & (np.arange(6300) > 30))
        assert_as_naive(X, way, store, standardize=True)

    @pytest.mark.parametrize("name", ["bladder.npy", "nci60.npy"])
    def test_real_data(self, way, shared, name):
        assert_as_naive(np.load(shared / "data" / name)[:, :300], way)


@pytest.mark.parametrize("width", [30, 600])
def test_integers_beyond_float64_lose_nothing(width):
    X = np.random.default_rng(0).integers(-1000, 1000, (8, width))
    late = X + 17 * 10**17
    plain, fitted = cs.Treelets().fit(X), cs.Treelets().fit(late)
    np.testing.assert_array_equal(fitted.merges_, plain.merges_)
    np.testing.assert_allclose(fitted.angles_, plain.angles_, atol=1e-12)
    np.testing.assert_allclose(fitted.energy(), plain.energy(), atol=1e-12)
    np.testing.assert_allclose(fitted.transform(late), plain.transform(X), atol=1e-8)
    np.testing.assert_allclose(fitted.inverse_transform(fitted.transform(late)), late, rtol=1e-15)


def test_a_wide_table_agrees_with_its_matrix_in_far_less_memory():
    X = make_table("factors", (20, 3000)) + make_table("gaussian", (20, 3000), seed=1)
    in_short_calls = TreeletTuning(small_search=0, products_per_call=10**7)
    grow(X, in_short_calls)
    tracemalloc.start()
    by_columns = grow(X, in_short_calls, n_jobs=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 3000**2 / 4
    assert pairs(by_columns) == pairs(grow(X, WAYS["matrix"]))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 level")
def test_a_cpu_without_int8_instructions_gives_the_same_merges():
    script = (
        "import corrsieve as cs, numpy as np; from corrsieve.simd.tiles import TARGET;"
        "X = np.random.default_rng(0).standard_normal((9, 600));"
        "assert TARGET.name == 'portable';"
        "print(cs.Treelets().fit(X).merges_.tolist())"
    )
    environment = os.environ | {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": "+sse2"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    expected = cs.Treelets().fit(np.random.default_rng(0).standard_normal((9, 600))).merges_
    assert done.stdout.decode().strip() == str(expected.tolist()), done.stderr.decode()
