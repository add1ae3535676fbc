"""The searches on many shapes, kinds of data and containers, as functions and as the command."""

import io
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from scipy.stats import rankdata

import corrsieve as cs
from benchmarks import peers
from benchmarks.agreement import FLOAT32_ERROR, same_neighbours, same_pairs
from benchmarks.datasets import factors, noise, with_holes
from benchmarks.harness import Race
from benchmarks.suites.dense import corrcoef_top
from benchmarks.suites.gaps import masked_race, pandas_race, pandas_top
from benchmarks.suites.results import faiss_neighbors
from benchmarks.suites.sparse import same_sums, top_n_cosines

Way = tuple[str, Callable[..., Any]]


def heavy_tails(rows: int, columns: int) -> np.ndarray:
    """Student's t with two degrees of freedom, in float64."""
    return factors(rows, columns) / np.random.default_rng(5).exponential(1, (rows, columns)) ** 0.5


def counts(rows: int, columns: int) -> np.ndarray:
    levels = 0.7 * noise(1, columns, 4) + 0.6 * factors(rows, columns)
    return np.random.default_rng(5).poisson(np.exp(levels)).astype(np.int32)


def flags(rows: int, columns: int) -> np.ndarray:
    return factors(rows, columns) > 1 + 0.4 * noise(1, columns, 4)


def spectra(rows: int, columns: int) -> np.ndarray:
    """Mixtures of 40 broad peaks, read at evenly spaced wavelengths with a little noise."""
    peaks = np.exp(-((np.linspace(0, 39, columns) - np.arange(40)[:, None]) ** 2))
    return noise(rows, 40) @ peaks + 0.01 * noise(rows, columns, 1)


def near_copies(rows: int, columns: int, copies: int) -> np.ndarray:
    table = noise(rows, columns)
    chosen = np.random.default_rng(5).choice(columns, copies, replace=False)
    table[:, chosen] = noise(rows, 1, 1) + 0.01 * table[:, chosen]
    return table


def scattered(rows: int, columns: int, density: float) -> sparse.csr_array:
    return sparse.random_array((rows, columns), density=density, format="csr", rng=5)


