"""Go through columns in turn, and keep each one that has no link to a column already kept."""

from dataclasses import replace
from functools import partial

import numpy as np

from corrsieve.engine.candidates import Candidates, stable_order
from corrsieve.engine.grades import OPEN
from corrsieve.engine.scope import Scope
from corrsieve.engine.screens.integers.packing import packed_if_able
from corrsieve.measures.verdicts import Verdict
from corrsieve.queries.selecting.directions import binding, explained
from corrsieve.queries.selecting.links import Linker
from corrsieve.tables.genotypes.matrix import Genotypes
from corrsieve.tables.source import Source, numbered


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


def kept_by_links(
    links: Candidates, verdicts: np.ndarray, ranks: np.ndarray, n_forced: int
) -> np.ndarray:
    """Which columns are kept, lowest rank first. Ranks below `n_forced` are kept regardless."""
    forward = ranks[links.left] < ranks[links.right]
    earlier = np.where(forward, links.left, links.right)
    later = np.where(forward, links.right, links.left)
    free = ranks[later] >= n_forced
    kept, order = np.zeros(len(ranks), bool), np.argsort(ranks)
    kept[order[Graph(earlier[free], later[free], len(ranks)).turns_kept(order)]] = True
    void = (verdicts == Verdict.EMPTY) | (verdicts == Verdict.CONSTANT)
    return kept & ~(void & (ranks >= n_forced))


class Partners:
    """Each column's strongest link among those offered. Ties go to the earlier partner."""

    def __init__(self, width: int, sign: int) -> None:
        self.partner, self.r = np.full(width, -1, np.int32), np.full(width, np.nan)
        self._grades, self._sign = np.full(width, OPEN), sign

    def offer(self, columns: Source, partners: Source, links: Candidates) -> None:
        links = explained(links, columns, partners)
        left, right = columns.ids[links.left], partners.ids[links.right]
        grades = links.worst(self._sign, right)
        np.maximum.at(self._grades, left, grades)
        best = np.flatnonzero(grades == self._grades[left])
        self.partner[left[best]], self.r[left[best]] = right[best], links.r[best]


class Greedy:
    """Lists the links if they are few. Otherwise it settles the preferred half of the columns,
    drops what those kept rule out of the other half, and settles the rest.

    So it holds a few links for each column, even where nearly all pairs reach the threshold, and
    then most pairs of two dropped columns are never looked at. Chromosomes are settled apart.

    Attributes
    ----------
    kept, verdicts : ndarray of shape (n_columns,)
        Constant and empty columns are not kept, unless they are forced.
    partners : Partners
        A kept partner of each dropped column, which is the strongest one if `explain` was asked.
    links : Candidates or None
        All the links that can drop a column, if one search could list them.
    """

    def __init__(
        self,
        linker: Linker,
        source: Source,
        ranks: np.ndarray,
        n_forced: int = 0,
        explain: bool = False,
    ) -> None:
        self._linker, self._ranks, self._n_forced = linker, ranks, n_forced
        self._explain, self._advance = explain, linker.scheduler.advance
        self.kept, self.verdicts = np.zeros(len(source), bool), np.zeros(len(source), np.int8)
        self.partners = Partners(len(source), linker.sign)
        [source] = numbered(packed_if_able([source], linker.scheduler.job, linker.threshold))
        job = linker.scheduler.job
        width = min(int(job.tuning.packed_bytes / (job.n_rows / 4 + 250)), job.tuning.shard_width)
        stretches = Scope.of([source], job.window).stretches(width)
        for ids in stretches:
            links = self._settle(self._held(source.pick(ids)), len(ids) / len(source))
        self.links = links if len(stretches) == 1 else None

    def _settle(self, source: Source, share: float) -> Candidates | None:
        if not len(source):
            self._advance(share)
            return None
        source, ranks = self._at_hand(source), self._ranks[source.ids]
        listed = self._linker.stage(share).within(source, sparing=self._explain)
        if listed is None:
            self._settle_halves(source, ranks, share)
            return None
        links, self.verdicts[source.ids] = listed
        ruling = binding(links, source, ranks)
        self.kept[source.ids] = kept = kept_by_links(ruling, listed[1], ranks, self._n_forced)
        for each in (links, links.turned()) if self._explain else ():
            self.partners.offer(source, source, each[~kept[each.left] & kept[each.right]])
        return ruling

    def _settle_halves(self, source: Source, ranks: np.ndarray, share: float) -> None:
        def link(columns: np.ndarray, partners: np.ndarray, share: float) -> None:
            if columns.any() and partners.any():
                left, right = (source.pick(np.flatnonzero(each)) for each in (columns, partners))
                offer = partial(self.partners.offer, left, right)
                self._linker.stage(share).between(left, right, offer)
            else:
                self._advance(share)

        later = ranks >= np.partition(ranks, len(ranks) // 2)[len(ranks) // 2]
        self._settle(source.pick(np.flatnonzero(~later)), share / 4)
        link(later & (ranks >= self._n_forced), self.kept[source.ids], share / 2)
        dropped = self.partners.partner[source.ids] >= 0
        self._settle(source.pick(np.flatnonzero(later & ~dropped)), share / 4)
        link(dropped & self._explain, later & self.kept[source.ids], 0)

    def _at_hand(self, source: Source) -> Source:
        """Scattered columns are slow to read, so they are read once, as soon as they fit."""
        fits = self._linker.scheduler.job.budget.holds(8 * source.n_entries, share=1 / 8)
        return source.loaded() if fits and not isinstance(source.matrix, Genotypes) else source

    def _held(self, source: Source) -> Source:
        """Genotypes are read once too, and stay packed."""
        job, matrix = self._linker.scheduler.job, source.matrix
        if not isinstance(matrix, Genotypes) or matrix.is_held:
            return source
        size = matrix.column_bytes * len(source)
        fits = size <= 2 * job.tuning.packed_bytes and job.budget.holds(size, share=1 / 8)
        return replace(source, matrix=matrix.in_memory(job.team)) if fits else source
