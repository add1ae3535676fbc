"""The searches as a caller sees them: options, results, errors and limits."""

import multiprocessing
import pickle
import re
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import corrsieve as cs
from tests.search.support import forced, make_table

TABLE = make_table("factors", (30, 8))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: cs.top_pairs(TABLE, 0), "k must be"),
        (lambda: cs.neighbors(TABLE, 2.5), "k must be"),
        (lambda: cs.pairs_above(TABLE, 1.1), "threshold must be a number from 0 to 1"),
        (lambda: cs.pairs_above(TABLE, -0.5), "unless sign is"),
        (lambda: cs.pairs_above(TABLE, np.nan), "threshold"),
        (lambda: cs.top_pairs(TABLE[:1]), "at least 2 rows"),
        (lambda: cs.top_pairs(TABLE[:, :1]), "two usable columns"),
        (lambda: cs.top_pairs(np.ones((5, 3))), "3 skipped as constant"),
        (lambda: cs.top_pairs(TABLE * 1j), "complex"),
        (lambda: cs.top_pairs(TABLE, against=TABLE[1:]), "same rows"),
        (
            lambda: cs.neighbors(pd.Series(TABLE[:, 0]).sort_values(), against=pd.DataFrame(TABLE)),
            "other row labels",
        ),
        (lambda: cs.top_pairs(TABLE, method="kendal"), "method must be one of"),
        (lambda: cs.top_pairs(TABLE, sign="+"), "sign must be one of"),
        (lambda: cs.top_pairs(TABLE, min_overlap=31), "only 30 rows"),
        (lambda: cs.top_pairs(TABLE, min_overlap=1.5), "share from 0 to 1"),
        (lambda: cs.top_pairs(TABLE, window=0), "window must be"),
        (lambda: cs.top_pairs(TABLE, sample_weight=-(TABLE[:, 0] ** 2)), "not negative"),
        (lambda: cs.top_pairs(TABLE, sample_weight=np.ones(30), method="bicor"), "not 'bicor'"),
        (lambda: cs.top_pairs(TABLE, n_jobs=0), "n_jobs"),
        (lambda: cs.top_pairs(TABLE, max_memory="lots"), "such as 300MB"),
        (lambda: cs.top_pairs(np.eye(3000), max_memory="1MB"), "needs at least"),
        (lambda: cs.top_pairs(np.eye(3000), 10**6, max_memory="20MB"), "smaller k"),
        (
            lambda: cs.top_pairs(
                pd.DataFrame(TABLE).rename(str), against=pd.DataFrame(TABLE).rename(str)[::-1]
            ),
            "other row labels",
        ),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(cs.InputError, match=cause):
        call()


def test_a_result_too_large_is_refused_with_a_threshold_that_fits():
    table = make_table("gaussian", (40, 8000))
    with pytest.raises(cs.TooLargeError, match=r"about 1\.\de\+07 pairs") as refusal:
        cs.pairs_above(table, 0.12, max_memory="30MB")
    fitting = float(re.search(r"threshold of ([\d.]+)", str(refusal.value))[1])
    assert 50_000 < len(cs.pairs_above(table, fitting, max_memory="30MB")) < 300_000


def test_positions_names_and_reasons_are_the_callers():
    frame = pd.DataFrame(TABLE[:, :3], columns=["a", "<b>", "c\x1b[2J"])
    frame.insert(0, "city", "Oslo")
    frame.insert(2, "flat", 1.0)
    pairs = cs.top_pairs(frame, test="t")
    assert pairs.skipped == {0: "not numeric", 2: "constant"}
    assert sorted(pair[:2] for pair in pairs) == [(1, 3), (1, 4), (3, 4)]
    for row in pairs.to_pandas().itertuples():
        expected = stats.pearsonr(frame[row.left], frame[row.right])
        assert (row.r, row.p_value) == pytest.approx(tuple(expected), rel=1e-9)
    assert pairs.to_polars().to_dict(as_series=False) == pairs.to_pandas().to_dict("list")
    assert pairs.to_sparse()[1, 3] == pytest.approx(frame["a"].corr(frame["<b>"]))
    np.testing.assert_allclose(pairs.p_adjusted, np.minimum(3 * pairs.p_value, 1))
    assert "\x1b" not in repr(pairs)
    assert "&lt;b&gt;" in pairs._repr_html_()
    assert pickle.loads(pickle.dumps(pairs)).skipped == pairs.skipped


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_rare_columns_are_skipped_by_default(store):
    table = make_table("gaussian", (100, 4))
    table[2:, :2] = 0
    assert cs.top_pairs(store(table)).skipped.keys() == {0, 1}
    assert len(cs.top_pairs(store(table), min_nonzero=1)) == 6


def test_batches_make_up_the_whole_result():
    table = make_table("factors", (30, 1500))
    batches = list(
        cs.iter_pairs_above(table, 0.9, max_memory="20MB", **forced("sieve", shard_width=700))
    )
    assert len(batches) > 3
    assert all(np.all(np.diff(abs(batch.r)) < 1e-12) for batch in batches)
    assert sorted(pair for batch in batches for pair in batch) == sorted(cs.pairs_above(table, 0.9))


def test_closing_the_batches_stops_the_search():
    batches = cs.iter_pairs_above(make_table("gaussian", (20, 100_000)), 0, max_memory="200MB")
    assert len(next(batches))
    batches.close()
    for thread in threading.enumerate():
        if thread.name == "corrsieve-stream":
            thread.join(30)
            assert not thread.is_alive()


@pytest.mark.parametrize("shape", [(400, 25_000), (400_000, 25)], ids=["wide", "tall"])
@pytest.mark.parametrize(("method", "gap"), [("pearson", 0), ("pearson", np.nan), ("spearman", 0)])
def test_a_file_is_searched_within_the_budget(tmp_path, shape, method, gap):
    table = make_table("factors", shape)
    table[3, 5] = gap
    np.save(tmp_path / "table.npy", table)
    expected = cs.top_pairs(table, 20, method=method)
    tracemalloc.start()
    found = cs.top_pairs(tmp_path / "table.npy", 20, method=method, max_memory="60MB")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6
    np.testing.assert_array_equal([found.left, found.right], [expected.left, expected.right])


def _best(seed):
    return list(cs.top_pairs(make_table("factors", (50, 3000), seed), 5))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_forks_and_joblib_workers_agree():
    expected = [_best(seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(_best, range(4))) == expected
    if "fork" in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context("fork").Pool(2) as children:
            assert children.map(_best, range(4)) == expected
    tables = [make_table("factors", (50, 3000), seed) for seed in range(4)]
    found = joblib.Parallel(2)(joblib.delayed(cs.top_pairs)(table, 5) for table in tables)
    assert list(map(list, found)) == expected


def test_small_jobs_import_nothing_heavy():
    program = (
        "import sys, numpy, corrsieve\n"
        "corrsieve.top_pairs(numpy.random.rand(500, 30), method='spearman')\n"
        "assert not {'numba', 'sklearn', 'pandas', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_progress_goes_to_standard_error(capsys):
    cs.top_pairs(TABLE, progress=True)
    output = capsys.readouterr()
    assert (output.out, "Searching" in output.err) == ("", True)
