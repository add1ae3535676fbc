"""Differences in r between two groups of rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats

import corrsieve as cs
from corrsieve.engine.tuning import Tuning
from corrsieve.queries.differential.tiles import may_differ
from tests.oracle import ranked_pairs
from tests.search.support import make_table

GROUPS = np.arange(45) % 3 == 0
AGES = np.random.default_rng(5).normal(size=(45, 1))


def brute_force(table, by="z", sign="both", against=None, control=None, **meaning):
    """Rows of (left, right, r_first, r_second, z), strongest first."""
    first, second = (
        ranked_pairs(
            table[rows],
            None if against is None else against[rows],
            control=None if control is None else control[rows],
            **meaning,
        )
        for rows in (~GROUPS, GROUPS)
    )
    known, spent = {pair[1:3]: pair[3:] for pair in second}, 3 + (control is not None)
    left, right, r, n, other_r, other_n = np.transpose(
        [(*pair[1:], *known[pair[1:3]]) for pair in first if pair[1:3] in known]
    )
    z = (np.arctanh(r) - np.arctanh(other_r)) / np.sqrt(1 / (n - spent) + 1 / (other_n - spent))
    signed = z if by == "z" else r - other_r
    strength = {"both": abs(signed), "positive": signed, "negative": -signed}[sign]
    order = np.lexsort([right, left, -strength.round(10)])
    return np.column_stack([left, right, r, other_r, z])[order]


def assert_same(found, expected):
    columns = found.left, found.right, found.r_first, found.r_second, found.z
    np.testing.assert_allclose(np.column_stack(columns), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("gaps", "store", "options"),
    [
        (0, np.asarray, {}),
        (0, zarr.array, {"by": "difference", "sign": "negative"}),
        (0.05, sparse.csc_array, {"window": 11}),
        (0.05, np.asarray, {"method": "spearman", "sign": "positive"}),
        (0, np.asarray, {"method": "kendall"}),
        (0, np.asarray, {"method": "bicor", "window": 20}),
        (0.05, np.asarray, {"control": AGES}),
        (0.05, np.asarray, {"against": make_table("factors", (45, 30), seed=3, gaps=0.05)}),
    ],
)
@pytest.mark.parametrize("k", [7, 10_000])
def test_it_equals_the_brute_force(gaps, store, options, k):
    table, options = make_table("factors", (45, 50), gaps=gaps), options | {"min_overlap": 8}
    found = cs.differential_pairs(store(table), GROUPS, k, tuning=Tuning(block_width=9), **options)
    assert_same(found, brute_force(table, **options)[:k])


def test_a_wide_table_equals_the_brute_force():
    table = make_table("factors", (45, 700))
    assert_same(cs.differential_pairs(table, GROUPS, 50), brute_force(table)[:50])


@settings(max_examples=100)
@given(
    kind=st.sampled_from(["gaussian", "near copies", "heavy tails"]),
    n_rows=st.integers(4, 300),
    seed=st.integers(0, 999),
    by_z=st.booleans(),
)
def test_a_pair_exactly_on_the_bar_gets_through(kind, n_rows, seed, by_z):
    units = [
        stats.zscore(make_table(kind, (n_rows, 2), seed + at)).T / n_rows**0.5 for at in (0, 1)
    ]
    first, second = (np.clip(x @ y, -1, 1) for x, y in units)
    least = abs(first - second) / (max(1 - first * second, 1e-300) if by_z else 1)
    blocks = [each.astype(np.float32)[:, None] for each in units]
    slack, scratch = (2 * n_rows + 16) * 2.0**-22, np.empty((3, 1), np.float32)
    assert may_differ(blocks, float(min(least, 2 - by_z)), by_z, slack, scratch) is not None


@pytest.fixture
def frame():
    frame = pd.DataFrame(make_table("gaussian", (12, 3)), columns=list("abc"))
    frame["arm"] = ["treated", "control"] * 5 + ["treated", None]
    frame["same"] = 2 * frame["a"]
    frame["half"] = frame["b"].where(frame["arm"] == "control", frame["c"] ** 2)
    return frame.assign(flat=frame["c"].where(frame["arm"] == "control", 1.0))


def test_perfect_pairs_rank_first_or_last(frame):
    found = cs.differential_pairs(frame, "arm", 99)
    shown = pickle.loads(pickle.dumps(found)).to_pandas()
    assert shown.iloc[0][["left", "right", "z", "p_value"]].tolist() == ["b", "half", np.inf, 0]
    assert shown.iloc[-1][["left", "right", "z", "p_value"]].tolist() == ["a", "same", 0, 1]
    assert (found.labels, found.n_first[0], found.n_second[0]) == (("control", "treated"), 5, 6)
    assert found.skipped == {3: "the labels of the groups", 6: "constant in 'treated'"}
    np.testing.assert_allclose(found.p_value, 2 * stats.norm.sf(abs(found.z)))
    np.testing.assert_allclose(found.p_adjusted, np.minimum(10 * found.p_value, 1))
    assert found[1:3].to_polars().shape == (2, 9)
    assert repr(found).startswith("10 of 10 pairs (pearson), control against treated")


@pytest.mark.parametrize(
    ("between", "options", "cause"),
    [
        (list("abc") * 4, {}, "two labels, and has 3"),
        (np.ones(12), {}, "two labels, and has 1"),
        (np.arange(12) < 3, {}, "at least four rows, and 1 has 3"),
        (np.arange(11) < 5, {}, "`between` must have the same rows"),
        (["a", "b"], {}, "one column of labels"),
        ("arm", {"by": "r"}, "by must be one of"),
        ("arm", {"control": ["a", "b"]}, "'control' has 5 rows, which leave .* no degrees"),
        ("arm", {"min_overlap": 6}, "in the group 'control': min_overlap is 6"),
    ],
)
def test_bad_input_is_refused(frame, between, options, cause):
    with pytest.raises(cs.InputError, match=cause):
        cs.differential_pairs(frame, between, **options)


@pytest.mark.parametrize("columns", [["arm"], ["arm", "a", "flat"]])
def test_too_few_columns_are_refused(frame, columns):
    with pytest.raises(cs.InputError, match="too few columns"):
        cs.differential_pairs(frame[columns], "arm")
