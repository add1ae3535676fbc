"""Every way of summing gives the scores of the brute force."""

from functools import cache

import numpy as np
import pytest
from scipy import sparse

import corrsieve as cs
from corrsieve.engine.tuning import Tuning
from corrsieve.tables import Table
from corrsieve.tables.stored import RawMatrix
from tests.scores.brute import assert_scores, matrix_of, messy


def stored(data, folder):
    data.tofile(folder / "table.bin")
    return Table.of(RawMatrix(folder / "table.bin", 0, data.strides[0], data.shape, data.dtype))


PIECES = {"tile": 16, "longest_side": 33, "block_width": 17}
ROUTES = {
    "whole": Tuning(),
    "tall": Tuning(summer="tall", **PIECES),
    "wide": Tuning(summer="wide", tile=16, longest_side=9, block_width=17),
    "stored": Tuning(kept_bytes=0, **PIECES),
    "tiles": Tuning(summer="pairs", few_checks=0, **PIECES),
    "panels": Tuning(small_cost=-np.inf, block_width=20),
    "sparse": Tuning(summer="sparse", panel_entry_cost=0.5, few_checks=0),
    "sparse blocks": Tuning(),
}


@pytest.fixture(params=ROUTES)
def score(request, tmp_path):
    """`redundancy`, by the route that a large table takes."""

    def run(data, **options):
        data = stored(data, tmp_path) if request.param == "stored" else data
        data = sparse.csr_array(data) if "sparse" in request.param else data
        return cs.redundancy(data, tuning=ROUTES[request.param], **options)

    return run


@cache
def case(shape, gaps, method):
    data = messy(*shape, gaps)
    data.flags.writeable = False
    return data, *matrix_of(data, method, 5)


@pytest.mark.parametrize("method", ["pearson", "spearman", "cosine", "bicor"])
@pytest.mark.parametrize("gaps", [0, 0.1, 1])
@pytest.mark.parametrize("shape", [(24, 50), (70, 30)])
def test_scores_match_the_brute_force(score, shape, gaps, method):
    data, r, n = case(shape, gaps, method)
    for adjusted in (False, True):
        scores = score(data, method=method, adjusted=adjusted, min_overlap=5)
        assert_scores(scores, r, n, adjusted, method)


@pytest.mark.parametrize("method", ["pearson", "cosine"])
@pytest.mark.parametrize("gaps", [0, 0.5])
@pytest.mark.parametrize("shape", [(24, 50), (70, 30)])
def test_whole_weights_are_repeated_rows(score, shape, gaps, method):
    data = np.delete(messy(*shape, gaps), 10, axis=1)
    weights = np.random.default_rng(0).integers(0, 4, len(data))
    weighted = score(data, method=method, min_overlap=2, sample_weight=weights / 7)
    repeated = cs.redundancy(data.repeat(weights, axis=0), method=method, min_overlap=2)
    np.testing.assert_allclose(weighted.c2, repeated.c2, rtol=1e-10)
    np.testing.assert_allclose(weighted.weights, repeated.weights, rtol=1e-10)
    np.testing.assert_array_equal(weighted.copy_of, repeated.copy_of)


@pytest.mark.parametrize("gaps", [0, 1])
def test_pairs_outside_the_window_add_nothing(score, gaps):
    data, r, n = case((24, 50), gaps, "pearson")
    near = np.where(abs(np.subtract.outer(range(50), range(50))) <= 4, r, np.nan)
    assert_scores(score(data, window=4, adjusted=True, min_overlap=5), near, n, adjusted=True)


def test_panels_add_up_as_tiles_do():
    data = messy(30, 420, 1)
    routes = Tuning(small_cost=-np.inf), Tuning(small_cost=np.inf)
    panels, tiles = (cs.redundancy(data, tuning=tuning) for tuning in routes)
    np.testing.assert_allclose(panels.weights, tiles.weights, rtol=1e-11)
    np.testing.assert_array_equal(panels.copy_of, tiles.copy_of)
