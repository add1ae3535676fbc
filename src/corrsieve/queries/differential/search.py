"""`differential_pairs`."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Unpack

import numpy as np

from corrsieve.engine.scope import Scope
from corrsieve.errors import InputError
from corrsieve.queries.checks import one_of, require_known, whole_number
from corrsieve.queries.covariates import Variables, read_variables
from corrsieve.queries.differential.ranking import Contrasts, Ranking
from corrsieve.queries.differential.result import DifferentialPairs
from corrsieve.queries.differential.tiles import Group, contrast_any, contrast_complete, judge
from corrsieve.queries.options import SearchOptions
from corrsieve.queries.request import Request, read_tables
from corrsieve.queries.rows import match_rows
from corrsieve.runtime.progress import Progress
from corrsieve.runtime.threads import spans
from corrsieve.tables.source import pick_across

_FEWEST_ROWS = 4
_WIDEST_TASK, _TASK_VALUES, _BYTES_PER_VALUE = 4096, 1 << 21, 64
_TILE_ARRAYS = 40


def differential_pairs(
    data: Any, between: Any, k: int = 10, by: str = "z", **options: Unpack[SearchOptions]
) -> DifferentialPairs:
    """The `k` pairs of columns whose correlation differs most between two groups of rows, exactly.

    Parameters
    ----------
    data : array, data frame, sparse matrix, AnnData, Zarr array or path
    between : array-like of shape (n_rows,), or a column's name
        Labels with two values. A row without a label is left out.
    k : int, default=10
    by : {"z", "difference"}, default="z"
        Rank by Fisher's z, or by r_first - r_second. An r of ±1 gives an infinite z, which ranks
        first, unless both groups have the same. Then z is 0, and the pair ranks last.
    **options
        Those of `top_pairs`, which apply within each group. `sign` is that of the difference, and
        is "both" by default.

    Returns
    -------
    DifferentialPairs

    Examples
    --------
    >>> data = {"x": [1, 2, 3, 4] * 2, "y": [1, 3, 2, 4, 4, 2, 3, 1], "arm": list("aaaabbbb")}
    >>> found = differential_pairs(data, "arm")
    >>> found.r_first.round(6), found.r_second.round(6), found.z.round(3)
    (array([0.8]), array([-0.8]), array([1.554]))
    """
    k, by = whole_number("k", k, 1), one_of("by", by, ("z", "difference"))
    require_known(options, SearchOptions)
    if str(options.get("device") or "cpu") != "cpu":
        raise InputError("differences are searched only on the CPU: leave out device")
    holder, table, shared = read_tables(data, options)
    table, variables = read_variables("between", between, holder, table)
    labels, masks = _two_groups(variables)
    if (against := options.get("against")) is not None:
        shared["against"] = read_tables(against, options | {"control": None})[1]
        if hasattr(data, "iloc") and hasattr(against, "iloc"):
            match_rows(table, shared["against"], indexed=True)
    shared["sign"] = "both" if options.get("sign") is None else options["sign"]
    requests = [_request(table, shared, *group) for group in zip(labels, masks, strict=True)]
    first, width = requests[0], len(requests[0].sources[0])
    if not all(map(len, first.sources)):
        raise InputError("too few columns are usable: a table has no numeric column")
    verdicts, gappy = _judge_columns(requests)
    scope = Scope.of(first.sources, first.job.window).among(~verdicts.any(axis=0))
    skipped = _skipped(requests, labels, verdicts)
    if min(map(len, scope.sides)) < 3 - len(scope.sides):
        why = "; ".join(dict.fromkeys([*skipped[0].values(), *skipped[1].values()]))
        raise InputError(f"too few columns are usable in both groups{f' ({why})' if why else ''}")
    first.job.budget.require_pairs(2 * (k := max(1, min(k, scope.pairs))))
    freedoms = [request.job.measure.freedom for request in requests]
    efficiency, spent = np.transpose([(each.efficiency, each.fitted + 2) for each in freedoms])
    ranking = Ranking(k, by == "z", first.sign, efficiency, spent)
    found = _search(requests, scope, gappy.any(axis=0), ranking)
    own, other = first.tables[0], first.tables[-1]
    return DifferentialPairs(
        own.positions[found.left],
        other.positions[found.right - width * (len(first.tables) - 1)],
        found.r[0],
        found.r[1],
        ranking.z(found),
        found.n[0],
        found.n[1],
        tuple(labels),
        own.names,
        other.names,
        skipped[0],
        skipped[1],
        scope.pairs,
        first.job.measure.name,
    )


def _two_groups(variables: Variables) -> tuple[list[Any], list[np.ndarray]]:
    """The labels, and each one's rows."""
    if len(variables) != 1:
        raise InputError(f"between must be one column of labels, not {len(variables):,}")
    [variable] = variables
    codes = np.unique(variable.values[~np.isnan(variable.values)]).tolist()
    labels = [int(code) if code.is_integer() else code for code in codes]
    labels = labels if variable.labels is None else [variable.labels[at] for at in map(int, codes)]
    if len(labels) != 2:
        shown = ", ".join(map(repr, labels[:5])) + ", ..." * (len(labels) > 5)
        raise InputError(f"between must have two labels, and has {len(labels):,}: [{shown}]")
    return labels, [variable.values == code for code in codes]


