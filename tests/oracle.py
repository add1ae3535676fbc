"""The brute force that every fast path is tested against, in extended precision."""

import numpy as np
from scipy.stats import rankdata


def correlations(x, others, method="pearson"):
    """r of column x with each of `others` on their shared rows (NaN if none), and those counts."""
    present = np.isfinite if method != "spearman" else lambda values: ~np.isnan(values)
    shared = present(x)[:, None] & present(others)
    n, units = shared.sum(axis=0), []
    for columns in np.broadcast_arrays(x[:, None], others):
        if method == "spearman":
            # Rows left out rank first, which only shifts the ranks of the others.
            columns = rankdata(
                np.where(shared, np.unique(columns, return_inverse=True)[1], -1), axis=0
            )
        columns = np.where(shared, columns, 0).astype(np.longdouble)
        with np.errstate(invalid="ignore"):
            if method != "cosine":
                columns -= shared * columns[shared.argmax(axis=0), range(len(n))]
                columns -= shared * (columns.sum(axis=0) / n)
            columns /= np.abs(columns).max(axis=0)
            units.append(columns / np.sqrt((columns * columns).sum(axis=0)))
    return (units[0] * units[1]).sum(axis=0).astype(float).clip(-1, 1), n


def correlation(x, y, method="pearson"):
    r, n = correlations(x, y[:, None], method)
    return r[0], n[0]


def ranked_pairs(data, against=None, method="pearson", sign="both", min_overlap=2, directed=False):
    """Every defined pair as (strength, left, right, r, n), strongest first."""
    pairs = []
    for left in range(data.shape[1] - (against is None)):
        first, others = (left + 1, data[:, left + 1 :]) if against is None else (0, against)
        r, n = correlations(data[:, left], others, method)
        strength = np.round({"both": abs(r), "positive": r, "negative": -r}[sign], 12)
        rows = zip(
            strength.tolist(), range(first, first + len(r)), r.tolist(), n.tolist(), strict=True
        )
        pairs += [(s, left, right, r, n) for s, right, r, n in rows if n >= min_overlap and r == r]
    if directed and against is None:
        pairs += [(strength, right, left, r, n) for strength, left, right, r, n in pairs]
    return sorted(pairs, key=lambda pair: (-pair[0], pair[1], pair[2]))
