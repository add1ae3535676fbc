"""Which pairs count."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from corrsieve.runtime.threads import even_spans
from corrsieve.tables.source import Source


@dataclass(frozen=True, eq=False)
class Scope:
    """The pairs within `left` (a triangle), or from it to `right` (a rectangle).

    Both are ascending ids. With a `window`, a pair counts only if the `places` of its two columns,
    which go by id, are at most that far apart.
    """

    left: np.ndarray
    right: np.ndarray | None
    places: np.ndarray
    window: int | None

    @classmethod
    def of(cls, sources: Sequence[Source], window: int | None) -> Self:
        """All the pairs of one or two sources, whose columns are counted through both."""
        ids, width = np.arange(sum(map(len, sources))), len(sources[0])
        places = [source.places if window is not None else ids[:0] for source in sources]
        right = ids[width:] if len(sources) == 2 else None
        return cls(ids[:width], right, np.concatenate(places, dtype=np.int64), window)

    @property
    def sides(self) -> list[np.ndarray]:
        return [self.left] if self.right is None else [self.left, self.right]

    @property
    def ids(self) -> np.ndarray:
        return self.left if self.right is None else np.concatenate(self.sides)

    @property
    def rule(self) -> tuple[np.ndarray, int]:
        """The window for compiled code, which is -1 where there is none."""
        return self.places, -1 if self.window is None else self.window

    @cached_property
    def pairs(self) -> int:
        met = len(self.left) * len(self.sides[-1])
        met = met if self.window is None else int(self._partners().sum())
        return (met - len(self.left)) // 2 if self.right is None else met

    @property
    def most_partners(self) -> int:
        """No column of `left` is in more pairs than this, which is at least 1."""
        if self.window is None:
            return len(self.sides[-1])
        return int(self._partners().max(initial=1))

    def _partners(self) -> np.ndarray:
        """How many columns lie in the window of each of `left`, which in a triangle includes it."""
        assert self.window is not None
        own, others = self.places[self.left], np.sort(self.places[self.sides[-1]])
        stops = others.searchsorted(own + self.window, "right")
        return stops - others.searchsorted(own - self.window)

    def over(self, left: np.ndarray, right: np.ndarray | None = None) -> Self:
        """The same window, on other columns."""
        return replace(self, left=left, right=right)

    def among(self, wanted: np.ndarray) -> Self:
        """Only the columns that a mask by id wants."""
        return self if wanted.all() else self.over(*(side[wanted[side]] for side in self.sides))

    def allows(self, left: np.ndarray, right: np.ndarray) -> Any:
        """Which of these pairs lie in the window."""
        if self.window is None:
            return np.ones(np.broadcast_shapes(left.shape, right.shape), bool)
        return np.abs(self.places[left] - self.places[right]) <= self.window

    def tiles(self, left_width: int, right_width: int) -> Iterator[Self]:
        """Cut into runs of columns. Triangles come first, and what the window misses never."""
        own = [self.left[span] for span in even_spans(len(self.left), left_width)]
        others = own
        if self.right is None:
            yield from map(self.over, own)
        else:
            others = [self.right[span] for span in even_spans(len(self.right), right_width)]
        low, high = np.array([self._ends(run) for run in others]).reshape(-1, 2).T
        for at, run in enumerate(own):
            first, last = self._ends(run)
            met = np.flatnonzero(np.maximum(low - last, first - high) <= (self.window or 0))
            yield from (self.over(run, others[to]) for to in met if others is not own or to > at)

    def cut(self, width: int, at_least: int = 1) -> list[Self]:
        """About `at_least` pieces or more, none of which has over `width` columns."""
        widths = [len(side) for side in self.sides]
        if sum(widths) <= width and at_least == 1:
            return [self]
        area = (widths[0] * widths[-1] / (3 - len(widths))) / at_least
        narrow = max(1, min(*widths, width // 2, int(area**0.5) + 1))
        wide = max(1, min(width - narrow, int(area / narrow) + 1))
        steps = [narrow if each == min(widths) else wide for each in widths]
        return [*self.tiles(steps[0], steps[-1])]

    def _ends(self, run: np.ndarray) -> tuple[int, int]:
        return (0, 0) if self.window is None else (self.places[run].min(), self.places[run].max())
