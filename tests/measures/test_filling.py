"""Gaps filled by means."""

import tracemalloc

import numpy as np
import pytest
import zarr
from scipy import sparse

import corrsieve as cs
from tests.measures.agreement import assert_agrees, assert_scores_agree
from tests.oracle import filled
from tests.search.support import ALL_METHODS, forced, make_table


@pytest.mark.parametrize("method", ALL_METHODS)
@pytest.mark.parametrize("screen", ["blas", "sieve", "sparse"])
def test_searches_equal_those_of_a_filled_table(method, screen):
    table = make_table("counts", (40, 24), gaps=0.15)
    table[:, 3], table[:, 4] = np.nan, np.where(np.isnan(table[:, 4]), np.nan, 0.1)
    screen = "sieve" if (screen, method) == ("sparse", "bicor") else screen
    data = sparse.csc_array(table) if screen == "sparse" else table
    meaning = {"method": method}
    assert_agrees(
        data, filled(table), meaning, **meaning, gaps="mean", sign="both", **forced(screen)
    )


@pytest.mark.parametrize("shape", [(80, 9), (20, 70)])
@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array, zarr.array])
@pytest.mark.parametrize("weighted", [False, True])
def test_scores_equal_those_of_a_filled_table(shape, store, weighted):
    table = make_table("factors", shape, gaps=0.1)
    weights = np.random.default_rng(0).exponential(size=shape[0]) if weighted else None
    meaning = {"sample_weight": weights, "window": 5 if weighted else None}
    assert_scores_agree(store(table), filled(table, weights), meaning, **meaning, gaps="mean")


def test_the_table_is_neither_changed_nor_copied():
    table = make_table("gaussian", (1000, 2000), gaps=0.1)
    table.flags.writeable = False
    cs.top_pairs(table[:, :400], gaps="mean", **forced("sieve"))
    tracemalloc.start()
    cs.top_pairs(table, gaps="mean", n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.9 * table.nbytes


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"gaps": "zero"}, "gaps must be one of"), ({"gaps": "mean", "min_overlap": 3}, "no meaning")],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(cs.InputError, match=cause):
        cs.top_pairs(np.eye(5), **options)