def frame(table: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(np.asfortranarray(table, np.float64)).add_prefix("x")


def race(
    job: str,
    table: Callable[[], Any],
    search: Callable[..., cs.Pairs],
    amount: float,
    peer: Way,
    agree: Callable[[cs.Pairs, Any], str] = same_pairs,
    **options: Any,
) -> Race:
    """`search(table, amount, **options)` against the peer, which takes the table and `amount`."""
    table = cache(table)
    return Race(
        job,
        peer[0],
        lambda: search(table(), amount, **options),
        lambda: peer[1](table(), amount),
        agree,
        1,
        prepare=table,
    )


def blocked(**options: Any) -> Way:
    return "`blocked_top`", partial(peers.blocked_top, **options)


def ranked(peer: Way) -> Way:
    return f"`rankdata`, {peer[0]}", lambda table, k: peer[1](rankdata(table.T, axis=1).T, k)


def converted(peer: Way) -> Way:
    return peer[0], lambda table, k: peer[1](table.to_numpy(), k)


def by_pandas(method: str) -> Way:
    return "pandas", partial(pandas_top, method=method)


ABOVE: Way = "`blocked_above`", peers.blocked_above
NEAREST: Way = "`blocked_neighbors`", peers.blocked_neighbors
GRAM: Way = "`gram_top`", peers.gram_top


def top(name: str, table: Callable[[], Any], peer: Way, k: int = 100, **options: Any) -> Race:
    return race(f"Top {k:,}, {name}", table, cs.top_pairs, k, peer, **options)


def above(name: str, table: Callable[[], Any], threshold: float) -> Race:
    job = f"Above {threshold}, {name}"
    return race(job, table, cs.pairs_above, threshold, ABOVE)


def nearest(name: str, table: Callable[[], Any], peer: Way = NEAREST, **options: Any) -> Race:
    options = {"agree": same_neighbours} | options
    return race(f"5 neighbours, {name}", table, cs.neighbors, 5, peer, **options)


def wide() -> Iterator[Race]:
    tails, tallies = partial(heavy_tails, 200, 12_000), partial(counts, 400, 10_000)
    smooth, copies = partial(spectra, 150, 8000), partial(near_copies, 120, 10_000, 3000)
    yield top("heavy tails, 200 × 12,000, float64", tails, blocked())
    yield top("Spearman, heavy tails", tails, ranked(blocked()), method="spearman")
    yield nearest("heavy tails", tails)
    yield top("cosine, counts, 400 × 10,000", tallies, blocked(centre=False), method="cosine")
    yield top("negative, counts", tallies, blocked(sign="negative"), sign="negative")
    yield above("0/1, 1,000 × 8,000", partial(flags, 1000, 8000), 0.2)
    yield top("spectra, 150 × 8,000", smooth, blocked())
    yield above("spectra", smooth, 0.99)
    yield nearest("positive, spectra", smooth, ("FAISS", faiss_neighbors), sign="positive")
    yield top("3,000 near copies in 120 × 10,000", copies, blocked())
    yield nearest("3,000 near copies", copies)
    yield top("12 × 20,000, Fortran order", lambda: noise(20_000, 12).T, blocked())
    yield top("Polars, 300 × 5,000", lambda: pl.DataFrame(factors(300, 5000)), converted(blocked()))


def awkward() -> Iterator[Race]:
    def outlying() -> np.ndarray:
        table = noise(200, 5000)
        table[0] = 1000
        return with_holes(table, 0.02)

    copies = partial(np.tile, noise(100, 1), 10_000)
    job = "Top 100, negative, 10,000 identical columns"
    ours, theirs = partial(cs.top_pairs, sign="negative"), peers.blocked_top
    yield race(job, copies, ours, 100, ("`blocked_top`, by \\|r\\|", theirs))
    crowd = partial(near_copies, 100, 8000, 8000)
    yield top("one crowd of 8,000 near copies", crowd, blocked())
    yield nearest("one crowd of 8,000 near copies", crowd)
    yield masked_race("a shared outlier, 200 × 5,000, 2% missing", outlying, 1)
    yield top("noise, 20,000 × 600", partial(noise, 20_000, 600), GRAM)


def tall() -> Iterator[Race]:
    narrow, spearman = partial(factors, 100_000, 50), ranked(GRAM)
    yield top("100,000 × 50", narrow, GRAM)
    yield top("Spearman, 100,000 × 50", narrow, spearman, method="spearman")
    yield top("counts, 30,000 × 500", partial(counts, 30_000, 500), GRAM)
    yield top(
        "pandas, heavy tails, 500,000 × 20",
        lambda: frame(heavy_tails(500_000, 20)),
        converted(("`np.corrcoef`", corrcoef_top)),
        10,
    )


def small() -> Iterator[Race]:
    yield top("pandas, 100 × 10", lambda: frame(factors(100, 10)), by_pandas("pearson"), 10)
    yield top("300 × 600", partial(factors, 300, 600), GRAM)
    yield nearest("1,000 × 300", partial(factors, 1000, 300))
    yield pandas_race(
        "2,000 × 40, 5% missing", lambda: with_holes(factors(2000, 40), 0.05), "pearson", 1
    )


def against_gaps_and_sparse() -> Iterator[Race]:
    features = cache(partial(factors, 500, 30_000))
    for name, search, peer, table in [
        ("Top 10, 2,000", cs.top_pairs, peers.blocked_top_against, partial(counts, 500, 2000)),
        ("10 neighbours, 3", cs.neighbors, peers.blocked_neighbors, partial(noise, 500, 3, 7)),
    ]:
        yield race(
            f"{name} columns against 500 × 30,000",
            lambda table=table: (table(), features()),
            lambda tables, k, search=search: search(tables[0], k, against=tables[1]),
            10,
            (f"`{peer.__name__}`", lambda tables, k, peer=peer: peer(tables[0], k, tables[1])),
            same_neighbours if search is cs.neighbors else same_pairs,
        )
    yield masked_race(
        "counts, 300 × 5,000, 10% missing", lambda: with_holes(counts(300, 5000), 0.1), 1
    )
    yield masked_race("20,000 × 200, 30% missing", lambda: with_holes(factors(20_000, 200), 0.3), 1)
    yield top(
        "sparse, 100,000 × 3,000, 0.5% filled",
        partial(scattered, 100_000, 3000, 0.005),
        ("`sparse_top`", peers.sparse_top),
    )
    yield nearest(
        "cosine, sparse, 5,000 × 40,000, 0.4% filled",
        partial(scattered, 5000, 40_000, 0.004),
        ("sparse_dot_topn", lambda table, k: top_n_cosines(table, k + 1, None)),
        agree=same_sums,
        method="cosine",
    )


def commands(folder: Path) -> Iterator[Race]:
    """Both sides start a new process, read the file and print CSV."""
    load, read = "np.load(path)", "pd.read_{}(path).to_numpy()".format
    jobs = [
        ("wide.npy", partial(factors, 400, 30_000), "--top 100", f"blocked_top({load}, 100)"),
        ("medium.npy", partial(counts, 200, 4000), "--top 100", f"blocked_top({load}, 100)"),
        (
            "wide.csv",
            partial(spectra, 60, 3000),
            "--per-column 5",
            f"blocked_neighbors({read('csv')}, 5)",
        ),
        (
            "tall.parquet",
            partial(factors, 100_000, 80),
            "--top 100",
            f"gram_top({read('parquet')}, 100)",
        ),
    ]
    for name, table, options, by_hand in jobs:
        path = folder / name
        imports = "sys, numpy as np" + ", pandas as pd" * ("pd." in by_hand)
        script = (
            f"import {imports}; from benchmarks.peers import *; path = sys.argv[1]; "
            f"print('r', *{by_hand}.strength.tolist(), sep='\\n')"
        )
        ours = partial(_printed, folder, "-m", "corrsieve.cli", "pairs", path, *options.split())
        theirs = partial(_printed, folder, "-c", script, path)
        rows, columns = table.args
        yield Race(
            f"`corrsieve pairs {name} {options}`, {rows:,} × {columns:,}",
            f"a script with `{by_hand.partition('(')[0]}`",
            ours,
            theirs,
            _same_printed,
            1,
            prepare=partial(_write_and_warm, table, path, theirs),
        )


def _write_and_warm(table: Callable[[], np.ndarray], path: Path, run: Callable[[], bytes]) -> None:
    if path.suffix == ".npy":
        np.save(path, table())
    else:
        getattr(frame(table()), f"to_{path.suffix[1:]}")(path, index=False)
    run()


def _printed(folder: Path, *arguments: object) -> bytes:
    """Both sides keep their bytecode, as they do once installed."""
    settings = {"PYTHONPYCACHEPREFIX": str(folder / "bytecode"), "PYTHONDONTWRITEBYTECODE": ""}
    return subprocess.check_output(
        [sys.executable, *map(str, arguments)],
        cwd=Path(__file__).parents[2],
        env=os.environ | settings,
    )


def _same_printed(*outputs: bytes) -> None:
    ours, theirs = (np.sort(pd.read_csv(io.BytesIO(output))["r"].abs()) for output in outputs)
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=FLOAT32_ERROR)


def cases() -> Iterator[Race]:
    for group in (wide, awkward, tall, small, against_gaps_and_sparse):
        yield from group()
    with TemporaryDirectory() as folder:
        yield from commands(Path(folder))
