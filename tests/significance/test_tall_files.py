"""A tall file that does not fit in the budget gives the p-values of the same table in memory."""

import numpy as np
import pytest
import zarr

import corrsieve as cs


@pytest.mark.parametrize("method", ["pearson", "cosine"])
def test_p_values_from_one_pass(method):
    rng = np.random.default_rng(0)
    table = (rng.random((300_000, 12)) < 3e-4) * rng.lognormal(size=(300_000, 12))
    table[7, :6] = 5
    stored = zarr.array(table, chunks=(20_000, 12))
    found = cs.top_pairs(stored, 66, method=method, max_memory="40MB")
    expected = cs.top_pairs(table, 66, method=method)
    np.testing.assert_allclose(found.p_value, expected.p_value, rtol=1e-6)
    assert (found.p_value > 2 * cs.top_pairs(table, 66, method=method, test="t").p_value).any()
