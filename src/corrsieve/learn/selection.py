"""Estimators that keep some of the columns."""

from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from corrsieve.engine.grades import SIGNS
from corrsieve.errors import InputError
from corrsieve.files import as_table
from corrsieve.learn.inputs import checked_count, refusing_input
from corrsieve.queries.categories import with_categories
from corrsieve.queries.checks import checked_threshold
from corrsieve.queries.covariates import read_variables
from corrsieve.queries.options import Gaps, Sign, SignedOptions
from corrsieve.queries.request import Request
from corrsieve.queries.selecting.choosing import choose_columns
from corrsieve.queries.selecting.dropping import drop_correlated
from corrsieve.queries.selecting.links import Linker
from corrsieve.queries.selecting.targets import target_source
from corrsieve.storing.state import Stored
from corrsieve.tables import Table
from corrsieve.tables.containers import without_torch


def _library_of(X: Any) -> str:
    return "pandas" if hasattr(X, "iloc") else type(X).__module__.partition(".")[0]


def _is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and _library_of(X) in ("pandas", "polars")


class _Selector(SelectorMixin, Stored, BaseEstimator):
    support_: np.ndarray

    def _table(self, X: Any) -> Table:
        """A data frame keeps its types, text included. A large memmap stays on disk."""
        if _is_frame(X):
            self._check_names(X, reset=True)
        else:
            checks = {"dtype": "numeric", "ensure_all_finite": False, "ensure_min_samples": 2}
            X, mapped = without_torch(X), isinstance(X, np.memmap) and X.ndim == 2
            with refusing_input():
                X = validate_data(self, X, skip_check_array=mapped, accept_sparse=True, **checks)
        return as_table(X)

    def _read(self, X: Any) -> tuple[Table, dict[str, Any]]:
        """The table less its covariates, and the parameters as the functions take them."""
        table, options = self._table(X), self.get_params(deep=False)
        if options["control"] is not None:
            holder = X if _is_frame(X) else table
            table, options["control"] = read_variables("control", options["control"], holder, table)
        return with_categories(X, table, options.get("method", "pearson")), options

    def _check_names(self, frame: Any, reset: bool) -> None:
        """Names may repeat, which scikit-learn's own check refuses."""
        names = list(frame.columns)
        if len(set(names)) == len(names):
            with refusing_input():
                validate_data(self, frame, skip_check_array=True, reset=reset)
        elif reset:
            self.n_features_in_ = len(names)
            self.feature_names_in_ = np.array([str(name) for name in names], dtype=object)
        elif list(map(str, names)) != list(getattr(self, "feature_names_in_", ())):
            raise InputError("X must have the columns that it had in fit, in the same order")

    def transform(self, X: Any) -> Any:
        """The chosen columns of X. With `set_output`, a data frame's columns keep their types."""
        if not _is_frame(X):
            with refusing_input():
                return super().transform(without_torch(X))
        kept = self.get_support(indices=True)
        self._check_names(X, reset=False)
        chosen = X.iloc[:, kept] if hasattr(X, "iloc") else X[:, kept]
        settings = getattr(self, "_sklearn_output_config", {})
        if settings.get("transform", get_config()["transform_output"]) == _library_of(X):
            return chosen
        table = as_table(chosen) if len(kept) else Table.of(np.empty((len(X), 0)))
        if table.skipped:
            return np.asarray(chosen, dtype=object)
        return table.values if table.is_sparse else np.array(table.values)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "support_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class _Dropper(_Selector):
    """Passes its parameters to the function `_drop`."""

    prefer: Any
    _drop: Any

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the columns.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_targets), optional
            Used with `prefer="auto"` or "target". Text is read as class labels.
        """
        table, options = self._read(X)
        self.selection_ = self._drop(table, y=y, progress=False, **options)
        self.support_ = self.selection_.support
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = isinstance(self.prefer, str) and self.prefer == "target"
        return tags


class DropCorrelated(_Dropper):
    """Drop columns until no two reach `threshold`. Each dropped one has a kept partner that does.

    Constant and empty columns are dropped too. A data frame's text columns are kept.

    Parameters
    ----------
    threshold : float, default=0.9
    prefer : str or array of shape (n_features,), default="auto"
        Which columns get their turn first, as in `drop_correlated`. "auto" goes by the gaps, then
        by |r| with `y` if there is one, and then by the higher C².
    keep : names, positions or patterns, optional
        These go first, and are kept even where they are correlated with each other.
    control : names or positions of columns of X, optional
        Covariates, which are kept and take no other part.
    method, sign, gaps, window, loci, min_overlap, n_jobs, max_memory, device
        As in `top_pairs`.

    Attributes
    ----------
    support_ : ndarray of shape (n_features,)
        True for the columns that are kept.
    selection_ : Selection
        Each dropped column's reason, partner and r. `selection_.to_pandas()` lists them.

    Examples
    --------
    >>> X = [[2, 1, 1], [0, 1, -1], [0, -1, 1], [-2, -1, -1]]
    >>> DropCorrelated(0.7).fit(X).get_support()
    array([ True, False, False])
    """

    _drop = staticmethod(drop_correlated)

    def __init__(
        self,
        threshold: float = 0.9,
        *,
        prefer: Any = "auto",
        keep: Any = None,
        method: str = "pearson",
        sign: Sign | None = None,
        control: Any = None,
        gaps: Gaps = "pairwise",
        window: int | str | None = None,
        loci: Any = None,
        min_overlap: float | None = None,
        n_jobs: int | None = None,
        max_memory: int | str | None = None,
        device: str | None = None,
    ) -> None:
        self.threshold = threshold
        self.prefer = prefer
        self.keep = keep
        self.method = method
        self.sign = sign
        self.control = control
        self.gaps = gaps
        self.window = window
        self.loci = loci
        self.min_overlap = min_overlap
        self.n_jobs = n_jobs
        self.max_memory = max_memory
        self.device = device


class SelectByCorrelation(_Selector):
    """Keep the `k` columns most correlated with each target, so up to `k` times the targets in all.

    Parameters
    ----------
    k : int, default=10
    max_correlation : float, optional
        Pass over a column whose |r| with one already chosen for the same target is this or more.
    sign : {"both", "positive", "negative"}, optional
        Rank columns by their |r|, r or -r with the target.
    window, loci : optional
        `max_correlation` applies only within the window, as in `drop_correlated`.
    control : names or positions of columns of X, optional
        Covariates, which are taken out of the columns and the targets, and are never chosen.
    method, gaps, min_overlap, n_jobs, max_memory, device
        As in `top_pairs`.

    Attributes
    ----------
    support_ : ndarray of shape (n_features,)
        True for the columns that any target chose.
    selected_, r_ : ndarray of shape (n_targets, min(k, n_features))
        The positions of each target's columns, strongest first, and their signed r. Where a target
        has fewer columns, its row ends in -1 and NaN.

    Examples
    --------
    >>> X = [[1, 2, 1], [2, 4, 3], [3, 6, 2], [4, 8, 4]]
    >>> SelectByCorrelation(2).fit(X, [1, 2, 3, 5]).selected_
    array([[0, 1]])
    >>> SelectByCorrelation(2, max_correlation=0.95).fit(X, [1, 2, 3, 5]).selected_
    array([[0, 2]])
    """

    def __init__(
        self,
        k: int = 10,
        *,
        max_correlation: float | None = None,
        method: str = "pearson",
        sign: Sign | None = None,
        control: Any = None,
        gaps: Gaps = "pairwise",
        window: int | str | None = None,
        loci: Any = None,
        min_overlap: float | None = None,
        n_jobs: int | None = None,
        max_memory: int | str | None = None,
        device: str | None = None,
    ) -> None:
        self.k = k
        self.max_correlation = max_correlation
        self.method = method
        self.sign = sign
        self.control = control
        self.gaps = gaps
        self.window = window
        self.loci = loci
        self.min_overlap = min_overlap
        self.n_jobs = n_jobs
        self.max_memory = max_memory
        self.device = device

    def fit(self, X: Any, y: Any) -> Self:
        """Choose the columns.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
        y : array-like or sparse matrix of shape (n_samples,) or (n_samples, n_targets)
            A column of text stands for one target for each class, or for one if it has two.
        """
        if y is None:
            raise InputError(
                "SelectByCorrelation requires y to be passed, but the target y is None"
            )
        table, options = self._read(X)
        k = min(checked_count("k", self.k), table.width)
        del options["k"], options["max_correlation"]
        request, repeats = Request(table, options, SignedOptions), None
        if self.max_correlation is not None:
            sign = SIGNS[request.job.measure.default_sign]
            limit = checked_threshold(self.max_correlation, sign, "max_correlation")
            repeats = Linker(request.scheduler, sign, limit)
        elif request.job.window is not None or self.loci is not None:
            name = "window" if self.loci is None else "a window on loci"
            raise InputError(f"{name} says which columns max_correlation compares: give that too")
        request.require_numbers()
        chosen, self.r_ = choose_columns(request, target_source(y, request), k, repeats)
        self.selected_ = np.where(chosen < 0, -1, table.positions[chosen])
        self.support_ = np.zeros(table.width, bool)
        self.support_[self.selected_[chosen >= 0]] = True
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        return tags
