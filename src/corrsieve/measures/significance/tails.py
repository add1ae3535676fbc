"""The r that normal columns would need, to be as surprising as a pair is for its own tails.

If the values of y are drawn at random, the mean of x·y reaches r with a chance of about exp(-n·K),
where K is the greatest t·r - E_x log E_y exp(t·x·y). Normal columns have K = r²/2, so √(2K) is that
r. Every t gives a K that is not too large, so to stop early is safe.

Atoms have the shape (2, n_atoms, n_pairs) here, so that NumPy's loops run along the pairs.
"""

import numpy as np

_MOST_STEPS = 12
# The share of K that may be left to gain.
_TOLERANCE = 1e-3
_LARGEST_T = 8.0
# Below this a power adds nothing, and further below it is slow to compute.
_LEAST_EXPONENT = -50


def deflated(x: np.ndarray, y: np.ndarray, r: np.ndarray) -> np.ndarray:
    """That r, or |r| itself if it is less. Either column may be the one that is drawn from."""
    # Columns of few distinct values leave most atoms without a share.
    x, y = (each[:, each[1].any(axis=1) | (not len(r))] for each in (x, y))
    y, r = np.stack([y[0] * np.sign(r).astype(y.dtype), y[1]]), np.abs(r)
    best = np.zeros(len(r))
    for fixed, drawn in (x, y), (y, x):
        short = np.flatnonzero(best < r * r / 2)
        found = _exponent(fixed.take(short, 2), drawn.take(short, 2), r[short])
        best[short] = np.maximum(best[short], found)
    return np.minimum(r, np.sqrt(2 * best))


def _exponent(x: np.ndarray, y: np.ndarray, r: np.ndarray) -> np.ndarray:
    """K by Newton's method within a bracket, or at least r²/2."""
    pairs: np.ndarray = np.arange(len(r))
    result, t = np.zeros_like(r), _first_guess(x, y, r)
    low, high = np.zeros_like(r), np.full_like(r, _LARGEST_T)
    for _ in range(_MOST_STEPS):
        t = t.astype(x.dtype)
        value, slope, curve = _cumulant(x, y, t)
        result[pairs] = best = np.maximum(result[pairs], t * r - value)
        going = np.flatnonzero((best < r * r / 2) & ((r - slope) ** 2 > _TOLERANCE * best * curve))
        if not len(going):
            break
        low, high = np.where(slope < r, t, low), np.where(slope < r, high, t)
        # The slope of heavy tails grows exponentially, so the step is taken on its logarithm.
        slope = np.maximum(slope, 1e-3 * r)
        guess = np.minimum(t + np.log(r / slope) * slope / np.maximum(curve, 1e-30), 4 * t)
        t = np.where((low < guess) & (guess < high), guess, (np.maximum(low, high / 4) + high) / 2)
        pairs, t, low, high, r = (each[going] for each in (pairs, t, low, high, r))
        x, y = x.take(going, 2), y.take(going, 2)
    return result


def _first_guess(x: np.ndarray, y: np.ndarray, r: np.ndarray) -> np.ndarray:
    """The best t if the products were rare jumps, of a size that their moments suggest."""
    cubes = [atoms[1] * atoms[0] * atoms[0] * atoms[0] for atoms in (x, y)]
    skew = _total(cubes[0]) * _total(cubes[1])
    excess = np.maximum(_total(cubes[0] * x[0]) * (_total(cubes[1] * y[0]) - 3), 0)
    jump = np.maximum(skew, np.minimum(np.sqrt(excess), r * excess / 3)) + 1e-6
    return np.log1p(r * jump) / jump


def _cumulant(x: np.ndarray, y: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, ...]:
    """E_x log E_y exp(t·x·y), and its first two derivatives in t."""
    tilts, values = t * x[0], y[0][:, None]
    top = np.maximum(tilts * y[0].max(axis=0), tilts * y[0].min(axis=0))
    terms = values * tilts
    terms -= top
    np.exp(np.maximum(terms, _LEAST_EXPONENT, out=terms), out=terms)
    sums = []
    for factor in y[1][:, None], values, values:
        terms *= factor
        sums.append(terms.sum(axis=0))
    mass = np.maximum(sums[0], 1e-30)
    mean, weights = sums[1] / mass, x[1] * x[0]
    variance = sums[2] / mass - mean * mean
    value = x[1] * (np.log(mass) + top)
    return _total(value), _total(weights * mean), _total(weights * x[0] * variance)


def _total(terms: np.ndarray) -> np.ndarray:
    """In float64, where the order of a sum, which follows the count of pairs, does not matter."""
    return terms.sum(axis=0, dtype=np.float64)
