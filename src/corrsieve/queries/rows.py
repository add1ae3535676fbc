"""The rows of two tables, brought into line."""

import logging
from typing import Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.files.meaning.observations import with_rows
from corrsieve.files.meaning.people import find_people, matching_note
from corrsieve.tables import Table


def _has_default_labels(index: Any) -> bool:
    """Whether a pandas index has the numbers of the default one, in any order."""
    return index.dtype.kind in "iu" and np.array_equal(np.sort(index), np.arange(len(index)))


def rows_by_id(data: Table, other: Table) -> np.ndarray | None:
    """As `find_people`, and says how many are left out."""
    rows = None if data is other else find_people(data, other)
    if rows is not None and (rows.min() < 0 or len(rows) != other.n_rows):
        logging.getLogger("corrsieve").warning("%s", matching_note(rows, other))
    return rows


def in_line(tables: list[Table], indexed: bool, among: Any) -> tuple[list[Table], Any]:
    """The tables on the first one's rows, and the mask `among` less the rows that one lacks."""
    if (rows := rows_by_id(tables[0], tables[-1])) is None:
        match_rows(tables[0], tables[-1], indexed)
        return tables, among
    if rows.min() < 0:
        among = (rows >= 0) & (True if among is None else among)
    return [tables[0], with_rows(tables[1], rows.clip(0))], among


def match_rows(data: Table, against: Table, indexed: bool) -> None:
    if data.n_rows != against.n_rows:
        raise InputError(
            f"`against` must have the same rows as the table, but it has {against.n_rows:,} "
            f"and the table has {data.n_rows:,}"
        )
    labels: Any = data.row_labels
    others: Any = against.row_labels
    if labels is others:
        return
    if labels is None or others is None:
        if not (indexed and _has_default_labels(others if labels is None else labels)):
            return
        default = range(data.n_rows)
        labels, others = (default, others) if labels is None else (labels, default)
    elif indexed and labels.equals(others):
        return
    for row, (own, other) in enumerate(zip(labels, others, strict=True)):
        if str(own) != str(other):
            raise InputError(
                f"`against` has other row labels: row {row:,} is {other!r} there and {own!r} in "
                "the table. Rows are matched by position, so put them in the same order first"
            )
