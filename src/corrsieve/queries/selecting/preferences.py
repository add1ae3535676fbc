"""The order in which columns get their turn to be kept."""

from collections.abc import Callable
from typing import Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.measures.verdicts import count_gaps
from corrsieve.queries.checks import one_of
from corrsieve.queries.redundancy import tied_ranks
from corrsieve.queries.request import Request
from corrsieve.queries.selecting.directions import fineness
from corrsieve.queries.selecting.links import strongest
from corrsieve.queries.selecting.targets import UnusableTargetError, target_source
from corrsieve.tables.genotypes.frequencies import minor_frequencies
from corrsieve.tables.genotypes.matrix import Genotypes

PREFERENCES = (
    "auto",
    "most_redundant",
    "least_redundant",
    "target",
    "fewest_gaps",
    "first",
    "common",
)
# A column has clearly more gaps than another if it lacks this share of the rows more.
_CLEARLY_MORE = 0.05


def rank_columns(
    prefer: Any, request: Request, forced: np.ndarray, y: Any, c2: Callable[[], np.ndarray]
) -> np.ndarray:
    """Each column's turn, from 0. The `forced` come first. The last ties go by position."""
    source, is_named = request.sources[0], isinstance(prefer, str)
    name = one_of("prefer", prefer, PREFERENCES) if is_named else "priorities"
    keys = [] if is_named else [_by_priority(prefer, request)]
    if name == "auto" and y is None and isinstance(source.matrix, Genotypes):
        name = "common"
    if name == "common":
        keys.append(-minor_frequencies(source.matrix))
    if name in ("auto", "fewest_gaps"):
        gaps = count_gaps(source.matrix, request.job.measure.is_gap)
        keys.append(gaps if name == "fewest_gaps" else _tiers(gaps, _CLEARLY_MORE * source.n_rows))
    if name == "auto" and source.levels is not None:
        # A category can stand for a coarser one or a number, so it goes before them.
        keys.append(-fineness(source))
    if name == "target" and y is None:
        raise InputError("prefer='target' requires y to be passed, but the target y is None")
    if name in ("auto", "target") and y is not None:
        try:
            keys.append(tied_ranks(-_relevance(request, y)))
        except UnusableTargetError:
            if name == "target":
                raise
    ties_by_c2 = name not in ("first", "priorities", "common")
    if ties_by_c2 and (not keys or len(np.unique(keys[-1])) < len(source)):
        keys.append(tied_ranks(-c2() if name in ("auto", "most_redundant") else c2()))
    ranks = np.empty(len(source), np.int32)
    ranks[np.lexsort([*keys[::-1], ~forced])] = np.arange(len(source))
    return ranks


def _tiers(gaps: np.ndarray, step: float) -> np.ndarray:
    """A tier starts at the fewest gaps that are more than `step` above the start of the last."""
    counts, starts = np.unique(gaps), [gaps.min()]
    while (at := counts.searchsorted(starts[-1] + step, "right")) < len(counts):
        starts.append(counts[at])
    return np.searchsorted(starts, gaps, "right")


def _relevance(request: Request, y: Any) -> np.ndarray:
    """Each column's largest |r| with a target, or NaN if it has none."""
    source = request.sources[0]
    best = strongest(request.scheduler, source, target_source(y, request), 1, sign=0)
    relevance = np.full(len(source), np.nan)
    relevance[best.left] = np.abs(best.r)
    return relevance


def _by_priority(given: Any, request: Request) -> np.ndarray:
    table = request.table
    try:
        priorities = np.asarray(given, np.float64)
    except (TypeError, ValueError):
        priorities = np.empty(0)
    if priorities.shape != (table.width,):
        raise InputError(
            f"prefer must be one of {', '.join(map(repr, PREFERENCES))}, "
            f"or a number for each of the table's {table.width:,} columns"
        )
    return np.unique(-priorities[table.positions], return_inverse=True)[1]
