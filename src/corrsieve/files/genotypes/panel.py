"""What every genotype format holds."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, repeat
from typing import Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.tables.genotypes.loci import Loci
from corrsieve.tables.genotypes.matrix import Genotypes
from corrsieve.tables.genotypes.names import Names
from corrsieve.tables.table import Table

NO_ID = "."
BATCH = 1 << 15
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
    known: tuple[Names, Loci] | None = None,
) -> Panel:
    """`known` is what `ids_and_loci` gives, where there was a quicker way to it."""
    if known is not None and f"\n{NO_ID}\n" in f"\n{known[0].text}":
        known = None
    names, loci = known or ids_and_loci(_batches(variants(EVERY)))
    if not people:
        raise InputError("it lists no genotypes of anyone")
    labels = [person[1] for person in people]
    if len(set(labels)) < len(labels):
        labels = [f"{person[0]}_{person[1]}" for person in people]
    every = np.arange(len(names))
    matrix = Genotypes(calls, len(people), every)
    placed = None if loci.chromosomes == ("0",) else loci
    table = Table(matrix, every, len(names), names, {}, labels, {}, tuple(notes), placed)
    return Panel(table, people, variants)


def ids_and_loci(batches: Iterable[Sequence[Any]]) -> tuple[Names, Loci]:
    """From batches of chromosomes, ids and positions."""
    parts = [(Names.batch(ids), Loci.of(labels, bases)) for labels, ids, bases in batches]
    if not parts:
        raise InputError("it lists no variants")
    return Names.of([part[0] for part in parts]), Loci.join([part[1] for part in parts])


def _batches(variants: Iterable[Variant]) -> Iterator[list[Any]]:
    fields = (
        (label, f"{label}:{base}:{second}:{first}" if name == NO_ID else name, base)
        for label, name, _, base, first, second in variants
    )
    while batch := [*islice(fields, BATCH)]:
        yield [*zip(*batch, strict=True)]


def multiallelic_note(count: int) -> list[str]:
    return [f"at {count:,} multi-allelic sites, all alternative alleles count as one"] * (count > 0)
