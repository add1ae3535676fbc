"""The top pairs of tables that have near copies or only noise, and races with other tools."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

import corrsieve as cs
from benchmarks import datasets
from benchmarks.agreement import same_pairs, same_strengths
from benchmarks.harness import Race
from benchmarks.peers import Found, blocked_top, top_of_matrix

REAL: dict[str, Callable[[], np.ndarray]] = {
    "snps_chr10": cache(lambda: datasets.filled(datasets.genotypes("snps_chr10"))),
    "embeddings": cache(datasets.embeddings),
}


def top_race(name: str, table: Callable[[], np.ndarray], k: int, goal: float | None) -> Race:
    return Race(
        f"Top {k:,}, {name}",
        "`blocked_top`",
        lambda: cs.top_pairs(table(), k),
        lambda: blocked_top(table(), k),
        same_pairs,
        goal,
        prepare=table,
    )


def corals_top(table: np.ndarray, share: float) -> Any:
    from corals.correlation.topk.default import cor_topk

    return cor_topk(table, k=share, n_jobs=datasets.THREADS)


def corals_recall(ours: cs.Pairs, theirs: Any) -> str:
    left, right = np.sort(np.stack(theirs[1]).astype(np.int64), axis=0)
    found = np.isin(ours.left << 32 | ours.right, left << 32 | right)
    return f"the peer finds {found.mean():.1%} of the pairs"


def corrcoef_top(table: np.ndarray, k: int) -> Found:
    return top_of_matrix(np.corrcoef(table, rowvar=False), k)


def cases() -> Iterator[Race]:
    bladder = cache(datasets.bladder)
    for name, table in REAL.items():
        yield top_race(name, table, 100, None)
    yield top_race("noise 300 × 40,000", cache(lambda: datasets.noise(300, 40_000)), 100, 4)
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
        "`np.corrcoef`",
        lambda: cs.top_pairs(fashion(), 100),
        lambda: corrcoef_top(fashion(), 100),
        same_pairs,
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
