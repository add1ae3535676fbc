"""The order in which columns get their turn to be kept."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from corrsieve.engine.job import Job
from corrsieve.engine.parts import Part
from corrsieve.errors import InputError
from corrsieve.measures.moments import read_block
from corrsieve.queries.redundancy import tied_ranks
from corrsieve.queries.selecting.links import Linker
from corrsieve.queries.selecting.targets import target_table
from corrsieve.runtime.threads import spans

Preference = Literal["least_redundant", "target", "fewest_gaps", "first"]

_BLOCK_VALUES = 1 << 20


def rank_columns(
    prefer: Preference,
    part: Part,
    linker: Linker,
    forced: np.ndarray,
    y: Any,
    c2: Callable[[], np.ndarray],
) -> np.ndarray:
    """Each column's turn, from 0. The `forced` come first. Ties go by C², and then by position."""
    keys = [~forced]
    if prefer == "target":
        keys.append(tied_ranks(-_relevance(part, linker, y)))
    elif prefer == "fewest_gaps":
        keys.append(_count_gaps(part, linker.job))
    if prefer == "least_redundant" or (prefer != "first" and len(np.unique(keys[1])) < len(part)):
        keys.append(tied_ranks(c2()))
    ranks = np.empty(len(part), np.intp)
    ranks[np.lexsort(keys[::-1])] = np.arange(len(part))
    return ranks


def _relevance(part: Part, linker: Linker, y: Any) -> np.ndarray:
    """Each column's largest |r| with a target, or NaN if it has none."""
    if y is None:
        raise InputError("prefer='target' requires y to be passed, but the target y is None")
    targets = Part.of(target_table(y, linker.job.n_rows))
    best = Linker(linker.job, 0, client=linker.client).strongest(part, targets, 1)
    relevance = np.full(len(part), np.nan)
    relevance[best.left] = np.abs(best.r)
    return relevance


def _count_gaps(part: Part, job: Job) -> np.ndarray:
    matrix, counts = part.matrix, np.zeros(len(part), np.intp)
    if matrix.dtype.kind != "f":
        return counts

    def is_gap(values: np.ndarray) -> np.ndarray:
        return np.isnan(values) if job.method == "spearman" else ~np.isfinite(values)

    if part.is_sparse:
        return np.diff(np.searchsorted(np.flatnonzero(is_gap(matrix.data)), matrix.indptr))
    for columns in spans(len(part), max(256, _BLOCK_VALUES // job.n_rows)):
        for rows in spans(job.n_rows, _BLOCK_VALUES // (columns.stop - columns.start)):
            counts[columns] += is_gap(read_block(matrix, rows, columns)).sum(axis=0)
    return counts
