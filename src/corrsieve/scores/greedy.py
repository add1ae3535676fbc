"""Go through columns in turn, and keep each one that has no link to a column already kept."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from corrsieve.kernels.formulas import OPEN
from corrsieve.scores.links import Advance, Linker, unseen
from corrsieve.search.candidates import Candidates, stable_order
from corrsieve.search.job import Verdict
from corrsieve.search.parts import Part


class Graph:
    """For each column, the columns that keeping it rules out."""

    def __init__(self, sources: np.ndarray, targets: np.ndarray, width: int) -> None:
        self._degrees = np.bincount(sources, minlength=width)
        self._stops = np.cumsum(self._degrees)
        self._targets = targets[stable_order(sources)].astype(np.intp)

    def turns_kept(self, order: np.ndarray, most: int | None = None) -> np.ndarray:
        """The places in `order` of the columns that are kept, up to `most` of them."""
        marks = bytearray(len(self._stops))
        ruled_out, count = np.frombuffer(marks, bool), 0
        linked = order[self._degrees[order] > 0]
        stops = self._stops[linked]
        starts = stops - self._degrees[linked]
        for column, start, stop in zip(*(a.tolist() for a in (linked, starts, stops)), strict=True):
            if not marks[column]:
                ruled_out[self._targets[start:stop]] = True
                if (count := count + 1) == most:
                    break
        return np.flatnonzero(~ruled_out[order])[:most]


def kept_by_links(links: Candidates, ranks: np.ndarray, n_forced: int = 0) -> np.ndarray:
    """Which columns are kept, lowest rank first. Ranks below `n_forced` are kept regardless."""
    forward = ranks[links.left] < ranks[links.right]
    earlier = np.where(forward, links.left, links.right)
    later = np.where(forward, links.right, links.left)
    free = ranks[later] >= n_forced
    kept, order = np.zeros(len(ranks), bool), np.argsort(ranks)
    kept[order[Graph(earlier[free], later[free], len(ranks)).turns_kept(order)]] = True
    return kept


class Partners:
    """Each column's strongest link among those offered. Ties go to the earlier partner."""

    def __init__(self, width: int, sign: int) -> None:
        self.partner, self.r = np.full(width, -1), np.full(width, np.nan)
        self._grades, self._sign = np.full(width, OPEN), sign

    def offer(self, links: Candidates) -> None:
        grades = links.worst(self._sign, links.right)
        np.maximum.at(self._grades, links.left, grades)
        best = links[grades == self._grades[links.left]]
        self.partner[best.left], self.r[best.left] = best.right, best.r


class Sifter:
    """Lists the links if they are few. Otherwise it settles the preferred half of the columns,
    drops what those kept rule out of the other half, and settles the rest.

    So it holds a few links for each column, even where nearly all pairs reach the threshold.

    Attributes
    ----------
    kept, verdicts : ndarray of shape (n_columns,)
        Constant and empty columns are not kept, unless they are forced.
    links : Candidates or None
        All the links, if one search could list them.
    """

    def __init__(
        self,
        linker: Linker,
        part: Part,
        ranks: np.ndarray,
        n_forced: int = 0,
        advance: Advance = unseen,
    ) -> None:
        self._linker, self._ranks, self._n_forced = linker, ranks, n_forced
        self._part, self._advance = replace(part, ids=np.arange(len(part))), advance
        self.kept, self.verdicts = np.zeros(len(part), bool), np.zeros(len(part), np.int8)
        self.links = self._settle(self._part, 1.0)

    def _settle(self, part: Part, share: float) -> Candidates | None:
        if not len(part):
            self._advance(share)
            return None
        part, ranks = self._at_hand(part), self._ranks[part.ids]
        if (listed := self._linker.within(part, self._stage(share))) is not None:
            links, self.verdicts[part.ids] = listed
            void = np.isin(listed[1], [Verdict.EMPTY, Verdict.CONSTANT]) & (ranks >= self._n_forced)
            self.kept[part.ids] = kept_by_links(links, ranks, self._n_forced) & ~void
            return links
        preferred = ranks < np.partition(ranks, len(ranks) // 2)[len(ranks) // 2]
        self._settle(part.pick(np.flatnonzero(preferred)), share / 4)
        rest, kept = (part.pick(np.flatnonzero(m)) for m in (~preferred, self.kept[part.ids]))
        linked = np.zeros(len(rest), bool)
        self._linker.between(
            rest, kept, lambda links: linked.put(links.left, True), self._stage(share / 2)
        )
        rest = rest.pick(np.flatnonzero(~linked | (ranks[~preferred] < self._n_forced)))
        del kept
        self._settle(rest, share / 4)
        return None

    def _stage(self, share: float) -> Callable[[float], None]:
        return lambda done: self._advance(done * share)

    def _at_hand(self, part: Part) -> Part:
        """Scattered columns are slow to read, so they are read once, as soon as they fit."""
        height, width = part.matrix.shape
        if part.is_stored and 8 * height * width <= self._linker.job.memory / 8:
            return replace(part, matrix=part.matrix.read(slice(0, height), slice(0, width)))
        return part

    def partners(self) -> Partners:
        """The kept column that each dropped one is most correlated with."""
        partners, kept = Partners(len(self.kept), self._linker.sign), self.kept
        if self.links is not None:
            for links in self.links, self.links.turned():
                partners.offer(links[~kept[links.left] & kept[links.right]])
            return partners
        left, right = (
            self._part.pick(np.flatnonzero(m)) for m in (~kept & (self.verdicts == 0), kept)
        )

        def offer(links: Candidates) -> None:
            partners.offer(replace(links, left=left.ids[links.left], right=right.ids[links.right]))

        self._linker.between(left, right, offer)
        return partners
