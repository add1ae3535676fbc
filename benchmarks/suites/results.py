"""Small and large results on real tables whose strongest pairs are no near copies."""

import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

import corrsieve as cs
from benchmarks import datasets
from benchmarks.agreement import same_neighbours, same_pairs
from benchmarks.harness import Race, best_time, format_seconds
from benchmarks.peers import Found, blocked_above, blocked_neighbors, blocked_top, unit_columns
from benchmarks.suites.engine import peak_rate
from corrsieve.engine.routes import Route
from corrsieve.queries.request import Request

Table = Callable[[], np.ndarray]

# Each with the threshold that about a million of its pairs reach.
TABLES: dict[str, tuple[Table, float]] = {
    "bladder": (cache(datasets.bladder), 0.852),
    "nci60": (cache(datasets.nci60), 0.377),
    "pbmc": (cache(lambda: datasets.pbmc(10).astype(np.float32).toarray()), 0.163),
    "MiniLM": (cache(datasets.minilm), 0.807),
}


def with_floor(table: Table, agree: Callable[..., str], ours: cs.Pairs, theirs: Found) -> str:
    """The floor is one int8 pass over all pairs at the CPU's peak, and the check of the result."""
    note, request = agree(ours, theirs), Request(table(), {})
    screen = Route("sieve", table().shape[1]).open(request.sources, request.job)
    order = np.lexsort([ours.right, ours.left])
    pairs = ours.left[order].astype(np.int32), ours.right[order].astype(np.int32)
    began = time.perf_counter()
    screen.check(*pairs)
    checking = time.perf_counter() - began
    scanning = ours.stats["pairs"] * len(table()) / peak_rate() / datasets.THREADS
    return f"floor {format_seconds(scanning + checking)}; {len(ours):,} pairs; {note}"


def race(
    job: str, table: Table, search: Any, peer: Any, amount: float, agree: Any, goal: float | None
) -> Race:
    return Race(
        job,
        f"`{peer.__name__}`",
        lambda: search(table(), amount),
        lambda: peer(table(), amount),
        partial(with_floor, table, agree),
        goal,
        prepare=table,
    )


def faiss_neighbors(table: np.ndarray, k: int) -> Found:
    import faiss

    columns = unit_columns(table)
    index = faiss.IndexFlatIP(columns.shape[1])
    index.add(columns)
    return _without_itself(*index.search(columns, k + 1))


def sklearn_neighbors(table: np.ndarray, k: int) -> Found:
    """Distances between unit vectors take its quickest route."""
    from sklearn.neighbors import NearestNeighbors

    columns = unit_columns(table)
    distances, partners = (
        NearestNeighbors(algorithm="brute").fit(columns).kneighbors(columns, k + 1)
    )
    return _without_itself(1 - distances**2 / 2, partners)


def _without_itself(strengths: np.ndarray, partners: np.ndarray) -> Found:
    owners = np.arange(len(partners)).repeat(partners.shape[1])
    return Found(owners, partners.ravel(), strengths.ravel()).some(owners != partners.ravel())


def fastest_peer_race(name: str, table: Table) -> Race:
    """Only by r, and not by |r|, can all three peers search."""
    peers = {
        "NumPy": partial(blocked_neighbors, sign="positive"),
        "scikit-learn": sklearn_neighbors,
        "FAISS": faiss_neighbors,
    }

    @cache
    def times() -> dict[str, float]:
        return {name: best_time(partial(peer, table(), 10))[0] for name, peer in peers.items()}

    def compare(ours: cs.Pairs, theirs: Found) -> str:
        same_neighbours(ours, theirs)
        return ", ".join(f"{peer} {format_seconds(seconds)}" for peer, seconds in times().items())

    return Race(
        f"10 neighbours by r, {name}",
        "the fastest of three",
        lambda: cs.neighbors(table(), 10, sign="positive"),
        lambda: peers[min(times(), key=times().__getitem__)](table(), 10),
        compare,
        10,
        prepare=times,
    )


def cases() -> Iterator[Race]:
    for name, (table, threshold) in TABLES.items():
        for k, goal in (100, 12), (1_000_000, 5):
            yield race(f"Top {k:,}, {name}", table, cs.top_pairs, blocked_top, k, same_pairs, goal)
        job = f"Above {threshold}, {name}"
        yield race(job, table, cs.pairs_above, blocked_above, threshold, same_pairs, 5)
        for k, goal in [(10, 10), (100, 4)] + [(1, None), (1000, None)] * (name == "nci60"):
            job = f"{k:,} neighbour{'s' * (k > 1)}, {name}"
            yield race(job, table, cs.neighbors, blocked_neighbors, k, same_neighbours, goal)
    yield fastest_peer_race("MiniLM", TABLES["MiniLM"][0])
