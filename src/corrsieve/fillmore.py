"""The algorithms and formulas of Nathanael Fillmore, "Finding maximum correlations" (2009).

They are here as printed, to be read and tested. `corrsieve.top_pairs` is the way to do the job.
As in the paper, rows are observations, and pairs are ranked by signed r.
"""

import heapq
import math
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from corrsieve.errors import InputError


class Found(NamedTuple):
    """The best pair as scalars, or the best k > 1 as arrays, strongest first.

    `evaluations` counts the pairs whose r was computed from the observations: the p - 1 with the
    bridge, and those others that the bound let through. Theorem 1 is about the others.
    """

    left: Any
    right: Any
    r: Any
    evaluations: int


def planar_search(data: ArrayLike, bridge: int = 0) -> Found:
    """Algorithm 1, for two observations of columns that are taken as already centred.

    In the plane, the angle between two columns is the difference of their angles to a bridge, so no
    pair needs evaluating. The paper prints arccos in step (b), where cos is meant.

    Examples
    --------
    >>> left, right, r, _ = planar_search([[1, 0, 3], [0, 1, 4]])
    >>> left, right, round(r, 12)
    (1, 2, 0.8)
    """
    units, ids, home = _unit_columns(data, bridge, centre=False)
    if units.shape[1] != 2:
        raise InputError(f"planar_search takes two observations (rows), not {units.shape[1]:,}")
    (x, y), best = units.T, (-math.inf, 0, 0)
    angles = np.arctan2(x[home] * y - y[home] * x, x[home] * x + y[home] * y)  # (a)
    for i in range(len(ids) - 1):
        r = np.cos(angles[i] - angles[i + 1 :])  # (b)
        if r.max() > best[0]:
            best = r.max(), i, i + 1 + int(r.argmax())
    return Found(int(ids[best[1]]), int(ids[best[2]]), float(best[0]), len(ids) - 1)  # (c)


def bridge_search(data: ArrayLike, k: int = 1, bridge: int = 0) -> Found:
    """Algorithm 2, and for k > 1 the form that its first footnote describes.

    The columns are centred first, and constant ones are passed over. All pairs are returned if
    there are fewer than `k`. Of pairs that are equal but for rounding, any may be found.

    Examples
    --------
    >>> found = bridge_search([[1, 1, 4], [2, 3, 3], [3, 2, 2], [4, 4, 1]])
    >>> found.left, found.right, round(found.r, 12), found.evaluations
    (0, 1, 0.8, 2)
    """
    if not isinstance(k, Integral) or k < 1:
        raise InputError(f"k must be a whole number of at least 1, not {k!r}")
    units, ids, home = _unit_columns(data, bridge, centre=True)
    cosines = units @ units[home]  # (1)
    # This is sqrt(1 - cos²), which taken literally would lose half its digits near ±1.
    sines = np.linalg.norm(units - np.outer(cosines, units[home]), axis=1)

    kept: list[tuple[float, int, int]] = []  # A heap of the best so far, weakest first.
    bar, evaluations = -math.inf, len(ids) - 1  # The bar is the paper's ρ*.
    for i in range(len(ids) - 1):  # (2)
        bounds = cosines[i] * cosines + sines[i] * sines  # (a)
        later = i + 1 + np.flatnonzero(bounds[i + 1 :] > bar)
        for j, bound in zip(later.tolist(), bounds[later].tolist(), strict=True):
            if bound > bar:  # (b)
                if home in (i, j):
                    r = float(cosines[i + j - home])
                else:
                    r, evaluations = float(units[i].dot(units[j])), evaluations + 1  # (i)
                if r > bar:  # (ii)
                    (heapq.heappush if len(kept) < k else heapq.heapreplace)(kept, (r, -i, -j))
                    bar = kept[0][0] if len(kept) == k else bar

    values, lefts, rights = map(np.array, zip(*sorted(kept, reverse=True), strict=True))  # (3)
    best = ids[-lefts], ids[-rights], values.clip(-1, 1)
    left, right, values = (each.item() for each in best) if k == 1 else best
    return Found(left, right, values, evaluations)


