"""Permutation importance of groups of columns."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import check_scoring
from sklearn.utils import check_random_state
from sklearn.utils.parallel import Parallel, delayed

from corrsieve.errors import InputError
from corrsieve.files import as_table
from corrsieve.learn.inputs import checked_count, refusing_input
from corrsieve.queries.grouping import clustering
from corrsieve.queries.grouping.result import Groups, some_of
from corrsieve.runtime.threads import thread_count
from corrsieve.tables import Table
from corrsieve.tables.display import Shown, printable


@dataclass(frozen=True, eq=False, repr=False)
class GroupImportance(Shown):
    """How far a model's score falls when the rows of each group of columns are shuffled.

    Attributes
    ----------
    importances : ndarray of shape (n_groups, n_repeats)
    groups : list
        Each group's label: the caller's, or else the name of its representative.
    members : list of ndarray
        The positions of each group's columns.
    score : float
        The model's score with nothing shuffled.
    names : sequence or None
        The column names, where the table has them.
    """

    importances: np.ndarray
    groups: list[Hashable]
    members: list[np.ndarray]
    score: float
    names: Sequence[Hashable] | None

    N_LABELS = 2

    def __len__(self) -> int:
        return len(self.groups)

    @property
    def importances_mean(self) -> np.ndarray:
        """Each group's mean over the repeats."""
        return self.importances.mean(axis=1)

    @property
    def importances_std(self) -> np.ndarray:
        """Each group's standard deviation over the repeats."""
        return self.importances.std(axis=1)

    def ranking(self) -> np.ndarray:
        """The groups' places, most important first."""
        return np.argsort(-self.importances_mean, kind="stable")

    def to_pandas(self) -> Any:
        """A data frame of `importance`, `std`, `size` and `members` by group, in that ranking."""
        import pandas as pd

        names = self.names
        lists = [[at if names is None else names[at] for at in m.tolist()] for m in self.members]
        columns = {"importance": self.importances_mean, "std": self.importances_std}
        index = pd.Index(self.groups, tupleize_cols=False, name="group")
        frame = pd.DataFrame({**columns, "size": [*map(len, lists)], "members": lists}, index)
        return frame.iloc[self.ranking()]

    def _cells(self) -> tuple[str, list[list[str]]]:
        rows = [["group", "members", "importance", "std"]]
        for at in self.ranking()[: self.MOST_ROWS]:
            labels = [printable(self.groups[at]), some_of(self.members[at], self.names)]
            rows.append([*labels, *(f"{f(self.importances[at]):.4g}" for f in (np.mean, np.std))])
        title = f"{len(self):,} groups, and the fall from a score of {self.score:.4g}"
        return title + f"; the first {self.MOST_ROWS} shown" * (len(self) > self.MOST_ROWS), rows


def group_importance(
    model: Any,
    X: Any,
    y: Any,
    groups: Any = None,
    *,
    scoring: Any = None,
    n_repeats: int = 5,
    sample_weight: Any = None,
    random_state: Any = None,
    n_jobs: int | None = None,
    **options: Any,
) -> GroupImportance:
    """Permutation importance in which correlated columns are shuffled as one.

    Shuffled alone, a column seems to matter little if the model can lean on its near copies.

    Parameters
    ----------
    model : fitted estimator or pipeline
        Any object with `score`, or with what `scoring` needs.
    X : array, data frame or sparse matrix
        As the model takes it, and best rows that it was not fitted on.
    y : array-like or None
    groups : Groups, mapping, list of lists, or array of shape (n_columns,), optional
        By default those of `corrsieve.groups`, and each column that it skips alone. A mapping gives
        labels to names, positions or patterns, and only those are scored. An array labels columns.
    scoring : str or callable, optional
        As in scikit-learn: a scorer's name, or `scoring(model, X, y)`, where higher is better.
    n_repeats : int, default=5
    sample_weight : array-like of shape (n_rows,), optional
        Weights of the rows in the score.
    random_state : int or RandomState, optional
    n_jobs : int, optional
        Groups to score at once, as in scikit-learn.
    **options
        For `corrsieve.groups`, such as `threshold`, `linkage` or `method`.

    Returns
    -------
    GroupImportance
    """
    n_repeats = checked_count("n_repeats", n_repeats)
    thread_count(n_jobs)
    X = X if hasattr(X, "columns") or sparse.issparse(X) else np.asarray(X)
    table = as_table(X)
    if groups is None:
        alone = len(table.positions) < 2 and "method" not in options
        groups = np.full(table.width, -1) if alone else clustering.groups(X, **options)
    elif options:
        raise InputError(f"{min(options)} says how to find groups, so it does not go with groups")
    labels, members = _named_sets(groups, table)
    scorer = _Scorer(model, scoring, y, sample_weight)
    with refusing_input():
        random = check_random_state(random_state)
    score, orders = scorer(X), [random.permutation(table.n_rows) for _ in range(n_repeats)]
    shuffled = Parallel(n_jobs)(delayed(scorer.shuffling)(X, each, orders) for each in members)
    return GroupImportance(score - np.array(shuffled), labels, members, score, table.names)


