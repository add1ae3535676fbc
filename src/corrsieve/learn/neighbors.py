"""Nearest-neighbour models whose distance copied columns cannot stretch."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    MultiOutputMixin,
    RegressorMixin,
    is_classifier,
)
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from sklearn.utils.validation import check_is_fitted

from corrsieve.errors import InputError
from corrsieve.learn.inputs import (
    checked_count,
    checked_order,
    checked_targets,
    data_to_fit,
    data_to_predict,
    refusing_input,
)
from corrsieve.learn.nearest import RowIndex, leave_one_out_means
from corrsieve.learn.scaling import Measured
from corrsieve.learn.weights import Strength, checked_strength, choose_strength
from corrsieve.runtime.threads import thread_count
from corrsieve.storing.state import Stored
from corrsieve.tables.source import sample_of


def _rows_to_try(n_rows: int, n_columns: int, power: float) -> int:
    """So many that their distances take no longer than a fit and a prediction do.

    A tree searches few columns in linear time, and only Euclidean distances come from BLAS.
    """
    count = 500 if n_columns < 8 else min(max(n_rows // 4, 500), 1500)
    return count if power == 2 else count // 2


class _Voter:
    """Makes a scikit-learn model vote on given neighbours: X has their distances, then indices."""

    def kneighbors(self, X: np.ndarray, return_distance: bool = True) -> Any:
        distances, indices = np.hsplit(X, 2)
        return (distances, indices.astype(np.intp)) if return_distance else indices.astype(np.intp)


class _ClassVoter(_Voter, KNeighborsClassifier):
    pass


class _NumberVoter(_Voter, KNeighborsRegressor):
    pass


class _Neighbors(MultiOutputMixin, Stored, BaseEstimator):
    """Scales, finds neighbours with scikit-learn's search, and lets its model vote on them."""

    _voter_type: ClassVar[Any]
    _formerly: ClassVar = {"strength_": lambda self: self.strength}

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        p: float = 2,
        strength: Strength = "auto",
        weights: str | Callable[[np.ndarray], np.ndarray] = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.p = p
        self.strength = strength
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the weights, and index the scaled rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        """
        power, strength = checked_order(self.p), checked_strength(self.strength)
        X, y = data_to_fit(self, X, y, multi_output=True)
        y = y if is_classifier(self) else checked_targets(y)
        self.n_samples_fit_ = n_rows = X.shape[0]
        # With a tree, the voter always asks `kneighbors`. This one has a single leaf.
        self._voter = self._voter_type(
            self.n_neighbors, weights=self.weights, algorithm="kd_tree", leaf_size=n_rows
        )
        with refusing_input():
            self._voter.fit(np.zeros((n_rows, 1)), y)
        measured = Measured(X, np.ones(n_rows), self.n_jobs)
        if strength is None:
            with refusing_input():
                strength = self._choose_strength(measured, y, power)
        self.strength_, self._scaling = strength, measured.scaling(strength, power)
        scaled = self._scaling.apply(X)
        rows = scaled if sparse.issparse(scaled) else np.ascontiguousarray(scaled)
        search = NearestNeighbors(
            n_neighbors=self.n_neighbors,
            p=power,
            algorithm=self.algorithm,
            leaf_size=self.leaf_size,
        )
        with refusing_input():
            self._index = RowIndex(rows, search, self._scaling.weights.sum())
        self.weights_ = self._scaling.weights
        return self

    def _choose_strength(self, measured: Measured, y: np.ndarray, power: float) -> float:
        """By squared error, which for shares of the vote is less noisy than accuracy."""
        n_rows, count = len(y), checked_count("n_neighbors", self.n_neighbors)
        if n_rows <= count + 1 or len(measured.distinct) < 2 or power == np.inf:
            return 0.0
        rows = sample_of(np.arange(n_rows), _rows_to_try(n_rows, len(measured.distinct), power))
        targets = y[rows].reshape(len(rows), -1)
        if is_classifier(self):
            targets = np.hstack([labels[:, None] == np.unique(labels) for labels in targets.T])
        else:
            targets = targets / (np.abs(targets).max() or 1)
            targets -= targets.mean(axis=0)
        standard, c2 = measured.sample(rows)
        count = count if len(rows) == n_rows else min(count, len(rows) // 4)

        def losses_at(strength: float) -> np.ndarray:
            spread = c2 ** (-strength / power)
            means = leave_one_out_means(standard, spread, targets, count, power)
            return ((means - targets) ** 2).sum(axis=1)

        return choose_strength(losses_at, np.ones(len(rows)))

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Find the nearest fitted rows. Of rows that are equally near, the earlier comes first.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), optional
            By default each fitted row, which is then not its own neighbour.
        n_neighbors : int, optional
        return_distance : bool, default=True

        Returns
        -------
        distances, indices : ndarray of shape (n_queries, n_neighbors)
            Distances are between scaled rows.
        """
        check_is_fitted(self)
        count = checked_count(
            "n_neighbors", self.n_neighbors if n_neighbors is None else n_neighbors
        )
        if count > (available := self.n_samples_fit_ - (X is None)):
            raise InputError(
                f"n_neighbors is {count}, but only n_samples = {available} can be found"
            )
        threads = thread_count(self.n_jobs)
        if X is None:
            distances, indices = self._index.nearest(None, count + 1, threads)
            others = indices != np.arange(len(indices))[:, None]
            others[others.all(axis=1), -1] = False
            distances, indices = (
                found[others].reshape(-1, count) for found in (distances, indices)
            )
        else:
            X = data_to_predict(self, X)
            distances, indices = self._index.nearest(self._scaling.apply(X), count, threads)
        return (distances, indices) if return_distance else indices

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> sparse.csr_array:
        """`kneighbors` as a sparse (n_queries, n_samples) array of ones, or with "distance"."""
        if mode not in ("connectivity", "distance"):
            raise InputError(f"mode must be 'connectivity' or 'distance', not {mode!r}")
        distances, indices = self.kneighbors(X, n_neighbors)
        data = distances.ravel() if mode == "distance" else np.ones(indices.size)
        starts = np.arange(0, indices.size + 1, indices.shape[1])
        return sparse.csr_array(
            (data, indices.ravel(), starts), (len(indices), self.n_samples_fit_)
        )

    def predict(self, X: Any) -> np.ndarray:
        """Predict from each row's neighbours."""
        return self._vote("predict", X)

    def _vote(self, method: str, X: Any) -> Any:
        neighbours = np.hstack(self.kneighbors(X))
        self._voter.weights = self.weights
        return getattr(self._voter, method)(neighbours)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "weights_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class RedundancyKNeighborsClassifier(ClassifierMixin, _Neighbors):
    """A vote of the nearest rows after `RedundancyScaler(p)`, which copies cannot change.

    Parameters
    ----------
    n_neighbors : int, default=5
    p : float, default=2
        The order of the Minkowski distance, which the scaling follows.
    strength : "auto" or float in [0, 1], default="auto"
        How much near copies are discounted. At 0 only exact copies are. "auto" is 0 unless 0.5
        or 1 is clearly better by leave-one-out on a sample of the training rows.
    weights, algorithm, leaf_size
        As in `sklearn.neighbors.KNeighborsClassifier`. These `weights` are those of the votes.
    n_jobs : int, optional
        Threads; by default one for each core.

    Attributes
    ----------
    weights_ : ndarray of shape (n_features,)
        The redundancy weights of the columns.
    strength_ : float
    classes_ : ndarray of shape (n_classes,)
    n_samples_fit_ : int

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> RedundancyKNeighborsClassifier().fit(X[::2], y[::2]).predict(X[[1, 101, 171]])
    array([0, 1, 2])
    """

    _voter_type = _ClassVoter

    @property
    def classes_(self) -> Any:
        return self._voter.classes_

    def predict_proba(self, X: Any) -> Any:
        """Each class's share of the vote, as (n_queries, n_classes), for each output."""
        return self._vote("predict_proba", X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class RedundancyKNeighborsRegressor(RegressorMixin, _Neighbors):
    """The mean of the nearest rows after `RedundancyScaler(p)`, which copies cannot change.

    Parameters and attributes are those of `RedundancyKNeighborsClassifier`, but for `classes_`.

    Examples
    --------
    >>> RedundancyKNeighborsRegressor(2).fit([[0], [1], [2], [3]], [0, 0, 1, 1]).predict([[1.5]])
    array([0.5])
    """

    _voter_type = _NumberVoter
