"""What every genotype format holds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.tables.genotypes.loci import Loci
from corrsieve.tables.genotypes.matrix import Genotypes
from corrsieve.tables.table import Table

NO_ID = "."
# The fields of a line of a .bim file: chromosome, id, centimorgans, position and the two alleles.
Variant = Sequence[str]
Variants = Callable[[Iterable[Any]], Iterable[Variant]]
EVERY = repeat(True)


@dataclass(frozen=True)
class Panel:
    """`people` are the fields of a .fam file's lines. `variants(mask)` gives those of a .bim's."""

    table: Table
    people: Sequence[Sequence[str]]
    variants: Variants


def panel_of(
    calls: Any,
    people: Sequence[Sequence[str]],
    variants: Variants,
    notes: Sequence[str] = (),
    known: tuple[list[str], Loci] | None = None,
) -> Panel:
    """`known` are the variants' ids and loci, where there was a quicker way to them."""
    names, loci = known or _ids_and_loci(variants(EVERY))
    if not names or not people:
        raise InputError(f"it lists no {'genotypes of anyone' if names else 'variants'}")
    if NO_ID in names:
        names = [
            f"{chromosome}:{position}:{second}:{first}" if name == NO_ID else name
            for chromosome, name, _, position, first, second in variants(EVERY)
        ]
    labels = [person[1] for person in people]
    if len(set(labels)) < len(labels):
        labels = [f"{person[0]}_{person[1]}" for person in people]
    every = np.arange(len(names))
    matrix = Genotypes(calls, len(people), every)
    placed = None if loci.chromosomes == ("0",) else loci
    table = Table(matrix, every, len(names), names, {}, labels, {}, tuple(notes), placed)
    return Panel(table, people, variants)


def _ids_and_loci(variants: Iterable[Variant]) -> tuple[list[str], Loci]:
    names, chromosomes, positions, spelled = [], [], [], dict[str, str]()
    for chromosome, name, _, position, _, _ in variants:
        names.append(name)
        chromosomes.append(spelled.setdefault(chromosome, chromosome))
        positions.append(float(position))
    return names, Loci.of(chromosomes, positions)


def multiallelic_note(count: int) -> list[str]:
    return [f"at {count:,} multi-allelic sites, all alternative alleles count as one"] * (count > 0)
