"""Ridge regression at many penalties from one eigendecomposition, to choose among them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import cholesky
from scipy.linalg.lapack import dtrtri
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from corrsieve.errors import InputError
from corrsieve.runtime.threads import spans
from corrsieve.tables.source import sample_of

_VALUES_PER_BLOCK = 1 << 15
# As shares of the largest eigenvalue: what may be rounding error, and what is well clear of it.
_NOISE, _CLEAR = 1e-13, 1e-10


class RidgePath:
    """Fits with an intercept, through the smaller of the two Gram matrices.

    `values` is dense or CSR, and is centred by algebra, so its means must not dwarf its spread.
    `targets` has a column for each target.
    """

    def __init__(self, values: Any, targets: np.ndarray, weights: np.ndarray) -> None:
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
        else:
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


def choose_penalty(
    values: Any,
    targets: np.ndarray,
    weights: np.ndarray,
    folds: Iterable[Any] | None,
    variance: float,
    n_distinct: int,
    longest: int = 5000,
) -> tuple[float, RidgePath | None]:
    """The best penalty, and the path that found it if that was fitted on every row.

    Leave-one-out costs the cube of the table's shorter side, which is sampled down to `longest`.
    """
    alphas, path = 10 ** ((np.arange(8, -45, -1) + round(4 * np.log10(variance))) / 4), None
    if folds is not None:
        errors = _cross_validation_errors(values, targets, weights, alphas, folds)
    elif min(int(np.count_nonzero(weights)), n_distinct) > longest:
        # The best penalty is the ratio of noise to signal, whatever the number of rows.
        rows = sample_of(np.flatnonzero(weights), longest)
        errors = RidgePath(values[rows], targets[rows], weights[rows]).leave_one_out_errors(alphas)
    else:
        path = RidgePath(values, targets, weights)
        errors = path.leave_one_out_errors(alphas)
    # Of penalties that only rounding tells apart, the largest.
    return float(alphas[np.argmax(errors <= errors.min() * (1 + 1e-9))]), path


def _cross_validation_errors(
    values: Any, targets: np.ndarray, weights: np.ndarray, alphas: np.ndarray, folds: Iterable[Any]
) -> np.ndarray:
    """For each penalty, the weighted squared error over the test rows of all folds."""
    errors = np.zeros(len(alphas))
    for train, test in folds:
        if not weights[train].any():
            raise InputError("a fold of cv has no training row with a weight above zero")
        path, held_out = RidgePath(values[train], targets[train], weights[train]), values[test]
        for place, alpha in enumerate(alphas):
            coefficients, intercepts = path.solve(alpha, refine=False)
            misses = held_out @ coefficients + intercepts - targets[test]
            errors[place] += (weights[test] @ misses**2).sum()
    return errors


class HeldOut:
    """Each row's squared error when it is held out, at one penalty and any weights of the columns.

    A Cholesky factor for each trial costs far less than a `RidgePath`. `folds` has pairs of
    training and test rows, and is None for leave-one-out.
    """

    def __init__(self, values: Any, targets: np.ndarray, weights: np.ndarray, folds: Any) -> None:
        self._values, self._targets, self._folds = values, targets, folds
        self._weights, self._by_rows = weights, values.shape[1] >= values.shape[0]
        if not self._by_rows and sparse.issparse(values):
            self._values = values.toarray()

    def losses(self, column_weights: np.ndarray, alpha: float) -> np.ndarray:
        values = self._values * np.sqrt(column_weights)
        if self._by_rows:
            values = safe_sparse_dot(values, values.T, dense_output=True)
        if self._folds is None:
            return (self._misses(values, alpha, slice(None), None) ** 2).sum(axis=1)
        sums, counts = np.zeros((2, len(self._targets)))
        for train, test in self._folds:
            if len(train) and len(test):
                sums[test] += (self._misses(values, alpha, train, test) ** 2).sum(axis=1)
                counts[test] += 1
        return sums / np.where(counts, counts, np.nan)

    def _misses(self, values: np.ndarray, alpha: float, train: Any, test: Any) -> np.ndarray:
        """On the `test` rows, or with None on each training row. `values` may be their products."""
        weights = self._weights[train]
        roots, shares = np.sqrt(weights)[:, None], weights / weights.sum()
        targets = self._targets - shares @ self._targets[train]
        values = values - shares @ values[train]
        if self._by_rows:
            values = values[:, train]
            values -= (values @ shares)[:, None]
            inverse = _inverse_factor(
                values[train] * roots * roots.T + np.outer(roots, roots), alpha
            )
            inverse -= np.outer(inverse @ shares**0.5, shares**0.5)
            solution = inverse.T @ (inverse @ (targets[train] * roots))
            if test is None:
                return solution / (roots * np.einsum("ij,ij->j", inverse, inverse)[:, None])
            return targets[test] - values[test] @ (solution * roots)
        weighted = values[train] * roots
        inverse = _inverse_factor(weighted.T @ weighted, alpha)
        slopes = inverse.T @ (inverse @ (weighted.T @ (targets[train] * roots)))
        if test is not None:
            return targets[test] - values[test] @ slopes
        freedom = 1 - shares - row_norms(weighted @ inverse.T, squared=True)
        return (targets - values @ slopes) / np.maximum(freedom, _NOISE)[:, None]


def _inverse_factor(gram: np.ndarray, alpha: float) -> np.ndarray:
    """The inverse of the lower Cholesky factor of `gram` plus the penalty."""
    gram.flat[:: len(gram) + 1] += max(alpha, 10 * _NOISE * gram.trace()) or 1
    return dtrtri(cholesky(gram.T, True, True, False), lower=True, overwrite_c=True)[0]
