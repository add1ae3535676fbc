"""Treelets by the definition: rescan the whole covariance matrix at every level."""

import numpy as np


def naive_treelets(X, sign="both", standardize=False, levels=None):
    """Each level's (stays, retires), angle and r, and the variances before and after each."""
    X = np.asarray(X, np.float64) - np.mean(X, axis=0, dtype=np.float64)
    X = X / X.std(axis=0) if standardize else X
    cov, active = X.T @ X / len(X), np.ones(X.shape[1], bool)
    merges, angles, correlations, variances = [], [], [], [cov.diagonal().copy()]
    for _ in range(len(cov) - 1 if levels is None else levels):
        ids = np.flatnonzero(active)
        deviations = np.sqrt(cov.diagonal()[ids])
        r = cov[np.ix_(ids, ids)] / np.outer(deviations, deviations)
        strengths = {"both": np.abs(r), "positive": r, "negative": -r}[sign].round(12)
        strengths[np.tri(len(ids), dtype=bool)] = -np.inf
        first, second = np.unravel_index(strengths.argmax(), strengths.shape)
        a, b = ids[first], ids[second]
        if cov[b, b] > cov[a, a] * (1 + 2e-12):
            a, b = b, a
        between = cov[a, b] if r[first, second].round(12) else 0.0
        angle = 0.5 * np.arctan2(2 * between, abs(cov[a, a] - cov[b, b]))
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        cov[[a, b]] = turn @ cov[[a, b]]
        cov[:, [a, b]] = cov[:, [a, b]] @ turn.T
        active[b] = False
        merges.append((a, b))
        angles.append(angle)
        correlations.append(r[first, second])
        variances.append(cov.diagonal().copy())
    return tuple(map(np.array, (merges, angles, correlations, variances)))
