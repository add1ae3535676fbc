"""What the two forests share: their parameters, and the steps from a table to trees."""

import math
import warnings
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from corrsieve.errors import InputError, TooLargeError
from corrsieve.learn.forest.bagging import Bootstrap, strength_out_of_bag
from corrsieve.learn.inputs import (
    checked_count,
    checked_number,
    checked_weights,
    data_to_fit,
    data_to_predict,
    in_column_order,
    refusing_input,
    without_duplicates,
)
from corrsieve.learn.weights import Strength, Weights, checked_strength, column_weights
from corrsieve.runtime.threads import Team
from corrsieve.storing.state import Stored

_LARGEST_COUNT = 2**31 - 1
# Keeps a tree's links within 31 bits.
_MOST_TARGETS = 500_000_000
_MOST_TRIAL_TREES = 100


class Forest(Stored, BaseEstimator):
    """A random forest that draws candidate columns at each node in proportion to their weights."""

    _formerly: ClassVar = {
        "strength_": lambda self: self.strength if self.feature_weights is None else None
    }

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        strength: Strength = "auto",
        feature_weights: Any = None,
        criterion: str = "squared_error",
        max_features: Any = 1 / 3,
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.strength = strength
        self.feature_weights = feature_weights
        self.criterion = criterion
        self.max_features = max_features
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.min_impurity_decrease = min_impurity_decrease
        self.bootstrap = bootstrap
        self.max_samples = max_samples
        self.oob_score = oob_score
        self.n_jobs = n_jobs
        self.random_state = random_state

    def apply(self, X: Any) -> np.ndarray:
        """Find each row's leaf in each tree.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_estimators)
            Two rows share a leaf of a tree where they have the same number.
        """
        X = data_to_predict(self, X, ensure_all_finite="allow-nan")
        return self._trees.leaves(X, Team(self.n_jobs))

    def _start_fit(self, X: Any, y: Any, **options: Any) -> tuple[Any, np.ndarray]:
        # Were this fit to fail, old trees would be left to read a table of another width.
        for name in ("_trees", "oob_score_", "oob_prediction_", "oob_decision_function_"):
            self.__dict__.pop(name, None)
        X, y = data_to_fit(self, X, y, ensure_all_finite="allow-nan", **options)
        if np.prod(y.shape) > _MOST_TARGETS:
            raise TooLargeError(f"a forest takes up to {_MOST_TARGETS:,} rows times outputs")
        return X, y

    def _mean_of_trees(self, X: Any) -> np.ndarray:
        X = data_to_predict(self, X, ensure_all_finite="allow-nan")
        return self._trees.sums(X, Team(self.n_jobs)) / len(self._trees)

    def _grow(
        self,
        X: Any,
        y: np.ndarray,
        sample_weight: np.ndarray,
        *,
        n_classes: int = 0,
        entropy: bool = False,
        class_weights: np.ndarray | None = None,
        balance_bags: bool = False,
        impurity_unit: float = 1.0,
    ) -> np.ndarray | None:
        """Grow trees on `y`, of shape (n_samples, n_outputs), and give any out-of-bag means."""
        from corrsieve.learn.forest.kernels.draws import fill_urn
        from corrsieve.learn.forest.kernels.parts import Rules, Targets
        from corrsieve.learn.forest.ranks import ranked
        from corrsieve.learn.forest.trees import grow_trees

        n_trees, team = checked_count("n_estimators", self.n_estimators), Team(self.n_jobs)
        if not self.bootstrap and (self.oob_score or self.max_samples is not None):
            raise InputError("oob_score and max_samples need bootstrap=True")
        with refusing_input():
            seeds = check_random_state(self.random_state).randint(2**63, size=n_trees, dtype="u8")
        values = without_duplicates(X, "csc") if sparse.issparse(X) else X
        used = sample_weight > 0 if class_weights is None else sample_weight * class_weights > 0
        if not used.any():
            raise InputError("sample_weight and class_weight give every row a weight of zero")
        if not used.all():
            values, y, sample_weight = values[used], y[used], sample_weight[used]
            class_weights = None if class_weights is None else class_weights[used]

        limits, strength = self._limits(len(y), impurity_unit), checked_strength(self.strength)
        weights = self._column_weights(values, sample_weight)
        distinct = weights.distinct
        self.max_features_ = _count_candidates(self.max_features, len(distinct))
        rules = Rules(self.max_features_, *limits)
        # A copy's place in the order of rows would change every bag.
        codes, fingerprints = ranked(values, np.unique(weights.copy_of), team)
        labels = y.astype(np.int32).ravel() if n_classes else np.empty(0, np.int32)
        targets = Targets(n_classes, y.shape[1], labels, y.astype(float).ravel(), entropy)
        bootstrap = Bootstrap(fingerprints, y, sample_weight, class_weights, self.max_samples)
        row_weights = sample_weight / sample_weight.max()
        row_weights *= 1 if class_weights is None else class_weights / class_weights.max()

        def grow(chances: np.ndarray, bag: Callable[[int], np.ndarray], count: int) -> Any:
            def balanced(index: int) -> np.ndarray:
                counts = bag(index)
                return counts / np.maximum(np.bincount(labels, counts), 1)[labels]

            urn, bags = fill_urn(chances, weights.copy_of), balanced if balance_bags else bag
            return grow_trees(values, codes, targets, rules, urn, bags, seeds[:count], team)

        if self.feature_weights is not None:
            strength = None
        elif strength is None:
            trial_seeds = seeds[: min(2 * n_trees // 5, _MOST_TRIAL_TREES)]
            strength = 0.0
            if len(trial_seeds) and self.max_features_ < len(distinct):
                strength = strength_out_of_bag(
                    grow, values, targets, weights, bootstrap, trial_seeds, row_weights, team
                )
        self.strength_, self.weights_ = strength, weights.at(strength or 0)
        in_bag = np.zeros((n_trees if self.oob_score else 0, len(used)), bool)

        def bag(index: int) -> np.ndarray:
            counts = bootstrap.counts(seeds[index]) if self.bootstrap else row_weights
            if self.oob_score:
                in_bag[index, used] = counts > 0
            return counts

        self._trees = grow(self.weights_, bag, n_trees)
        self.split_counts_ = self._trees.split_counts
        self.feature_importances_ = self._trees.importances
        return self._out_of_bag_means(X, in_bag, team) if self.oob_score else None

    def _column_weights(self, values: Any, sample_weight: np.ndarray) -> Weights:
        if self.feature_weights is None:
            return column_weights(values, sample_weight, self.n_jobs)
        given, width = (
            in_column_order("feature_weights", self.feature_weights, self),
            values.shape[1],
        )
        shares = checked_weights("feature_weights", given, width)
        return Weights(shares, np.ones(width), np.arange(width))

    def _limits(self, n_rows: int, impurity_unit: float) -> tuple[int, int, int, float, float]:
        depth = _LARGEST_COUNT if self.max_depth is None else self.max_depth
        leaf = _count_rows("min_samples_leaf", self.min_samples_leaf, 1, n_rows)
        split = _count_rows("min_samples_split", self.min_samples_split, 2, n_rows)
        decrease = checked_number("min_impurity_decrease", self.min_impurity_decrease, 0)
        return (
            min(checked_count("max_depth", depth), _LARGEST_COUNT),
            max(split, 2 * leaf),
            leaf,
            checked_number("min_weight_fraction_leaf", self.min_weight_fraction_leaf, 0, 0.5),
            decrease and decrease * impurity_unit,
        )

    def _out_of_bag_means(self, X: Any, in_bag: np.ndarray, team: Team) -> np.ndarray:
        voters = len(in_bag) - in_bag.sum(axis=0)
        if not voters.any():
            raise InputError("every tree saw every row, so there is no oob_score; use more trees")
        if not voters.all():
            warnings.warn(
                f"{np.count_nonzero(voters == 0)} rows were seen by every tree, so their "
                "out-of-bag predictions are NaN and oob_score_ leaves them out. Use more trees.",
                stacklevel=4,
            )
        return self._trees.means_out_of_bag(X, team, in_bag)

    def _score_out_of_bag(
        self, default: Callable[..., float], y: Any, predicted: Any, means: np.ndarray
    ) -> float:
        known = ~np.isnan(means[:, 0])
        score = self.oob_score if callable(self.oob_score) else default
        return score(y[known], predicted[known])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_trees")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


def _count_rows(name: str, value: Any, least: int, n_rows: int) -> int:
    if isinstance(value, Integral):
        return min(checked_count(name, value, least), _LARGEST_COUNT)
    return max(math.ceil(checked_number(name, value, 0, 1) * n_rows), least)


def _count_candidates(max_features: Any, n_distinct: int) -> int:
    if isinstance(max_features, Integral):
        count: float = checked_count("max_features", max_features)
    elif isinstance(max_features, Real) and 0 < float(max_features) <= 1:
        count = float(max_features) * n_distinct
    elif max_features is None:
        count = n_distinct
    elif max_features in ("sqrt", "log2"):
        count = getattr(math, max_features)(max(n_distinct, 1))
    else:
        raise InputError(
            "max_features must be 'sqrt', 'log2', None, a count, or a share above 0 and up to 1, "
            f"not {max_features!r}"
        )
    return max(min(int(count), n_distinct), 1)
