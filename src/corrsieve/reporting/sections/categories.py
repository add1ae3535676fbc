"""The closest partner of each text column."""

from typing import Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.queries.categories import with_categories
from corrsieve.queries.searching.searches import neighbors
from corrsieve.reporting.summary import Association, Categories, Column
from corrsieve.tables import Table

_MOST_LISTED, _CLOSE = 200, 0.9
_RESOURCES = ("min_overlap", "n_jobs", "max_memory", "progress", "client")


def categories_of(holder: Any, table: Table, options: dict[str, Any]) -> Categories | None:
    """`holder` is the frame or file that has the text of `table`."""
    adjusts = any(options.get(name) is not None for name in ("control", "sample_weight"))
    if adjusts or options.get("window") not in (None, "all"):
        return None
    try:
        table = with_categories(holder, table, "mixed")
    except InputError:  # The holder keeps no text.
        return None
    if table.levels is None:
        return None
    own = np.flatnonzero(table.levels)
    options = {name: options[name] for name in _RESOURCES if name in options}
    # One of the two may be the column itself.
    found = neighbors(table.select(own), 2, against=table, method="mixed", window="all", **options)
    found = found[found.left != found.right]
    found = found[np.sort(np.unique(found.left, return_index=True)[1])]
    listed = [
        Association(Column.of(table, left), int(table.levels[left]), Column.of(table, right), r)
        for left, right, r in found[:_MOST_LISTED]
    ]
    return Categories(len(found), _CLOSE, int(np.count_nonzero(found.r >= _CLOSE)), listed)
