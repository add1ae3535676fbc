"""The graph of each row's nearest rows, from the search for correlated columns."""

from typing import Any, Literal, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from corrsieve.errors import InputError
from corrsieve.learn.inputs import checked_count, refusing_input
from corrsieve.queries.checks import one_of
from corrsieve.queries.searching.searches import neighbors
from corrsieve.storing.state import Stored

_METHODS = {"cosine": "cosine", "correlation": "pearson"}
_MODES = ("distance", "connectivity")


class NeighborsTransformer(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, Stored, BaseEstimator
):
    """Turn rows into the sparse graph of their exact nearest neighbours among the fitted rows.

    It stands in for scikit-learn's `KNeighborsTransformer`, before an estimator with
    `metric="precomputed"`. A row without a direction, such as one of zeros, is 1 away from others.

    Parameters
    ----------
    n_neighbors : int, default=5
        In "distance" mode each row gets one more, since a fitted row is its own nearest.
    metric : {"cosine", "correlation"}, default="cosine"
        The distance is 1 less the cosine, or 1 less Pearson's r.
    mode : {"distance", "connectivity"}, default="distance"
        Whether the graph holds distances or ones.
    n_jobs, max_memory, device
        As in `top_pairs`.

    Attributes
    ----------
    n_samples_fit_ : int
    effective_metric_ : str

    Examples
    --------
    >>> NeighborsTransformer(1).fit_transform([[1, 0], [4, 3], [0, 2]]).toarray().round(6)
    array([[0. , 0.2, 0. ],
           [0.2, 0. , 0. ],
           [0. , 0.4, 0. ]])
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        metric: Literal["cosine", "correlation"] = "cosine",
        mode: Literal["distance", "connectivity"] = "distance",
        n_jobs: int | None = None,
        max_memory: int | str | None = None,
        device: str | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.mode = mode
        self.n_jobs = n_jobs
        self.max_memory = max_memory
        self.device = device

    def fit(self, X: Any, y: Any = None) -> Self:
        """Remember the rows of X, an array, data frame or sparse matrix. `y` is not used."""
        checked_count("n_neighbors", self.n_neighbors)
        one_of("mode", self.mode, _MODES)
        self.effective_metric_ = one_of("metric", self.metric, _METHODS)
        self._rows = self._checked(X, ensure_min_features=2)
        self.n_samples_fit_ = self._n_features_out = self._rows.shape[0]
        return self

    def transform(self, X: Any) -> Any:
        """The graph of shape (n_samples, n_samples_fit), in CSR with the nearest first."""
        return self.kneighbors_graph(X, self._stored_per_row(), self.mode)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """As `fit` and then `transform`, in half the time. Each row is its own first neighbour."""
        count = self.fit(X)._within_reach(self._stored_per_row(), self.n_samples_fit_)
        distances, places = self._nearest(None, count - 1)
        own = np.arange(self.n_samples_fit_)
        return self._graph(np.c_[0 * own, distances], np.c_[own, places], self.mode)

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The distances and positions of each row's neighbours, of shape (n_samples, n_neighbors).

        Without X, those of each fitted row among the others.
        """
        check_is_fitted(self)
        count = self.n_neighbors if n_neighbors is None else n_neighbors
        count = self._within_reach(count, self.n_samples_fit_ - (X is None))
        found = self._nearest(None if X is None else self._checked(X, reset=False), count)
        return found if return_distance else found[1]

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """The result of `kneighbors` as a sparse graph."""
        one_of("mode", mode, _MODES)
        distances, places = self.kneighbors(X, n_neighbors)
        return self._graph(distances, places, mode)

    def _stored_per_row(self) -> int:
        return checked_count("n_neighbors", self.n_neighbors) + (self.mode == "distance")

    def _checked(self, X: Any, **options: Any) -> Any:
        with refusing_input():
            rows = validate_data(self, X, accept_sparse="csr", **options)
        if rows.dtype.kind not in "biuf":
            raise InputError(f"X must hold numbers, not values of the type {rows.dtype}")
        return rows

    def _within_reach(self, count: Any, most: int) -> int:
        if checked_count("n_neighbors", count) > most:
            raise InputError(
                f"each row needs {count:,} neighbours, but n_samples = {self.n_samples_fit_:,} "
                "were fitted: lower n_neighbors"
            )
        return int(count)

    def _nearest(self, queries: Any, count: int) -> tuple[np.ndarray, np.ndarray]:
        alone, rows = queries is None, self._rows
        void = self._is_void(rows)
        unasked = void if alone else self._is_void(queries)
        places, r = np.full((len(unasked), count), -1), np.full((len(unasked), count), -2.0)
        if count and not unasked.all() and np.count_nonzero(~void) > alone:
            options: Any = {"against": None if alone else rows.T, "sign": "positive"}
            options |= {"device": self.device}
            options |= {"method": _METHODS[self.effective_metric_], "min_nonzero": 0, "test": "t"}
            options |= {"n_jobs": self.n_jobs, "max_memory": self.max_memory, "progress": False}
            found, values = neighbors((rows if alone else queries).T, count, **options).to_arrays()
            places[:, : found.shape[1]], r[:, : found.shape[1]] = (
                found,
                np.nan_to_num(values, nan=-2),
            )
        if void.any():
            spare = np.flatnonzero(void)[:count]
            places = np.hstack([places, np.tile(spare, (len(places), 1))])
            r = np.pad(r, [(0, 0), (0, len(spare))])
            order = np.argsort(-r, axis=1, kind="stable")[:, :count]
            places, r = (np.take_along_axis(each, order, axis=1) for each in (places, r))
        asking, first = np.flatnonzero(unasked), np.arange(count)
        places[asking], r[asking] = first + alone * (first >= asking[:, None]), 0
        # Sums that are equal to 12 decimals are in the order of their rows.
        return np.maximum.accumulate(1 - r, axis=1), places

    def _is_void(self, rows: Any) -> np.ndarray:
        ends = rows.min(axis=1), rows.max(axis=1)
        low, high = (end.toarray().ravel() if sparse.issparse(end) else end for end in ends)
        return (low == high) & ((high == 0) | (self.effective_metric_ == "correlation"))

    def _graph(self, distances: np.ndarray, places: np.ndarray, mode: str) -> Any:
        values = distances.ravel() if mode == "distance" else np.ones(places.size)
        starts = np.arange(0, places.size + 1, places.shape[1])
        graph = sparse.csr_matrix(
            (values, places.ravel(), starts), (len(places), self.n_samples_fit_)
        )
        return (
            sparse.csr_array(graph) if get_config().get("sparse_interface") == "sparray" else graph
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
