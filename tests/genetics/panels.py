"""Small genotype panels with linkage, as arrays, tables and files."""

import numpy as np

from corrsieve.tables import Table
from corrsieve.tables.genotypes.matrix import Genotypes


def genotypes(n_people, width, gaps=0.0, seed=0):
    """Each column copies most of the one before. Some are exact copies, turned round or rare."""
    rng = np.random.default_rng(seed)
    calls = np.empty((n_people, width))
    for column in range(width):
        fresh = rng.binomial(2, rng.uniform(0.02, 0.98), n_people)
        changed = rng.random(n_people) < (rng.choice([0, 0.05, 0.3, 1]) if column else 1)
        calls[:, column] = np.where(changed, fresh, calls[:, column - 1])
    calls[:, ::7] = 2 - calls[:, ::7]
    calls[rng.random(calls.shape) < gaps * rng.choice([0, 1, 1, 8], width)] = np.nan
    return calls


def bed_bytes(calls):
    """The format's definition: 2 is 00, a gap 01, 1 is 10 and 0 is 11, from the lowest bits up."""
    codes = np.select([calls == 2, calls == 1, calls == 0], [0, 2, 3], 1).T
    codes = np.pad(codes, [(0, 0), (0, -len(calls) % 4)]).reshape(len(codes), -1, 4)
    return (codes @ [1, 4, 16, 64]).astype(np.uint8)


def packed(calls):
    return Table.of(Genotypes(bed_bytes(calls), len(calls), np.arange(calls.shape[1])))


def loci(width, shuffled=False, seed=0):
    """Three chromosomes, with a variant about every 1,000 bases."""
    rng = np.random.default_rng(seed)
    chromosomes = 1 + np.arange(width) * 3 // width
    positions = 500 * rng.integers(1, 4, width).cumsum()
    positions -= positions[np.searchsorted(chromosomes, chromosomes)] - 1
    order = rng.permutation(width) if shuffled else np.arange(width)
    return chromosomes[order], positions[order]


def within(places, bases):
    chromosomes, positions = places
    return (chromosomes[:, None] == chromosomes) & (abs(positions[:, None] - positions) <= bases)


def write_bed(path, calls, places=None):
    chromosomes, positions = places or loci(calls.shape[1])
    path.write_bytes(b"l\x1b\x01" + bed_bytes(calls).tobytes())
    lines = enumerate(zip(chromosomes, positions, strict=True))
    path.with_suffix(".bim").write_text(
        "".join(f"{c}\ts{i}\t0\t{p}\tA\tG\n" for i, (c, p) in lines)
    )
    path.with_suffix(".fam").write_text("".join(f"f{i} p{i} 0 0 1 -9\n" for i in range(len(calls))))
    return path


def matrix_of(calls, min_overlap=3):
    """As `scores.brute.matrix_of`, by products of whole numbers."""
    present, x = (calls == calls) * 1.0, np.nan_to_num(calls)
    n, sums, squares = present.T @ present, x.T @ present, (x * x).T @ present
    spreads = n * squares - sums**2
    with np.errstate(invalid="ignore"):
        r = (n * (x.T @ x) - sums * sums.T) / np.sqrt(spreads * spreads.T)
    r[(n < min_overlap) & ~np.eye(len(r), dtype=bool)] = np.nan
    return r, n
