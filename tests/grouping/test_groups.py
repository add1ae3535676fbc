"""`groups` against SciPy's clustering of the whole matrix."""

import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

import corrsieve as cs
from corrsieve.engine.tuning import Tuning
from corrsieve.measures.methods import METHODS
from tests.oracle import ranked_pairs

LINKAGES = ["average", "single", "complete"]
# Links are never listed, and rows of the matrix are so few that groups go in and out.
CRAMPED = Tuning(screen="blas", tile=4, few_links=1, links_per_column=0)
each_linkage = pytest.mark.parametrize("linkage", LINKAGES)
each_route = pytest.mark.parametrize("tuning", [Tuning(), CRAMPED], ids=["roomy", "cramped"])


def blocks(n_rows=24, width=70, seed=0):
    g = np.random.default_rng(seed)
    factors = g.normal(size=(n_rows, 3)) @ g.normal(size=(3, 9)) + g.normal(size=(n_rows, 9))
    noise = g.normal(size=(n_rows, width)) * g.uniform(0.3, 2, width)
    return (factors[:, g.integers(9, size=width)] + noise) * g.choice([-1, 1], width)


def matrix_of(pairs, width):
    r = np.eye(width)
    for left, right, value in pairs:
        r[left, right] = r[right, left] = value
    return r


def brute_matrix(X, **options):
    return matrix_of([pair[1:4] for pair in ranked_pairs(X, **options)], X.shape[1])


def assert_as_scipy(found, r):
    strength = {"both": abs(r), "positive": r, "negative": -r}[found.sign]
    tree = hierarchy.linkage(squareform(1 - strength, checks=False), found.linkage)
    labels = hierarchy.fcluster(tree, 1 - found.threshold, "distance")
    together = labels[:, None] == labels
    np.testing.assert_array_equal(found.labels[:, None] == found.labels, together)
    wanted = tree[tree[:, 2] <= 1 - found.threshold]
    np.testing.assert_allclose(found.to_linkage(whole=False), wanted, atol=1e-10)
    np.testing.assert_allclose(found.c2, (r * r * together).sum(axis=1))


@each_route
@each_linkage
@pytest.mark.parametrize(
    ("sign", "threshold"),
    [("both", 0), ("both", 0.25), ("both", 0.7), ("positive", 0.4), ("positive", -0.1),
     ("negative", 0.3)],
)  # fmt: skip
def test_equals_scipy(linkage, sign, threshold, tuning):
    X = blocks()
    assert_as_scipy(cs.groups(X, threshold, linkage, sign=sign, tuning=tuning), np.corrcoef(X.T))


@each_route
@each_linkage
@pytest.mark.parametrize("method", ["pearson", "spearman", "cosine", "bicor"])
def test_pairs_without_an_r_count_as_zero(method, linkage, tuning):
    X = blocks(60, 36, seed=1)
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    X[:28, :5] = X[32:, 5:10] = np.nan
    options = {"method": method, "window": 20, "min_overlap": 15}
    assert_as_scipy(
        cs.groups(X, 0.3, linkage, tuning=tuning, **options), brute_matrix(X, **options)
    )


@each_route
@pytest.mark.parametrize(
    "options",
    [{"method": method} for method in METHODS]
    + [{"sample_weight": np.arange(40) % 5}, {"control": blocks(40, 2, 5)}, {"gaps": "mean"}],
    ids=lambda options: str(next(iter(options.items())))[:22],
)
def test_r_is_that_of_the_searches(options, tuning):
    X = blocks(40, 30, seed=2)
    X[3:6, 4] = np.nan
    r = matrix_of(cs.pairs_above(X, 0, sign="both", **options), 30)
    assert_as_scipy(cs.groups(X, 0.31, tuning=tuning, **options), r)


@each_route
@each_linkage
@pytest.mark.parametrize("storage", ["sparse", "stored"])
def test_storage(storage, linkage, tuning, tmp_path):
    X = blocks(50, 40, seed=3)
    X[abs(X) < 1.5] = 0
    np.save(tmp_path / "x.npy", X)
    data = sparse.csr_array(X) if storage == "sparse" else tmp_path / "x.npy"
    assert_as_scipy(cs.groups(data, 0.35, linkage, tuning=tuning), np.corrcoef(X.T))


