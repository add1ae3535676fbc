"""Random forests that draw columns in proportion to their redundancy weights."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from corrsieve.errors import InputError
from corrsieve.learn.forest.base import Forest
from corrsieve.learn.inputs import checked_targets, checked_weights, refusing_input
from corrsieve.learn.weights import Strength


class RedundancyForestClassifier(ClassifierMixin, Forest):
    """A random forest for classes, in which redundant columns do not crowd out the others.

    Each node draws its candidate columns in proportion to their weights, without replacement.
    Exact copies of a column are drawn as one. NaN goes to whichever side of a split suits it best.

    Parameters
    ----------
    n_estimators : int, default=100
    strength : "auto" or float in [0, 1], default="auto"
        How much near copies are discounted. At 0 only exact copies are. "auto" is 0 unless 0.5
        or 1 is clearly better out of bag, in trial forests with two fifths of the trees.
    feature_weights : array-like of shape (n_features,) or mapping, optional
        Weights of your own, in place of the redundancy weights. A weight of 0 bars a column.
        A mapping or a labelled series is matched to the columns by name.
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
    max_features : {"sqrt", "log2"}, int, float or None, default="sqrt"
        Candidates at each node, out of the columns that have a weight, with copies counted once.
    max_depth, min_samples_split, min_samples_leaf, min_weight_fraction_leaf, \
min_impurity_decrease, bootstrap, max_samples, oob_score, class_weight, random_state
        As in `sklearn.ensemble.RandomForestClassifier`.
    n_jobs : int, optional
        Threads; by default one for each core. Results do not depend on it.

    Attributes
    ----------
    weights_ : ndarray of shape (n_features,)
    strength_ : float or None
        None where `feature_weights` are given.
    split_counts_ : ndarray of shape (n_features,)
        Splits on each column, over all trees.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the decrease in impurity.
    max_features_ : int
    classes_ : ndarray of shape (n_classes,)
    n_classes_ : int
    oob_score_ : float
    oob_decision_function_ : ndarray of shape (n_samples, n_classes)

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> RedundancyForestClassifier(random_state=0).fit(X, y).predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        strength: Strength = "auto",
        feature_weights: Any = None,
        criterion: str = "gini",
        max_features: Any = "sqrt",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool | Callable[..., float] = False,
        class_weight: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            n_estimators=n_estimators,
            strength=strength,
            feature_weights=feature_weights,
            criterion=criterion,
            max_features=max_features,
            max_depth=max_depth,
            min_samples_split=min_samples_split,
            min_samples_leaf=min_samples_leaf,
            min_weight_fraction_leaf=min_weight_fraction_leaf,
            min_impurity_decrease=min_impurity_decrease,
            bootstrap=bootstrap,
            max_samples=max_samples,
            oob_score=oob_score,
            n_jobs=n_jobs,
            random_state=random_state,
        )
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the weights and grow the trees.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
        """
        if self.criterion not in ("gini", "entropy", "log_loss"):
            raise InputError(
                f"criterion must be 'gini', 'entropy' or 'log_loss', not {self.criterion!r}"
            )
        X, y = self._start_fit(X, y)
        with refusing_input():
            check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        self.n_classes_, self.n_outputs_ = len(self.classes_), 1
        weights = checked_weights("sample_weight", sample_weight, len(y))
        balance_bags = self.bootstrap and self.class_weight == "balanced_subsample"
        means = self._grow(
            X,
            labels[:, None],
            weights,
            n_classes=self.n_classes_,
            entropy=self.criterion != "gini",
            class_weights=None if balance_bags else self._class_weights(y, labels, weights),
            balance_bags=balance_bags,
        )
        if means is not None:
            self.oob_decision_function_ = means
            predicted = self.classes_[means.argmax(axis=1)]
            self.oob_score_ = self._score_out_of_bag(accuracy_score, y, predicted, means)
        return self

    def _class_weights(self, y: Any, labels: np.ndarray, weights: np.ndarray) -> np.ndarray | None:
        """The weight of each row's class."""
        if self.class_weight is None:
            return None
        if self.class_weight in ("balanced", "balanced_subsample"):
            totals = np.bincount(labels, weights)[labels]
            return np.divide(1, totals, out=np.zeros(len(y)), where=totals > 0)
        with refusing_input():
            by_class = compute_class_weight(self.class_weight, classes=self.classes_, y=y)
        return checked_weights("class_weight", by_class, self.n_classes_)[labels]

    def predict_proba(self, X: Any) -> np.ndarray:
        """The mean over trees of each class's share of the leaf, as (n_samples, n_classes)."""
        return self._mean_of_trees(X)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


class RedundancyForestRegressor(MultiOutputMixin, RegressorMixin, Forest):
    """A random forest for numbers, in which redundant columns do not crowd out the others.

    It takes the parameters of `RedundancyForestClassifier`, without `class_weight`.

    Parameters
    ----------
    criterion : {"squared_error"}, default="squared_error"
    max_features : {"sqrt", "log2"}, int, float or None, default=1/3
        Breiman's third of the columns. With scikit-learn's default of 1.0, every column is a
        candidate at every node, and weights only break ties.

    Attributes
    ----------
    weights_, strength_, split_counts_, feature_importances_, max_features_, oob_score_
        As in `RedundancyForestClassifier`.
    n_outputs_ : int
    oob_prediction_ : ndarray of shape (n_samples,) or (n_samples, n_outputs)

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> forest = RedundancyForestRegressor(oob_score=True, random_state=0)
    >>> 0.4 < forest.fit(*load_diabetes(return_X_y=True)).oob_score_ < 0.5
    True
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the weights and grow the trees.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        sample_weight : array-like of shape (n_samples,), optional
        """
        if self.criterion != "squared_error":
            raise InputError(f"criterion must be 'squared_error', not {self.criterion!r}")
        X, y = self._start_fit(X, y, multi_output=True)
        y = checked_targets(y)
        targets = y.reshape(len(y), -1)
        self.n_outputs_ = targets.shape[1]
        # A power of two changes no digit, and keeps squares of the targets from overflowing.
        self._exponent = int(np.frexp(np.abs(targets).max())[1])
        means = self._grow(
            X,
            np.ldexp(targets, -self._exponent),
            checked_weights("sample_weight", sample_weight, len(y)),
            impurity_unit=2.0 ** min(-2 * self._exponent, 1000),
        )
        if means is not None:
            self.oob_prediction_ = self._in_units_of_y(means)
            self.oob_score_ = self._score_out_of_bag(r2_score, y, self.oob_prediction_, means)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The mean over trees, as (n_samples,) or (n_samples, n_outputs)."""
        return self._in_units_of_y(self._mean_of_trees(X))

    def _in_units_of_y(self, means: np.ndarray) -> np.ndarray:
        return np.ldexp(means[:, 0] if self.n_outputs_ == 1 else means, self._exponent)
