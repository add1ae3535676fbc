"""Which pairs count."""

from collections.abc import Callable, Iterator, Sequence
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
        joined = places[0] if len(places) == 1 else np.concatenate(places)
        right = ids[width:] if len(sources) == 2 else None
        return cls(ids[:width], right, joined.astype(np.int64, copy=False), window)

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

    @cached_property
    def is_ordered(self) -> bool:
        """Whether the columns of each side ascend by their places too, or need not."""
        places = (self.places[side] for side in self.sides)
        return self.window is None or all((each[1:] >= each[:-1]).all() for each in places)

    def by_place(self, ids: np.ndarray) -> np.ndarray:
        return ids if self.is_ordered else ids[np.argsort(self.places[ids], kind="stable")]

    def stretches(self, width: int) -> list[np.ndarray]:
        """A triangle's ids, in sets that no pair joins. Small ones are joined up to `width`."""
        if self.window is None or len(self.left) <= width:
            return [self.left]
        ids, cuts = self.by_place(self.left), [0]
        edges = np.append(np.flatnonzero(np.diff(self.places[ids]) > self.window) + 1, len(ids))
        while cuts[-1] < len(ids):
            nearest, farthest = edges.searchsorted([cuts[-1], cuts[-1] + width], "right")
            cuts.append(edges[max(nearest, farthest - 1)])
        return [run if self.is_ordered else np.sort(run) for run in np.split(ids, cuts[1:-1])]

    def tiles(self, left_width: int, right_width: int) -> Iterator[Self]:
        """Cut into runs of columns. Triangles come first, and what the window misses never."""
        return self._meetings(left_width, right_width, lambda ids: ids)

    def pieces(self, left_width: int, right_width: int) -> Iterator[Self]:
        """As `tiles`, for runs by place, less the columns that the other run does not reach.

        Unless the scope `is_ordered`, the ids of a piece's two sides may alternate.
        """
        for piece in self._meetings(left_width, right_width, self.by_place):
            sides = piece.sides
            if self.window is not None and piece.right is not None:
                sides = [self._near(own, other) for own, other in (sides, sides[::-1])]
            if all(map(len, sides)):
                yield self.over(*(side if self.is_ordered else np.sort(side) for side in sides))

    def _near(self, ids: np.ndarray, others: np.ndarray) -> np.ndarray:
        (first, last), places, reach = self._ends(others), self.places[ids], self.rule[1]
        return ids[(places >= first - reach) & (places <= last + reach)]

    def _meetings(
        self, left_width: int, right_width: int, arrange: Callable[[np.ndarray], np.ndarray]
    ) -> Iterator[Self]:
        def runs(ids: np.ndarray, width: int) -> list[np.ndarray]:
            return [ids[span] for span in even_spans(len(ids), width)]

        own = others = runs(arrange(self.left), left_width)
        if self.right is None:
            yield from map(self.over, own)
        else:
            others = runs(arrange(self.right), right_width)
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
        if self.window is not None:  # The pairs lie along a line, and are cut across it.
            area = min(area, max(self.pairs / at_least, (max(widths) / at_least) ** 2))
        narrow = max(1, min(*widths, width // 2, int(area**0.5) + 1))
        wide = max(1, min(width - narrow, int(area / narrow) + 1))
        steps = [narrow if each == min(widths) else wide for each in widths]
        return [*self.pieces(steps[0], steps[-1])]

    def _ends(self, run: np.ndarray) -> tuple[int, int]:
        return (0, 0) if self.window is None else (self.places[run].min(), self.places[run].max())
