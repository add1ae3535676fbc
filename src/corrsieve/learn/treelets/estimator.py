"""Treelets (Lee, Nadler and Wasserman 2008) as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from corrsieve.learn.inputs import (
    data_to_fit,
    data_to_invert,
    data_to_predict,
    integer_origins,
)
from corrsieve.learn.treelets.basis import Rotations
from corrsieve.learn.treelets.tree import (
    TreeletTree,
    checked_components,
    refuse_gaps,
    require_output,
)
from corrsieve.queries.options import Sign
from corrsieve.runtime.memory import memory_budget
from corrsieve.runtime.threads import Team
from corrsieve.storing.state import Stored


class Treelets(OneToOneFeatureMixin, TransformerMixin, Stored, BaseEstimator):
    """An orthonormal, sparse basis that follows the groups of correlated columns.

    The columns are centred. Each level takes the most correlated active pair and rotates it until
    the two are uncorrelated. The output with the larger variance, a *sum*, stays active in the
    position of the larger input. The other, a *difference*, retires. Memory grows with the size of
    the table, never with the square of a wide one's columns.

    Parameters
    ----------
    n_components : int, optional
        Keep this many coordinates, most energy first, from the lowest level at which so many hold
        the most. By default all coordinates of the last level, in the positions of the columns.
    n_levels : int, optional
        Stop after this many merges. By default, and at most, one less than the number of columns.
    sign : {"both", "positive", "negative"}, default="both"
        Merge by |r|, by r or by -r.
    standardize : bool, default=False
        Whether to scale the columns to unit variance first.
    n_jobs : int, optional
        Threads; by default one for each core.
    max_memory : int or str, optional
        Refuse work that needs more, such as "2GB". By default 3/4 of what is free.
    progress : bool, optional
        By default a bar appears on terminals and in notebooks once a second has passed.

    Attributes
    ----------
    merges_ : ndarray of shape (n_levels, 2)
        The position that stays and the one that retires, for each level.
    angles_, correlations_ : ndarray of shape (n_levels,)
        Each level's angle in radians, and the signed r of its pair. Both are 0 for a constant.
    level_ : int
        The level whose coordinates `transform` gives.
    positions_ : ndarray of shape (n_components,)
        Which coordinates of that level it gives.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        Their shares of the total energy.
    mean_, scale_ : ndarray of shape (n_features,)
        What is taken off each column, and what it is then divided by.

    Examples
    --------
    >>> X = [[1, 5, 2], [2, 1, 4], [3, 2, 6], [4, 4, 8]]
    >>> treelets = Treelets().fit(X)
    >>> treelets.merges_
    array([[2, 0],
           [2, 1]])
    >>> treelets.groups(level=1)
    array([2, 1, 2])
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_levels: int | None = None,
        sign: Sign = "both",
        standardize: bool = False,
        n_jobs: int | None = None,
        max_memory: int | str | None = None,
        progress: bool | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_levels = n_levels
        self.sign = sign
        self.standardize = standardize
        self.n_jobs = n_jobs
        self.max_memory = max_memory
        self.progress = progress

    def fit(self, X: Any, y: Any = None) -> Self:
        """Grow the tree.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            It must have no gaps.
        y : ignored
        """
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """`fit`, then `transform`."""
        return self._coordinates(self._fit(X))

    def _fit(self, X: Any) -> Any:
        X = data_to_fit(self, X, ensure_all_finite=False, ensure_min_samples=2)
        count = checked_components(self.n_components, X.shape[1])
        refuse_gaps(X, self._name_of)
        resources = self.n_jobs, self.max_memory, self.progress
        tree = TreeletTree.grow(X, self.n_levels, self.sign, self.standardize, *resources)
        self._tree, merges = tree, tree.merges
        self.merges_ = np.column_stack([merges["stays"], merges["retires"]])
        self.angles_, self.correlations_ = merges["angle"].copy(), merges["r"].copy()
        self.mean_, self.scale_ = tree.pivot + tree.mean + integer_origins(self), tree.scale
        self.level_, self.positions_ = tree.choose(count)
        self.explained_variance_ratio_ = tree.energy(self.level_)[self.positions_]
        return X

    def transform(self, X: Any) -> Any:
        """The coordinates of each row, as dense float64."""
        X = data_to_predict(self, X, ensure_all_finite=False)
        refuse_gaps(X, self._name_of)
        return self._coordinates(X)

    def _coordinates(self, X: Any) -> np.ndarray:
        require_output(X.shape[0], len(self.positions_), memory_budget(self.max_memory))
        return self._tree.transform(X, self.level_, self.positions_, Team(self.n_jobs))

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The rows that have these coordinates. Nothing is lost if all of them were kept."""
        check_is_fitted(self)
        X = data_to_invert(X, len(self.positions_))
        X = X.toarray() if sparse.issparse(X) else X
        rows = self._tree.inverse(X, self.level_, self.positions_, Team(self.n_jobs))
        return rows + integer_origins(self) if self._origins else rows

    @property
    def components_(self) -> Any:
        """The basis vectors of the coordinates that `transform` gives, as sparse rows."""
        check_is_fitted(self)
        return self._basis(self.level_, self.positions_)

    def basis(self, level: int | None = None) -> Any:
        """The orthonormal basis of a level, by default the last.

        Returns
        -------
        scipy.sparse.csr_array of shape (n_features, n_features)
            Row j gives coordinate j. It has an entry for each column of its group.
        """
        check_is_fitted(self)
        return self._basis(level, np.arange(self.n_features_in_))

    def _basis(self, level: int | None, positions: np.ndarray) -> Any:
        rotations = Rotations(self._tree.up_to(level))
        return rotations.basis(self.n_features_in_, positions, memory_budget(self.max_memory))

    def energy(self, level: int | None = None) -> np.ndarray:
        """Each coordinate's share of the total variance at a level, by default the last."""
        check_is_fitted(self)
        return self._tree.energy(level)

    def groups(self, level: int | None = None) -> np.ndarray:
        """A label for each column at a level: the position of the sum that it is part of.

        Level 0 has `n_features` groups, and each level has one less than the level before.
        """
        check_is_fitted(self)
        return self._tree.groups(level)

    def linkage(self) -> np.ndarray:
        """The tree for `scipy.cluster.hierarchy`, of shape (n_features - 1, 4).

        A height is 1 - |r| (or as `sign` has it) of the weakest merge so far, so that every cut
        gives the groups of a level. Groups that `n_levels` leaves apart are joined at the top.
        """
        check_is_fitted(self)
        return self._tree.linkage()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """`sum_NAME` or `diff_NAME`, after the column whose position a coordinate has."""
        columns = super().get_feature_names_out(input_features)
        return np.array(self._tree.names(columns, self.level_, self.positions_), object)

    def _name_of(self, column: int) -> Any:
        return self.feature_names_in_[column] if hasattr(self, "feature_names_in_") else column

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "merges_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
