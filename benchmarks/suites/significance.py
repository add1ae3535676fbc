"""Significant pairs, and what p-values cost."""

import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import special

import corrsieve as cs
from benchmarks import datasets
from benchmarks.harness import Figure, Race, format_seconds
from benchmarks.peers import BLOCK, unit_columns

FDR = 0.05


@cache
def study() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """2,000 genes, half of which follow one of 20,000 SNPs, and 10 covariates, on 500 people."""
    rng, covariates = np.random.default_rng(0), datasets.noise(500, 10, seed=1)
    snps = rng.binomial(2, rng.uniform(0.05, 0.5, 20_000), (500, 20_000)).astype(np.int8)
    genes = datasets.noise(500, 2000, seed=2) + covariates @ datasets.noise(10, 2000, seed=3) / 3
    genes[:, :1000] += snps[:, ::20] / np.float32(2)
    return genes, snps, covariates


def eqtls(test: str) -> cs.Pairs:
    genes, snps, covariates = study()
    return cs.significant_pairs(genes, FDR, against=snps, control=covariates, test=test)


def eqtls_by_hand() -> np.ndarray:
    """The accepted |r|. It takes on trust that the rule accepts no p-value above 1e-4."""
    *tables, covariates = study()
    basis = np.linalg.qr(covariates - covariates.mean(axis=0))[0]
    genes, snps = (unit_columns(table - basis @ (basis.T @ table)) for table in tables)
    half = (len(basis) - basis.shape[1] - 2) / 2
    bar, kept = np.float32(special.betainccinv(0.5, half, 1e-4) ** 0.5), []
    for start in range(0, len(snps), BLOCK):
        tile = snps[start : start + BLOCK] @ genes.T
        kept.append(tile[np.abs(tile, out=tile) >= bar])
    r = np.sort(np.concatenate(kept).astype(np.float64))[::-1]
    rates = (
        special.betainc(half, 0.5, 1 - r * r) * len(genes) * len(snps) / np.arange(1, len(r) + 1)
    )
    return r[: np.flatnonzero(rates <= FDR).max() + 1]


def same_eqtls(ours: cs.Pairs, theirs: np.ndarray) -> str:
    if ours.test == "t":
        np.testing.assert_allclose(np.abs(ours.r), theirs, atol=1e-5)
    assert 0.9 * len(theirs) < len(ours) <= len(theirs)
    return f"{len(ours):,} pairs, with slopes"


def same_pairs(ours: cs.Pairs, theirs: cs.Pairs) -> None:
    np.testing.assert_array_equal(ours.right, theirs.right)


def reading(table: Callable[[], Any]) -> str:
    found = cs.top_pairs(table(), 1_000_000)
    began = time.perf_counter()
    found.p_value  # noqa: B018
    return format_seconds(time.perf_counter() - began)


def cases() -> Iterator[Race | Figure]:
    for test in "t", "tails":
        job = f"20,000 SNPs × 2,000 genes, 10 covariates, FDR 5%, test {test}"
        ours = partial(eqtls, test)
        yield Race(job, "float32 NumPy", ours, eqtls_by_hand, same_eqtls, 3, prepare=study)
    bladder, pbmc = cache(datasets.bladder), cache(datasets.pbmc)
    gappy = cache(lambda: datasets.with_holes(datasets.factors(200, 5000), 0.05))
    for name, table in ("bladder", bladder), ("pbmc", pbmc), ("200 × 5,000 with gaps", gappy):
        yield Figure(f"A million p-values, {name}", partial(reading, table))
    wide, tall = cache(lambda: datasets.factors(500, 10_000)), cache(datasets.fashion_mnist)
    for job, search, table in [
        ("Top 100 of bladder", partial(cs.top_pairs, k=100), bladder),
        ("10 neighbours of 500 × 10,000", partial(cs.neighbors, k=10), wide),
        ("10 neighbours of Fashion-MNIST's pixels", partial(cs.neighbors, k=10), tall),
    ]:
        ours, theirs = (partial(_on, table, search, test) for test in ("tails", "t"))
        job += ", p-values never read"
        yield Race(job, '`test="t"`', ours, theirs, same_pairs, 0.9, prepare=table)


def _on(table: Callable[[], Any], search: Callable[..., cs.Pairs], test: str) -> cs.Pairs:
    return search(table(), test=test)