def _named_sets(groups: Any, table: Table) -> tuple[list[Hashable], list[np.ndarray]]:
    if isinstance(groups, Groups):
        if len(groups.labels) != table.width or not _agree(groups.names, table.names):
            raise InputError("the groups are of another table: its columns are not those of X")
        alone = np.flatnonzero(groups.labels < 0)
        leaders = [*groups.representatives, *alone]
        return [*map(table.name_of, leaders)], [*groups.members, *alone[:, None]]
    if isinstance(groups, str) or not isinstance(groups, Iterable):
        raise InputError(f"groups must be Groups, a mapping, lists or labels, not {groups!r}")
    if not isinstance(groups, Mapping):
        entries = list(groups)
        if not any(isinstance(e, Iterable) and not isinstance(e, str) for e in entries):
            return _by_label(groups, table)
        groups = dict(enumerate(entries))
    members = [table.locate(columns) for columns in groups.values()]
    if not members or not all(map(len, members)):
        raise InputError("there must be a group, and each group needs a column")
    return list(groups), members


def _agree(names: Any, others: Any) -> bool:
    return names is None or others is None or list(names) == list(others)


def _by_label(given: Any, table: Table) -> tuple[list[Hashable], list[np.ndarray]]:
    """A column labelled -1, None or NaN is alone."""
    labels = given.tolist() if hasattr(given, "tolist") else list(given)
    if len(labels) != table.width:
        raise InputError(f"groups has {len(labels):,} labels, and X has {table.width:,} columns")
    if hasattr(given, "iloc") and table.names is not None and set(given.index) == set(table.names):
        labels = given.loc[list(table.names)].tolist()
    sets: dict[tuple, list[int]] = {}
    for at, label in enumerate(labels):
        alone = label is None or label != label or label == -1
        sets.setdefault((table.name_of(at), at) if alone else (label,), []).append(at)
    return [key[0] for key in sets], [*map(np.array, sets.values())]


class _Predictor(RegressorMixin, BaseEstimator):
    """Lets scikit-learn's named scorers take any object that has `predict`."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def predict(self, X: Any) -> Any:
        return self.model.predict(X)


class _Scorer:
    def __init__(self, model: Any, scoring: Any, y: Any, sample_weight: Any) -> None:
        if scoring is None and not hasattr(model, "score"):
            raise InputError("the model has no score method: give scoring, such as 'r2'")
        if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
            raise InputError(f"scoring must be one name or a function, not {scoring!r}")
        foreign = isinstance(scoring, str) and not hasattr(model, "__sklearn_tags__")
        self._model, self._y, self._scoring = _Predictor(model) if foreign else model, y, scoring
        if isinstance(scoring, str):
            with refusing_input():
                self._scoring = check_scoring(scoring=scoring)
        self._weights = {} if sample_weight is None else {"sample_weight": sample_weight}

    def __call__(self, X: Any) -> float:
        if self._scoring is None:
            return float(self._model.score(X, self._y, **self._weights))
        return float(self._scoring(self._model, X, self._y, **self._weights))

    def shuffling(self, X: Any, columns: np.ndarray, orders: list[np.ndarray]) -> list[float]:
        return [self(_shuffled(X, columns, order)) for order in orders]


def _shuffled(X: Any, columns: np.ndarray, order: np.ndarray) -> Any:
    """A table of the same kind and types, in which `columns` have their rows in this order."""
    if sparse.issparse(X):
        entries = X.tocoo(copy=True)
        moving = np.isin(entries.col, columns)
        entries.row[moving] = np.argsort(order)[entries.row[moving]]
        entries.has_canonical_format = False
        return entries.asformat(X.format)
    if hasattr(X, "iloc"):
        shuffled = X.copy()
        for at in columns.tolist():
            shuffled.isetitem(at, X.iloc[order, at].set_axis(X.index))
        return shuffled
    if isinstance(X, np.ndarray):
        shuffled = np.array(X)
        shuffled[:, columns] = X[np.ix_(order, columns)]
        return shuffled
    if hasattr(X, "with_columns"):
        return X.with_columns(X.to_series(at).gather(order) for at in columns.tolist())
    raise InputError("X must be an array, a sparse matrix, or a pandas or Polars data frame")
