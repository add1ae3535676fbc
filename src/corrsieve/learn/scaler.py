"""The redundancy weights as a step in front of any model."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from corrsieve.errors import InputError
from corrsieve.learn.inputs import (
    checked_number,
    checked_order,
    checked_weights,
    data_to_fit,
    data_to_invert,
    data_to_predict,
    integer_origins,
)
from corrsieve.learn.scaling import Measured
from corrsieve.storing.state import Stored


class RedundancyScaler(OneToOneFeatureMixin, TransformerMixin, Stored, BaseEstimator):
    """Standardise each column, then multiply it by its redundancy weight to the power 1/p.

    Minkowski distances of order p between rows then stay the same when columns are copied.
    NaN stays NaN, and a constant column becomes 0.

    Parameters
    ----------
    p : float, default=2
        The order of the distance or penalty that follows: 2 for Euclidean, 1 for Manhattan.
    strength : float in [0, 1], default=1
        How much near copies are discounted. At 0 only exact copies are.
    with_mean : bool, default=True
        Whether to centre. A scaler that is fitted on sparse data never does.
    n_jobs : int, optional
        Threads; by default one for each core.

    Attributes
    ----------
    weights_ : ndarray of shape (n_features,)
    mean_, scale_ : ndarray of shape (n_features,)
        Each column's mean and standard deviation. As in scikit-learn, a constant's scale is 1.

    Examples
    --------
    >>> X = [[1, 10, 1], [1, 10, -1], [-1, -10, 1], [-1, -10, -1]]
    >>> RedundancyScaler().fit(X).weights_.round(2)
    array([0.5, 0.5, 1. ])
    """

    def __init__(
        self,
        p: float = 2,
        *,
        strength: float = 1.0,
        with_mean: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.p = p
        self.strength = strength
        self.with_mean = with_mean
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the means, scales and weights.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
        """
        self._fit(X, sample_weight)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """`fit`, then `transform`."""
        return self._scaled(self._fit(X, sample_weight))

    def _fit(self, X: Any, sample_weight: Any) -> Any:
        strength, power = checked_number("strength", self.strength, 0, 1), checked_order(self.p)
        X = data_to_fit(self, X, ensure_all_finite="allow-nan")
        weights = checked_weights("sample_weight", sample_weight, X.shape[0])
        scaling = Measured(X, weights, self.n_jobs).scaling(strength, power)
        self._centres = bool(self.with_mean) and not sparse.issparse(X)
        self._scaling = replace(scaling, centred=np.full(X.shape[1], self._centres))
        self.weights_, self.mean_ = scaling.weights, scaling.mean + integer_origins(self)
        self.scale_ = np.where(scaling.deviation > 0, scaling.deviation / scaling.unit, 1)
        return X

    def transform(self, X: Any) -> Any:
        """Scale X. Sparse data stays sparse, and float32 stays float32."""
        X = data_to_predict(self, X, ensure_all_finite="allow-nan")
        self._refuse_centring(X)
        return self._scaled(X)

    def _scaled(self, X: Any) -> Any:
        scaled = self._scaling.apply(X)
        if not self._centres and self._origins:
            scaled += integer_origins(self) * self._scaling.factor
        return _like(X, scaled)

    def inverse_transform(self, X: Any) -> Any:
        """Bring scaled data back to its own units. A constant column gets its fitted value."""
        check_is_fitted(self)
        X = data_to_invert(X, self.n_features_in_, ensure_all_finite="allow-nan")
        self._refuse_centring(X)
        values = sparse.csr_array(X) if sparse.issparse(X) else X
        return _like(X, self._scaling.undo(values, self.mean_))

    def _refuse_centring(self, X: Any) -> None:
        if self._centres and sparse.issparse(X):
            raise InputError(
                "this scaler centres, which would make sparse data dense; "
                "fit it on sparse data, or with with_mean=False"
            )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "weights_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _like(model: Any, values: Any) -> Any:
    """`values` in the sparse format of `model`, and as float32 if that is."""
    values = values.astype(np.float32) if model.dtype == np.float32 else values
    return type(model)(values) if sparse.issparse(model) else values
