"""The three searches."""

from collections.abc import Callable, Iterator
from numbers import Real
from typing import Any, Unpack

import numpy as np

from corrsieve.engine.candidates import Candidates
from corrsieve.engine.collectors import Above, PerColumn, Top
from corrsieve.errors import InputError
from corrsieve.measures.formulas import CLOSED, OPEN
from corrsieve.queries.capacity import Accumulator, batch_size, require_room
from corrsieve.queries.forecast import likely_bar
from corrsieve.queries.pairs import Pairs
from corrsieve.queries.request import Options, Request, whole_number
from corrsieve.runtime.streams import stream


def top_pairs(data: Any, k: int = 10, **options: Unpack[Options]) -> Pairs:
    """The `k` most correlated pairs of columns, exactly.

    Parameters
    ----------
    data : array, data frame, sparse matrix, AnnData, Zarr array or path
        Rows are observations and columns are variables. It is never changed.
    k : int, default=10
        All pairs are returned if there are fewer.
    against : like `data`, optional
        A second table with the same rows. Pairs then have one column from each.
    method : {"pearson", "spearman", "cosine"}, default="pearson"
    sign : {"both", "positive", "negative"}, default="both"
        Rank by |r|, by r or by -r.
    min_overlap : int, optional
        The fewest rows that a pair must share. By default half the rows, from 3 to 30.
    min_nonzero : int, optional
        Columns with fewer non-zero values are skipped. By default 3 from 100 rows on, else 1.
    n_jobs : int, optional
        Threads. By default every core that this process may use.
    max_memory : int or str, optional
        A bound on what the search allocates, such as "2GB". By default 3/4 of what is free.
    progress : bool, optional
        By default a bar appears on terminals and in notebooks once a second has passed.
    client : distributed.Client, optional
        Run on this Dask cluster.

    Returns
    -------
    Pairs
        Strongest first. Values equal to 12 decimals are ordered by (left, right).

    Examples
    --------
    >>> pairs = top_pairs([[1, 1, 4], [2, 3, 3], [3, 2, 2], [4, 4, 1]], k=2)
    >>> [(left, right, round(r, 12)) for left, right, r in pairs]
    [(0, 2, -1.0), (0, 1, 0.8)]
    """
    k = whole_number("k", k, 1)
    request = Request(data, **options)
    k = min(k, request.most_pairs)
    require_room(k, request.job)
    for bar in dict.fromkeys([likely_bar(request, k), OPEN]):
        found = request.run(Top(request.sign, np.full(sum(request.widths), bar), k))
        # Weaker pairs get in by their best case, and prove nothing about those that were dropped.
        if len(found) == k and found[-1:].worst(request.sign, 0)[0] >= bar:
            break
    return request.present(found)


def neighbors(data: Any, k: int = 5, **options: Unpack[Options]) -> Pairs:
    """Each column's `k` strongest partners: among the other columns, or among those of `against`.

    `left` is the column asked about. The options and the order are those of `top_pairs`.

    Examples
    --------
    >>> neighbors([[1, 1, 4], [2, 3, 3], [3, 2, 2], [4, 4, 1]], k=1).right
    array([2, 0, 0])
    """
    k = whole_number("k", k, 1)
    request = Request(data, **options)
    k = min(k, request.widths[-1])
    require_room(k * request.widths[0], request.job)
    bars = request.open_bars()
    bars[request.widths[0] :] = CLOSED
    return request.present(request.run(PerColumn(request.sign, bars, k)))


def pairs_above(data: Any, threshold: float, **options: Unpack[Options]) -> Pairs:
    """Every pair with |r| >= `threshold`, to within 1e-12.

    With a one-sided `sign` the threshold applies to r or to -r, and may be negative. The options
    and the order are those of `top_pairs`.

    Raises
    ------
    TooLargeError
        Early, if the result would not fit in memory. `iter_pairs_above` has no such limit.
    """
    request, collector = _above(data, threshold, options)
    accumulator = collector.sink = Accumulator(request, collector)
    accumulator(request.run(collector))
    found = accumulator.take()
    return request.present(found[found.ranking(request.sign)])


def iter_pairs_above(data: Any, threshold: float, **options: Unpack[Options]) -> Iterator[Pairs]:
    """The pairs of `pairs_above` in batches, for a result of any size.

    Each batch is in order, but which pairs share one depends on the threads. The last batch, which
    may be empty, has the final `skipped` and `stats`. Closing the iterator stops the search.
    """
    request, collector = _above(data, threshold, options)

    def present(found: Candidates) -> Pairs:
        return request.present(found[found.ranking(request.sign)])

    def produce(emit: Callable[[Pairs], None], heed: Callable[[], None]) -> None:
        collector.sink = lambda found: emit(present(found))
        emit(present(request.run(collector, heed)))

    return stream(produce)


def _above(data: Any, threshold: float, options: Options) -> tuple[Request, Above]:
    least = 0 if options.get("sign", "both") == "both" else -1
    if not isinstance(threshold, Real) or not least <= float(threshold) <= 1:
        hint = "; it applies to |r| unless sign is 'positive' or 'negative'" if least == 0 else ""
        raise InputError(f"threshold must be from {least} to 1, not {threshold!r}{hint}")
    request = Request(data, **options)
    collector = Above(request.sign, request.open_bars(), float(threshold))
    collector.batch = batch_size(request.job)
    return request, collector
