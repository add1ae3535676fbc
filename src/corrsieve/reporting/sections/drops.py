"""The columns that go at one threshold, the closest repeats first."""

import numpy as np

from corrsieve.queries.selecting.selection import Selection
from corrsieve.reporting.summary import Column, Dropped
from corrsieve.tables import Table

_MOST_LISTED = 50


def closest(table: Table, selection: Selection) -> list[Dropped]:
    fields = (field[:_MOST_LISTED].tolist() for field in _in_order(selection))
    return [
        Dropped(Column.of(table, position), Column.of(table, partner), r)
        for position, partner, r in zip(*fields, strict=True)
        if partner >= 0
    ]


def all_of(selection: Selection) -> list[list[float]]:
    """As `Index.drops` has them. r is cut short and not rounded, so that only a copy has 1."""
    dropped, partners, r = _in_order(selection)
    short = np.trunc(np.nan_to_num(r) * (1e4 + 1e-8)) / 1e4
    return [dropped.tolist(), partners.tolist(), short.tolist()]


def _in_order(selection: Selection) -> list[np.ndarray]:
    order = np.argsort(-np.abs(selection.r).round(12), kind="stable")
    return [field[order] for field in (selection.dropped, selection.partner, selection.r)]
