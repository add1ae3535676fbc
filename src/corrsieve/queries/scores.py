"""`redundancy` and `effective_columns`."""

import logging
from collections.abc import Mapping
from typing import Any, Unpack, overload

import numpy as np

from corrsieve.engine.sums.summing import Sums, sum_squares
from corrsieve.engine.sums.work import Work
from corrsieve.errors import InputError
from corrsieve.queries.options import Options
from corrsieve.queries.redundancy import Redundancy
from corrsieve.queries.request import Request, read_tables
from corrsieve.queries.windows import default_window, with_loci
from corrsieve.runtime.progress import Progress
from corrsieve.tables import Table


def redundancy(data: Any, *, adjusted: bool = False, **options: Unpack[Options]) -> Redundancy:
    """Score each column by C², the sum of its r² with all columns, itself included.

    Parameters
    ----------
    data : array, data frame, sparse matrix, AnnData, Zarr array or path
        Rows are observations and columns are variables. It is never changed.
    adjusted : bool, default=False
        Take off what chance alone adds: each r² becomes ((n - 1)·r² - 1) / (n - 2), with n the
        rows of its pair. C² is still at least 1.
    method, control, sample_weight, gaps, n_jobs, max_memory, progress, client
        As in `top_pairs`.
    window, loci, min_overlap
        As in `top_pairs`. A pair outside the window, or with too few shared rows, adds nothing.
        A table with loci has a window of 1Mb unless one is given.

    Returns
    -------
    Redundancy

    Examples
    --------
    >>> scores = redundancy([[1, 10, 1], [1, 10, -1], [-1, -10, 1], [-1, -10, -1]])
    >>> scores.c2.round(6), scores.weights.round(6), round(scores.effective_columns, 6)
    (array([2., 2., 1.]), array([0.5, 0.5, 1. ]), 1.8)
    """
    if not isinstance(adjusted, bool | np.bool_):
        raise InputError(f"adjusted must be True or False, not {adjusted!r}")
    request = Request(data, options, Options)
    if adjusted and request.job.measure.has_categories:
        raise InputError("adjusted does not go with category columns, whose r is already corrected")
    table, measure, sums = request.table, request.job.measure, sums_of(request, bool(adjusted))
    scored = sums.verdicts == 0
    del request

    def spread(values: np.ndarray, otherwise: Any, which: Any = scored) -> np.ndarray:
        if len(values) == table.width and np.result_type(otherwise) == values.dtype:
            np.copyto(values, otherwise, where=~which)
            return values
        whole = np.full(table.width, otherwise)
        whole[table.positions[which]] = values[which]
        return whole

    return Redundancy(
        spread(sums.c2, np.nan),
        spread(sums.floor, np.nan),
        spread(sums.copies, 0),
        spread(table.positions[sums.first], np.arange(table.width)),
        table.names,
        measure.n_rows,
        measure.name,
        bool(adjusted),
        spread(sums.distinct, np.nan),
        spread(sums.verdicts, np.int8(0), ~scored),
        table.skipped,
        tuple(measure.freedom),
    )


def sums_of(request: Request, adjusted: bool = False) -> Sums:
    request.require_numbers()
    with Progress("Scoring", request.progress) as bar:
        sums = sum_squares(
            Work(request.sources[0], request.scheduler.showing(bar.advance), adjusted)
        )
    request.job.measure.mark_explained(request.sources[0].matrix, sums.verdicts)
    return sums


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
    _, table, options = read_tables(data, options)
    scores = score_groups(table, {None: None} if groups is None else groups, **options)
    for caveat in {each.caveat for each in scores.values()} - {None}:
        logging.getLogger("corrsieve").warning("%s: pass adjusted=True", caveat)
    found = {label: each.effective_columns for label, each in scores.items()}
    return found[None] if groups is None else found


def score_groups(table: Table, groups: Mapping[Any, Any], **options: Any) -> dict[Any, Redundancy]:
    """The scores within each group. A group of None is the whole table."""
    if not isinstance(groups, Mapping):
        raise InputError(f"groups must map labels to columns, not be a {type(groups).__name__}")
    [table] = with_loci([table], options)
    options |= {"loci": None, "window": default_window(table, options.get("window"))}
    tables = {
        label: table if columns is None else table.select(table.locate(columns))
        for label, columns in groups.items()
    }
    for label, group in tables.items():
        if group is not table and not len(group.positions):
            raise InputError(f"the group {label!r} has no numeric column")
    return {label: redundancy(group, **options) for label, group in tables.items()}
