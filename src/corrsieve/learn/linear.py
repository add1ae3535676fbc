"""Ridge regression whose penalty copied columns cannot dilute."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.linear_model import Ridge, ridge_regression
from sklearn.model_selection import check_cv

from corrsieve.learn.inputs import (
    checked_number,
    checked_targets,
    checked_weights,
    data_to_fit,
    data_to_predict,
    integer_origins,
    refusing_input,
)
from corrsieve.learn.ridge_path import RidgePath, cross_validation_errors
from corrsieve.learn.scaling import learn_scaling
from corrsieve.storing.state import Stored

# Leave-one-out costs the cube of the table's shorter side, so a longer one is sampled down to this.
_LONGEST_SHORT_SIDE = 5000
_SLIGHT = 1e-8


class RedundancyRidge(MultiOutputMixin, RegressorMixin, Stored, BaseEstimator):
    """Ridge regression after `RedundancyScaler`, so that copies of a column change no prediction.

    Parameters
    ----------
    alpha : float, optional
        The penalty on the scaled columns. By default it is chosen from the data.
    strength : float in [0, 1], default=1
        How much near copies are discounted. At 0 only exact copies are.
    cv : int, splitter or iterable of splits, optional
        How to choose `alpha`. The default is leave-one-out, on a fixed sample of 5,000 rows if
        there are more than that many rows and as many distinct columns.
    n_jobs : int, optional
        Threads for the weights; by default one for each core.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        In the units of X and y.
    intercept_ : float or ndarray of shape (n_targets,)
    alpha_ : float
    weights_ : ndarray of shape (n_features,)

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> copied = np.hstack([X, 3 - 2 * X[:, [0] * 50]])
    >>> before, after = (RedundancyRidge().fit(table, y).predict(table) for table in (X, copied))
    >>> np.allclose(before, after)
    True
    """

    def __init__(
        self,
        alpha: float | None = None,
        *,
        strength: float = 1.0,
        cv: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.strength = strength
        self.cv = cv
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the weights, the penalty and the coefficients.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), optional
        """
        alpha = None if self.alpha is None else checked_number("alpha", self.alpha, 0)
        X, y = data_to_fit(self, X, y, multi_output=True)
        y, weights = checked_targets(y), checked_weights("sample_weight", sample_weight, len(y))
        self._scaling, scaled, covariances = learn_scaling(
            X, weights, self.strength, 2, self.n_jobs
        )
        gram = None if covariances is None else covariances * weights.sum()
        origin = y[weights.argmax()]
        unit = np.abs(y - origin).max() or 1.0
        targets = ((y - origin) / unit).reshape(len(y), -1)

        path = None
        if alpha is None:
            alpha, path = self._choose_alpha(scaled, targets, weights, gram)
        # Under so small a penalty, copies would make the equations all but singular.
        slight = alpha <= _SLIGHT * self._variance(weights)
        if path is None and (alpha == 0 or (slight and not sparse.issparse(scaled))):
            path = RidgePath(scaled, targets, weights, gram)
        slopes, level = path.solve(alpha) if path else _solve(scaled, targets, weights, alpha, gram)
        self._slopes = slopes.reshape(-1, *y.shape[1:]) * unit
        self._level = level.reshape(y.shape[1:]) * unit + origin

        scaling = self._scaling
        self.alpha_, self.weights_ = alpha, scaling.weights
        self.coef_ = self._slopes.T * scaling.factor * scaling.unit
        self.intercept_ = self._level - self.coef_ @ (
            scaling.mean * scaling.centred + integer_origins(self)
        )
        return self

    def _variance(self, weights: np.ndarray) -> float:
        """The scaled table's sum of squares, which copies do not change. Penalties go by it."""
        return weights.sum() * (self._scaling.weights.sum() or 1)

    def _choose_alpha(
        self, scaled: Any, targets: np.ndarray, weights: np.ndarray, gram: np.ndarray | None
    ) -> tuple[float, RidgePath | None]:
        """The best penalty, and the path that found it if that was fitted on every row."""
        alphas = 10 ** ((np.arange(8, -45, -1) + round(4 * np.log10(self._variance(weights)))) / 4)
        path = None
        if self.cv is not None:
            with refusing_input():
                folds = list(check_cv(self.cv).split(scaled, targets))
            errors = cross_validation_errors(scaled, targets, weights, alphas, folds)
        elif min(int(np.count_nonzero(weights)), self._scaling.n_distinct) > _LONGEST_SHORT_SIDE:
            # The best penalty is the ratio of noise to signal, whatever the number of rows.
            shuffled = np.random.default_rng(0).permutation(np.flatnonzero(weights))
            rows = shuffled[:_LONGEST_SHORT_SIDE]
            sampled = RidgePath(scaled[rows], targets[rows], weights[rows])
            errors = sampled.leave_one_out_errors(alphas)
        else:
            path = RidgePath(scaled, targets, weights, gram)
            errors = path.leave_one_out_errors(alphas)
        # Of penalties that only rounding tells apart, the largest.
        return float(alphas[np.argmax(errors <= errors.min() * (1 + 1e-9))]), path

    def predict(self, X: Any) -> np.ndarray:
        """Predict y, as (n_samples,) or (n_samples, n_targets)."""
        X = data_to_predict(self, X)
        return self._scaling.apply(X) @ self._slopes + self._level

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _solve(
    scaled: Any, targets: np.ndarray, weights: np.ndarray, alpha: float, gram: np.ndarray | None
) -> tuple[Any, Any]:
    """Slopes and levels. Dense columns are centred already, and `gram` has their products."""
    unequal = None if (weights == 1).all() else weights
    if sparse.issparse(scaled):
        ridge = Ridge(alpha, tol=1e-10, copy_X=False).fit(scaled, targets, unequal)
        return ridge.coef_.T, np.asarray(ridge.intercept_)
    level = weights @ targets / weights.sum()
    if gram is None:
        centred = targets - level
        slopes = ridge_regression(scaled, centred, alpha, sample_weight=unequal, check_input=False)
        return slopes.T, level
    gram.flat[:: len(gram) + 1] += alpha
    factor = cho_factor(gram.T, overwrite_a=True, check_finite=False)
    return cho_solve(factor, scaled.T @ ((targets - level) * weights[:, None])), level
