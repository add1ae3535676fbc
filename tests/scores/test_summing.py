"""Every way of summing gives the scores of the brute force."""

from functools import cache

import numpy as np
import pytest
from scipy import sparse

import corrsieve as cs
from corrsieve.engine.sums import pairwise, summing, tall, tiles, wide
from corrsieve.engine.sums import sparse as sparse_scores
from corrsieve.tables import Table
from corrsieve.tables.stored import RawMatrix
from tests.scores.brute import assert_scores, matrix_of, messy


def stored(data, folder):
    data.tofile(folder / "table.bin")
    return Table.of(RawMatrix(folder / "table.bin", 0, data.strides[0], data.shape, data.dtype))


@pytest.fixture(params=["whole", "pieces", "stored", "tiles", "panels", "sparse", "sparse blocks"])
def store(request, monkeypatch, tmp_path):
    """Sends a small table down the path that a large one takes."""
    if request.param in ("pieces", "stored", "tiles"):
        monkeypatch.setattr(pairwise, "TILE", 16)
        monkeypatch.setattr(wide, "_LARGEST_BAND", 9)
        monkeypatch.setattr(wide, "_PANEL", 4)
        monkeypatch.setattr(wide, "_KEPT_BYTES", 0)
        monkeypatch.setattr("corrsieve.measures.shifted._SAMPLE_ROWS", 3)
        monkeypatch.setattr(tall, "_WIDEST_BAND", 8)
        monkeypatch.setattr(tall, "_LONGEST_TASK", 12_000)
        monkeypatch.setattr(tall, "_WIDEST_KEPT", 100 * (request.param == "pieces"))
        monkeypatch.setattr("corrsieve.engine.sums.work.Work.fitting", lambda *_, **__: 17)
    if request.param == "tiles":
        monkeypatch.setattr(summing, "_summer", lambda work: None)
        monkeypatch.setattr(tiles, "_FEW_CHECKS", 0)
    if request.param == "panels":
        monkeypatch.setattr(pairwise, "_SMALL_COST", -np.inf)
        monkeypatch.setattr(pairwise, "_WIDEST_BLOCK", 40)
        monkeypatch.setattr("corrsieve.engine.sums.panels._PANEL", 32)
    if request.param == "sparse":
        monkeypatch.setattr(sparse_scores, "_PANEL_ENTRY_COST", 0.5)
        monkeypatch.setattr(sparse_scores, "suits_sparse", lambda work: True)
        monkeypatch.setattr(tiles, "_FEW_CHECKS", 0)
    if request.param == "stored":
        return lambda data: stored(data, tmp_path)
    return sparse.csr_array if "sparse" in request.param else np.asarray


@cache
def case(shape, gaps, method):
    data = messy(*shape, gaps)
    data.flags.writeable = False
    return data, *matrix_of(data, method, 5)


@pytest.mark.parametrize("method", ["pearson", "spearman", "cosine"])
@pytest.mark.parametrize("gaps", [0, 0.1, 1])
@pytest.mark.parametrize("shape", [(24, 50), (70, 30)])
def test_scores_match_the_brute_force(store, shape, gaps, method):
    data, r, n = case(shape, gaps, method)
    for adjusted in (False, True):
        scores = cs.redundancy(store(data), method=method, adjusted=adjusted, min_overlap=5)
        assert_scores(scores, r, n, adjusted, method)


@pytest.mark.parametrize("method", ["pearson", "cosine"])
@pytest.mark.parametrize("gaps", [0, 0.5])
@pytest.mark.parametrize("shape", [(24, 50), (70, 30)])
def test_whole_weights_are_repeated_rows(store, shape, gaps, method):
    data = np.delete(messy(*shape, gaps), 10, axis=1)
    weights = np.random.default_rng(0).integers(0, 4, len(data))
    weighted = cs.redundancy(store(data), method=method, min_overlap=2, sample_weight=weights / 7)
    repeated = cs.redundancy(data.repeat(weights, axis=0), method=method, min_overlap=2)
    np.testing.assert_allclose(weighted.c2, repeated.c2, rtol=1e-10)
    np.testing.assert_allclose(weighted.weights, repeated.weights, rtol=1e-10)
    np.testing.assert_array_equal(weighted.copy_of, repeated.copy_of)
