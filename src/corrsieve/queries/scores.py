"""`redundancy` and `effective_columns`."""

import logging
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, overload

import numpy as np

from corrsieve.engine.job import Method
from corrsieve.engine.parts import Part
from corrsieve.engine.sums.summing import sum_squares
from corrsieve.engine.sums.work import Measure
from corrsieve.errors import InputError
from corrsieve.files import as_table
from corrsieve.queries.redundancy import Redundancy
from corrsieve.queries.request import make_job
from corrsieve.tables import Table
from corrsieve.tables.views import ColumnsOf, Transposed


def redundancy(
    data: Any,
    *,
    method: Method = "pearson",
    adjusted: bool = False,
    min_overlap: int | None = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    max_memory: int | str | None = None,
    progress: bool | None = None,
    client: Any = None,
) -> Redundancy:
    """Score each column by C², the sum of its r² with all columns, itself included.

    Parameters
    ----------
    data : array, data frame, sparse matrix, AnnData, Zarr array or path
        Rows are observations and columns are variables. It is never changed.
    method : {"pearson", "spearman", "cosine"}, default="pearson"
    adjusted : bool, default=False
        Take off what chance alone adds: each r² becomes ((n - 1)·r² - 1) / (n - 2), with n the
        rows of its pair. C² is still at least 1.
    min_overlap : int, optional
        A pair that shares fewer rows adds nothing. By default half the rows, from 3 to 30.
    sample_weight : array-like of shape (n_rows,), optional
        Weights of the rows in r, where a weight of 2 is a row repeated. Not for Spearman.
    n_jobs, max_memory, progress, client
        As in `top_pairs`.

    Returns
    -------
    Redundancy

    Examples
    --------
    >>> scores = redundancy([[1, 10, 1], [1, 10, -1], [-1, -10, 1], [-1, -10, -1]])
    >>> scores.c2.round(6), scores.weights.round(6), round(scores.effective_columns, 6)
    (array([2., 2., 1.]), array([0.5, 0.5, 1. ]), 1.8)
    """
    table, roots = as_table(data), None
    if not isinstance(adjusted, bool | np.bool_):
        raise InputError(f"adjusted must be True or False, not {adjusted!r}")
    if sample_weight is not None:
        if method == "spearman":
            raise InputError("sample_weight goes with method 'pearson' or 'cosine', not 'spearman'")
        table, roots = _weighted_rows(table, sample_weight)
    job = make_job(table.n_rows, method, min_overlap, 1, n_jobs, max_memory)
    require_numbers(table)
    sums = sum_squares(Part.of(table), Measure(job, bool(adjusted), roots), client, progress)
    scored = sums.verdicts == 0

    def spread(values: np.ndarray, otherwise: Any, which: Any = scored) -> np.ndarray:
        whole = np.full(table.width, otherwise)
        whole[table.positions[which]] = values[which]
        return whole

    return Redundancy(
        spread(sums.c2, np.nan),
        spread(sums.floor, np.nan),
        spread(sums.copies, 0),
        spread(table.positions[sums.first], np.arange(table.width)),
        table.names,
        table.n_rows,
        method,
        bool(adjusted),
        spread(sums.distinct, np.nan),
        spread(sums.verdicts, np.int8(0), ~scored),
        table.skipped,
    )


@overload
def effective_columns(data: Any, groups: None = None, **options: Any) -> float: ...


@overload
def effective_columns(data: Any, groups: Mapping[Any, Any], **options: Any) -> dict[Any, float]: ...


def effective_columns(data: Any, groups: Mapping[Any, Any] | None = None, **options: Any) -> Any:
    """How many independent columns a table is worth, or each group of its columns.

    That is the number of columns over their mean C², with C² taken within the group. It cannot
    exceed the number of rows less one unless `adjusted=True`; a notice says when that matters.

    Parameters
    ----------
    data : like that of `redundancy`
    groups : mapping, optional
        A label -> the names, positions or patterns (such as ``"BILL_*"``) of its columns.
    **options
        Those of `redundancy`.

    Returns
    -------
    float, or dict of floats by label if there are `groups`

    Examples
    --------
    >>> data = [[1, 10, 1], [1, 10, -1], [-1, -10, 1], [-1, -10, -1], [0, 0, 0]]
    >>> found = effective_columns(data, {"copies": [0, 1], "unrelated": [0, 2]})
    >>> {label: round(value, 6) for label, value in found.items()}
    {'copies': 1.0, 'unrelated': 2.0}
    """
    scores = score_groups(as_table(data), {None: None} if groups is None else groups, **options)
    for caveat in {each.caveat for each in scores.values()} - {None}:
        logging.getLogger("corrsieve").warning("%s: pass adjusted=True", caveat)
    found = {label: each.effective_columns for label, each in scores.items()}
    return found[None] if groups is None else found


def score_groups(table: Table, groups: Mapping[Any, Any], **options: Any) -> dict[Any, Redundancy]:
    """The scores within each group. A group of None is the whole table."""
    if not isinstance(groups, Mapping):
        raise InputError(f"groups must map labels to columns, not be a {type(groups).__name__}")
    tables = {
        label: table if columns is None else table.select(locate(table, columns))
        for label, columns in groups.items()
    }
    for label, group in tables.items():
        if group is not table and not len(group.positions):
            raise InputError(f"the group {label!r} has no numeric column")
    return {label: redundancy(group, **options) for label, group in tables.items()}


def require_numbers(table: Table) -> None:
    if not len(table.positions):
        raise InputError(f"the table has no numeric column among its {table.width:,}")


def locate(table: Table, columns: Iterable[Hashable] | Hashable) -> np.ndarray:
    """The positions of columns given by name or pattern, or by a position that is no one's name."""
    alone = isinstance(columns, str) or not isinstance(columns, Iterable)
    names: list[Any] = []
    positions = []
    for column in [columns] if alone else columns:  # type: ignore[union-attr]
        if not isinstance(column, Integral) or (table.names is not None and column in table.names):
            names.append(column)
        elif isinstance(column, bool) or not 0 <= int(column) < table.width:
            raise InputError(f"{column} is not a position among {table.width:,} columns")
        else:
            positions.append(int(column))
    return np.union1d(table.find(names), np.array(positions, np.intp))


def _weighted_rows(table: Table, sample_weight: Any) -> tuple[Table, np.ndarray]:
    """The rows that have a weight, and the roots of those weights scaled to a mean of 1."""
    try:
        weights = np.asarray(sample_weight, np.float64)
    except (TypeError, ValueError):
        raise InputError("sample_weight must be numbers") from None
    if weights.shape != (table.n_rows,):
        raise InputError(f"sample_weight must have shape ({table.n_rows},), not {weights.shape}")
    if not (np.isfinite(weights).all() and weights.min(initial=0) >= 0 and weights.any()):
        raise InputError("sample_weight must be finite, not negative, and not all zero")
    rows = np.flatnonzero(weights)
    if len(rows) < table.n_rows:
        if table.is_stored:
            values: Any = Transposed(ColumnsOf(Transposed(table.values), rows))
        else:
            values = table.values[rows]
        exact = {column: whole[rows] for column, whole in table.large_integers.items()}
        table = replace(table, values=values, large_integers=exact, row_labels=None)
    weights = weights[rows] / weights.max()
    return table, np.sqrt(weights / weights.mean())
