"""`drop_correlated`, and how many columns it would keep."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, get_args

import numpy as np

from corrsieve.engine.collectors import THRESHOLD_TOLERANCE
from corrsieve.engine.job import Method, Sign
from corrsieve.engine.parts import Part
from corrsieve.engine.sums.summing import sum_squares
from corrsieve.engine.sums.work import Measure
from corrsieve.errors import InputError
from corrsieve.files import as_table
from corrsieve.measures.formulas import strength_of
from corrsieve.queries.redundancy import Redundancy
from corrsieve.queries.request import make_job, one_of
from corrsieve.queries.scores import locate, require_numbers
from corrsieve.queries.selecting.greedy import Sifter, kept_by_links
from corrsieve.queries.selecting.links import Linker, MatrixLinker
from corrsieve.queries.selecting.preferences import Preference, rank_columns
from corrsieve.queries.selecting.selection import Selection
from corrsieve.runtime.progress import Progress


def drop_correlated(data: Any, threshold: float = 0.9, **options: Any) -> Selection:
    """Choose columns so that no two of them reach `threshold`, and each other one has a partner.

    Columns take turns. One is kept unless its |r| with a column already kept is `threshold` or
    more. Constant and empty columns are dropped, and columns that are not numeric are kept.

    Parameters
    ----------
    data : array, data frame, sparse matrix, AnnData, Zarr array or path
    threshold : float, default=0.9
    prefer : {"least_redundant", "target", "fewest_gaps", "first"}, default="least_redundant"
        Who goes first: the lowest C², the highest |r| with a column of `y`, the fewest missing
        values, or the earliest in the table. Ties go by C², and then by position.
    y : array or data frame, optional
        One or more targets with the same rows, for `prefer="target"`. Text is read as classes.
    keep : names, positions or patterns, optional
        These go first, and are kept even where they are correlated with each other.
    scores : Redundancy, optional
        The scores of `data`, if they are at hand.
    method, sign, min_overlap, n_jobs, max_memory, progress, client
        As in `top_pairs`.

    Returns
    -------
    Selection

    Examples
    --------
    >>> drop_correlated({"w": [2, 0, 0, -2], "u": [1, 1, -1, -1], "v": [1, -1, 1, -1]}, 0.7)
    kept 2 of 3 columns; dropped 1 correlated at 0.7 or more
    column  reason      partner         r
    w       correlated  u        0.707107
    """
    turns = _Turns(data, [threshold], **options)
    sifter, table = turns.sift(threshold, explain=True), turns.table
    partners, dropped = sifter.partners, ~sifter.kept
    support = np.ones(table.width, bool)
    support[table.positions[dropped]] = False
    partner = np.where(partners.partner < 0, -1, table.positions[partners.partner])[dropped]
    r, verdicts = partners.r[dropped], sifter.verdicts[dropped]
    return Selection(support, partner, r, table.names, float(threshold), verdicts)


def count_kept(data: Any, thresholds: Sequence[float], **options: Any) -> list[int]:
    """How many numeric columns `drop_correlated` keeps at each threshold, with the same options."""
    turns, sifter, counts = _Turns(data, thresholds, **options), None, {}
    for threshold in sorted(set(thresholds)):
        if sifter is None or sifter.links is None:
            sifter = turns.sift(threshold, explain=False)
            kept = sifter.kept
        else:
            strengths = strength_of(sifter.links.r, turns.linker.sign)
            links = sifter.links[strengths >= threshold - THRESHOLD_TOLERANCE]
            kept = kept_by_links(links, sifter.verdicts, turns.ranks, turns.n_forced)
        counts[threshold] = int(np.count_nonzero(kept))
    return [counts[threshold] for threshold in thresholds]


class _Turns:
    """A call's options, validated, and each column's turn."""

    def __init__(
        self,
        data: Any,
        thresholds: Sequence[float],
        *,
        prefer: Preference = "least_redundant",
        y: Any = None,
        keep: Iterable[Hashable] | Hashable = None,
        scores: Redundancy | None = None,
        method: Method = "pearson",
        sign: Sign = "both",
        min_overlap: int | None = None,
        n_jobs: int | None = None,
        max_memory: int | str | None = None,
        progress: bool | None = None,
        client: Any = None,
    ) -> None:
        self.table = table = as_table(data)
        job = make_job(table.n_rows, method, min_overlap, 0, n_jobs, max_memory)
        self.linker, self._progress = Linker.of(job, sign, client), progress
        for threshold in thresholds:
            self.linker.at(threshold)
        one_of("prefer", prefer, get_args(Preference))
        require_numbers(table)
        if scores is not None and len(scores) != table.width:
            raise InputError(f"the scores are of {len(scores):,} columns, not {table.width:,}")

        self._part = part = Part.of(table)

        def c2() -> np.ndarray:
            if scores is not None:
                return scores.c2[table.positions]
            sums = sum_squares(part, Measure(job), client, progress)
            if sums.correlations is not None:
                self.linker = MatrixLinker(job, self.linker.sign, known=sums)
                self._part = Part(np.empty((0, len(part))), part.ids, {})
            return np.where(sums.verdicts == 0, sums.c2, np.nan)

        forced = np.isin(table.positions, [] if keep is None else locate(table, keep))
        self.n_forced = int(np.count_nonzero(forced))
        self.ranks = rank_columns(prefer, part, self.linker, forced, y, c2)

    def sift(self, threshold: float, explain: bool) -> Sifter:
        with Progress("Dropping", self._progress) as bar:
            linker = self.linker.at(threshold)
            return Sifter(linker, self._part, self.ranks, self.n_forced, explain, bar.advance)
