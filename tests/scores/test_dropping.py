import tracemalloc
from functools import cache
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import corrsieve as cs
from corrsieve.queries.selecting.dropping import drop_at_each
from tests.oracle import correlations
from tests.scores.brute import greedy, matrix_of, messy

LEAST = {"prefer": "least_redundant"}
STRENGTHS = {"both": np.abs, "positive": np.positive, "negative": np.negative}


@cache
def case(gaps, method="pearson"):
    data = messy(40, 36, gaps)
    data.flags.writeable = False
    return data, matrix_of(data, method, 20)[0]


def assert_selection(selection, r, threshold, keys, sign="both", forced=(), highest_first=False):
    """`keys` come before C² in the order of turns."""
    strengths, void = STRENGTHS[sign](r), np.isnan(r.diagonal())
    order = np.lexsort([np.nansum(r**2, axis=1).round(9) * (-1 if highest_first else 1), *keys])
    kept = sorted(greedy(strengths, threshold, order[~void[order]], forced))
    assert selection.kept.tolist() == kept
    linked = ~void[selection.dropped]
    assert (linked == (selection.reasons == "correlated")).all()
    assert (selection.partner[~linked] == -1).all()
    dropped = selection.dropped[linked]
    best = np.nanargmax(strengths[np.ix_(dropped, kept)].round(12), axis=1)
    np.testing.assert_array_equal(selection.partner[linked], np.array(kept)[best])
    np.testing.assert_allclose(
        selection.r[linked], r[dropped, selection.partner[linked]], atol=1e-12
    )


@pytest.mark.parametrize("method", ["pearson", "spearman", "cosine"])
@pytest.mark.parametrize("gaps", [0, 0.5])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_the_least_redundant_go_first(splitting, store, gaps, method):
    data, r = case(gaps, method)
    for threshold in (0, 0.35, 0.6, 1):
        selection = cs.drop_correlated(
            store(data), threshold, method=method, sign="both", **LEAST, **splitting
        )
        assert_selection(selection, r, threshold, [])


@pytest.mark.parametrize("sign", ["positive", "negative"])
def test_one_sided_thresholds(splitting, sign):
    data, r = case(0.5)
    for threshold in (-0.1, 0.4):
        assert_selection(
            cs.drop_correlated(data, threshold, sign=sign, **LEAST, **splitting),
            r,
            threshold,
            [],
            sign,
        )


@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])
def test_other_preferences(splitting, store):
    data, r = case(0.5)
    y = np.random.default_rng(1).normal(size=(40, 2))
    found = [correlations(target, data) for target in y.T]
    relevance = np.fmax(*(np.where(n >= 20, abs(each), np.nan) for each, n in found))
    for prefer, key in {
        "target": -np.nan_to_num(relevance.round(11), nan=-1),
        "fewest_gaps": (~np.isfinite(data)).sum(axis=0),
        "first": np.arange(36),
    }.items():
        assert_selection(
            cs.drop_correlated(store(data), 0.4, prefer=prefer, y=y, **splitting), r, 0.4, [key]
        )


def test_priorities_and_the_most_redundant(splitting):
    data, r = case(0)
    priorities = np.random.default_rng(0).permutation(36)
    found = cs.drop_correlated(data, 0.4, prefer=priorities, **splitting)
    assert_selection(found, r, 0.4, [-priorities])
    for prefer in ("most_redundant", "auto"):
        found = cs.drop_correlated(data, 0.4, prefer=prefer, **splitting)
        assert_selection(found, r, 0.4, [], highest_first=True)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_only_a_partner_in_the_window_drops_a_column(splitting, store):
    data, r = case(0.5)
    near = np.where(abs(np.subtract.outer(range(36), range(36))) <= 4, r, np.nan)
    found = cs.drop_correlated(store(data), 0.3, window=4, **LEAST, **splitting)
    assert_selection(found, near, 0.3, [])


def test_named_columns_stay_even_as_copies_or_constants(splitting):
    data, r = case(0)
    forced = [0, 1, 3, 5, *range(20, 36)]
    assert_selection(
        cs.drop_correlated(data, 0.4, keep=forced, **LEAST, **splitting), r, 0.4, [], forced=forced
    )


def test_dropping_at_several_thresholds(splitting):
    data, thresholds = case(0.5)[0], [0.9, 0.3, 1, 0.5]
    found = drop_at_each(data, thresholds, keep=1, scores=cs.redundancy(data), **splitting)
    for threshold, selection in zip(thresholds, found, strict=True):
        expected = cs.drop_correlated(data, threshold, keep=1)
        np.testing.assert_array_equal(selection.support, expected.support)
        np.testing.assert_array_equal(selection.partner, expected.partner)
        np.testing.assert_allclose(selection.r, expected.r)


