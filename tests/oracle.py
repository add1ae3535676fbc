"""The brute force that every fast path is tested against, in extended precision."""

import numpy as np
from scipy.stats import rankdata

RANKED = ("spearman", "kendall")


def _ranks(columns, shared):
    # Rows left out rank first, which only shifts the ranks of the others.
    return rankdata(np.where(shared, np.unique(columns, return_inverse=True)[1], -1), axis=0)


def _centred(columns, shared, weights):
    columns = columns - shared * columns[shared.argmax(axis=0), range(shared.shape[1])]
    return columns - shared * ((weights * columns).sum(axis=0) / (weights * shared).sum(axis=0))


def _biweights(columns, shared, noise):
    for column, rows in zip(columns.T, shared.T, strict=True):
        if rows.any():
            offsets = column[rows] - np.sort(column[rows])[rows.sum() // 2]
            offsets -= np.median(offsets)
            if (reach := 9 * np.median(abs(offsets))) > noise * abs(offsets).max():
                column[rows] = offsets * np.maximum(1 - (offsets / reach) ** 2, 0) ** 2
            else:
                column[rows] = offsets - offsets.mean()
    return columns


def _signs(columns, shared):
    """For each two rows that are shared, the sign of their difference."""
    first, second = np.triu_indices(len(columns), 1)
    return np.sign(columns[first] - columns[second]) * shared[first] * shared[second]


def filled(table, sample_weight=None):
    """With each column's mean in its gaps."""
    weights = np.isfinite(table) * (1.0 if sample_weight is None else sample_weight[:, None])
    values = np.where(weights > 0, table, 0).astype(np.longdouble)
    with np.errstate(invalid="ignore"):
        means = (weights * values).sum(axis=0) / weights.sum(axis=0)
    return np.where(np.isfinite(table), table, means.astype(float))


def _residuals(columns, shared, weights, control, ranked):
    """Gram-Schmidt on each pair's rows. A column that is all but explained becomes 0."""

    def length(vectors):
        return np.sqrt((weights * vectors**2).sum(axis=0))

    basis = []
    for covariate in [*control.T, None]:
        vectors = columns
        if covariate is not None:
            vectors = np.broadcast_to(covariate[:, None], shared.shape)
            vectors = np.where(shared, _ranks(vectors, shared) if ranked else vectors, 0)
        vectors = _centred(vectors.astype(np.longdouble), shared, weights)
        before = length(vectors)
        for unit in basis * 2:
            vectors = vectors - unit * (weights * unit * vectors).sum(axis=0)
        vectors = vectors * (length(vectors) > 1e-7 * before)
        basis.append(np.nan_to_num(vectors / length(vectors)))
    return vectors


def correlations(x, others, method="pearson", sample_weight=None, control=None):
    """r of column x with each of `others` on their shared rows (NaN if none), and those counts."""
    weights = np.ones((len(x), 1)) if sample_weight is None else sample_weight[:, None]
    present = np.isfinite if method not in RANKED else lambda values: ~np.isnan(values)
    shared, units = present(x)[:, None] & present(others) & (weights > 0), []
    if control is not None:
        shared &= present(control).all(axis=1)[:, None]
    for columns in np.broadcast_arrays(x[:, None], others):
        columns = _ranks(columns, shared) if method in RANKED else columns
        columns = np.where(shared, columns, 0).astype(np.longdouble)
        with np.errstate(invalid="ignore"):
            if control is not None:
                columns = _residuals(columns, shared, weights, control, method == "spearman")
            if method == "bicor":
                columns = _biweights(columns, shared, 0 if control is None else 1e-11)
            elif method == "kendall":
                columns, weights = _signs(columns.astype(float), shared), 1
            elif method != "cosine":
                columns = _centred(columns, shared, weights)
            columns = columns / np.abs(columns).max(axis=0) * np.sqrt(weights)
            units.append(columns / np.sqrt((columns * columns).sum(axis=0)))
    return (units[0] * units[1]).sum(axis=0).astype(float).clip(-1, 1), shared.sum(axis=0)


def correlation(x, y, method="pearson"):
    r, n = correlations(x, y[:, None], method)
    return r[0], n[0]


def ranked_pairs(
    data, against=None, sign="both", min_overlap=2, directed=False, window=None, **measure
):
    """Every defined pair as (strength, left, right, r, n), strongest first."""
    pairs = []
    for left in range(data.shape[1] - (against is None)):
        first, others = (left + 1, data[:, left + 1 :]) if against is None else (0, against)
        r, n = correlations(data[:, left], others, **measure)
        strength = np.round({"both": abs(r), "positive": r, "negative": -r}[sign], 12)
        rows = zip(
            strength.tolist(), range(first, first + len(r)), r.tolist(), n.tolist(), strict=True
        )
        pairs += [(s, left, right, r, n) for s, right, r, n in rows if n >= min_overlap and r == r]
    pairs = [pair for pair in pairs if window is None or abs(pair[1] - pair[2]) <= window]
    if directed and against is None:
        pairs += [(strength, right, left, r, n) for strength, left, right, r, n in pairs]
    return sorted(pairs, key=lambda pair: (-pair[0], pair[1], pair[2]))
