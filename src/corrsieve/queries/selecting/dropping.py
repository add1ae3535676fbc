"""`drop_correlated`, at one threshold or several."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from corrsieve.engine.grades import THRESHOLD_TOLERANCE, strength_of
from corrsieve.errors import InputError
from corrsieve.queries.checks import checked_threshold
from corrsieve.queries.options import SignedOptions
from corrsieve.queries.redundancy import Redundancy
from corrsieve.queries.request import Request
from corrsieve.queries.scores import sums_of
from corrsieve.queries.selecting.greedy import Greedy, Partners, kept_by_links
from corrsieve.queries.selecting.links import Linker
from corrsieve.queries.selecting.preferences import rank_columns
from corrsieve.queries.selecting.selection import Selection
from corrsieve.runtime.progress import Progress
from corrsieve.tables.source import numbered


class DroppingOptions(SignedOptions, total=False):
    prefer: Any
    y: Any
    keep: Any
    scores: Redundancy | None


def drop_correlated(
    data: Any, threshold: float = 0.9, **options: Unpack[DroppingOptions]
) -> Selection:
    """Choose columns so that no two of them reach `threshold`, and each other one has a partner.

    Columns take turns. One is kept unless its |r| with a column already kept is `threshold` or
    more. Constant and empty columns are dropped, and columns that are not numeric are kept.

    Parameters
    ----------
    data : array, data frame, sparse matrix, AnnData, Zarr array or path
    threshold : float, default=0.9
    prefer : str or array of shape (n_columns,), default="auto"
        Who goes first. With "auto", a column with clearly fewer gaps; then the higher |r| with `y`,
        if there is one; then the higher C², which is the better measured of two near copies. Or
        "most_redundant", "least_redundant", "target", "fewest_gaps", "first", "common" (the higher
        minor-allele frequency, which "auto" means for a genotype file without `y`), or a priority
        for each column, highest first.
    y : array or data frame, optional
        One or more targets with the same rows, for "auto" and "target". Text is read as classes.
    keep : names, positions or patterns, optional
        These go first, and are kept even where they are correlated with each other.
    scores : Redundancy, optional
        The scores of `data`, if they are at hand.
    method, sign, control, sample_weight, gaps, min_overlap, n_jobs, max_memory, progress, client
        As in `top_pairs`.
    window, loci
        As in `top_pairs`. A table with loci has a window of 1Mb unless one is given.
    device : str, optional
        The card that searches for correlated columns. C² is found on the CPU.

    Returns
    -------
    Selection

    Examples
    --------
    >>> drop_correlated({"w": [2, 0, 0, -2], "u": [1, 1, -1, -1], "v": [1, -1, 1, -1]}, 0.7)
    kept 1 of 3 columns; dropped 2 correlated at 0.7 or more
    column  reason      partner         r
    u       correlated  w        0.707107
    v       correlated  w        0.707107
    """
    return drop_at_each(data, [threshold], **options)[0]


def drop_at_each(data: Any, thresholds: Sequence[float], **options: Any) -> list[Selection]:
    """`drop_correlated` at each threshold. Links that could be listed serve the higher ones too."""
    turns, links, found = _Turns(data, thresholds, options), None, {}
    table, sign = turns.request.table, turns.request.sign
    for threshold in sorted(set(thresholds)):
        if links is None:
            greedy = turns.take(threshold)
            kept, partners, links = greedy.kept, greedy.partners, greedy.links
        else:
            links = links[strength_of(links.r, sign) >= threshold - THRESHOLD_TOLERANCE]
            kept = kept_by_links(links, greedy.verdicts, turns.ranks, turns.n_forced)
            partners, [source] = Partners(len(kept), sign), numbered(turns.request.sources)
            for each in links, links.turned():
                partners.offer(source, source, each[~kept[each.left] & kept[each.right]])
        support = np.ones(table.width, bool)
        support[table.positions[~kept]] = False
        partner = np.append(table.positions, -1)[partners.partner[~kept]]
        r, verdicts = partners.r[~kept], greedy.verdicts[~kept]
        found[threshold] = Selection(support, partner, r, table.names, float(threshold), verdicts)
    return [found[threshold] for threshold in thresholds]


class _Turns:
    """A call's options, validated, and each column's turn."""

    def __init__(self, data: Any, thresholds: Sequence[float], options: Any) -> None:
        self.request = request = Request(data, options, DroppingOptions)
        table, scores, keep = request.table, options.get("scores"), options.get("keep")
        for threshold in thresholds:
            checked_threshold(threshold, request.sign)
        request.require_numbers()
        if scores is not None and len(scores) != table.width:
            raise InputError(f"the scores are of {len(scores):,} columns, not {table.width:,}")

        def c2() -> np.ndarray:
            if scores is not None:
                return scores.c2[table.positions]
            sums = sums_of(request)
            return np.where(sums.verdicts == 0, sums.c2, np.nan)

        forced = np.isin(table.positions, [] if keep is None else table.locate(keep))
        self.n_forced = int(np.count_nonzero(forced))
        prefer = options.get("prefer", "auto")
        self.ranks = rank_columns(prefer, request, forced, options.get("y"), c2)

    def take(self, threshold: float) -> Greedy:
        request = self.request
        with Progress("Dropping", request.progress) as bar:
            linker = Linker(request.scheduler.showing(bar.advance), request.sign, float(threshold))
            return Greedy(linker, request.sources[0], self.ranks, self.n_forced, explain=True)
