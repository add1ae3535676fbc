"""Searches on tables with missing values."""

from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
import pandas as pd

import corrsieve as cs
from benchmarks import datasets
from benchmarks.agreement import same_pairs
from benchmarks.harness import Race
from benchmarks.peers import Found, masked_top, top_of_matrix


def masked_race(name: str, table: Callable[[], np.ndarray], goal: float | None) -> Race:
    table = cache(table)
    return Race(
        f"Top 100, {name}",
        "`masked_top`",
        lambda: cs.top_pairs(table(), 100, min_overlap=30, min_nonzero=1),
        lambda: masked_top(table(), 100),
        partial(same_pairs, error=1e-3),
        goal,
        prepare=table,
    )


def pandas_top(table: np.ndarray, k: int, method: str) -> Found:
    matrix = pd.DataFrame(table).corr(method, min_periods=30).to_numpy()
    return top_of_matrix(np.nan_to_num(matrix), k)


def pandas_race(
    name: str, table: Callable[[], np.ndarray], method: str, goal: float | None
) -> Race:
    table = cache(table)
    return Race(
        f"Top 100, {method.title()}, {name}",
        "pandas",
        lambda: cs.top_pairs(table(), 100, method=method, min_overlap=30, min_nonzero=1),
        lambda: pandas_top(table(), 100, method),
        same_pairs,
        goal,
        prepare=table,
    )


def one_gap_race() -> Race:
    whole = cache(lambda: datasets.factors(500, 30_000))

    @cache
    def holed() -> np.ndarray:
        table = whole().copy()
        table[250, 15_000] = np.nan
        return table

    return Race(
        "Top 100, one gap in 500 × 30,000",
        "corrsieve without the gap",
        lambda: cs.top_pairs(holed(), 100),
        lambda: cs.top_pairs(whole(), 100),
        lambda ours, theirs: same_pairs(ours, Found(theirs.left, theirs.right, theirs.r)),
        prepare=holed,
    )


def cases() -> Iterator[Race]:
    def bladder(share: float) -> np.ndarray:
        return datasets.with_holes(datasets.bladder(), share)

    def mice() -> np.ndarray:
        return pd.read_csv(datasets.FOLDER / "mice_protein.csv").select_dtypes("number").to_numpy()

    yield masked_race("snps_chr10, 1% missing", lambda: datasets.genotypes("snps_chr10"), 10)
    yield masked_race("bladder, 1% missing", lambda: bladder(0.01), 10)
    yield masked_race("snps_t1d, 13% missing", lambda: datasets.genotypes("snps_t1d"), 3)
    yield masked_race("bladder, 20% missing", lambda: bladder(0.2), 3)
    yield pandas_race("700 of bladder, 5% missing", lambda: bladder(0.05)[:, :700], "spearman", 50)
    yield pandas_race(
        "500 of snps_t1d", lambda: datasets.genotypes("snps_t1d")[:, :500], "spearman", 50
    )
    yield pandas_race("mice_protein", mice, "spearman", 50)
    yield pandas_race("mice_protein", mice, "pearson", 1)
    yield one_gap_race()
