"""The brute force that every fast path is tested against."""

import numpy as np
from scipy.stats import rankdata


def correlation(x, y, method="pearson"):
    """r of two columns on the rows that both have (NaN where undefined), and how many those are."""
    present = np.isfinite if method != "spearman" else lambda column: ~np.isnan(column)
    shared = present(x) & present(y)
    units = []
    for column in (x[shared], y[shared]):
        column = (rankdata(column) if method == "spearman" else column).astype(np.longdouble)
        if method != "cosine" and len(column):
            column -= column[0]
            column -= column.mean()
        if not column.any():
            return np.nan, shared.sum()
        column /= np.abs(column).max()
        units.append(column / np.sqrt(column @ column))
    return float(np.clip(units[0] @ units[1], -1, 1)), shared.sum()


def ranked_pairs(data, against=None, method="pearson", sign="both", min_overlap=2, directed=False):
    """Every defined pair as (strength, left, right, r, n), strongest first."""
    other = data if against is None else against
    pairs = []
    for left in range(data.shape[1]):
        for right in range(left + 1 if against is None else 0, other.shape[1]):
            r, n = correlation(data[:, left], other[:, right], method)
            if n >= min_overlap and not np.isnan(r):
                strength = round({"both": abs(r), "positive": r, "negative": -r}[sign], 12)
                pairs.append((strength, left, right, r, n))
                if directed and against is None:
                    pairs.append((strength, right, left, r, n))
    return sorted(pairs, key=lambda pair: (-pair[0], pair[1], pair[2]))