def _request(table: Any, options: Any, label: Any, rows: np.ndarray) -> Request:
    if (count := int(rows.sum())) >= _FEWEST_ROWS:
        try:
            request = Request(table, options, among=rows)
        except InputError as error:
            if " rows" not in str(error):
                raise
            raise type(error)(f"in the group {label!r}: {error}") from None
        if request.job.measure.has_categories:
            raise InputError("method 'mixed' has no test of a difference: use 'pearson'")
        count, freedom = request.job.n_rows, request.job.measure.freedom
    if count < _FEWEST_ROWS:
        raise InputError(f"a group needs at least four rows, and {label!r} has {count}")
    if count * freedom.efficiency <= freedom.fitted + 2:
        raise InputError(
            f"the group {label!r} has {count:,} rows, which leave Fisher's z no degrees of freedom "
            "beside the covariates and weights"
        )
    return request


def _width(requests: Sequence[Request]) -> int:
    """The most columns on either side of a task."""
    job, n_rows = requests[0].scheduler.job, sum(request.job.n_rows for request in requests)
    fitting = job.budget.columns(_BYTES_PER_VALUE * n_rows * job.team.size, share=0.6)
    return min(fitting, _WIDEST_TASK, max(256, _TASK_VALUES // n_rows), job.tuning.block_width)


def _groups(requests: Sequence[Request], sides: Sequence[np.ndarray]) -> list[Group]:
    return [
        Group([pick_across(each.sources, ids)[0] for ids in sides], each.scheduler.job.alone())
        for each in requests
    ]


def _judge_columns(requests: Sequence[Request]) -> np.ndarray:
    """Each group's verdicts, and which columns have gaps there, by id."""
    sides, step = Scope.of(requests[0].sources, None).sides, _width(requests)
    runs = [side[span] for side in sides for span in spans(len(side), step)]
    tasks = (partial(judge, group) for run in runs for group in _groups(requests, [run]))
    found = [*requests[0].scheduler.each(tasks, 2 * len(runs))]
    return np.stack([np.concatenate(found[group::2], axis=1) for group in range(2)], axis=1)


def _skipped(
    requests: Sequence[Request], labels: Sequence[Any], verdicts: np.ndarray
) -> list[dict[int, str]]:
    tables, skipped = requests[0].tables, [dict[int, str](), dict[int, str]()]
    for side, part in enumerate(np.split(verdicts, [len(tables[0].positions)], 1)[: len(tables)]):
        reasons = dict(tables[side].skipped)
        for group, column in np.argwhere(part)[::-1].tolist():
            reason = requests[group].job.measure.reason(part[group, column])
            reasons[int(tables[side].positions[column])] = f"{reason} in {labels[group]!r}"
        skipped[side] = dict(sorted(reasons.items()))
    return skipped


def _search(
    requests: Sequence[Request], scope: Scope, gappy: np.ndarray, ranking: Ranking
) -> Contrasts:
    job, wide = requests[0].scheduler.job, _width(requests)
    narrow = min(wide, job.tuning.tile, job.budget.side(_TILE_ARRAYS * job.team.size, share=1 / 4))
    hard = gappy | (job.measure.proxy is not None)
    plain, others = scope.among(~hard), scope.among(hard)
    mixed = [scope.over(others.left, plain.sides[-1])]
    mixed += [] if scope.right is None else [scope.over(plain.left, others.right)]
    parts = [(contrast_complete, plain, wide)]
    parts += [(contrast_any, part, narrow) for part in (others, *mixed)]
    pieces = [
        (contrast, piece)
        for contrast, part, width in parts
        if part.pairs
        for piece in part.tiles(width, width)
    ]
    tasks = (partial(work, _groups(requests, each.sides), each, ranking) for work, each in pieces)
    best = Contrasts.join([])
    with Progress("Searching", requests[0].progress) as progress:
        scheduler = requests[0].scheduler.showing(progress.advance)
        for found in scheduler.each(tasks, len(pieces), 48 * ranking.k) if pieces else ():
            best = ranking.best(Contrasts.join([best, found]))
    return best
