"""The people of a genotype file, matched to the rows of another table by their ids."""

from collections import Counter

import numpy as np

from corrsieve.errors import InputError
from corrsieve.tables.genotypes.matrix import Genotypes
from corrsieve.tables.table import Table


def find_people(first: Table, second: Table) -> np.ndarray | None:
    """For each row of `first`, the row of `second` with its id, or -1.

    Returns None where rows go by position, as they do unless one table is genotypes.
    """
    has_people = any(isinstance(table.values, Genotypes) for table in (first, second))
    if not has_people or first.row_labels is None or second.row_labels is None:
        return None
    own, others = [*map(str, first.row_labels)], [*map(str, second.row_labels)]
    if own == others:
        return None
    homes, counts = {label: row for row, label in enumerate(others)}, Counter(own + others)
    if not (shared := [label for label in own if label in homes]):
        raise InputError(
            f"people are matched by id, and the two tables share none: one starts with {own[0]!r} "
            f"and the other with {others[0]!r}"
        )
    if repeated := [label for label in shared if counts[label] > 2]:
        raise InputError(f"people are matched by id, and {repeated[0]!r} labels several rows")
    return np.array([homes.get(label, -1) for label in own])


def matching_note(rows: np.ndarray, second: Table) -> str:
    matched = int(np.count_nonzero(rows >= 0))
    return (
        f"matched {matched:,} people by id; left out {len(rows) - matched:,} of the first "
        f"table and {second.n_rows - matched:,} of the second"
    )
