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
from corrsieve.learn.treelets import growth as treelet_growth
from tests.learn.naive_treelets import naive_treelets
from tests.search.support import SIGNS, make_table


@pytest.fixture(params=["matrix", "columns", "columns after a search"])
def every_way(request, monkeypatch):
    monkeypatch.setattr(treelet_growth, "_suits_matrix", lambda *_: request.param == "matrix")
    if "search" in request.param:
        monkeypatch.setattr(treelet_growth, "_SMALL_SEARCH", 0)


def assert_as_naive(X, store=np.asarray, **settings):
    fitted = cs.Treelets(**settings).fit(store(X))
    merges, angles, correlations, variances = naive_treelets(X, **settings)
    np.testing.assert_array_equal(fitted.merges_, merges)
    np.testing.assert_allclose(fitted.correlations_, correlations, rtol=0, atol=1e-11)
    np.testing.assert_allclose(fitted.angles_, angles, rtol=0, atol=1e-10)
    np.testing.assert_allclose(fitted.energy(), variances[-1] / variances[0].sum(), atol=1e-12)


@pytest.mark.usefixtures("every_way")
class TestEveryWay:
    @pytest.mark.parametrize("kind", ["gaussian", "heavy tails", "factors", "near copies"])
    @pytest.mark.parametrize("sign", SIGNS)
    @pytest.mark.parametrize(("shape", "standardize"), [((5, 150), False), ((70, 90), True)])
    def test_merges(self, kind, sign, shape, standardize):
        assert_as_naive(make_table(kind, shape), sign=sign, standardize=standardize)

    @pytest.mark.parametrize("sign", SIGNS)
    @pytest.mark.parametrize("n_rows", [2, 4, 9])
    def test_ties_go_to_the_earliest_pair(self, n_rows, sign):
        X = np.random.default_rng(n_rows).integers(3, size=(n_rows, 130))
        assert_as_naive(X[:, X.std(axis=0) > 0], sign=sign)

    @pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_matrix, np.asfortranarray])
    def test_storage_changes_nothing(self, layout):
        assert_as_naive(make_table("signed sparse", (80, 40)).astype(np.float32), layout)

    @pytest.mark.parametrize("sign", SIGNS)
    def test_spiky_counts(self, sign):
        X = np.random.default_rng(0).poisson(0.02, (150, 120))
        assert_as_naive(X[:, X.any(axis=0)], sign=sign)

    def test_a_tall_table_is_read_in_blocks(self):
        X = make_table("factors", (5000, 40)) + 1000
        assert_as_naive(X)
        one, three = (cs.Treelets(n_jobs=n_jobs).fit(X) for n_jobs in (1, 3))
        np.testing.assert_array_equal(one.angles_, three.angles_)

    def test_fewer_levels_are_the_start_of_the_whole_tree(self):
        X = make_table("factors", (12, 50))
        whole = cs.Treelets(n_levels=1000).fit(X).merges_
        for levels in (0, 1, 20):
            fitted = cs.Treelets(n_levels=levels).fit(X)
            np.testing.assert_array_equal(fitted.merges_, whole[:levels])

    def test_equal_variances_turn_by_45_degrees_and_the_earlier_column_stays(self):
        fitted = cs.Treelets().fit([[1, 4], [2, 2], [3, 3], [4, 1]])
        assert fitted.merges_.tolist() == [[0, 1]]
        assert [*fitted.angles_, *fitted.correlations_] == pytest.approx([-np.pi / 4, -0.8])

    def test_uncorrelated_columns_are_not_turned(self):
        X = 0.1 * np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) + 0.7
        assert not cs.Treelets().fit(X).angles_.any()

    def test_constant_columns_join_last(self):
        X = np.column_stack([[0.1] * 3, [1, 2, 3], [0.7] * 3, [2, 6, 4]])
        for standardize, (stays, retires) in ((False, (3, 1)), (True, (1, 3))):
            fitted = cs.Treelets(standardize=standardize).fit(X)
            assert fitted.merges_.tolist() == [[stays, retires], [stays, 0], [stays, 2]]
            assert fitted.correlations_ == pytest.approx([0.5, 0, 0])
            assert not fitted.transform(X)[:, [0, 2]].any()
        assert cs.Treelets().fit(X[:, [0, 2]]).merges_.tolist() == [[0, 1]]
        assert cs.Treelets().fit(X[:, :2]).merges_.tolist() == [[1, 0]]

    def test_a_sea_of_copies_becomes_one_coordinate(self):
        X = np.outer([1.0, 2, 4, 3], np.resize([1, -1], 500))
        fitted = cs.Treelets().fit(X)
        assert fitted.merges_.tolist() == [[0, column] for column in range(1, 500)]
        np.testing.assert_allclose(fitted.transform(X)[:, 1:], 0, atol=1e-12)

    @pytest.mark.parametrize(
        "disguise", [lambda X: X * 1e200, lambda X: X * 1e-200, lambda X: X + 17 * 10**17]
    )
    def test_scales_and_offsets_lose_nothing(self, disguise):
        X = np.random.default_rng(0).integers(-1000, 1000, (8, 30))
        plain, disguised = cs.Treelets().fit(X), cs.Treelets().fit(disguise(X))
        np.testing.assert_array_equal(disguised.merges_, plain.merges_)
        np.testing.assert_allclose(disguised.angles_, plain.angles_, atol=1e-12)
        np.testing.assert_allclose(disguised.energy(), plain.energy(), atol=1e-12)
        back = disguised.inverse_transform(disguised.transform(disguise(X)))
        np.testing.assert_allclose(back, disguise(X), atol=1e-12 * np.ptp(disguise(X)))

    @pytest.mark.parametrize("name", ["bladder.npy", "nci60.npy"])
    def test_real_data(self, shared, name):
        assert_as_naive(np.load(shared / "data" / name)[:, :300])


def test_a_wide_table_agrees_with_its_matrix_in_far_less_memory(monkeypatch):
    X = make_table("factors", (20, 3000)) + make_table("gaussian", (20, 3000), seed=1)
    monkeypatch.setattr(treelet_growth, "_SMALL_SEARCH", 0)
    cs.Treelets().fit(X)
    monkeypatch.setattr(treelet_growth, "_PRODUCTS_PER_CALL", 10**7)
    tracemalloc.start()
    by_columns = cs.Treelets(n_jobs=2).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 3000**2 / 4
    monkeypatch.setattr(treelet_growth, "_suits_matrix", lambda *_: True)
    np.testing.assert_array_equal(by_columns.merges_, cs.Treelets().fit(X).merges_)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 level")
def test_a_cpu_without_int8_instructions_gives_the_same_merges():
    script = (
        "import corrsieve as cs, numpy as np; from corrsieve.simd.tiles import TARGET;"
        "X = np.random.default_rng(0).standard_normal((9, 600)); assert TARGET is None;"
        "print(cs.Treelets().fit(X).merges_.tolist())"
    )
    environment = os.environ | {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": "+sse2"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    expected = cs.Treelets().fit(np.random.default_rng(0).standard_normal((9, 600))).merges_
    assert done.stdout.decode().strip() == str(expected.tolist()), done.stderr.decode()
