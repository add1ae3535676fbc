"""The scores straight from their definitions."""

import numpy as np

from tests.oracle import correlation


def matrix_of(data, method="pearson", min_overlap=3):
    """r, with NaN where a pair has none, and the rows that each pair shares."""
    width = data.shape[1]
    r, n = np.empty((width, width)), np.empty((width, width))
    for i in range(width):
        for j in range(i + 1):
            r[i, j], n[i, j] = r[j, i], n[j, i] = correlation(data[:, i], data[:, j], method)
    r[(n < min_overlap) & ~np.eye(width, dtype=bool)] = np.nan
    return r, n


def assert_scores(scores, r, n, adjusted=False, method="pearson"):
    scored, itself = ~np.isnan(r.diagonal()), np.eye(len(r), dtype=bool)
    freedom = np.where(np.isnan(r) | itself, np.inf, n - (method != "cosine"))
    squares = np.nan_to_num(r**2)
    squares -= adjusted * (1 - squares) / (freedom - 1)
    same = np.abs(r) >= 1 - 1e-12
    distinct = squares @ (1 / np.maximum(same.sum(axis=1), 1))
    distinct = np.maximum(distinct, 1) if adjusted else distinct
    expected = np.maximum(squares.sum(axis=1), 1)
    np.testing.assert_allclose(scores.c2, np.where(scored, expected, np.nan), rtol=1e-10)
    floor = 1 + (1 / freedom).sum(axis=1)
    np.testing.assert_allclose(scores.noise_floor, np.where(scored, floor, np.nan))
    np.testing.assert_array_equal(scores.copies, same.sum(axis=1))
    np.testing.assert_array_equal(scores.copy_of, (same | itself).argmax(axis=1))
    for strength in (0.5, 1):
        weights = 1 / np.where(scored, same.sum(axis=1) * distinct**strength, np.inf)
        np.testing.assert_allclose(scores.weights_at(strength), weights, rtol=1e-10)
    assert list(scores.skipped) == list(np.flatnonzero(~scored))


def messy(n_rows, width, gaps=0.0, seed=0):
    """Related columns, mostly zeros, among them copies, constants and extreme scales."""
    rng = np.random.default_rng(seed)
    data = rng.normal(size=(n_rows, 3)) @ rng.normal(size=(3, width))
    data = (data + rng.normal(size=data.shape)).round(1)
    data[rng.random(data.shape) > rng.random(width) ** 2 + 0.15] = 0
    data[rng.random(data.shape) < 0.2 * (rng.random(width) < gaps)] = np.nan
    data[:, 1], data[:, 2], data[:, 3] = 0.7, 0, data[:, 0] * -3 + 1024
    data[:, 4] *= 1e200
    data[:, 5] = data[:, 0] * 1e-200
    data[:, 6] += 1.7e9
    data[:, -2:] = data[:, 7:9] * 2
    if gaps:
        data[:, 9], data[2:, 10], data[0, 11], data[1, -1] = np.nan, np.nan, np.inf, np.nan
    return data


def greedy(strengths, threshold, order, forced=()):
    """The columns that are kept, in the order of their turns."""
    kept = list(forced)
    for column in order:
        if column not in kept and not (strengths[column, kept] >= threshold - 1e-12).any():
            kept.append(column)
    return kept
