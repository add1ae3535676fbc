"""Ridge regression whose penalty copied columns cannot dilute."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.linear_model import Ridge, ridge_regression
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from corrsieve.errors import InputError
from corrsieve.learn.inputs import (
    checked_number,
    checked_targets,
    checked_weights,
    data_to_fit,
    data_to_predict,
    integer_origins,
    refusing_input,
)
from corrsieve.learn.ridge_path import HeldOut, RidgePath, choose_penalty
from corrsieve.learn.scaling import Measured
from corrsieve.learn.weights import Strength, checked_strength, choose_strength
from corrsieve.runtime.threads import single_threaded_blas
from corrsieve.storing.state import Stored
from corrsieve.tables.source import sample_of

# The strength is chosen on an eighth of the rows, within these counts.
_FEWEST_TRIED, _MOST_TRIED = 200, 2000
_SLIGHT = 1e-8


class RedundancyRidge(MultiOutputMixin, RegressorMixin, Stored, BaseEstimator):
    """Ridge regression after `RedundancyScaler`, so that copies of a column change no prediction.

    Parameters
    ----------
    alpha : float, optional
        The penalty on the scaled columns. By default it is chosen from the data.
    strength : "auto" or float in [0, 1], default="auto"
        How much near copies are discounted. At 0 only exact copies are. "auto" is 0 unless 0.5
        or 1 is clearly better on a sample of the training rows, each held out as `cv` has it.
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
    alpha_, strength_ : float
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

    _formerly: ClassVar = {"strength_": lambda self: self.strength}

    def __init__(
        self,
        alpha: float | None = None,
        *,
        strength: Strength = "auto",
        cv: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.strength = strength
        self.cv = cv
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn the weights, the penalty and the coefficients.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), optional
        groups : array-like of shape (n_samples,), optional
            For a `cv` that splits by groups, such as `GroupKFold()`.
        """
        alpha = None if self.alpha is None else checked_number("alpha", self.alpha, 0)
        strength = checked_strength(self.strength)
        X, y = data_to_fit(self, X, y, multi_output=True)
        y, weights = checked_targets(y), checked_weights("sample_weight", sample_weight, len(y))
        origin = y[weights.argmax()]
        unit = np.abs(y - origin).max() or 1.0
        targets = ((y - origin) / unit).reshape(len(y), -1)
        folds = self._folds(X, y, groups) if alpha is None or strength is None else None
        measured = Measured(X, weights, self.n_jobs)

        def prepare(strength: float) -> tuple[Any, float, RidgePath | None]:
            self.strength_, self._scaling = strength, measured.scaling(strength, 2)
            scaled = self._scaling.apply(X)
            if alpha is not None:
                return scaled, alpha, None
            size = self._variance(weights), len(measured.distinct)
            return scaled, *choose_penalty(scaled, targets, weights, folds, *size)

        scaled, self.alpha_, path = prepare(strength or 0.0)
        if strength is None and (chosen := self._choose(measured, targets, weights, folds)):
            del scaled, path
            scaled, self.alpha_, path = prepare(chosen)
        # Under so small a penalty, copies would make the equations all but singular.
        slight = self.alpha_ <= _SLIGHT * self._variance(weights)
        if path is None and (self.alpha_ == 0 or (slight and not sparse.issparse(scaled))):
            path = RidgePath(scaled, targets, weights)
        slopes, level = (
            path.solve(self.alpha_) if path else _solve(scaled, targets, weights, self.alpha_)
        )
        self._slopes = slopes.reshape(-1, *y.shape[1:]) * unit
        self._level = level.reshape(y.shape[1:]) * unit + origin

        scaling = self._scaling
        self.weights_ = scaling.weights
        self.coef_ = self._slopes.T * scaling.factor * scaling.unit
        self.intercept_ = self._level - self.coef_ @ (
            scaling.mean * scaling.centred + integer_origins(self)
        )
        return self

    def _folds(self, X: Any, y: np.ndarray, groups: Any) -> list[Any] | None:
        if groups is not None and not hasattr(self.cv, "split"):
            raise InputError("groups needs a cv that splits by them, such as cv=GroupKFold()")
        with refusing_input():
            return None if self.cv is None else list(check_cv(self.cv).split(X, y, groups))

    def get_metadata_routing(self) -> Any:
        """As scikit-learn's, but `fit` asks for `groups` by itself where `cv` does."""
        request = super().get_metadata_routing()
        if request.fit.requests.get("groups") is None:
            asked = get_routing_for_object(self.cv).split.requests.get("groups")
            request.fit.add_request(param="groups", alias=asked or False)
        return request

    def _choose(
        self, measured: Measured, targets: np.ndarray, weights: np.ndarray, folds: Any
    ) -> float:
        """The strength. A penalty that was chosen at 0 shrinks with a typical column's weight."""
        if len(measured.distinct) < 2:
            return 0.0
        rows = np.flatnonzero(weights)
        rows = sample_of(rows, min(max(len(rows) // 8, _FEWEST_TRIED), _MOST_TRIED))
        if folds is not None:
            every = np.arange(len(weights))
            folds = [[np.flatnonzero(np.isin(rows, every[part])) for part in f] for f in folds]
        standard, c2 = measured.sample(rows)
        held_out = HeldOut(standard, targets[rows], weights[rows], folds)
        typical = np.mean(1 / c2) if self.alpha is None else 1
        with single_threaded_blas():
            return choose_strength(
                lambda strength: held_out.losses(c2**-strength, self.alpha_ * typical**strength),
                weights[rows],
            )

    def _variance(self, weights: np.ndarray) -> float:
        """The scaled table's sum of squares, which copies do not change. Penalties go by it."""
        return weights.sum() * (self._scaling.weights.sum() or 1)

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


def _solve(scaled: Any, targets: np.ndarray, weights: np.ndarray, alpha: float) -> tuple[Any, Any]:
    """Slopes and levels. Dense columns are centred already."""
    weights, alpha = weights / weights.max(), alpha / weights.max()
    unequal = None if (weights == 1).all() else weights
    if sparse.issparse(scaled):
        ridge = Ridge(alpha, tol=1e-10, copy_X=False).fit(scaled, targets, unequal)
        return ridge.coef_.T, np.asarray(ridge.intercept_)
    level = weights @ targets / weights.sum()
    centred = targets - level
    slopes = ridge_regression(scaled, centred, alpha, sample_weight=unequal, check_input=False)
    return slopes.T, level
