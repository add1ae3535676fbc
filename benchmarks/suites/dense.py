"""The three searches on complete, dense tables."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

import corrsieve as cs
from benchmarks import datasets
from benchmarks.agreement import same_but_for_the_edge, same_strengths
from benchmarks.harness import Race
from benchmarks.peers import blocked_above, blocked_top, unit_columns

REAL: dict[str, Callable[[], np.ndarray]] = {
    "bladder": cache(datasets.bladder),
    "pbmc": cache(lambda: datasets.pbmc(10).astype(np.float32).toarray()),
    "snps_chr10": cache(lambda: datasets.filled(datasets.genotypes("snps_chr10"))),
    "embeddings": cache(datasets.embeddings),
}


def top_race(name: str, table: Callable[[], np.ndarray], k: int, goal: float | None) -> Race:
    return Race(
        f"Top {k:,}, {name}",
        "`blocked_top`",
        lambda: cs.top_pairs(table(), k),
        lambda: blocked_top(table(), k),
        same_strengths,
        goal,
        prepare=table,
    )


def above_race(name: str, table: Callable[[], np.ndarray], threshold: float) -> Race:
    return Race(
        f"Above {threshold}, {name}",
        "`blocked_above`",
        lambda: cs.pairs_above(table(), threshold),
        lambda: blocked_above(table(), threshold),
        same_but_for_the_edge,
        4,
        prepare=table,
    )


def faiss_neighbors(table: np.ndarray, k: int) -> np.ndarray:
    import faiss

    columns = unit_columns(table)
    index = faiss.IndexFlatIP(columns.shape[1])
    index.add(columns)
    return index.search(columns, k + 1)[0][:, 1:]


def corals_top(table: np.ndarray, share: float) -> Any:
    from corals.correlation.topk.default import cor_topk

    return cor_topk(table, k=share, n_jobs=datasets.THREADS)


def corals_recall(ours: cs.Pairs, theirs: Any) -> str:
    left, right = np.sort(np.stack(theirs[1]).astype(np.int64), axis=0)
    found = np.isin(ours.left << 32 | ours.right, left << 32 | right)
    return f"the peer finds {found.mean():.1%} of the pairs"


def corrcoef_top(table: np.ndarray, k: int) -> np.ndarray:
    strengths = np.abs(np.corrcoef(table, rowvar=False)[np.triu_indices(table.shape[1], 1)])
    return np.sort(strengths)[-k:]


def cases() -> Iterator[Race]:
    bladder, embeddings = REAL["bladder"], REAL["embeddings"]
    for name, table in REAL.items():
        yield top_race(name, table, 100, None)  # Their goal, 10×, is for the geometric mean.
    yield top_race("noise 300 × 40,000", cache(lambda: datasets.noise(300, 40_000)), 100, 4)
    for name, threshold in zip(REAL, (0.852, 0.163, 0.44, 0.54), strict=True):
        yield top_race(name, REAL[name], 100_000, 4)
        yield above_race(name, REAL[name], threshold)
    yield Race(
        "10 neighbours, embeddings",
        "FAISS `IndexFlatIP`",
        lambda: cs.neighbors(embeddings(), 10, sign="positive"),
        lambda: faiss_neighbors(embeddings(), 10),
        same_strengths,
        6,
        prepare=embeddings,
    )
    width = 22_283
    yield Race(
        "Top 0.1%, bladder",
        "CorALS `cor_topk`",
        # CorALS counts both halves of the matrix, and its diagonal.
        lambda: cs.top_pairs(bladder(), (width * width // 1000 - width) // 2),
        lambda: corals_top(bladder(), 0.001),
        corals_recall,
        100,
    )
    fashion = cache(datasets.fashion_mnist)
    yield Race(
        "Top 100, Fashion-MNIST",
        "`np.corrcoef`, sorted",
        lambda: cs.top_pairs(fashion(), 100),
        lambda: corrcoef_top(fashion(), 100),
        same_strengths,
        5,
        prepare=fashion,
    )
    frame = pd.DataFrame(datasets.factors(500, 30).astype(np.float64)).add_prefix("x")
    yield Race(
        "Top 10, 500 × 30 data frame",
        "pandas",
        lambda: cs.top_pairs(frame, 10),
        lambda: frame.corr().abs().unstack().nlargest(30 + 2 * 10),
        lambda ours, theirs: same_strengths(ours, theirs.iloc[30::2]),
        1,
    )
