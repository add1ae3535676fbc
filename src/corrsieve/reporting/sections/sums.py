"""Exact sums and high VIFs, for a table with more rows than columns."""

from typing import Any

import numpy as np

from corrsieve.errors import InputError, TooLargeError
from corrsieve.queries.collinear.dependence import collinearity
from corrsieve.reporting.summary import HIGH_VIF, WIDEST_REGRESSION, Column, Inflation, Sums
from corrsieve.tables import Table

_MOST_EQUATIONS, _MOST_TERMS, _MOST_LISTED = 20, 12, 100
_NOT_FOR_REGRESSIONS = ("min_overlap", "client", "window")


def sums_of(table: Table, options: dict[str, Any], fitted: int) -> Sums | None:
    """`fitted` is the number of rows that the constant and the covariates use up."""
    width, is_local = len(table.positions), options.get("window") not in (None, "all")
    if is_local or not 2 < width <= min(WIDEST_REGRESSION, table.n_rows - fitted - 1):
        return None
    options = {name: options[name] for name in options if name not in _NOT_FOR_REGRESSIONS}
    try:
        found = collinearity(table, **options)
    except (InputError, TooLargeError):  # For the method, the gaps or the memory.
        return None
    if not 0 < found.n_scored < (dimensions := found.n_rows - fitted):
        return None
    # A set of two is a copy, which the overview lists.
    equations = [each for each in found.dependencies if len(each.others) > 1]
    ranking = found.ranking()
    high = ranking[np.isfinite(found.vif[ranking]) & (found.vif[ranking] >= HIGH_VIF)]
    return Sums(
        found.n_rows,
        len(equations),
        [each.equation(_MOST_TERMS) for each in equations[:_MOST_EQUATIONS]],
        int(np.isinf(found.vif).sum()),
        len(high),
        [Inflation(Column.of(table, at), float(found.vif[at])) for at in high[:_MOST_LISTED]],
        dimensions / (dimensions - found.rank + 1),
    )
