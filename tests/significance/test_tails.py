"""P-values that allow for tails, against their definition on all of a column's values."""

import gc
import pickle
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse, special, stats

import corrsieve as cs
from corrsieve.measures.methods import METHODS
from corrsieve.measures.significance.atoms import Summary
from tests.search.support import KINDS, make_table


def exponent(x, y, r):
    def loss(t):
        return (special.logsumexp(t * np.outer(x, y), axis=1) - np.log(len(y))).mean() - t * r

    return -optimize.minimize_scalar(loss, bounds=(0, 8), options={"xatol": 1e-7}).fun


def by_definition(x, y):
    x, y = stats.zscore(x), stats.zscore(y)
    r = np.mean(x * y)
    y, r = y * np.sign(r), abs(r)
    tested = min(r, np.sqrt(2 * max(exponent(x, y, r), exponent(y, x, r))))
    return special.betainc(len(x) / 2 - 1, 0.5, 1 - tested**2)


def rare(shape, share, seed=0):
    return (np.random.default_rng(seed).random(shape) < share) * 1.0


@pytest.mark.parametrize("kind", ["gaussian", "heavy tails", "counts", "signed sparse", "factors"])
def test_the_definition(kind):
    table = make_table(kind, (80, 40))
    found = cs.top_pairs(table, 120)[::6]
    expected = [by_definition(table[:, i], table[:, j]) for i, j, _ in found]
    np.testing.assert_allclose(np.log(found.p_value), np.log(expected), rtol=0.02)


@given(st.sampled_from(list(KINDS)), st.integers(2, 20_000), st.integers(0, 99))
def test_atoms_have_the_moments_of_their_column(kind, n, seed):
    values = make_table(kind, (min(n, 300) if kind == "one-hot" else n, 3), seed).T
    parts = [Summary.of(part.copy()) for part in np.array_split(values, 1 + (n > 99), axis=1)]
    whole = Summary.merge(parts, with_atoms=True)
    for column, (nodes, shares) in zip(values, whole.atoms, strict=True):
        if np.ptp(column):
            z = stats.zscore((column - column[0]) / np.ptp(column))
            for power in range(9):
                slack = (1e-2 if kind == "extreme scales" else 1e-6) * np.mean(np.abs(z) ** power)
                assert shares @ nodes**power == pytest.approx(np.mean(z**power), abs=slack)


@given(
    st.sampled_from(list(KINDS)),
    st.sampled_from(list(METHODS)),
    st.integers(4, 120),
    st.sampled_from([0, 0.1]),
    st.integers(0, 99),
)
def test_never_below_the_t_test(kind, method, n, gaps, seed):
    table = np.c_[make_table(kind, (n, 12), seed, gaps), make_table("gaussian", (n, 2), seed)]
    tails, t = (cs.top_pairs(table, 91, method=method, test=test) for test in ("tails", "t"))
    assert (tails.p_value >= t.p_value * (1 - 1e-12)).all()
    assert (tails.p_value <= 1).all()


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_next_to_the_t_test_for_normal_columns(gaps):
    table = make_table("factors", (200, 40), gaps=gaps) + make_table("gaussian", (200, 40), 1)
    tails, t = (cs.top_pairs(table, 300, test=test).p_value for test in ("tails", "t"))
    assert np.quantile(np.log(tails) / np.log(t), 0.1) > 0.97


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("gaps", [0, 0.4])
def test_rare_columns_are_not_significant_by_chance(method, gaps):
    table = rare((400, 300), 0.02)
    table[rare(table.shape, gaps, 1) > 0] = np.nan
    assert cs.top_pairs(table, 300, method=method, test="t").p_adjusted.min() < 1e-4
    assert cs.top_pairs(table, 300, method=method).p_adjusted.min() > 0.05


@pytest.mark.parametrize("option", ["control", "sample_weight"])
def test_nor_are_their_residuals(option):
    given = {option: np.random.default_rng(0).exponential(size=400)}
    table = rare((400, 300), 0.02)
    assert cs.top_pairs(table, 300, test="t", **given).p_adjusted.min() < 1e-4
    assert cs.top_pairs(table, 300, **given).p_adjusted.min() > 0.05


@pytest.mark.parametrize("weights", [None, np.linspace(1, 3, 100)])
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_a_cosine_that_only_the_means_make_is_not_significant(weights, gaps):
    table = 5 + make_table("gaussian", (100, 12), gaps=gaps)
    table[:, 1] = table[:, 0] + table[:, 1] / 5
    found = cs.top_pairs(table, 66, method="cosine", sample_weight=weights)
    assert found.r.min() > 0.9
    assert [pair[:2] for pair in found[found.p_adjusted < 0.05]] == [(0, 1)]


def test_a_shared_outlier_in_a_tall_table():
    table = make_table("gaussian", (30_000, 2))
    table[20_000] = 1e4
    assert 1e-7 < cs.top_pairs(table, 1).p_value[0] < 1e-3


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("gaps", [0, 0.05])
def test_storage_and_threads_change_nothing(method, gaps, tmp_path):
    table = make_table("signed sparse", (150, 60), gaps=gaps)
    np.save(tmp_path / "t.npy", table)
    expected = cs.top_pairs(table, 300, method=method, n_jobs=1).p_value
    for data in sparse.csr_array(table), tmp_path / "t.npy":
        found = cs.top_pairs(data, 300, method=method, n_jobs=3)
        np.testing.assert_allclose(found[7].p_value, expected[7], rtol=1e-4)
        np.testing.assert_allclose(found.p_value, expected, rtol=1e-4)


@pytest.mark.parametrize("memory", [None, "20MB"])
@pytest.mark.parametrize("store", [np.array, np.asfortranarray, sparse.csc_array])
def test_the_result_does_not_need_the_table(store, memory):
    """The small budget has no room for a copy of the columns."""
    values = make_table("counts", (2400, 400), gaps=0.02)
    expected = cs.neighbors(values, 2, against=values[:, :9] ** 2).to_pandas()
    table = store(values)
    found = cs.neighbors(table, 2, against=values[:, :9] ** 2, max_memory=memory)
    numbers = table.data if sparse.issparse(table) else table
    numbers[...], alive = 1, weakref.ref(numbers)
    del table, numbers
    gc.collect()
    assert alive() is None
    stored = pickle.dumps(found[3:])
    assert len(stored) < 100 * len(found)
    np.testing.assert_allclose(pickle.loads(stored).to_pandas(), expected[3:], rtol=1e-4)
    np.testing.assert_allclose(found.to_pandas(), expected, rtol=1e-4)


def test_nor_its_file(tmp_path):
    table = make_table("heavy tails", (60, 30))
    np.save(tmp_path / "t.npy", table)
    found, [batch] = cs.pairs_above(tmp_path / "t.npy", 0.3), cs.iter_pairs_above(table, 0.3)
    np.save(tmp_path / "t.npy", table * 0)
    table[:] = 0
    assert found.test == "tails"
    np.testing.assert_allclose(found.p_value, batch.p_value, rtol=1e-4)


def test_an_unknown_test_is_refused():
    with pytest.raises(cs.InputError, match="test must be one of 'tails', 't'"):
        cs.top_pairs(np.eye(4), test="z")
