"""Redundancy scores and the two selectors."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

import corrsieve as cs
from benchmarks import datasets
from benchmarks.harness import Race, allocated

# The sparse peer scores every _STRIDE-th column, and its time is scaled up.
_STRIDE, _BLOCK = 4, 64


def squared_and_summed(table: np.ndarray) -> np.ndarray:
    r = np.corrcoef(table, rowvar=False)
    return np.einsum("ij,ij->i", r, r)


def blocked_sparse_c2(table: Any) -> np.ndarray:
    """Sparse products of scaled columns, which are centred by algebra."""
    columns = sparse.csr_array(table.T, dtype=np.float64)
    means = columns.sum(axis=1) / table.shape[0] ** 0.5
    inverse = 1 / np.sqrt(columns.power(2).sum(axis=1) - means**2)
    columns, means = sparse.diags_array(inverse) @ columns, means * inverse
    rows, wanted = columns.T.tocsr(), columns[::_STRIDE]

    def block(start: int) -> np.ndarray:
        products = wanted[start : start + _BLOCK] @ rows
        products.data **= 2
        return products @ np.ones(len(means))

    with ThreadPoolExecutor(datasets.THREADS) as pool:
        squares = np.concatenate([*pool.map(block, range(0, wanted.shape[0], _BLOCK))])
    own = means[::_STRIDE]
    return squares - 2 * own * (wanted @ (rows @ means)) + own**2 * (means @ means)


def drop_by_hand(frame: pd.DataFrame) -> list[int]:
    """The most redundant first, from the whole matrix."""
    r = np.corrcoef(frame.to_numpy(), rowvar=False)
    order, kept, free = np.argsort(-np.einsum("ij,ij->i", r, r)), [], np.ones(len(r), bool)
    for column in order:
        if free[column]:
            kept.append(column)
            free &= np.abs(r[column]) < 0.9
    return sorted(kept)


def drop_with_feature_engine(frame: pd.DataFrame) -> list[str]:
    from feature_engine.selection import DropCorrelatedFeatures

    return list(DropCorrelatedFeatures(threshold=0.9).fit(frame).get_feature_names_out())


def select_by_hand(table: np.ndarray, targets: np.ndarray, k: int) -> np.ndarray:
    units = [(each - each.mean(axis=0)) / each.std(axis=0) for each in (targets, table)]
    return np.sort(np.argpartition(-np.abs(units[0].T @ units[1]), k, axis=1)[:, :k], axis=1)


def same_scores(ours: cs.Redundancy, theirs: np.ndarray) -> None:
    np.testing.assert_allclose(ours.c2, theirs, rtol=1e-9)


def same_selection(ours: Any, theirs: Any) -> None:
    np.testing.assert_array_equal(ours, theirs)


def named(table: np.ndarray) -> pd.DataFrame:
    """feature-engine goes by the order of names, which is that of the columns here."""
    return pd.DataFrame(table, columns=[f"x{at:05}" for at in range(table.shape[1])], dtype=float)


def clustered() -> pd.DataFrame:
    """4,000 columns of 500 rows, each a noisy copy of one of 1,500."""
    sources = np.random.default_rng(0).integers(0, 1500, 4000)
    return named(datasets.noise(500, 1500, 1)[:, sources] + 0.3 * datasets.noise(500, 4000))


def score_cases() -> Iterator[Race]:
    dense = {
        "bladder": (datasets.bladder, 100),
        "500,000 × 50": (lambda: datasets.factors(500_000, 50).astype(float), None),
        "1,000 × 8,000": (lambda: datasets.factors(1000, 8000), None),
    }
    for name, (load, goal) in dense.items():
        table = cache(load)
        yield Race(
            f"C², {name}",
            "`np.corrcoef`, squared and summed",
            lambda table=table: cs.redundancy(table()),
            lambda table=table: squared_and_summed(table()),
            same_scores,
            goal,
            prepare=table,
        )
    news, calls = (
        cache(datasets.newsgroups),
        cache(lambda: datasets.genotypes("snps_t1d")[:, :2000]),
    )

    def same_sparse_scores(ours: cs.Redundancy, theirs: np.ndarray) -> str:
        np.testing.assert_allclose(ours.c2[::_STRIDE], theirs, rtol=1e-9)
        peak = allocated(lambda: cs.redundancy(news()))
        return f"we allocate {peak / 1e6:.0f} MB; the peer scored 1 column in {_STRIDE}, scaled"

    yield Race(
        "C², newsgroups",
        "a blocked SciPy product",
        lambda: cs.redundancy(news()),
        lambda: blocked_sparse_c2(news()),
        same_sparse_scores,
        2,
        _STRIDE,
        news,
    )

    def same_gappy_scores(ours: cs.Redundancy, theirs: np.ndarray) -> None:
        long_enough = np.isfinite(calls()).sum(axis=0) >= 30
        np.testing.assert_allclose(np.nan_to_num(ours.c2)[long_enough], theirs[long_enough], 1e-9)

    yield Race(
        "C², 2,000 columns of snps_t1d (13% gaps)",
        "`DataFrame.corr`, squared and summed",
        lambda: cs.redundancy(calls(), min_overlap=30),
        lambda: (pd.DataFrame(calls()).corr(min_periods=30) ** 2).sum().to_numpy(),
        same_gappy_scores,
        prepare=calls,
    )


def selection_cases() -> Iterator[Race]:
    frames = {
        "57 × 4,000 of bladder": lambda: named(datasets.bladder()[:, :4000]),
        "500 × 4,000": clustered,
    }
    for name, load in frames.items():
        frame = cache(load)

        def same_in_table_order(ours: Any, theirs: list[str], frame: Any = frame) -> str:
            first = cs.DropCorrelated(prefer="first").fit(frame())
            same_selection(first.get_feature_names_out(), theirs)
            return f'keeps {ours.support_.sum():,}; `prefer="first"` keeps the same {len(theirs):,}'

        yield Race(
            f"`DropCorrelated`, {name}",
            "feature-engine",
            lambda frame=frame: cs.DropCorrelated().fit(frame()),
            lambda frame=frame: drop_with_feature_engine(frame()),
            same_in_table_order,
            100,
            prepare=frame,
        )
    genes = cache(lambda: named(datasets.bladder()[:, :12_000]))
    yield Race(
        "`DropCorrelated`, 57 × 12,000 of bladder",
        "`np.corrcoef` and a loop",
        lambda: cs.DropCorrelated().fit(genes()).get_support(indices=True),
        lambda: drop_by_hand(genes()),
        same_selection,
        prepare=genes,
    )
    both = cache(lambda: datasets.factors(200, 51_000).astype(float))
    for count in (1, 1000):
        yield Race(
            f"`SelectByCorrelation`, 200 × 50,000, {count:,} target{'s' * (count > 1)}",
            "a NumPy product and `argpartition`",
            lambda count=count: np.sort(
                cs.SelectByCorrelation().fit(both()[:, 1000:], both()[:, :count]).selected_
            ),
            lambda count=count: select_by_hand(both()[:, 1000:], both()[:, :count], 10),
            same_selection,
            prepare=both,
        )


def cases() -> Iterator[Race]:
    yield from score_cases()
    yield from selection_cases()
