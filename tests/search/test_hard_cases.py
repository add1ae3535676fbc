"""Small inputs that other tools get wrong: on every screen, and planted in a wide table."""

from math import inf, nan, sqrt

import numpy as np
import pandas as pd
import pytest

import corrsieve as cs
from tests.search.support import SCREENS, forced, store_for

SPEARMAN = {"method": "spearman"}
ZIGZAG = [1, 3, 2, 5, 4]
# Name -> columns, options, and every defined pair as (left, right, r, n).
CASES = {
    "last bits": ([[0, 1, 1, 0], [1, 1 + 2**-52, 1 + 2**-52, 1]], {}, [(0, 1, 1, 4)]),
    "one ulp over 1": ([[1, 2, 4], [1, 2, 4]], {}, [(0, 1, 1, 3)]),
    "on the threshold": ([[1, 2, 3, 4], [1, 3, 2, 4]], {}, [(0, 1, 0.8, 4)]),
    "constant": ([[0.1] * 3, [0.7] * 3, [1, 2, 3], [1, 3, 2]], {}, [(2, 3, 0.5, 3)]),
    "timestamps": ([1.7e9 + np.arange(5), ZIGZAG], {}, [(0, 1, 0.8, 5)]),
    "large integers": ([17 * 10**17 + np.arange(5), ZIGZAG], {}, [(0, 1, 0.8, 5)]),
    "large ranks": ([17 * 10**17 + np.arange(5), ZIGZAG], SPEARMAN, [(0, 1, 0.8, 5)]),
    "huge": (np.array([[1, 2, 3, 4], [1, 3, 2, 4]]) * 1e200, {}, [(0, 1, 0.8, 4)]),
    "tiny": (np.array([[1, 2, 3, 4], [1, 3, 2, 4]]) * 1e-200, {}, [(0, 1, 0.8, 4)]),
    "unshared rows": ([[1, 2, 3, nan, 50], [2, 4, 6, -40, nan]], {}, [(0, 1, 1, 3)]),
    "huge unshared": ([[1, 2, 3, nan, 1e300], [2, 4, 6, -1e18, nan]], {}, [(0, 1, 1, 3)]),
    "ranks with gaps": ([range(1, 8), [10, 20, *[nan] * 4, 30]], SPEARMAN, [(0, 1, 1, 3)]),
    "tied ranks": ([[0, 0, 0, 1, 2], [3, 2, 1, 5, 4]], SPEARMAN, [(0, 1, sqrt(49 / 80), 5)]),
    "NaN has no rank": ([[1, nan, 3, 4], [1, 2, 3, 4]], SPEARMAN, [(0, 1, 1, 3)]),
    "infinity is a gap": ([[1, 2, 3, inf], [2, 3, 4, 1]], {}, [(0, 1, 1, 3)]),
    "infinity has a rank": ([[1, 2, 3, inf], [2, 3, 4, 1]], SPEARMAN, [(0, 1, -0.2, 4)]),
    "nearly empty": (
        [[1, 2, nan, nan, nan], [1, 4, 2, 5, 3], [5, 1, 2, 4, 3]],
        {},
        [(1, 2, -0.3, 5)],
    ),
    "nothing in common": (
        [[1, 1, 0, 0], [0, 0, 1, 1], [1, 1, 1, 0]],
        {},
        [(0, 1, -1, 4), (0, 2, sqrt(1 / 3), 4), (1, 2, -sqrt(1 / 3), 4)],
    ),
}


def listed(pairs):
    return [
        (*pair[:2], pytest.approx(pair[2], abs=1e-12), n)
        for pair, n in zip(pairs, pairs.n, strict=True)
    ]


@pytest.mark.parametrize("screen", SCREENS)
@pytest.mark.parametrize("name", CASES)
def test_alone(name, screen):
    columns, options, expected = CASES[name]
    table = store_for(screen)(np.array(columns).T)
    assert listed(cs.top_pairs(table, 9, **options, **forced(screen))) == expected
    assert (
        listed(cs.pairs_above(table, abs(expected[-1][2]), **options, **forced(screen))) == expected
    )


@pytest.mark.parametrize("screen", SCREENS)
@pytest.mark.parametrize("name", CASES)
def test_planted(name, screen):
    columns, options, expected = CASES[name]
    case = np.tile(np.array(columns).T, (20, 1))
    table = np.random.default_rng(0).integers(-99, 99, (len(case), 300)).astype(case.dtype)
    table[:, 100::50][:, : case.shape[1]] = case
    found = cs.pairs_above(
        store_for(screen)(table), abs(expected[-1][2]), min_overlap=60, **options, **forced(screen)
    )
    planted = found[(found.left % 50 == 0) & (found.left > 50) & (found.right % 50 == 0)]
    planted = planted[planted.right < 100 + 50 * case.shape[1]]
    assert listed(planted) == [(100 + 50 * i, 100 + 50 * j, r, 20 * n) for i, j, r, n in expected]


@pytest.mark.parametrize("screen", ["blas", "sieve"])
def test_frames(screen):
    nullable = pd.DataFrame(
        {
            "a": pd.array([1, 2, None, 4, 5], "Int64"),
            "b": pd.array([False, False, True, True, None], "boolean"),
            "c": [1.0, 3, 2, 5, 4],
        }
    )
    repeated = pd.DataFrame([[1, 1, 4], [2, 3, 3], [3, 2, 2], [4, 4, 1]], columns=[*"aab"])
    mixed = pd.DataFrame({"time": 17 * 10**17 + np.arange(5), "value": np.array(ZIGZAG, float)})
    assert listed(cs.top_pairs(nullable, **forced(screen))) == [
        (0, 1, sqrt(25 / 28), 3),
        (0, 2, sqrt(128 / 175), 4),
        (1, 2, sqrt(9 / 35), 4),
    ]
    assert listed(cs.top_pairs(repeated, **forced(screen))) == [
        (0, 2, -1, 4),
        (0, 1, 0.8, 4),
        (1, 2, -0.8, 4),
    ]
    assert listed(cs.top_pairs(mixed, **forced(screen))) == [(0, 1, 0.8, 5)]


@pytest.mark.parametrize(("screen", "gaps"), [("sieve", 0), ("sieve", 3), ("sparse", 0)])
def test_a_sea_of_ties(screen, gaps):
    column = np.random.default_rng(0).poisson(0.5, 50) * 1.0
    column[:gaps] = nan
    table = store_for(screen)(np.repeat(column[:, None], 20_000, axis=1))
    found = cs.top_pairs(table, 10, **forced(screen))
    assert list(found) == [(0, right, 1.0) for right in range(1, 11)]
    assert found.stats["checked"] < 2e6


def test_neighbours_in_a_sea_of_ties():
    column = np.random.default_rng(0).standard_normal((50, 1))
    found = cs.neighbors(column * np.resize([1, -2, 4], 20_000), 2)
    assert found.right.tolist() == [1, 2, 0, 2] + [0, 1] * 19_998
    assert found.stats["checked"] < 2e6
