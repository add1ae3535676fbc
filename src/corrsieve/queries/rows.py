"""The rows of two tables, brought into line."""

from typing import Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.tables import Table


def _has_default_labels(index: Any) -> bool:
    """Whether a pandas index has the numbers of the default one, in any order."""
    return index.dtype.kind in "iu" and np.array_equal(np.sort(index), np.arange(len(index)))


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
