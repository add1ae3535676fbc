"""Degrees of freedom, and what chance alone gives."""

from typing import Any, NamedTuple

import numpy as np

from corrsieve.measures.methods import method_named


class Freedom(NamedTuple):
    """Each row counts as `efficiency` rows, and fitting a column uses up `fitted` of them."""

    efficiency: float
    fitted: int

    def dimensions(self, n: Any) -> Any:
        """One over the mean r² of independent columns that share `n` rows."""
        return np.maximum(n * self.efficiency - self.fitted, 1)

    def p_value(self, r: np.ndarray, n: np.ndarray) -> np.ndarray:
        """Two-sided, from Student's t."""
        from scipy.special import betainc

        degrees = self.dimensions(n) - 1
        tails = betainc(np.where(degrees > 0, degrees, 1) / 2, 0.5, (1 - r) * (1 + r))
        return np.where(degrees > 0, tails, 1.0)

    def critical_r(self, p_value: float, n: float) -> float:
        """The |r| that has this p-value."""
        from scipy.special import betaincinv

        return float((1 - betaincinv(max(self.dimensions(n) - 1, 1) / 2, 0.5, p_value)) ** 0.5)


def unweighted_freedom(method: str) -> Freedom:
    return Freedom(1.0, int(method_named(method).intercept))
