"""The three searches."""

from collections.abc import Callable, Iterator
from typing import Any, Unpack

import numpy as np

from corrsieve.engine.collectors import Above, PerColumn, Top
from corrsieve.engine.grades import CLOSED, OPEN
from corrsieve.queries.checks import checked_threshold, whole_number
from corrsieve.queries.searching.capacity import Accumulator
from corrsieve.queries.searching.forecast import likely_bar
from corrsieve.queries.searching.pairs import Pairs
from corrsieve.queries.searching.search import PairOptions, Search
from corrsieve.runtime.streams import stream


def top_pairs(data: Any, k: int = 10, **options: Unpack[PairOptions]) -> Pairs:
    """The `k` most correlated pairs of columns, exactly.

    Parameters
    ----------
    data : array, data frame, sparse matrix, AnnData, Zarr array or path
        Rows are observations and columns are variables. It is never changed.
    k : int, default=10
        All pairs are returned if there are fewer.
    against : like `data`, optional
        A second table with the same rows. Pairs then have one column from each.
    method : {"pearson", "spearman", "cosine", "bicor", "kendall", "mixed"}, default="pearson"
        With "mixed", text and category columns take part too.
    sign : {"both", "positive", "negative"}, optional
        Rank by |r|, by r or by -r. By default "positive" for cosine, and otherwise "both".
    sample_weight : array-like of shape (n_rows,), optional
        Weights of the rows in r, where a weight of 2 is a row repeated. For Pearson and cosine.
    control : table, or names of columns, optional
        Covariates with the same rows. r is then that of the residuals. Text becomes indicators.
    gaps : {"pairwise", "mean"}, default="pairwise"
        Use the rows that a pair shares, or fill each gap with its column's mean.
    window : int or str, optional
        Only pairs this near count: a number of columns, a distance such as "250kb", "chromosome"
        or "all".
    loci, against_loci : table, optional
        Each column's chromosome and position, for a table that does not carry them.
    min_overlap : int or float, optional
        The fewest rows that a pair must share, or that share of all rows. By default half the rows,
        from 3 to 30, or a tenth of what two typical columns share if that is more.
    min_nonzero : int, optional
        A column is skipped if fewer values than this differ from its commonest, or for cosine from
        zero. By default 3 from 100 rows on, and 1 for fewer rows and for cosine.
    test : {"tails", "t"}, default="tails"
        Whether p-values allow for each column's own distribution, or are those of Student's t.
    n_jobs : int, optional
        Threads. By default every core that this process may use.
    max_memory : int or str, optional
        A bound on what the search allocates, such as "2GB". By default 3/4 of what is free.
    progress : bool, optional
        By default a bar appears on terminals and in notebooks once a second has passed.
    device : str, optional
        "cuda" or "cuda:1" searches on that NVIDIA card, with the same results. By default the card
        that a tensor lies on, and otherwise "cpu".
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
    request = Search(data, options)
    k = max(1, min(k, request.most_pairs))
    request.job.budget.require_pairs(k)
    for bar in dict.fromkeys([likely_bar(request, k), OPEN]):
        found = request.run(Top(request.sign, np.full(sum(request.widths), bar), k))
        # Weaker pairs get in by their best case, and prove nothing about those that were dropped.
        if len(found) == k and found[-1:].worst(request.sign, 0)[0] >= bar:
            break
    return request.present(found)


def neighbors(data: Any, k: int = 5, **options: Unpack[PairOptions]) -> Pairs:
    """Each column's `k` strongest partners: among the other columns, or among those of `against`.

    `left` is the column asked about. The options and the order are those of `top_pairs`.

    Examples
    --------
    >>> neighbors([[1, 1, 4], [2, 3, 3], [3, 2, 2], [4, 4, 1]], k=1).right
    array([2, 0, 0])
    """
    k = whole_number("k", k, 1)
    request = Search(data, options)
    k = min(k, request.scope.most_partners)
    request.job.budget.require_pairs(k * request.widths[0])
    bars = request.open_bars()
    bars[request.widths[0] :] = CLOSED
    return request.present(request.run(PerColumn(request.sign, bars, k)))


def pairs_above(data: Any, threshold: float, **options: Unpack[PairOptions]) -> Pairs:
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
    return request.present(found.ranked(request.sign, request.job.team))


def iter_pairs_above(
    data: Any, threshold: float, **options: Unpack[PairOptions]
) -> Iterator[Pairs]:
    """The pairs of `pairs_above` in batches, for a result of any size.

    Each batch is in order, but which pairs share one depends on the threads. The last batch, which
    may be empty, has the final `skipped` and `stats`. Closing the iterator stops the search.
    """
    request, collector = _above(data, threshold, options)

    def produce(emit: Callable[[Pairs], None], heed: Callable[[], None]) -> None:
        collector.sink = lambda found: emit(request.present_batch(found))
        emit(request.present_batch(request.run(collector, heed)))

    return stream(produce)


def _above(data: Any, threshold: float, options: PairOptions) -> tuple[Search, Above]:
    request = Search(data, options)
    collector = Above(request.sign, request.open_bars(), checked_threshold(threshold, request.sign))
    collector.batch = request.job.budget.batch
    return request, collector