def test_order_and_names_change_nothing():
    columns = {"u": [1, 1, -1, -1], "w": [2, 0, 0, -2], "v": [1, -1, 1, -1]}
    for order in permutations(columns):
        selection = cs.drop_correlated(
            np.transpose([columns[name] for name in order]), 0.7, **LEAST
        )
        assert [order[at] for at in selection.dropped] == ["w"]
    data = np.random.default_rng(0).normal(size=(12, 300))
    shuffled = np.random.default_rng(1).permutation(300)
    plain, mixed = (cs.drop_correlated(table, 0.6) for table in (data, data[:, shuffled]))
    links = zip(shuffled[mixed.dropped], shuffled[mixed.partner], strict=True)
    assert sorted(links) == list(zip(plain.dropped, plain.partner, strict=True))


@pytest.mark.parametrize(
    ("columns", "threshold", "dropped"),
    [
        ([[1, 2, 3, 4], [1, 3, 2, 4]], 0.8, [1]),
        ([[1, 2, np.nan, np.nan, np.nan], [1, 4, 2, 5, 3], [5, 1, 2, 4, 3]], 0.9, []),
        ([[0.1] * 3, [0.7] * 3, [1, 2, 3], [1, 3, 2]], 0.9, [0, 1]),
        ([1_700_000_000_000_000_000 + np.arange(5), [1, 3, 2, 5, 4]], 0.8, [1]),
        ([[0, 1, 1, 0], [1, 1 + 2**-52, 1 + 2**-52, 1]], 1, [1]),
        ([[1, 2, 3]], 0, []),
        ([[0, 0, 0], [0, 0, 0]], 0.9, [0, 1]),
    ],
)
def test_hard_cases(columns, threshold, dropped):
    assert cs.drop_correlated(dict(enumerate(columns)), threshold).dropped.tolist() == dropped


def test_memory_is_bounded_where_nearly_all_pairs_pass():
    rng = np.random.default_rng(0)
    data = rng.normal(size=(30, 1)) + 0.01 * rng.normal(size=(30, 20_000))
    data[:, 7] = rng.normal(size=30)
    cs.drop_correlated(data)
    tracemalloc.start()
    selection = cs.drop_correlated(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(selection.kept) == 2
    assert set(selection.partner) == set(selection.kept) - {7}
    assert peak < 40e6


def test_class_labels_rank_columns():
    frame = pd.DataFrame({"far": [0, 1, 0, 2, 3, 5, 9], "near": [0, 0, 0, 2, 2, 2, 9]})
    labels = ["a", "a", "a", "b", "b", "b", None]
    for y in (labels, pd.Series(labels, dtype="category"), {"class": labels}):
        assert cs.drop_correlated(frame, 0.5, prefer="target", y=y).kept.tolist() == [1]


def test_the_result_names_columns_and_keeps_text():
    frame = pd.DataFrame({"id": list("wxyz"), "<a>": [1, 2, 3, 4], "b": [-2, -4, -6, -8], "c": 1})
    selection = cs.drop_correlated(frame.assign(d=np.nan))
    assert selection.kept.tolist() == [0, 1]
    listed = selection.to_pandas()
    assert listed.iloc[0].tolist() == ["b", "correlated", "<a>", -1]
    assert listed.reason.tolist() == ["correlated", "constant", "empty"]
    assert listed.partner[1:].isna().all()
    assert "kept 2 of 5 columns; dropped 1 correlated at 0.9 or more, 1 empty" in repr(selection)
    assert "&lt;a&gt;" in selection._repr_html_()
    assert cs.drop_correlated(frame.iloc[:, 1:].to_numpy()).to_pandas().partner[0] == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"threshold": 90}, "threshold must be a number from 0 to 1"),
        ({"threshold": np.nan}, "threshold must be"),
        ({"prefer": "best"}, "prefer must be one of"),
        ({"prefer": "target"}, "requires y"),
        ({"prefer": "target", "y": [1, 2]}, "3 rows, not 2"),
        ({"prefer": "target", "y": [1, 1, 1]}, "target is constant"),
        ({"y": "b"}, "not its name"),
        ({"prefer": [1]}, "a number for each of the table's 2 columns"),
        ({"keep": "z"}, "no column is named 'z'"),
        ({"keep": [2]}, "not a position"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(cs.InputError, match=cause):
        cs.drop_correlated({"a": [1, 2, 3], "b": [1, 3, 2]}, **options)
