"""The moments that scalings and treelets start from, against their definition."""

import numpy as np
import pytest
from scipy import sparse

from corrsieve.measures.weighted import column_moments


@pytest.mark.parametrize("shape", [(2, 3), (40, 2000), (1300, 150)])
@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("weighted", [False, True])
def test_they_are_those_of_the_values_present(shape, store, weighted):
    random = np.random.default_rng(0)
    X = random.normal(3, size=shape) * (random.random(shape) < np.linspace(0, 1, shape[1]))
    X[1:, 1::2][random.random(X[1:, 1::2].shape) < 0.1] = np.nan
    weights = random.uniform(1, 9, len(X)) if weighted else None
    moments, masked = column_moments(store(X), weights), np.ma.masked_invalid(X)
    mean, total = np.ma.average(masked, 0, weights, returned=True)
    variance = np.ma.average((masked - mean) ** 2, 0, weights)
    np.testing.assert_allclose(moments.present, total)
    np.testing.assert_allclose(moments.pivot + moments.mean, mean)
    np.testing.assert_allclose(moments.squares, variance * total, atol=1e-20)