@each_linkage
def test_a_wide_table_in_little_memory_when_all_pairs_pass(linkage):
    g = np.random.default_rng(0)
    X = 3 * g.normal(size=(20, 1)) + g.normal(size=(20, 2600)) * g.uniform(0.2, 1, 2600)
    r = np.corrcoef(X.T)
    assert r.min() > 0.5
    cs.groups(X, 0.5, linkage, max_memory="24MB")
    tracemalloc.start()
    found = cs.groups(X, 0.5, linkage, max_memory="24MB")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 24e6 < r.nbytes / 2
    assert_as_scipy(found, r)


@each_route
@each_linkage
def test_exact_copies_reach_a_threshold_of_one(linkage, tuning):
    X = np.tile(blocks(width=3), 25) * np.linspace(-3, 4, 75)
    found = cs.groups(X, 1, linkage, tuning=tuning)
    np.testing.assert_array_equal(found.labels, np.arange(75) % 3)
    np.testing.assert_allclose(found.effective_columns, 1)
    assert found.representatives.tolist() == [0, 1, 2]


@each_route
def test_the_spanning_tree_has_the_pairs_that_join_groups(tuning):
    X = blocks()
    found = cs.groups(X, 0.6, "single", tuning=tuning)
    tree = found.spanning_tree()
    np.testing.assert_allclose(tree.r, np.corrcoef(X.T)[tree.left, tree.right])
    np.testing.assert_allclose(1 - abs(tree.r), found.to_linkage(whole=False)[:, 2])
    assert (found.labels[tree.left] == found.labels[tree.right]).all()
    assert len(tree) == 70 - len(found)
    with pytest.raises(cs.InputError, match="linkage='single'"):
        cs.groups(X).spanning_tree()


def test_the_result_speaks_of_the_callers_columns():
    a, b, e = np.random.default_rng(0).normal(size=(3, 200))
    frame = pd.DataFrame({"text": "x", "b": b, "flat": 1, "a+": a + e / 3, "a": a, "a-": e / 3 - a})
    found = pickle.loads(pickle.dumps(cs.groups(frame)))
    assert found.labels.tolist() == [-1, 1, -1, 0, 0, 0]
    assert found.skipped == {0: "not numeric", 2: "constant"}
    assert [each.tolist() for each in found.members] == [[3, 4, 5], [1]]
    listed = found.to_pandas()
    assert listed["column"].tolist() == ["a", "a+", "a-", "b"]
    assert listed["representative"].tolist() == ["a", "a", "a", "b"]
    assert found.effective_columns[0] == pytest.approx(cs.effective_columns(frame.iloc[:, 3:]))
    assert hierarchy.is_valid_linkage(tree := found.to_linkage())
    assert len(set(hierarchy.fcluster(tree, 0.3, "distance"))) == 4
    assert "a+, a-" in repr(found)


def test_no_column_is_usable():
    found = cs.groups(np.ones((5, 3)))
    assert (len(found), found.members, found.labels.tolist()) == (0, [], [-1, -1, -1])
    assert found.to_pandas().empty


@pytest.mark.parametrize("options", [{"threshold": 1.5}, {"linkage": "ward"}, {"sign": "up"}])
def test_bad_options_are_named(options):
    with pytest.raises(cs.InputError, match=next(iter(options))):
        cs.groups(blocks(), **options)


def test_small_jobs_import_no_numba():
    code = (
        "import sys, numpy as np, corrsieve as cs; X = np.random.rand(30, 20); X[:, 0] = X[:, 1]\n"
        "cs.groups(X), cs.collinearity(X), cs.drop_collinear(X)\n"
        "assert not {'numba', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@each_route
@pytest.mark.parametrize("options", [{}, {"method": "spearman"}, {"method": "cosine", "window": 9}])
def test_very_sparse_columns(options, tuning):
    g = np.random.default_rng(0)
    rows = (g.random((400, 8)) < 0.05)[:, g.integers(8, size=40)] & (g.random((400, 40)) < 0.8)
    X = rows * g.uniform(1, 3, rows.shape)
    X[:, 0] += 1e7
    X[5, 1] = np.nan
    found = cs.groups(sparse.csc_array(X), 0.02, tuning=tuning, **options)
    assert_as_scipy(found, brute_matrix(X, **options))


def test_on_a_cluster():
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None, "processes": False}
    local["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    X = blocks(width=30)
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        found = cs.groups(X, 0.55, client=client, tuning=Tuning(screen="blas", tile=4))
    assert_as_scipy(found, np.corrcoef(X.T))
