"""Generated tables past memory and past one process. This suite takes many minutes."""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy import sparse

import corrsieve as cs
from benchmarks import datasets
from benchmarks.agreement import route, same_pairs
from benchmarks.harness import Figure, Race, allocated, best_time, format_seconds, in_new_process
from benchmarks.peers import blocked_top
from corrsieve.runtime.memory import format_size

_PLANTED = 2000
_SLICE = 40_000


def planted(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """A factor table in which random pairs, also returned, have r from about 0.9 to 0.99."""
    table, rng = datasets.factors(rows, columns), np.random.default_rng(1)
    pairs = np.sort(rng.choice(columns, (2, _PLANTED), replace=False), axis=0)
    sources, r = table[:, pairs[0]], rng.uniform(0.9, 0.99, _PLANTED)
    blur = datasets.noise(rows, _PLANTED, 9) * sources.std(axis=0)
    table[:, pairs[1]] = r * sources + np.sqrt(1 - r * r) * blur
    return table, pairs


def million_race() -> Race:
    data = cache(lambda: planted(256, 1_000_000))

    def compare(ours: cs.Pairs, theirs: np.ndarray) -> str:
        table, pairs = data()
        same_pairs(cs.top_pairs(table[:, :_SLICE], 1000), theirs)
        true = [np.corrcoef(table[:, pair].T)[0, 1] for pair in pairs.T]
        np.testing.assert_allclose(ours.r, np.sort(true)[::-1][:1000], atol=1e-12)
        data.cache_clear()
        return f"{route(ours)}; the peer ran on {_SLICE:,} columns, scaled by p²"

    return Race(
        "Top 1,000, 256 × 1,000,000 with 2,000 planted pairs",
        "`blocked_top`",
        lambda: cs.top_pairs(data()[0], 1000),
        lambda: blocked_top(data()[0][:, :_SLICE], 1000),
        compare,
        15,
        (1_000_000 / _SLICE) ** 2,
        data,
        warm_up=False,
    )


def _write_corpus(path: Path) -> int:
    """Term j is in about c/j of the documents, and at least one. Terms 2j and 2j+1 are planted."""
    rng, documents, terms = np.random.default_rng(0), 1_000_000, 13_588_391
    sizes = np.clip(1.05e7 / np.arange(1, terms + 1), 1, 0.1 * documents).astype(np.int64)
    sizes[2000:4000:2] = sizes[2001:4000:2]
    sizes[sizes < 4] += rng.random(np.count_nonzero(sizes < 4)) < 0.5
    starts = np.append(0, np.cumsum(sizes)).astype(np.int32)
    rows = rng.integers(documents, size=starts[-1], dtype=np.int32)
    for term in range(2000, 4000, 2):
        shared = sizes[term] * 19 // 20
        rows[starts[term + 1] :][:shared] = rows[starts[term] :][:shared]
    matrix = sparse.csc_array((np.ones(len(rows), np.int16), rows, starts), (documents, terms))
    matrix.sum_duplicates()
    sparse.save_npz(path, matrix, compressed=False)
    return matrix.nnz


def _search_corpus(path: Path) -> int:
    found = cs.pairs_above(path, 0.9)
    assert {(term, term + 1) for term in range(2000, 4000, 2)} <= {pair[:2] for pair in found}
    return len(found)


def corpus(folder: Path) -> str:
    entries = in_new_process(_write_corpus, folder / "corpus.npz").result
    usage = in_new_process(_search_corpus, folder / "corpus.npz")
    return f"{entries:,} non-zeros: {usage}; {usage.result:,} pairs, all 1,000 planted among them"


def _command(*arguments: Any) -> None:
    from corrsieve.cli import main

    try:
        main(list(map(str, arguments)))
    except SystemExit as ending:
        assert not ending.code


def streamed(folder: Path) -> str:
    from pyarrow import parquet

    table, source, out = datasets.factors(260, 258_690), folder / "wide.npy", folder / "out.parquet"
    np.save(source, table)
    threshold = abs(cs.top_pairs(table[:, :20_000], 200_000).r[-1])
    usage = in_new_process(_command, "pairs", source, "--above", threshold, "-o", out)
    return f"{parquet.read_metadata(out).num_rows:,} pairs: {usage}"


def _write_table(path: Path, rows: int, columns: int) -> Path:
    table = np.lib.format.open_memmap(path, "w+", np.float32, (rows, columns))
    loadings, step = datasets.noise(20, columns) / 20**0.5, max(1, 20_000_000 // columns)
    for top in range(0, rows, step):
        height = min(step, rows - top)
        block = datasets.noise(height, 20, top + 1) @ loadings
        table[top : top + step] = block + datasets.noise(height, columns, top + 2)
    table.flush()
    return path


def _top(path: Path) -> None:
    cs.top_pairs(path, 100, max_memory="300MB")


def under_budget(folder: Path, rows: int, columns: int) -> str:
    return str(in_new_process(_top, _write_table(folder / "table.npy", rows, columns)))


def dask_race(folder: Path) -> Race:
    path = cache(lambda: _write_table(folder / "table.npy", 300, 260_000))

    def on_workers() -> tuple[cs.Pairs, float]:
        import distributed

        settings = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
        settings["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
        local = distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings)
        with local, distributed.Client(local) as client, distributed.get_task_stream() as stream:
            found = cs.top_pairs(path(), 1000, client=client)
        return found, stream.data

    def compare(ours: Any, theirs: cs.Pairs) -> str:
        found, tasks = ours
        assert list(found) == list(theirs)
        spans = [each for task in tasks for each in task["startstops"]]
        mean = sum(each["stop"] - each["start"] for each in spans) / len(tasks)
        return f"{len(tasks)} tasks of {format_seconds(mean)}; starting the cluster is included"

    return Race(
        "Top 1,000, 300 × 260,000, two Dask workers",
        "two local threads",
        on_workers,
        lambda: cs.top_pairs(path(), 1000, n_jobs=2),
        compare,
        0.8,
        prepare=path,
        warm_up=False,
    )


def growth(rows: int, columns: int, k: int) -> str:
    search = partial(cs.top_pairs, datasets.factors(rows, columns), k)
    return f"{format_seconds(best_time(search)[0])}, {format_size(allocated(search))} allocated"


def cases() -> Iterator[Race | Figure]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        yield million_race()
        yield Figure("Above 0.9, sparse 1,000,000 × 13,588,391", partial(corpus, folder))
        yield Figure("Top 0.1% of 260 × 258,690, to Parquet", partial(streamed, folder))
        job = "Top 100, 8 GB file of 10,000,000 × 200, 300MB budget"
        yield Figure(job, partial(under_budget, folder, 10_000_000, 200))
        yield dask_race(folder)
    for rows, columns, k in (200, 10**4, 10**5), (2000, 10**4, 10**5), (200, 10**5, 10**5):
        yield Figure(
            f"Growth: top {k:,}, {rows:,} × {columns:,}", partial(growth, rows, columns, k)
        )
    yield Figure("Growth: top 1,000,000, 200 × 10,000", partial(growth, 200, 10**4, 10**6))
