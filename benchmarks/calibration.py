"""Are the p-values true? Prints the tables of docs/significance.md, in a few CPU minutes."""

import argparse
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

import corrsieve as cs
from benchmarks import datasets
from corrsieve.measures.methods import METHODS

Draw = Callable[[np.random.Generator], np.ndarray]

ROWS, COLUMNS, PLANTED, LEVEL = 300, 200, 50, 0.05
# With gaps, the least p-value need not belong to the largest |r|.
CANDIDATES = 30
TESTS = "t", "tails"


@cache
def counts(normalised: bool) -> sparse.csc_array:
    table = datasets.pbmc(min_cells=20).astype(np.float64)
    if normalised:
        table = (table * (1e4 / table.sum(axis=1))[:, None]).log1p()
    return sparse.csc_array(table)


def shuffled(load: Callable[[], Any], most_rows: int) -> Draw:
    """Random columns of a real table, each in an order of its own."""

    def draw(rng: np.random.Generator) -> np.ndarray:
        table = load()
        table = table[:, rng.choice(table.shape[1], COLUMNS, replace=False)]
        table = table.toarray() if sparse.issparse(table) else table
        return rng.permuted(table, axis=0)[:most_rows]

    return draw


TABLES: dict[str, Draw] = {
    "pbmc counts": shuffled(lambda: counts(False), 600),
    "pbmc, log-normalised": shuffled(lambda: counts(True), 600),
    "bladder": shuffled(cache(datasets.bladder), 57),
    "Student's t, 3 degrees": lambda rng: rng.standard_t(3, (ROWS, COLUMNS)),
    "0/1, with 2% ones": lambda rng: 1.0 * (rng.random((ROWS, COLUMNS)) < 0.02),
    "Normal": lambda rng: rng.standard_normal((ROWS, COLUMNS)),
}


def variant(name: str, table: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, dict]:
    if name == "30% gaps":
        return np.where(rng.random(table.shape) < 0.3, np.nan, table), {}
    if name == "5 covariates":
        return table, {"control": rng.standard_normal((len(table), 5))}
    if name == "weights":
        return table, {"sample_weight": rng.exponential(size=len(table))}
    return table, {"method": name, "sign": "both"}


def false_alarms(repeats: int) -> Iterator[list[str]]:
    """The share of tables of independent columns that have a `p_adjusted` below the level."""
    variants = [*METHODS, "30% gaps", "5 covariates", "weights"]
    yield ["Table", *variants]
    for title, draw in TABLES.items():
        rng, alarms = np.random.default_rng(0), np.zeros((len(variants), len(TESTS)))
        for _ in range(repeats):
            table = draw(rng)
            for row, name in zip(alarms, variants, strict=True):
                data, options = variant(name, table, rng)
                # Tails only raise p-values, so they give no alarm where the t test gives none.
                found = cs.top_pairs(data, CANDIDATES, test="t", n_jobs=1, **options)
                if found.p_adjusted.min() < LEVEL:
                    level = LEVEL / found.stats["pairs"]
                    row += 1, len(cs.significant_pairs(data, max_p=level, n_jobs=1, **options)) > 0
        yield [title, *(f"{t:.0%} → {tails:.0%}" for t, tails in alarms / repeats)]


def discoveries(repeats: int) -> Iterator[list[str]]:
    """Each of the first columns copies another's value in a share of the rows."""
    yield ["Table", "Rows copied", "False discoveries", "Planted pairs found"]
    for title, draw in TABLES.items():
        rng, shares = np.random.default_rng(1), np.zeros((2, len(TESTS)))
        for _ in range(repeats):
            table = draw(rng)
            copied = min(4.5 / len(table) ** 0.5, 1)
            originals = table[:, PLANTED : 2 * PLANTED]
            fresh = rng.permuted(originals, axis=0)
            table[:, :PLANTED] = np.where(rng.random(fresh.shape) < copied, originals, fresh)
            for at, test in enumerate(TESTS):
                found = cs.significant_pairs(table, LEVEL, test=test, n_jobs=1)
                true = np.count_nonzero(
                    (found.left < PLANTED) & (found.right == found.left + PLANTED)
                )
                shares[:, at] += (len(found) - true) / max(len(found), 1), true / PLANTED
        yield [title, f"{copied:.0%}", *(f"{t:.1%} → {tails:.1%}" for t, tails in shares / repeats)]


def show(rows: Iterator[list[str]]) -> None:
    header = next(rows)
    print(f"\n| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.calibration", description=__doc__)
    parser.add_argument("--repeats", type=int, default=100, help="tables for each cell")
    repeats = parser.parse_args().repeats
    print('Each cell has test="t", and then test="tails".')
    show(false_alarms(repeats))
    show(discoveries(repeats))


if __name__ == "__main__":
    main()
