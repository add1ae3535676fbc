import logging
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import corrsieve as cs
from corrsieve.engine.tuning import Tuning
from corrsieve.tables import stored
from tests.scores.brute import assert_scores, messy

CREDIT_GROUPS = {"pay": "PAY_?", "bills": "BILL_AMT*", "paid": [f"PAY_AMT{i}" for i in range(1, 7)]}


def test_the_articles_credit_groups(shared):
    credit = cs.read_table(shared / "data" / "credit.csv")
    found = cs.effective_columns(credit, CREDIT_GROUPS)
    assert {label: round(value, 2) for label, value in found.items()} == {
        "pay": 1.87,
        "bills": 1.21,
        "paid": 5.05,
    }
    means = [6 / value for value in found.values()]
    np.testing.assert_allclose(means, [3.2102, 4.9391, 1.1873], atol=5e-5)


@pytest.mark.parametrize(
    ("x", "y", "r"),
    [
        ([0, 1, 1, 0], [1, 1 + 2**-52, 1 + 2**-52, 1], 1),
        (1.7e9 + np.arange(5), [1, 3, 2, 5, 4], 0.8),
        (1_700_000_000_000_000_000 + np.arange(5), [1, 3, 2, 5, 4], 0.8),
        (np.array([1, 2, 3, 4]) * 1e200, np.array([1, 3, 2, 4]) * 1e-200, 0.8),
        (np.array([-1, 1, 1, -1]) * 1.7e308, [0, 1, 1, 0], 1),
        ([1, 2, 3, np.nan, 50], [2, 4, 6, -40, np.nan], 1),
        ([1, 2, 3, np.inf], [2, 3, 4, 1], 1),
        (pd.array([1, 2, None, 4, 5]), [1.0, 3, 2, 5, 4], (128 / 175) ** 0.5),
        ([1, 1, 0, 0], [0, 0, 1, 1], -1),
    ],
)
@pytest.mark.parametrize("constants", [0, 8], ids=["tall", "wide"])
def test_hard_cases(x, y, r, constants):
    scores = cs.redundancy({"x": x, "y": y} | dict.fromkeys(range(constants), 0.1))
    np.testing.assert_allclose(scores.c2, [1 + r**2] * 2 + [np.nan] * constants, rtol=1e-12)
    assert scores.copies.tolist() == [1 + (abs(r) == 1)] * 2 + [0] * constants


def test_adjusting_removes_the_floor_and_the_notice(caplog):
    noise = np.random.default_rng(0).normal(size=(50, 400))
    scores = cs.redundancy(noise)
    np.testing.assert_allclose(scores.noise_floor, 1 + 399 / 49)
    with caplog.at_level(logging.WARNING):
        assert cs.effective_columns(noise, adjusted=True) > 300
        assert not caplog.messages
        assert cs.effective_columns(noise) < 49
    assert "at most 49 effective columns" in caplog.text


def test_columns_on_the_edge_of_being_copies():
    rng = np.random.default_rng(0)
    data = rng.normal(size=(20, 4)).repeat(100, axis=1) * rng.choice([-1, 1], 400)
    data += rng.normal(size=data.shape) * rng.choice([0, 1e-7, 1e-5, 3e-5], 400)
    r = np.corrcoef(data.T)
    assert_scores(cs.redundancy(data, tuning=Tuning(block_width=30)), r, np.full(r.shape, 20))


def test_the_result_keeps_positions_and_names():
    frame = pd.DataFrame({"id": list("wxyz"), "<a>": [1, 2, 3, 4], "b": [1, 3, 2, 4], "c": 7})
    scores = cs.redundancy(frame)
    assert scores.skipped == {0: "not numeric", 3: "constant"}
    assert scores.to_pandas().weight.round(9).tolist() == [0, 0.609756098, 0.609756098, 0]
    assert scores.to_pandas().index.tolist() == list(frame)
    assert repr(scores).splitlines()[2].split() == ["<a>", "1.6400", "1.3333", "0.6098", "1"]
    assert "&lt;a&gt;" in scores._repr_html_()
    assert cs.effective_columns(frame[["c"]]) == 0


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda t: cs.redundancy(t[:1]), "at least 2 rows"),
        (lambda t: cs.redundancy(t.astype(str)), "no numeric column"),
        (lambda t: cs.redundancy(t, adjusted="yes"), "True or False"),
        (lambda t: cs.redundancy(t, sample_weight=[1, 2]), r"shape \(3,\)"),
        (lambda t: cs.redundancy(t, sample_weight=[1, -1, 1]), "not negative"),
        (lambda t: cs.redundancy(t, max_memory="1kB"), "needs at least 18MB"),
        (lambda t: cs.redundancy(t).weights_at(2), "from 0 to 1"),
        (lambda t: cs.effective_columns(t, [0, 1]), "map labels"),
        (lambda t: cs.effective_columns(t, {"a": []}), "'a' has no numeric column"),
        (lambda t: cs.effective_columns(t, {"a": [5]}), "not a position"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(cs.InputError, match=cause):
        call(np.eye(3))


@pytest.mark.parametrize("shape", [(40, 100_000), (100_000, 40)])
@pytest.mark.parametrize("order", "CF")
def test_a_file_is_scored_within_the_budget(tmp_path, monkeypatch, shape, order):
    monkeypatch.setattr(stored, "LARGE_BYTES", 0)
    data = np.random.default_rng(0).random(shape)
    data[3, 5] = np.nan
    np.save(tmp_path / "table.npy", np.asarray(data, order=order))
    expected = cs.redundancy(data).c2
    tracemalloc.start()
    found = cs.redundancy(tmp_path / "table.npy", max_memory="24MB").c2
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(found, expected, rtol=1e-12)
    assert peak < 24e6


def test_threads_change_nothing():
    data = np.random.default_rng(0).normal(size=(30, 9000))
    np.testing.assert_array_equal(*(cs.redundancy(data, n_jobs=n).c2 for n in (1, 3)))


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_cluster_gives_the_same_results(monkeypatch, tmp_path):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(stored, "LARGE_BYTES", 0)
    np.save(tmp_path / "wide.npy", messy(24, 60, 0.2))
    tables = [tmp_path / "wide.npy", messy(70, 30, 0.2), sparse.csc_array(messy(40, 50))]
    settings = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    settings["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as local,
        distributed.Client(local) as client,
    ):
        for table in tables:
            tuning = Tuning(block_width=7, summer="sparse" if sparse.issparse(table) else None)
            there, here = cs.redundancy(table, client=client, tuning=tuning), cs.redundancy(table)
            np.testing.assert_allclose(there.c2, here.c2, rtol=1e-12)
            np.testing.assert_allclose(there.weights, here.weights, rtol=1e-12)
        there, here = (cs.drop_correlated(tables[0], 0.5, client=c) for c in (client, None))
        np.testing.assert_array_equal(there.partner, here.partner)


def test_small_jobs_import_neither_numba_nor_scikit_learn():
    script = (
        "import sys, corrsieve, numpy; table = numpy.random.default_rng(0).random((30, 200));"
        "table[0, 0] = numpy.nan; corrsieve.drop_correlated(table);"
        "assert not {'numba', 'sklearn'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_column_that_is_mostly_infinite_has_those_rows_as_gaps():
    data = np.array([[1, 0, 2, 1, np.inf], [0, 2, 1, 3, np.inf], [2, 1, 0, 1, np.inf], [1] * 5])
    expected = cs.redundancy(np.where(np.isinf(data), np.nan, data), method="cosine").c2
    np.testing.assert_array_equal(cs.redundancy(data, method="cosine").c2, expected)
