"""Genotype panels with real linkage, simulated once by msprime and kept in a cache folder."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

CACHE = Path(os.environ.get("CORRSIEVE_CACHE", Path.home() / ".cache" / "corrsieve-benchmarks"))
_SNPS_PER_CHROMOSOME = 20_000
_BASES_PER_SNP = 500
_LEAST_FREQUENCY = 0.01
_GAP_SHARE = 0.005
_CODES = np.array([0b11, 0b10, 0b00], np.uint8)


def panel(people: int, snps: int, gaps: bool) -> Path:
    """The .bed of a set with 20,000 SNPs on each chromosome, about one in 435 bases."""
    stems = [CACHE / f"panel_{people}x{snps}{ending}" for ending in ("", "_gaps")]
    if not stems[1].with_suffix(".fam").exists():
        _simulate(people, snps, stems)
    return stems[gaps].with_suffix(".bed")


def _simulate(people: int, snps: int, stems: list[Path]) -> None:
    CACHE.mkdir(parents=True, exist_ok=True)
    rng, lines = np.random.default_rng(0), []
    complete, gappy = (stem.with_suffix(".bed") for stem in stems)
    with complete.open("wb") as first, gappy.open("wb") as second:
        first.write(b"l\x1b\x01")
        second.write(b"l\x1b\x01")
        for chromosome in range(1, snps // _SNPS_PER_CHROMOSOME + 1):
            # PLINK takes numbers above 22 for other things than autosomes.
            label = chromosome if snps <= 22 * _SNPS_PER_CHROMOSOME else f"contig{chromosome}"
            for position, counts in _variants(people, chromosome):
                lines.append(f"{label}\trs{len(lines)}\t0\t{position}\tA\tG\n")
                codes = _CODES[counts]
                first.write(_packed(codes))
                codes[rng.integers(people, size=rng.binomial(people, _GAP_SHARE))] = 0b01
                second.write(_packed(codes))
    for stem in stems:
        stem.with_suffix(".bim").write_text("".join(lines))
        stem.with_suffix(".fam").write_text("".join(f"p{i} p{i} 0 0 0 -9\n" for i in range(people)))


def _variants(people: int, seed: int) -> Iterator[tuple[int, np.ndarray]]:
    """The position of each common SNP, and each person's count of its minor allele."""
    import msprime

    trees = msprime.sim_ancestry(
        people,
        sequence_length=_SNPS_PER_CHROMOSOME * _BASES_PER_SNP,
        recombination_rate=1e-8,
        population_size=10_000,
        random_seed=seed,
    )
    trees = msprime.sim_mutations(trees, rate=1.25e-8, model="binary", random_seed=seed)
    found = 0
    for variant in trees.variants(copy=False):
        counts = variant.genotypes[::2] + variant.genotypes[1::2]
        frequency = counts.mean() / 2
        if min(frequency, 1 - frequency) >= _LEAST_FREQUENCY:
            yield int(variant.site.position) + 1, counts if frequency <= 0.5 else 2 - counts
            if (found := found + 1) == _SNPS_PER_CHROMOSOME:
                return
    raise RuntimeError(f"the simulation gave only {found:,} common SNPs")


def _packed(codes: np.ndarray) -> bytes:
    return (codes[::4] | codes[1::4] << 2 | codes[2::4] << 4 | codes[3::4] << 6).tobytes()
