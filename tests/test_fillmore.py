import math

import numpy as np
import pytest
from scipy import sparse

from corrsieve import InputError, fillmore


def ranked(r):
    left, right = np.triu_indices(len(r), 1)
    order = np.argsort(-r[left, right], kind="stable")
    return left[order], right[order], r[left, right][order]


def evaluated(random, columns):
    """The paper's model: which pairs, in turn, have a bound above every earlier correlation."""
    left, right = np.triu_indices(columns, 1)
    with_bridge, r = random.uniform(-1, 1, columns), random.uniform(-1, 1, len(left))
    bars = np.append(-np.inf, np.maximum.accumulate(r)[:-1])
    return fillmore.bound(with_bridge[left], with_bridge[right]) > bars


@pytest.mark.parametrize("bridge", [0, 17, 39])
def test_planar_search_finds_the_smallest_angle(bridge):
    data = np.random.default_rng(bridge).standard_normal((2, 40))
    units = data / np.linalg.norm(data, axis=0)
    left, right, r = ranked(units.T @ units)
    assert fillmore.planar_search(data, bridge) == (left[0], right[0], pytest.approx(r[0]), 39)


def test_planar_search_looks_across_the_cut_and_past_a_column_of_zeros():
    found = fillmore.planar_search([[1, 0, -100, 0, -100], [0, 0, 1, 1, -1]])
    assert found[:3] == (2, 4, pytest.approx(9999 / 10001))


@pytest.mark.parametrize("n_rows", [3, 5, 30])
@pytest.mark.parametrize(("k", "bridge"), [(1, 0), (1, 59), (7, 20), (10**6, 3)])
def test_bridge_search_agrees_with_brute_force(n_rows, k, bridge):
    data = np.random.default_rng(n_rows).standard_normal((n_rows, 60)) + 5
    found = fillmore.bridge_search(data, k, bridge)
    for ours, expected in zip(found, ranked(np.corrcoef(data.T)), strict=False):
        assert np.ndim(ours) == (k > 1)
        np.testing.assert_allclose(ours, expected[:k] if k > 1 else expected[0], rtol=0, atol=1e-12)


@pytest.mark.parametrize("bridge", [0, 31])
def test_evaluations_are_those_of_the_printed_loop(bridge):
    data = np.random.default_rng(0).standard_normal((6, 80))
    r, bar, computed = np.corrcoef(data.T), -np.inf, 79
    for i, j in zip(*np.triu_indices(80, 1), strict=True):
        if fillmore.bound(r[i, bridge], r[j, bridge]) > bar:
            bar, computed = max(bar, r[i, j]), computed + (bridge not in (i, j))
    assert 79 < fillmore.bridge_search(data, bridge=bridge).evaluations == computed < 80 * 79 // 2


def test_the_bound_rules_out_nearly_all_in_a_plane_and_nothing_in_many_rows():
    random = np.random.default_rng(0)
    assert fillmore.bridge_search(random.standard_normal((3, 1000))).evaluations < 1100
    assert fillmore.bridge_search(random.standard_normal((200, 100))).evaluations == 4950


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ([[0, 1, 1, 0], [1, 1 + 2**-52, 1 + 2**-52, 1]], (0, 1, 1)),
        ([[0.1] * 3, [0.7] * 3, [1, 2, 3], [1, 3, 2]], (2, 3, 0.5)),
        ([1_700_000_000_000_000_000 + np.arange(5), [-1, 1, 0, 3, 2]], (0, 1, 0.8)),
        (np.array([[1, 2, 3, 4], [1, 3, 2, 4]]) * [[1e200], [1e-200]], (0, 1, 0.8)),
        ([[1, 2, 3], [3, 2, 1]], (0, 1, -1)),
    ],
)
def test_hard_columns(columns, expected):
    found = fillmore.bridge_search(np.array(columns).T)
    assert found[:3] == pytest.approx(expected, abs=1e-12)
    assert abs(found.r) <= 1


def test_sparse_data_is_searched_too():
    data = np.random.default_rng(0).poisson(1, (20, 15))
    assert fillmore.bridge_search(sparse.csr_array(data)) == fillmore.bridge_search(data)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: fillmore.planar_search(np.eye(3)), "two observations"),
        (lambda: fillmore.bridge_search(np.eye(3), k=0), "k must"),
        (lambda: fillmore.bridge_search(np.eye(3), bridge=3), "bridge must"),
        (lambda: fillmore.bridge_search([1, 2, 3]), "table of real numbers"),
        (lambda: fillmore.bridge_search([["a", "b"], ["c", "d"]]), "table of real numbers"),
        (lambda: fillmore.bridge_search([[1, 2], [np.nan, 3]]), "impute"),
        (lambda: fillmore.bridge_search([[1, 2], [1, 3]]), "not constant"),
        (lambda: fillmore.bound(0.5, 1.5), "from -1 to 1"),
        (lambda: fillmore.evaluation_chance(1), "at least 2"),
        (lambda: fillmore.expected_evaluations(1), "at least 2"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


def test_proposition_1_holds_and_is_reached_in_a_plane():
    r = np.corrcoef(np.random.default_rng(0).standard_normal((50, 4)))
    assert (r[1:, 1:] <= fillmore.bound(r[0, 1:, None], r[0, 1:]) + 1e-12).all()
    assert fillmore.bound(math.cos(0.3), math.cos(1.0)) == pytest.approx(math.cos(0.7))


def test_lemma_1_against_a_simulation():
    bounds = fillmore.bound(*np.random.default_rng(0).uniform(-1, 1, (2, 400_000)))
    a = np.linspace(-1.1, 1.1, 45)
    simulated = np.searchsorted(np.sort(bounds), a) / len(bounds)
    np.testing.assert_allclose(fillmore.bound_cdf(a), simulated, atol=0.003)


@pytest.mark.parametrize("t", [1000, 10_000])
def test_lemma_2_against_a_simulation(t):
    random, runs = np.random.default_rng(t), 1_000_000
    # The largest of t - 1 uniform draws has a beta distribution.
    bars = 2 * random.beta(t - 1, 1, runs) - 1
    chance = np.mean(fillmore.bound(*random.uniform(-1, 1, (2, runs))) > bars)
    assert fillmore.evaluation_chance(t) == pytest.approx(chance, rel=0.03)


def test_lemma_3_and_theorem_1_against_a_simulation():
    random, columns = np.random.default_rng(0), 300
    counts = np.mean([evaluated(random, columns) for _ in range(300)], axis=0).cumsum()
    for t in (10_000, 30_000):
        assert fillmore.evaluations_after(t) == pytest.approx(counts[t - 1], rel=0.05)
    assert fillmore.expected_evaluations(columns) == pytest.approx(counts[-1], rel=0.05)


def test_theorem_1_is_linear():
    assert fillmore.expected_evaluations(10**6) / 10**6 == pytest.approx(1.969, abs=5e-4)
    assert fillmore.expected_evaluations([2, 3]) == pytest.approx([1, 3.41], abs=0.01)
