"""Whole trees of treelets, beside one search of the same table and beside the naive way."""

import tracemalloc
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

import corrsieve as cs
from benchmarks import datasets
from benchmarks.harness import Figure, Race
from benchmarks.peers import Found, blocked_top
from corrsieve.runtime.memory import format_size


def naive_merges(table: np.ndarray) -> np.ndarray:
    """Update two rows and columns of the matrices in place, and scan all |r| at every level."""
    covariance = np.cov(table, rowvar=False, dtype=np.float64)
    inverses = covariance.diagonal() ** -0.5
    strengths = np.abs(covariance * inverses * inverses[:, None])
    np.fill_diagonal(strengths, -1)
    merges, retired = [], np.zeros(len(covariance), bool)
    for _ in range(len(covariance) - 1):
        a, b = divmod(int(strengths.argmax()), len(strengths))
        a, b = (b, a) if covariance[b, b] > covariance[a, a] else (a, b)
        angle = 0.5 * np.arctan2(2 * covariance[a, b], covariance[a, a] - covariance[b, b])
        cosine, sine = np.cos(angle), np.sin(angle)
        row = cosine * covariance[a] + sine * covariance[b]
        row[a] = cosine * row[a] + sine * row[b]
        covariance[a] = covariance[:, a] = row
        inverses[a], retired[b] = row[a] ** -0.5, True
        strengths[a] = strengths[:, a] = np.where(retired, -1, np.abs(row) * inverses * inverses[a])
        strengths[b] = strengths[:, b] = strengths[a, a] = -1
        merges.append((a, b))
    return np.array(merges)


def same_merges(ours: cs.Treelets, theirs: np.ndarray) -> None:
    np.testing.assert_array_equal(ours.merges_, theirs)


def same_first_pair(ours: cs.Treelets, theirs: Found) -> str:
    np.testing.assert_allclose(abs(ours.correlations_[0]), theirs.strength[0], atol=1e-5)
    return f"{len(ours.merges_):,} levels; the peer finds only the first"


def naive_race(name: str, table: Callable[[], np.ndarray], goal: float) -> Race:
    return Race(
        f"Whole tree, {name}",
        "naive rescans",
        lambda: cs.Treelets().fit(table()),
        lambda: naive_merges(table()),
        same_merges,
        goal,
        prepare=table,
    )


def search_race(name: str, table: Callable[[], np.ndarray]) -> Race:
    return Race(
        f"Whole tree, {name}",
        "one `blocked_top`",
        lambda: cs.Treelets().fit(table()),
        lambda: blocked_top(table(), 1),
        same_first_pair,
        0.1,
        prepare=table,
    )


def peak_memory(table: np.ndarray) -> str:
    tracemalloc.start()
    cs.Treelets().fit(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{format_size(peak)}, where the matrix takes {format_size(8 * table.shape[1] ** 2)}"


def cases() -> Iterator[Race | Figure]:
    bladder = cache(datasets.bladder)
    yield search_race("bladder", bladder)
    yield search_race("factors 300 × 20,000", cache(lambda: datasets.factors(300, 20_000)))
    yield search_race("pbmc", cache(lambda: datasets.pbmc(10).astype(np.float32).toarray()))
    yield naive_race("bladder's first 2,000 columns", lambda: bladder()[:, :2000], 100)
    yield naive_race("noise 200 × 2,000", cache(lambda: datasets.noise(200, 2000)), 100)
    yield naive_race("Fashion-MNIST", cache(datasets.fashion_mnist), 1)
    yield naive_race("factors 100,000 × 30", cache(lambda: datasets.factors(100_000, 30)), 1)
    yield naive_race("factors 500 × 100", cache(lambda: datasets.factors(500, 100)), 1)
    yield Figure("Peak memory, half of bladder", lambda: peak_memory(bladder()[:, ::2]))
    yield Figure("Peak memory, bladder", lambda: peak_memory(bladder()))
