"""Degrees of freedom, and what chance alone gives."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from corrsieve.measures.methods import method_named


@dataclass(frozen=True, eq=False)
class Freedom:
    """Each row counts as `efficiency` rows, and fitting a column uses up `fitted` of them.

    Under chance r follows Student's t, or a normal law if `normal`. A measure whose chance differs
    from pair to pair has a subclass. Results store only these three fields, as a tuple.
    """

    efficiency: float
    fitted: int
    normal: bool = False

    def __iter__(self) -> Iterator[Any]:
        return iter((self.efficiency, self.fitted, self.normal))

    def dimensions(self, n: Any) -> Any:
        """One over the mean r² of independent columns that share `n` rows.

        No pair may have more than this gives for all the table's rows.
        """
        return np.maximum(n * self.efficiency - self.fitted, 1)

    def varies(self, has_gaps: np.ndarray) -> np.ndarray:
        """Which pairs need `pair_dimensions`."""
        return np.zeros(len(has_gaps), bool)

    def pair_dimensions(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """`dimensions` for pairs of recoded columns, with NaN in both where either has a gap."""
        return self.dimensions(np.isfinite(x).sum(axis=1))

    def p_value(self, r: np.ndarray, dimensions: Any) -> np.ndarray:
        """Two-sided."""
        from scipy.special import betainc, erfc

        if self.normal:
            return erfc(np.abs(r) * np.sqrt(dimensions / 2))
        degrees = dimensions - 1
        tails = betainc(np.where(degrees > 0, degrees, 1) / 2, 0.5, (1 - r) * (1 + r))
        return np.where(degrees > 0, tails, 1.0)

    def critical_r(self, p_value: float, n: float) -> float:
        """The least |r| that can have this p-value on `n` rows."""
        from scipy.special import betainccinv, erfcinv

        dimensions = self.dimensions(n)
        if self.normal:
            return min(float(erfcinv(p_value) * np.sqrt(2 / dimensions)), 1.0)
        degrees = dimensions - 1 if dimensions > 1 else 1
        return float(betainccinv(0.5, degrees / 2, p_value) ** 0.5)


def unweighted_freedom(method: str) -> Freedom:
    return Freedom(1.0, int(method_named(method).intercept))
