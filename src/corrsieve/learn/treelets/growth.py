"""From a table to its merges: on the correlation matrix if that is small, else on the columns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from corrsieve.engine.grades import LAST_PARTNER, SIGNS, STEPS, grade, strength_of
from corrsieve.engine.tuning import Tuning
from corrsieve.errors import InputError, TooLargeError
from corrsieve.learn.treelets.columns import BLOCK_ROWS, Placement, correlation_matrix, unit_columns
from corrsieve.learn.treelets.kernels.rotation import MERGE, rotation
from corrsieve.queries.options import Sign
from corrsieve.queries.searching.searches import neighbors
from corrsieve.runtime.memory import format_size
from corrsieve.runtime.progress import Progress
from corrsieve.runtime.threads import Team, spans

_LEVELS_PER_ADVANCE = 256


@dataclass(frozen=True)
class TreeletTuning(Tuning):
    """What chooses the route of the merges, beside that of the first search."""

    # A choice that is otherwise made by shape.
    by_matrix: bool | None = None
    # So few columns are merged, in about 10 ms, long before Numba could be imported.
    few_columns: int = 500
    # Up to this much work, about 50 ms, the kernel finds the first matches sooner than a search.
    small_search: float = 3e10
    # About 20 ms of searching, after which Ctrl-C is heard.
    products_per_call: int = 1 << 30


class Settings(NamedTuple):
    levels: int
    sign: Sign
    standardize: bool
    team: Team
    memory: int
    progress: bool | None
    tuning: TreeletTuning


def find_merges(X: Any, settings: Settings) -> tuple[Placement, np.ndarray]:
    """Measure a dense or sparse table without gaps, and find its merges as an array of `MERGE`."""
    n_rows, by_matrix = X.shape[0], _suits_matrix(X.shape, settings)
    placement, values = (correlation_matrix if by_matrix else unit_columns)(X, settings.team)
    varying, deviations = np.flatnonzero(placement.deviation), placement.deviation
    if settings.standardize:
        deviations = np.sign(deviations)
    elif deviations.max() > np.finfo(np.float64).max / (n_rows * len(deviations)) ** 0.5:
        raise InputError("sums of values this large overflow: rescale or standardize the columns")
    merges = np.zeros(settings.levels, MERGE)
    found = merges[: max(len(varying) - 1, 0)]
    if len(found):
        with Progress("Merging", settings.progress) as progress:
            arguments = deviations[varying], found, settings, progress.advance
            if by_matrix:
                _merge_matrix(values, *arguments)
            else:
                _merge_columns(values, n_rows, *arguments)
        for side in ("stays", "retires"):
            found[side] = varying[found[side]]

    # Constant columns have no correlation. They join last, and turn nothing.
    if len(rest := merges[len(found) :]):
        root = found["stays"][-1] if len(found) else varying[0] if len(varying) else 0
        rest["stays"] = root
        rest["deviation"] = found["deviation"][-1] if len(found) else deviations[root]
        rest["retires"] = np.setdiff1d(np.flatnonzero(deviations == 0), [root])[: len(rest)]
    return placement, merges


def _suits_matrix(shape: tuple[int, int], settings: Settings) -> bool:
    """Whether to work on the correlation matrix. Refuses a table that fits neither way."""
    n_rows, width = shape
    if width > LAST_PARTNER:
        raise TooLargeError(f"treelets take at most {LAST_PARTNER:,} columns, not {width:,}")
    as_matrix = 8 * width * (width + BLOCK_ROWS) * (settings.team.size + 2)
    as_columns = width * (14 * n_rows + 800)
    by_matrix = width <= max(settings.tuning.few_columns, n_rows)
    by_matrix &= as_matrix <= max(settings.memory, as_columns)
    if settings.tuning.by_matrix is not None:
        by_matrix = settings.tuning.by_matrix
    if (needed := as_matrix if by_matrix else as_columns) > settings.memory:
        raise TooLargeError(
            f"treelets of {n_rows:,} rows and {width:,} columns need {format_size(needed)}, "
            f"but max_memory is {format_size(settings.memory)}"
        )
    return by_matrix


def _merge_matrix(
    matrix: np.ndarray,
    deviations: np.ndarray,
    merges: np.ndarray,
    settings: Settings,
    advance: Callable[[float], None],
) -> None:
    """Keep a bound on each row's best entry, and look at a row only when its bound is highest."""
    sign, spreads, retired = SIGNS[settings.sign], deviations.tolist(), np.zeros(len(matrix))
    strengths = np.rint(strength_of(matrix, sign) * STEPS)
    np.fill_diagonal(strengths, -np.inf)
    bounds = strengths.max(axis=1)
    for levels in spans(len(merges), _LEVELS_PER_ADVANCE):
        for level in range(levels.start, levels.stop):
            while True:
                first = bounds.argmax().item()
                second = strengths[first].argmax().item()
                if (best := strengths.item(first, second)) >= bounds.item(first):
                    break
                bounds[first] = best
            r = max(-1.0, min(1.0, matrix.item(first, second)))
            merge, own, other = rotation(first, second, r, spreads)
            stays, retires, _, _, deviation, _ = merges[level] = merge
            spreads[stays] = deviation
            matrix[stays] = matrix[:, stays] = row = own * matrix[stays] + other * matrix[retires]
            row = np.rint(strength_of(row, sign) * STEPS)
            row[stays] = retired[retires] = bounds[retires] = strengths[:, retires] = -np.inf
            row += retired
            strengths[stays] = strengths[:, stays] = row
            np.maximum(bounds, row, out=bounds)
            bounds[stays] = row.item(row.argmax())
        advance((levels.stop - levels.start) / len(merges))


def _merge_columns(
    units: np.ndarray,
    n_rows: int,
    deviations: np.ndarray,
    merges: np.ndarray,
    settings: Settings,
    advance: Callable[[float], None],
) -> None:
    from corrsieve.learn.treelets.kernels.merges import grow, new_tree

    count, sign = len(deviations), SIGNS[settings.sign]
    tree = new_tree(units, n_rows, deviations)
    if count * count * (n_rows + 200) > settings.tuning.small_search:
        nearest = neighbors(
            units[:count, :n_rows].T,
            k=1,
            method="cosine",
            test="t",
            sign=settings.sign,
            min_nonzero=1,
            n_jobs=settings.team.size,
            max_memory=settings.memory,
            progress=settings.progress,
            tuning=settings.tuning,
        )
        tree.columns["match"][nearest.left] = grade(strength_of(nearest.r, sign), nearest.right)
        tree.columns["match_born"][nearest.left] = nearest.right
    for levels in spans(len(merges), max(1, settings.tuning.products_per_call // (count * n_rows))):
        grow(tree, merges[levels], sign)
        advance((levels.stop - levels.start) / len(merges))
