"""From a table to its merges: on the correlation matrix if that is small, else on the columns."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from corrsieve.errors import InputError, TooLargeError
from corrsieve.kernels.formulas import LAST_PARTNER, STEPS, grade, strength_of
from corrsieve.kernels.treelet_rotation import MERGE, rotation
from corrsieve.runtime.memory import format_size
from corrsieve.runtime.progress import Progress
from corrsieve.runtime.threads import Team, single_threaded_blas, spans
from corrsieve.search import neighbors
from corrsieve.search.job import SIGNS, Sign
from corrsieve.search.standardise import Moments, read_columns

# So few columns are merged, in a few hundredths of a second, before Numba could be imported.
_FEW_COLUMNS = 1000
_CACHED_VALUES = 1 << 16
_BLOCK_ROWS = 1024
# About 20 ms of searching, after which Ctrl-C is heard.
_PRODUCTS_PER_CALL = 1 << 30
_ALL = slice(None)
_FLOAT = np.finfo(np.float64)


class Settings(NamedTuple):
    levels: int
    sign: Sign
    standardize: bool
    team: Team
    memory: int
    progress: bool | None


def find_merges(X: Any, settings: Settings) -> tuple[Moments, np.ndarray]:
    """Measure a dense or sparse table without gaps, and find its merges as an array of `MERGE`."""
    n_rows, by_matrix = X.shape[0], _suits_matrix(X.shape, settings)
    moments, values = (_correlations if by_matrix else _unit_columns)(X, settings.team)
    varying, deviations = np.flatnonzero(moments.squares > 0), deviations_of(moments)
    if settings.standardize:
        deviations = np.sign(deviations)
    elif deviations.max() > _FLOAT.max / (n_rows * len(deviations)) ** 0.5:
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
    return moments, merges


def deviations_of(moments: Moments) -> np.ndarray:
    """The standard deviations, which are 0 for constant columns only."""
    deviations = np.sqrt(moments.squares / moments.present) / moments.scale
    return np.maximum(deviations, _FLOAT.smallest_subnormal * (moments.squares > 0))


def _suits_matrix(shape: tuple[int, int], settings: Settings) -> bool:
    """Whether to work on the correlation matrix. Refuses a table that fits neither way."""
    n_rows, width = shape
    if width > LAST_PARTNER:
        raise TooLargeError(f"treelets take at most {LAST_PARTNER:,} columns, not {width:,}")
    as_matrix = 8 * width * (width + _BLOCK_ROWS) * (settings.team.size + 1)
    as_columns = width * (14 * n_rows + 800)
    by_matrix = width <= max(_FEW_COLUMNS, n_rows)
    by_matrix &= as_matrix <= max(settings.memory, as_columns)
    if (needed := as_matrix if by_matrix else as_columns) > settings.memory:
        raise TooLargeError(
            f"treelets of {n_rows:,} rows and {width:,} columns need {format_size(needed)}, "
            f"but max_memory is {format_size(settings.memory)}"
        )
    return by_matrix


def _correlations(X: Any, team: Team) -> tuple[Moments, np.ndarray]:
    """The correlation matrix of the columns that vary."""
    X = X.tocsr() if hasattr(X, "tocsr") else X
    blocks = spans(X.shape[0], max(_BLOCK_ROWS, _CACHED_VALUES // X.shape[1]))
    parts = team.map(lambda rows: Moments.of(read_columns(X, rows, _ALL), centre=True), blocks)
    moments = Moments.merge(parts, centre=True)
    varies = moments.squares > 0

    def multiply(rows: slice) -> np.ndarray:
        units = read_columns(X, rows, _ALL)
        moments.standardise(units, gappy=False)
        units = units if varies.all() else units[varies]
        return units @ units.T

    matrix = np.zeros((np.count_nonzero(varies),) * 2)
    with single_threaded_blas():
        # Products are added in the order of the rows, whatever the number of threads.
        for group in spans(len(blocks), team.size * max(1, _CACHED_VALUES // X.shape[1] ** 2)):
            for product in team.map(multiply, blocks[group]):
                matrix += product
    return moments, matrix


def _merge_matrix(
    matrix: np.ndarray,
    deviations: np.ndarray,
    merges: np.ndarray,
    settings: Settings,
    advance: Callable[[float], None],
) -> None:
    """Keep a bound on each row's best entry, and look at a row only when its bound is highest."""
    retired, sign = np.zeros(len(matrix)), SIGNS[settings.sign]

    def strengths(column: int) -> np.ndarray:
        row = np.rint(strength_of(matrix[column], sign) * STEPS) + retired
        row[column] = -np.inf
        return row

    bounds = np.array([strengths(column).max() for column in range(len(matrix))])
    for level in range(len(merges)):
        while True:
            first = int(bounds.argmax())
            row = strengths(first)
            second = int(row.argmax())
            if row[second] >= bounds[first]:
                break
            bounds[first] = row[second]
        r = max(-1.0, min(1.0, matrix[first, second]))
        merge, own, other = rotation(first, second, r, deviations)
        stays, retires, _, _, deviation, _ = merges[level] = merge
        deviations[stays] = deviation
        matrix[stays] = matrix[:, stays] = own * matrix[stays] + other * matrix[retires]
        retired[retires] = bounds[retires] = -np.inf
        row = strengths(stays)
        np.maximum(bounds, row, out=bounds)
        bounds[stays] = row.max()
        advance(1 / len(merges))


def _unit_columns(X: Any, team: Team) -> tuple[Moments, np.ndarray]:
    """The columns that vary as unit vectors, in the rows that the kernel works on."""
    from corrsieve.kernels.treelet_panel import new_units

    X = X.tocsc() if hasattr(X, "tocsc") else X
    n_rows, width = X.shape
    units = new_units(n_rows, width)

    def write(span: slice) -> Moments:
        columns = read_columns(X, _ALL, span)
        moments = Moments.of(columns, centre=True)
        np.multiply(columns, moments.inverse_length[:, None], out=units[span, :n_rows])
        return moments

    parts = team.map(write, spans(width, max(16, _CACHED_VALUES // n_rows)))
    moments = Moments(*map(np.concatenate, zip(*parts, strict=True)))
    varying = np.flatnonzero(moments.squares > 0)
    if len(varying) < width:
        for span in spans(len(varying), 256):
            units[span] = units[varying[span]]
    return moments, units


def _merge_columns(
    units: np.ndarray,
    n_rows: int,
    deviations: np.ndarray,
    merges: np.ndarray,
    settings: Settings,
    advance: Callable[[float], None],
) -> None:
    from corrsieve.kernels.treelet_merges import grow, new_tree

    count, sign = len(deviations), SIGNS[settings.sign]
    nearest = neighbors(
        units[:count, :n_rows].T,
        k=1,
        method="cosine",
        sign=settings.sign,
        min_nonzero=1,
        n_jobs=settings.team.size,
        max_memory=settings.memory,
        progress=settings.progress,
    )
    matches = np.empty(count, np.int64)
    matches[nearest.left] = grade(strength_of(nearest.r, sign), nearest.right)
    tree = new_tree(units, n_rows, deviations, matches)
    for levels in spans(len(merges), max(1, _PRODUCTS_PER_CALL // (count * n_rows))):
        grow(tree, merges[levels], sign)
        advance((levels.stop - levels.start) / len(merges))
