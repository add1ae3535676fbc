"""Ridge regression at many penalties from one eigendecomposition, to choose among them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import safe_sparse_dot

from corrsieve.runtime.threads import spans

_VALUES_PER_BLOCK = 1 << 15
# As shares of the largest eigenvalue: what may be rounding error, and what is well clear of it.
_NOISE, _CLEAR = 1e-13, 1e-10


class RidgePath:
    """Fits with an intercept, through the smaller of the two Gram matrices.

    `values` is dense or CSR, and is centred by algebra, so its means must not dwarf its spread.
    `targets` has a column for each target. `gram`, if given, has the weighted products of the
    centred columns.
    """

    def __init__(
        self, values: Any, targets: np.ndarray, weights: np.ndarray, gram: np.ndarray | None = None
    ) -> None:
        n_rows, n_columns = values.shape
        self._roots, self._shares = np.sqrt(weights)[:, None], weights / weights.sum()
        self._means, self._target_means = values.T @ self._shares, self._shares @ targets
        self._targets = (targets - self._target_means) * self._roots
        self._values = values if (weights == 1).all() else values * self._roots
        if sparse.issparse(values):
            self._values = self._values.tocsr()
        self._by_rows = n_columns >= n_rows - 1
        if self._by_rows:
            gram = safe_sparse_dot(self._values, self._values.T, dense_output=True)
            gram = self._without_intercept(self._without_intercept(gram).T)
        elif gram is None:
            gram = safe_sparse_dot(self._values.T, self._values, dense_output=True)
            gram -= weights.sum() * np.outer(self._means, self._means)
        spectrum, self._basis = np.linalg.eigh(gram)
        self._spectrum = spectrum.clip(0)[:, None]
        # Tiny eigenvalues are rounding if a gap parts them from the rest. In spectra they are real.
        tiny, small = (self._spectrum <= share * spectrum[-1] for share in (_NOISE, _CLEAR))
        self._rounding = tiny & np.array_equal(tiny, small)
        if self._by_rows:
            self._basis = self._without_intercept(self._basis)
            self._projections = self._basis.T @ self._targets
        else:
            self._projections = self._basis.T @ (self._values.T @ self._targets)

    def _without_intercept(self, columns: np.ndarray) -> np.ndarray:
        direction = np.sqrt(self._shares)
        return columns - np.outer(direction, direction @ columns)

    def solve(self, alpha: float, refine: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients, as (n_columns, n_targets), and intercepts.

        `refine` takes a second step, which wins back the digits that the Gram matrix lost.
        """
        divisors = self._spectrum + alpha
        divisors[self._rounding | (divisors <= _NOISE * self._spectrum[-1])] = np.inf
        solution = self._basis @ (self._projections / divisors)
        slopes = self._values.T @ solution if self._by_rows else solution
        if refine:
            misses = self._targets - self._values @ slopes + self._roots * (self._means @ slopes)
            pull = (misses if self._by_rows else self._values.T @ misses) - alpha * solution
            step = self._basis @ (self._basis.T @ pull / divisors)
            slopes = slopes + (self._values.T @ step if self._by_rows else step)
        return slopes, self._target_means - self._means @ slopes

    def leave_one_out_errors(self, alphas: np.ndarray) -> np.ndarray:
        """For each penalty, the weighted squared error of each row as predicted from the others."""
        damping, errors = 1 / (self._spectrum + alphas), np.zeros(len(alphas))
        step = max(_VALUES_PER_BLOCK // max(len(damping), len(alphas)), 256)
        for rows in spans(len(self._targets), step):
            if self._by_rows:
                basis = self._basis[rows]
                freedom = basis**2 @ damping
            else:
                basis = self._values[rows] @ self._basis
                basis -= self._roots[rows] * (self._means @ self._basis)
                freedom = (1 - self._shares[rows, None]) - basis**2 @ damping
            np.maximum(freedom, 1e-100, out=freedom)
            for target, projection in zip(self._targets[rows].T, self._projections.T, strict=True):
                misses = basis @ (projection[:, None] * damping)
                if not self._by_rows:
                    misses -= target[:, None]
                misses /= freedom
                errors += np.einsum("ij,ij->j", misses, misses)
        return errors


def cross_validation_errors(
    values: Any, targets: np.ndarray, weights: np.ndarray, alphas: np.ndarray, folds: Iterable[Any]
) -> np.ndarray:
    """For each penalty, the weighted squared error over the test rows of all folds."""
    errors = np.zeros(len(alphas))
    for train, test in folds:
        path, held_out = RidgePath(values[train], targets[train], weights[train]), values[test]
        for place, alpha in enumerate(alphas):
            coefficients, intercepts = path.solve(alpha, refine=False)
            misses = held_out @ coefficients + intercepts - targets[test]
            errors[place] += (weights[test] @ misses**2).sum()
    return errors
