"""Covariates, the robust methods, and differences between groups."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
import pandas as pd

import corrsieve as cs
from benchmarks import datasets
from benchmarks.agreement import same_pairs
from benchmarks.harness import Race
from benchmarks.peers import BLOCK, Found, blocked_top, top_of_matrix, unit_columns

K = 100
bladder = cache(datasets.bladder)


@cache
def samples() -> pd.DataFrame:
    return pd.read_csv(datasets.FOLDER / "bladder.rows.csv", dtype="category")


def is_cancer() -> np.ndarray:
    return (samples()["cancer"] == "Cancer").to_numpy()


def top_residuals(table: np.ndarray, covariates: pd.DataFrame) -> Found:
    design = pd.get_dummies(covariates).to_numpy(np.float64)
    directions, sizes, _ = np.linalg.svd(design, full_matrices=False)
    basis = directions[:, sizes > 1e-9]
    return blocked_top(table - basis @ (basis.T @ table), K, centre=False)


def top_biweights(table: np.ndarray) -> Found:
    offsets = table - np.median(table, axis=0)
    reach = 9 * np.median(np.abs(offsets), axis=0)
    return blocked_top(offsets * np.maximum(1 - (offsets / reach) ** 2, 0) ** 2, K, centre=False)


def top_signs(table: np.ndarray) -> Found:
    first, second = np.triu_indices(len(table), 1)
    return blocked_top(np.sign(table[first] - table[second]), K, centre=False)


def top_fisher(table: np.ndarray, rows: np.ndarray, by_tanh: bool) -> np.ndarray:
    """The largest |z|, from two products a tile. Comparing tanh of the differences is quicker."""
    groups = unit_columns(table[rows]), unit_columns(table[~rows])
    kept, bar = np.empty(0, np.float32), 0.0
    for top in range(0, table.shape[1], BLOCK):
        for start in range(top, table.shape[1], BLOCK):
            tiles = [each[top : top + BLOCK] @ each[start : start + BLOCK].T for each in groups]
            tiles = [np.triu(tile, 1) for tile in tiles] if top == start else tiles
            tiles = tiles if by_tanh else [np.arctanh(tile, out=tile) for tile in tiles]
            gaps = np.abs(tiles[0] - tiles[1])
            if by_tanh:
                gaps /= np.subtract(1, np.multiply(*tiles, out=tiles[0]), out=tiles[0])
            if gaps.max() > bar:
                kept = np.concatenate([kept, gaps[gaps > bar]])
                kept = np.partition(kept, -K)[-K:]
                bar = kept[0]
    kept = np.sort(np.arctanh(kept) if by_tanh else kept)[::-1]
    return kept / np.sqrt(1 / (rows.sum() - 3) + 1 / ((~rows).sum() - 3))


def same_z(ours: cs.DifferentialPairs, theirs: np.ndarray) -> None:
    np.testing.assert_allclose(np.abs(ours.z), theirs, rtol=1e-3)


def kendall_race(name: str, table: Callable[[], np.ndarray], goal: float | None) -> Race:
    table, few = cache(table), 100

    def compare(ours: cs.Pairs, theirs: Found) -> None:
        same_pairs(cs.top_pairs(table()[:, :few], K, method="kendall"), theirs)
        for left, right, r in ours[:: K // 10]:
            pair = pd.DataFrame(table()[:, [left, right]])
            assert abs(pair.corr("kendall").iloc[0, 1] - r) < 1e-12

    def with_pandas() -> Found:
        matrix = pd.DataFrame(table()[:, :few]).corr("kendall").to_numpy()
        return top_of_matrix(matrix.copy(), K)

    return Race(
        f"Top 100, Kendall, 1,000 × 2,000, {name}",
        f"pandas, scaled from {few} columns",
        lambda: cs.top_pairs(table(), K, method="kendall"),
        with_pandas,
        compare,
        goal,
        peer_scale=2000 * 1999 / (few * (few - 1)),
        prepare=table,
    )


def cases() -> Iterator[Race]:
    yield Race(
        "Top 100, bladder, less batch and status",
        "NumPy, then `blocked_top`",
        lambda: cs.top_pairs(bladder(), K, control=samples()[["batch", "cancer"]]),
        lambda: top_residuals(bladder(), samples()[["batch", "cancer"]]),
        same_pairs,
        8,
        prepare=bladder,
    )
    yield Race(
        "Top 100, bicor, bladder",
        "NumPy, then `blocked_top`",
        lambda: cs.top_pairs(bladder(), K, method="bicor"),
        lambda: top_biweights(bladder()),
        same_pairs,
        8,
        prepare=bladder,
    )
    for by_tanh, peer in enumerate(["two blocked products and `arctanh`", "the same, without it"]):
        yield Race(
            "Top 100 by Fisher's z, bladder's cancer against the rest",
            peer,
            lambda: cs.differential_pairs(bladder(), is_cancer(), K),
            lambda by_tanh=by_tanh: top_fisher(bladder(), is_cancer(), bool(by_tanh)),
            same_z,
            5,
            prepare=bladder,
        )
    yield Race(
        "Top 100, Kendall, bladder",
        "`blocked_top` of signs",
        lambda: cs.top_pairs(bladder(), K, method="kendall"),
        lambda: top_signs(bladder()),
        same_pairs,
        10,
        prepare=bladder,
    )
    yield kendall_race("20 factors", lambda: datasets.factors(1000, 2000), 1000)
    yield kendall_race("noise", lambda: datasets.noise(1000, 2000), 1000)
