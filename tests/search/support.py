"""Awkward tables, a way to force each screen, and the comparison with the oracle."""

from collections import Counter

import numpy as np
from hypothesis import assume
from scipy import sparse

import corrsieve as cs
from corrsieve.engine.tuning import Tuning
from tests.oracle import ranked_pairs

SCREENS = ["blas", "sieve", "sparse"]
METHODS = ["pearson", "spearman", "cosine"]
ALL_METHODS = [*METHODS, "bicor"]
SIGNS = ["both", "positive", "negative"]

KINDS = {
    "gaussian": lambda rng, shape: rng.standard_normal(shape),
    "heavy tails": lambda rng, shape: rng.standard_cauchy(shape),
    "counts": lambda rng, shape: rng.poisson(rng.uniform(0.05, 2, shape[1]), shape) * 1.0,
    "signed sparse": lambda rng, shape: rng.standard_normal(shape) * (rng.random(shape) < 0.15),
    "one-hot": lambda rng, shape: np.eye(shape[0])[:, rng.integers(shape[0], size=shape[1])],
    "factors": lambda rng, shape: (
        rng.standard_normal((shape[0], 3)) @ rng.standard_normal((3, shape[1]))
        + 0.1 * rng.standard_normal(shape)
    ),
    "near copies": lambda rng, shape: (
        rng.standard_normal((shape[0], 4))[:, rng.integers(4, size=shape[1])]
        * rng.choice([-3, 1, 2], shape[1])
        + rng.standard_normal(shape) * rng.choice([0, 1e-9, 1e-3, 3e-2], shape[1])
    ),
    "extreme scales": lambda rng, shape: (
        (rng.standard_normal(shape) + rng.choice([0, 1e2, -1e12], shape[1]))
        * 10.0 ** rng.integers(-250, 250, shape[1])
    ),
}


def make_table(kind, shape, seed=0, gaps=0.0):
    """Gaps fall unevenly: some columns have none, and some many."""
    rng = np.random.default_rng(seed)
    table = KINDS[kind](rng, shape)
    table[rng.random(shape) < gaps * rng.choice([0, 1, 1, 2], shape[1])] = np.nan
    return table


def forced(screen, **settings):
    """The option that sends a search to one screen."""
    return {"tuning": Tuning(screen=screen, **settings)}


def store_for(screen):
    return sparse.csc_array if screen == "sparse" else np.asarray


def assert_pairs(found, expected):
    assert list(zip(found.left, found.right, strict=True)) == [pair[1:3] for pair in expected]
    np.testing.assert_allclose(found.r, [pair[3] for pair in expected], rtol=0, atol=1e-12)
    np.testing.assert_array_equal(found.n, [pair[4] for pair in expected])
    assert np.all(np.abs(found.r) <= 1)


def _has_tie_on_a_boundary(pairs):
    """Whether the last bit of some r decides its 12th decimal, and with that its place."""
    steps = np.unique([abs(pair[3]) for pair in pairs]) * 1e12
    doubtful = abs(steps % 1 - 0.5) < 1e-3
    return bool(((doubtful[1:] | doubtful[:-1]) & (np.diff(steps) < 1)).any())


def assert_searches_agree(
    data, against=None, k=7, store=lambda table: table, may_reject=False, **options
):
    """All three searches give what the oracle does."""
    meaning = {
        "method": "pearson",
        "sign": "both",
        "min_overlap": 3,
        "window": None,
        "sample_weight": None,
    }
    meaning |= {name: options.pop(name) for name in list(options) if name in meaning}
    directed = ranked_pairs(data, against, directed=True, **meaning)
    if may_reject:
        assume(not _has_tie_on_a_boundary(directed))
    pairs = directed if against is not None else [pair for pair in directed if pair[1] < pair[2]]
    options |= meaning | {"min_nonzero": 1, "against": None if against is None else store(against)}
    data = store(data)
    assert_pairs(cs.top_pairs(data, k, **options), pairs[:k])

    threshold = pairs[min(5 * k, len(pairs) - 1)][0] if pairs else 0.5
    strength = {"both": abs, "positive": float, "negative": lambda r: -r}[meaning["sign"]]
    threshold = max(threshold - 3e-13, -1 if meaning["sign"] != "both" else 0)
    passing = [pair for pair in pairs if strength(pair[3]) >= threshold - 1e-12]
    assert_pairs(cs.pairs_above(data, threshold, **options), passing)

    seen, nearest = Counter(), []
    for pair in directed:
        seen[pair[1]] += 1
        nearest += [pair] * (seen[pair[1]] <= 3)
    assert_pairs(cs.neighbors(data, 3, **options), nearest)
