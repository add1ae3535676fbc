"""Searches, scores and dropping against the oracle, for any way of measuring."""

import numpy as np

import corrsieve as cs
from tests.oracle import ranked_pairs


def assert_same_pairs(found, expected, atol=1e-10):
    """The order among pairs that rounding alone tells apart is left open."""
    known = {pair[1:3]: pair[3:] for pair in expected}
    r, n = np.transpose([known[pair] for pair in zip(found.left, found.right, strict=True)])
    np.testing.assert_allclose(found.r, r, rtol=0, atol=atol)
    np.testing.assert_array_equal(found.n, n)
    strengths = [pair[0] for pair in expected[: len(found)]]
    np.testing.assert_allclose(abs(found.r), strengths, rtol=0, atol=atol)


def assert_agrees(data, truth, meaning, **options):
    """`truth` is the table that the oracle gets, with the keywords `meaning`."""
    expected = ranked_pairs(truth, **meaning)
    options |= {"min_nonzero": 1}
    found = cs.top_pairs(data, 12, **options)
    assert len(found) == min(12, len(expected))
    assert_same_pairs(found, expected)
    threshold = expected[min(60, len(expected) - 1)][0] - 1e-8
    found = cs.pairs_above(data, max(threshold, 0), **options)
    assert len(found) == sum(pair[0] >= threshold for pair in expected)
    assert_same_pairs(found, expected)
    directed, found = (
        ranked_pairs(truth, directed=True, **meaning),
        cs.neighbors(data, 2, **options),
    )
    for column in {pair[1] for pair in directed}:
        own = [pair for pair in directed if pair[1] == column]
        assert np.count_nonzero(found.left == column) == min(2, len(own))
        assert_same_pairs(found[found.left == column], own)


def assert_scores_agree(data, truth, meaning, **options):
    c2 = np.ones(truth.shape[1])
    for _, left, _, r, _ in ranked_pairs(truth, directed=True, **meaning):
        c2[left] += r * r
    found = cs.redundancy(data, **options).c2
    np.testing.assert_allclose(np.nan_to_num(found, nan=1), c2, rtol=1e-9)
