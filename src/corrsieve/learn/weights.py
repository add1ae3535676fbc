"""The redundancy weights, as every model learns them."""

from typing import Any

import numpy as np

from corrsieve.learn.inputs import checked_number


def column_weights(
    values: Any, sample_weight: np.ndarray, strength: float, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's weight, and the first column that it is an exact copy of."""
    from corrsieve.scores import redundancy

    strength = checked_number("strength", strength, 0, 1)
    if values.shape[0] < 2:
        return np.zeros(values.shape[1]), np.arange(values.shape[1])
    unequal = None if (sample_weight == sample_weight[0]).all() else sample_weight
    scores = redundancy(values, sample_weight=unequal, n_jobs=n_jobs)
    return scores.weights_at(strength), scores.copy_of
