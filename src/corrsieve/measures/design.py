"""What is fitted to each column, and taken out of it, before columns are compared."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from corrsieve.measures.moments import Moments


@dataclass(frozen=True, eq=False)
class Design:
    """Rows with weights. `roots` are the square roots of positive weights that have a mean of 1."""

    roots: np.ndarray

    @cached_property
    def efficiency(self) -> float:
        """Kish's effective number of rows, (Σw)²/Σw², for each row that there is."""
        return float(1 / np.mean(self.roots**4))

    def residuals(self, columns: np.ndarray, intercept: bool) -> np.ndarray:
        """Weight each row of `columns` in place, less its mean. Gaps become NaN."""
        present = np.isfinite(columns)
        Moments.of(columns, intercept)
        columns *= self.roots
        axes = self.roots if present.all() else present * self.roots
        # The second turn removes what rounding left of a mean far from the unweighted one.
        for _ in range(2 * intercept):
            means = np.vecdot(columns, axes) / np.maximum(np.vecdot(axes, axes), 1e-300)
            columns -= means[:, None] * axes
        columns[~present] = np.nan
        return columns

    def drift(self, units: np.ndarray, present: np.ndarray) -> np.ndarray:
        """The drift of unit residuals: twice their largest value times the largest leverage."""
        weights = self.roots**2
        leverage = weights.max() / np.maximum(present @ weights, 1e-100)
        return np.minimum(2 * np.abs(units).max(axis=1) * leverage, 1)
