"""Every query, with every combination of options, is right or is refused by name."""

from functools import cache
from itertools import product

import numpy as np
import pytest
import zarr
from scipy import sparse
from scipy.sparse.csgraph import connected_components

import corrsieve as cs
from corrsieve.engine.tuning import Tuning
from tests.oracle import filled, ranked_pairs
from tests.scores.brute import greedy
from tests.search.support import assert_pairs

N_ROWS, WIDTH, THRESHOLD = 36, 14, 0.4321
# The table in docs/adjusting.md.
REFUSED = {
    "pearson": set(),
    "spearman": {"sample_weight"},
    "bicor": {"sample_weight"},
    "cosine": {"control"},
    "kendall": {"control", "sample_weight"},
}
STORES = {"dense": np.asarray, "sparse": sparse.csr_array, "stored": zarr.array}
BUDGETS = {
    "free": {},
    "in parts": {"max_memory": "40MB", "tuning": Tuning(shard_width=10, block_width=5)},
}


@cache
def inputs(has_gaps):
    rng = np.random.default_rng(5)
    control = rng.normal(size=(N_ROWS, 2))
    table = np.hstack([control, rng.normal(size=(N_ROWS, 2))]) @ rng.normal(size=(4, WIDTH))
    table = (table + rng.normal(size=table.shape)) * (rng.random(table.shape) < 0.8)
    table[(rng.random(table.shape) < 0.15) & (rng.random(WIDTH) < 0.6 * has_gaps)] = np.nan
    return table, {"control": control, "sample_weight": rng.uniform(0.2, 3, N_ROWS)}


def strengths_of(pairs):
    strengths = np.zeros((WIDTH, WIDTH))
    for strength, left, right, *_ in pairs:
        strengths[left, right] = strengths[right, left] = strength
    return strengths


def top(data, pairs, options):
    assert_pairs(cs.top_pairs(data, 9, sign="both", **options), pairs[:9])


def above(data, pairs, options):
    expected = [pair for pair in pairs if pair[0] >= THRESHOLD]
    assert_pairs(cs.pairs_above(data, THRESHOLD, sign="both", **options), expected)


def neighbours(data, pairs, options):
    found = cs.neighbors(data, 2, sign="both", **options).to_arrays()[1]
    np.testing.assert_allclose(abs(found), -np.sort(-strengths_of(pairs))[:, :2], atol=1e-11)


def significant(data, pairs, options):
    every = cs.pairs_above(data, 0, sign="both", **options)
    assert_pairs(every, pairs)
    ordered = np.sort(every.p_value)
    cut = ordered[ordered <= 0.1 * np.arange(1, len(pairs) + 1) / len(pairs)].max(initial=-1)
    found = cs.significant_pairs(data, 0.1, sign="both", **options)
    assert_pairs(found, [pair for pair, p in zip(pairs, every.p_value, strict=True) if p <= cut])


def scores(data, pairs, options):
    expected = 1 + (strengths_of(pairs) ** 2).sum(axis=1)
    np.testing.assert_allclose(cs.redundancy(data, **options).c2, expected, rtol=1e-10)


def dropping(data, pairs, options):
    found = cs.drop_correlated(data, THRESHOLD, prefer="first", sign="both", **options)
    kept = greedy(strengths_of(pairs), THRESHOLD, range(WIDTH))
    assert list(np.flatnonzero(found.support)) == sorted(kept)


def grouping(data, pairs, options):
    labels = cs.groups(data, THRESHOLD, linkage="single", sign="both", **options).labels
    expected = connected_components(strengths_of(pairs) >= THRESHOLD)[1]
    np.testing.assert_array_equal(labels[:, None] == labels, expected[:, None] == expected)


QUERIES = [top, above, neighbours, significant, scores, dropping, grouping]


@pytest.mark.parametrize("window", [None, 4])
@pytest.mark.parametrize("gaps", ["none", "pairwise", "mean"])
@pytest.mark.parametrize("weights", ["", "sample_weight"])
@pytest.mark.parametrize("control", ["", "control"])
@pytest.mark.parametrize("method", REFUSED)
def test_each_cell(method, control, weights, gaps, window):
    table, extras = inputs(gaps != "none")
    meaning = {name: extras[name] for name in (control, weights) if name}
    meaning |= {"method": method, "window": window}
    options = meaning | ({"gaps": "mean"} if gaps == "mean" else {"min_overlap": 8})
    if refused := REFUSED[method] & set(meaning):
        for query in QUERIES:
            with pytest.raises(cs.InputError, match="|".join(refused)):
                query(table, [], options)
        return
    seen = filled(table, meaning.get("sample_weight")) if gaps == "mean" else table
    pairs = ranked_pairs(seen, min_overlap=8, **meaning)
    for query, store, budget in product(QUERIES, STORES, BUDGETS):
        try:
            query(STORES[store](table), pairs, options | BUDGETS[budget])
        except Exception as error:
            error.add_note(f"in {query.__name__}, {store}, {budget}")
            raise