def bound(first: ArrayLike, second: ArrayLike) -> Any:
    """Proposition 1: the most that two columns correlate, given their correlations with a third."""
    x, y = _within("a correlation", first, -1, 1), _within("a correlation", second, -1, 1)
    return x * y + np.sqrt((1 - x * x) * (1 - y * y))


def bound_cdf(a: ArrayLike) -> Any:
    """Lemma 1: the chance that `bound` is at most `a`, for correlations uniform on [-1, 1].

    >>> bound_cdf([-1, 0, 1]).round(4)
    array([0.    , 0.1073, 1.    ])
    """
    a = np.clip(np.asarray(a, np.float64), -1, 1)
    return (a + 1) / 2 + np.sqrt(1 - a * a) * (np.arccos(a) - np.pi) / 4


def evaluation_chance(t: ArrayLike) -> Any:
    """Lemma 2: for large t, about the chance that the t-th pair is evaluated."""
    return np.pi**1.5 / (4 * np.sqrt(_within("t", t, 2) - 1.5))


def evaluations_after(t: ArrayLike) -> Any:
    """Lemma 3: for large t, about how many of the first t pairs are evaluated."""
    return np.pi**1.5 * np.sqrt(_within("t", t, 2) - 1.5) / 2


def expected_evaluations(p: ArrayLike) -> Any:
    """Theorem 1: about how many pairs of p columns are evaluated, which tends to 1.969·p.

    It assumes that correlations are independent and uniform on [-1, 1]. Those of data are not.

    >>> round(expected_evaluations(10_000))
    19686
    """
    p = _within("p", p, 2)
    # Lemma 3 has no value for the single pair of two columns, which is always evaluated.
    return np.where(p > 2, evaluations_after(np.maximum(p * (p - 1) / 2, 2)), 1.0)[()]


def _within(name: str, value: ArrayLike, low: float, high: float = math.inf) -> np.ndarray:
    values = np.asarray(value, np.float64)
    if not ((low <= values) & (values <= high)).all():
        span = f"at least {low}" if high == math.inf else f"from {low} to {high}"
        raise InputError(f"{name} must be {span}")
    return values


def _unit_columns(data: Any, bridge: int, centre: bool) -> tuple[np.ndarray, np.ndarray, int]:
    """The columns that have a direction as unit rows, their positions, and the bridge's row."""
    try:
        table = np.asarray(data.toarray() if hasattr(data, "toarray") else data)
        if table.ndim != 2 or len(table) < 2 or table.dtype.kind == "c":
            raise ValueError(f"its shape is {table.shape} and its type {table.dtype}")
        if centre and table.dtype.kind in "iu":  # Large integers would be rounded.
            table = table.astype(np.uint64) - table.min(axis=0).astype(np.uint64)
        columns = np.array(table.T, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(
            f"data must be a table of real numbers, two rows or more: {error}"
        ) from None
    if not np.isfinite(columns).all():
        raise InputError("the paper's algorithms need a complete table: impute the gaps first")
    # A power of two changes no digit, and keeps the squares of any scale within range.
    columns = np.ldexp(columns, -np.frexp(np.abs(columns).max(axis=1, keepdims=True))[1])
    if centre:
        columns -= columns[:, :1].copy()
        columns -= columns.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(columns, axis=1)
    ids = np.flatnonzero(lengths)
    if len(ids) < 2:
        raise InputError("a pair needs two columns that are not constant")
    if not isinstance(bridge, Integral) or not 0 <= bridge < len(columns):
        raise InputError(f"bridge must be a column from 0 to {len(columns) - 1:,}, not {bridge!r}")
    # Any bridge gives the same pairs, so the next column stands in for one that has no direction.
    return columns[ids] / lengths[ids, None], ids, int(np.searchsorted(ids, bridge)) % len(ids)
