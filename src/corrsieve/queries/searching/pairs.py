"""The result of a search."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from corrsieve.engine.candidates import Candidates, stable_order
from corrsieve.measures.significance import Freedom, unweighted_freedom
from corrsieve.measures.significance.evidence import Evidence
from corrsieve.tables.display import Shown, label_of

# A column of the frame that describes `left` (0) or `right` (1): that side, a number for each
# position of its table, and the labels that those numbers stand for, if any.
Annotation = tuple[int, np.ndarray, Sequence[Hashable] | None]

UNTESTED = "none"

_ARRAYS = ("left", "right", "r", "n")
_FORMATS = {"r": ".6f", "n": ",", "slope": ".4g", "slope_error": ".4g"}
_FORMATS |= dict.fromkeys(("p_value", "p_adjusted", "q_value"), ".2g")


@dataclass(frozen=True, eq=False, repr=False)
class Pairs(Shown):
    """Pairs of columns, strongest first. Slicing gives some of them, and iterating gives tuples.

    Attributes
    ----------
    left, right : ndarray of shape (n_pairs,)
        Positions in the caller's tables: `left` in `data`, and `right` in `against` if given.
    r : ndarray of shape (n_pairs,)
        The signed correlations.
    n : ndarray of shape (n_pairs,)
        The number of rows that each pair used.
    left_names, right_names : sequence or None
        All the column names of the two tables, where they have names.
    shape : tuple of int
        The widths of the two tables.
    test : {"tails", "t", "none"}
        What the p-values come from. With category columns they are NaN, and frames lack them.
    stats : dict
        `pairs` in all; how many were `ruled_out_by_band`, `ruled_out_by_tiles` and
        `ruled_out_by_estimate`; how many were left to be `checked`; the `kernel` and the `bridges`.
    """

    left: np.ndarray
    right: np.ndarray
    r: np.ndarray
    n: np.ndarray
    left_names: Sequence[Hashable] | None
    right_names: Sequence[Hashable] | None
    shape: tuple[int, int]
    method: str
    stats: dict[str, Any]
    _skipped: Callable[[int], dict[int, str]] = field(repr=False)
    _freedom: tuple
    test: str = "t"
    _evidence: Evidence | None = None
    # Further columns of the frame, with a value for each pair.
    _by_pair: dict[str, np.ndarray] = field(default_factory=dict)
    _by_column: dict[str, Annotation] = field(default_factory=dict)

    N_LABELS = 2
    _formerly: ClassVar = {"_freedom": lambda self: tuple(unweighted_freedom(self.method))}

    @cached_property
    def skipped(self) -> dict[int, str]:
        """Position in `data` -> why that column took no part."""
        return self._skipped(0)

    @cached_property
    def skipped_against(self) -> dict[int, str]:
        """Position in `against` -> why that column took no part."""
        return self._skipped(1)

    @cached_property
    def p_value(self) -> np.ndarray:
        """Two-sided, by `test`, for each pair taken alone."""
        return self._statistics["p_value"]

    @cached_property
    def p_adjusted(self) -> np.ndarray:
        """`p_value` times the number of pairs searched, at most 1 (Bonferroni)."""
        return np.minimum(self.p_value * self.stats["pairs"], 1.0)

    @property
    def q_value(self) -> np.ndarray | None:
        """From `significant_pairs`: the least false-discovery rate that accepts each pair."""
        return self._by_pair.get("q_value")

    @property
    def slope(self) -> np.ndarray | None:
        """Of `left` regressed on `right`, for Pearson and cosine with `against` or `control`."""
        return self._statistics.get("slope")

    @property
    def slope_error(self) -> np.ndarray | None:
        """The standard error of `slope`."""
        return self._statistics.get("slope_error")

    @cached_property
    def _statistics(self) -> dict[str, np.ndarray]:
        """`_by_pair`, and what was put off until it is read."""
        if (evidence := self._evidence) is not None:
            # The evidence may hold a copy of the columns, which has now served.
            found = self._by_pair | evidence.statistics(self.r, self.n)
            vars(self).update(_by_pair=found, _evidence=None)
        if "p_value" in self._by_pair:
            return self._by_pair
        if self.test == UNTESTED:
            return {"p_value": np.full(len(self), np.nan)}
        freedom = Freedom(*self._freedom)
        return self._by_pair | {"p_value": freedom.p_value(self.r, freedom.dimensions(self.n))}

    def _settled(self, **more: np.ndarray) -> "Pairs":
        """The same pairs, with nothing put off."""
        return replace(self, _evidence=None, _by_pair=self._statistics | more)

    @staticmethod
    def _merged(batches: "Sequence[Pairs]", sign: int) -> "Pairs":
        """The batches of one search as one result, in order."""
        parts = [{name: getattr(b, name) for name in _ARRAYS} | b._statistics for b in batches]
        by_pair = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        arrays: Any = {name: by_pair.pop(name) for name in _ARRAYS}
        whole = replace(batches[-1], **arrays, _evidence=None, _by_pair=by_pair)
        return whole[Candidates.of(**arrays).ranking(sign)]

    def __getstate__(self) -> dict[str, Any]:
        state = Shown.__getstate__(self._settled())
        return state | {"_skipped": [self.skipped, self.skipped_against]}

    @staticmethod
    def _upgrade(state: dict[str, Any], format: int) -> None:
        state["_skipped"] = state["_skipped"].__getitem__

    def __len__(self) -> int:
        return len(self.r)

    def __getitem__(self, which: Any) -> "Pairs":
        which = [which] if isinstance(which, int | np.integer) else which
        arrays = {name: getattr(self, name)[which] for name in _ARRAYS}
        evidence = self._evidence and self._evidence[which]
        by_pair = {name: values[which] for name, values in self._by_pair.items()}
        return replace(self, **arrays, _evidence=evidence, _by_pair=by_pair)

    def __iter__(self) -> Iterator[tuple[int, int, float]]:
        """(left, right, r) for each pair."""
        return zip(self.left.tolist(), self.right.tolist(), self.r.tolist(), strict=True)

    def to_pandas(self) -> Any:
        """A data frame of `left`, `right`, `r`, `n`, the p-values and what the query adds."""
        import pandas as pd

        def label(names: Any, positions: np.ndarray) -> Any:
            return positions if names is None else pd.Index(names, tupleize_cols=False)[positions]

        return pd.DataFrame(self.columns(label))

    def to_polars(self) -> Any:
        """As `to_pandas`. Names become text."""
        import polars as pl

        def label(names: Any, positions: np.ndarray) -> Any:
            return (
                positions if names is None else pl.Series(list(map(str, names))).gather(positions)
            )

        return pl.DataFrame(self.columns(label))

    def to_sparse(self) -> Any:
        """A `scipy.sparse.csr_array` of `shape`, with each r at [left, right]."""
        from scipy.sparse import csr_array

        # scikit-learn takes only 32-bit indices, which every position fits.
        places = self.left.astype(np.int32), self.right.astype(np.int32)
        return csr_array((self.r, places), self.shape)

    def to_arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """The partners of each column of `data` and their r, strongest first, as (p, k) arrays.

        It is meant for `neighbors`. A row that has fewer than k partners ends in -1 and NaN.
        """
        order = stable_order(self.left)
        counts = np.bincount(self.left, minlength=self.shape[0])
        filled = np.arange(counts.max(initial=0)) < counts[:, None]
        partners, r = np.full(filled.shape, -1), np.full(filled.shape, np.nan)
        partners[filled], r[filled] = self.right[order], self.r[order]
        return partners, r

    def columns(self, label: Callable[[Any, np.ndarray], Any]) -> dict[str, Any]:
        """The columns of a frame or file. `label(names, positions)` makes one of names."""
        left, right = label(self.left_names, self.left), label(self.right_names, self.right)
        columns = {"left": left, "right": right, "r": self.r, "n": self.n}
        if self.test != UNTESTED:
            columns |= {"p_value": self.p_value, "p_adjusted": self.p_adjusted}
            columns |= dict(sorted(self._statistics.items()))  # q_value, slope and slope_error
        for name, (side, numbers, labels) in self._by_column.items():
            own = numbers[self.right if side else self.left]
            columns[name] = own if labels is None else label(labels, own)
        return columns

    def _cells(self) -> tuple[str, list[list[str]]]:
        def label(names: Any, positions: np.ndarray) -> list[str]:
            return [label_of(names, at) for at in positions.tolist()]

        shown = self[: self.MOST_ROWS]
        columns = shown.columns(label)
        formats = [_FORMATS.get(name, "") for name in columns]
        rows = [list(map(format, row, formats)) for row in zip(*columns.values(), strict=True)]
        title = f"{len(self):,} of {self.stats['pairs']:,} pairs ({self.method})"
        title += f", the first {self.MOST_ROWS} shown" * (len(self) > self.MOST_ROWS)
        skipped = len(self.skipped) + len(self.skipped_against)
        title += f"; {skipped:,} column{'s' * (skipped > 1)} skipped" * (skipped > 0)
        return title, [list(columns), *rows]
