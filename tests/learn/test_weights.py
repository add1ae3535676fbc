"""The weights of the models are those of `redundancy`."""

import numpy as np
import pytest

from corrsieve import RedundancyScaler, redundancy
from tests.learn.copies import related_columns, with_copies


@pytest.mark.parametrize("shape", [(2, 3), (200, 9), (30, 23), (12, 7000), (150, 700)])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("weighted", [False, True])
def test_they_equal_the_scores(shape, order, weighted):
    X = with_copies(related_columns(*shape)[0], 5)
    # A constant, and a column whose r of about 1 - 1e-11 makes it no copy.
    nearly = X[:, 3] + 5e-6 * X[:, 3].std() * np.random.default_rng(0).normal(size=len(X))
    X = np.array(np.c_[X, np.full(len(X), 0.1), nearly], order=order)
    rows = 0.5 * ((1 + np.arange(len(X))) % 5) if weighted else None
    scores = redundancy(X, sample_weight=rows)
    for strength in (0, 0.5, 1):
        scaler = RedundancyScaler(strength=strength)
        scaled = scaler.fit_transform(X, sample_weight=rows)
        np.testing.assert_allclose(scaler.weights_, scores.weights_at(strength), rtol=1e-10)
        np.testing.assert_array_equal(scaled, scaler.transform(X))


def test_a_sea_of_copies_shares_one_weight():
    X = with_copies(related_columns(10, 3)[0][:, :1], 19_999)
    np.testing.assert_allclose(RedundancyScaler().fit(X).weights_, 1 / 20_000)
