"""The loci that a caller gives, and which of them lie on the same chromosome."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.tables import Table
from corrsieve.tables.genotypes.loci import Loci

# PLINK 1 numbers these human chromosomes.
_NUMBERED = {"X": "23", "Y": "24", "XY": "25", "MT": "26"}


def loci_of(given: Any, table: Table) -> Loci:
    """From a file, a data frame or mapping, or the two sequences (chromosomes, positions)."""
    from corrsieve.files.genotypes.annotation import places_by_name, read_loci

    if isinstance(given, str | os.PathLike):
        return read_loci(given, table)
    names, chromosomes, positions = _fields(given)
    loci = given if isinstance(given, Loci) else Loci.of(chromosomes, positions)
    if names is not None and table.names is not None:
        facts = list(zip(loci.codes.tolist(), loci.bases.tolist(), strict=True))
        try:
            return loci.at(places_by_name(table, list(names), facts))
        except InputError as error:
            raise InputError(f"loci: {error}") from None
    if len(loci.codes) == table.width:
        return loci
    if len(loci.codes) != len(table.positions):
        raise InputError(f"got {len(loci.codes):,} loci for {table.width:,} columns")
    places = np.full(table.width, -1)
    places[table.positions] = np.arange(len(table.positions))
    return loci.at(places)


def _fields(given: Any) -> tuple[Any, Any, Any]:
    """The names, if there are any, the chromosomes and the positions."""
    from corrsieve.files.genotypes.annotation import titled

    if isinstance(given, Loci):
        return None, None, None
    if isinstance(given, tuple | list) and len(given) == 2 and not np.isscalar(given[1]):
        return None, given[0], given[1]
    titles = list(given if isinstance(given, Mapping) else getattr(given, "columns", []))
    places = [titled(titles, field) for field in ("name", "chromosome", "position")]
    names, chromosomes, positions = (None if at is None else given[titles[at]] for at in places)
    if chromosomes is None or positions is None:
        raise InputError(
            "loci must be a file, a data frame with the columns chromosome and position, "
            "or the two sequences (chromosomes, positions)"
        )
    if hasattr(given, "iloc"):
        chromosomes = chromosomes.to_numpy(object, na_value=None)
        positions = positions.to_numpy(object, na_value=None)
        if names is None and given.index.dtype.kind not in "iu":
            names = given.index
    return names, chromosomes, positions


def chromosome_numbers(tables: Sequence[Table]) -> list[np.ndarray]:
    """For each table's numeric columns, numbers that are equal on the same chromosome.

    Chromosome 0 and negative positions are PLINK's ways to leave a variant unplaced, so each such
    column gets a number of its own.
    """
    sides = [(table.loci, table.positions) for table in tables if table.loci is not None]
    labels = [[*map(_plain, loci.chromosomes)] for loci, _ in sides]
    for own, other in (labels[0], labels[-1]), (labels[-1], labels[0]):
        for name, number in _NUMBERED.items():
            if name in own and number in other and name not in other and number not in own:
                own[own.index(name)] = number
    if len(sides) == 2 and set(labels[0]).isdisjoint(labels[1]):
        first, second = (", ".join(loci.chromosomes[:3]) for loci, _ in sides)
        raise InputError(f"the tables share no chromosome: one has {first} and the other {second}")
    known = {label: at for at, label in enumerate(dict.fromkeys(["0", *labels[0], *labels[-1]]))}
    numbers, count = [], len(known)
    for (loci, positions), own in zip(sides, labels, strict=True):
        found = np.array([known[label] for label in own], np.int64)[loci.codes[positions]]
        alone = np.flatnonzero((found == 0) | (loci.bases[positions] < 0))
        found[alone] = count + np.arange(len(alone))
        numbers.append(found)
        count += len(alone)
    return numbers


def _plain(label: str) -> str:
    label = label.upper().removeprefix("CHR")
    return "MT" if label == "M" else str(int(label)) if label.isdecimal() else label
