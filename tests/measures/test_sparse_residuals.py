import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import corrsieve as cs


@pytest.mark.parametrize("query", [cs.top_pairs, cs.redundancy])
def test_a_sparse_table_with_covariates_is_never_dense_as_a_whole(query):
    rng = np.random.default_rng(0)
    table = sparse.random_array((50_000, 500), density=0.002, rng=rng, format="csc")
    tracemalloc.start()
    query(table, control=rng.normal(size=50_000), n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.7 * 8 * np.prod(table.shape)
