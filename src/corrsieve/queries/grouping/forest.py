"""The trees that links form, found in bounded memory however many the links are."""

import numpy as np

from corrsieve.engine.candidates import Candidates
from corrsieve.engine.collectors import PerColumn
from corrsieve.engine.grades import LAST_PARTNER, THRESHOLD_TOLERANCE, grade, strength_of
from corrsieve.engine.shards import Outcome
from corrsieve.queries.grouping.joins import components
from corrsieve.queries.selecting.links import Linker
from corrsieve.tables.source import Source

# So many partners for each column leave little but the largest trees to be joined.
_PARTNERS = 3


def spanning_forest(
    linker: Linker, source: Source, strongest: bool
) -> tuple[Candidates, np.ndarray]:
    """Links that connect all that links can connect, with no cycle, and each column's verdict.

    They are the `strongest` such links only if that is asked for. Where the links are too many to
    list, each tree takes its strongest link to another, round after round (Borůvka's method).
    """
    width, sign = len(source), linker.sign
    if (listed := linker.within(source)) is not None:
        return _without_cycles(listed[0], sign, width), listed[1]
    links, verdicts = _best_links(linker, [source], 1 if strongest else _PARTNERS)
    forest, linker = _without_cycles(links, sign, width), linker.stage(0)
    trees = components(forest.left, forest.right, width)
    while len(links):
        # A tree that found no link to another is complete.
        growing = np.flatnonzero(np.isin(trees, trees[links.left]))
        links = Candidates.join(_links_across(linker, source, growing, trees))
        if strongest and len(links):
            links = links[links.ranking(sign)]
            links = links[np.unique(trees[links.left], return_index=True)[1]]
        forest = _without_cycles(Candidates.join([forest, links]), sign, width)
        trees = components(forest.left, forest.right, width)
    return forest, verdicts


def _best_links(linker: Linker, sources: list[Source], k: int) -> tuple[Candidates, np.ndarray]:
    """Each column's `k` strongest links, within one source or either way between two."""
    width, least = sum(map(len, sources)), linker.threshold - THRESHOLD_TOLERANCE
    collector = PerColumn(linker.sign, np.full(width, grade(least, LAST_PARTNER)), k)
    outcome = Outcome(np.zeros(width, np.int8))
    found = linker.scheduler.search(sources, collector, outcome)
    return found[strength_of(found.r, linker.sign) >= least], outcome.verdicts


def _links_across(
    linker: Linker, source: Source, columns: np.ndarray, trees: np.ndarray
) -> list[Candidates]:
    """Links between trees, among them the strongest that each of `columns` has to another tree."""
    _, own, sizes = np.unique(trees[columns], return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return []
    if len(columns) <= linker.scheduler.job.tuning.tile // 2:
        listed = linker.within(source.pick(columns))
        if listed is not None:
            links = _called(listed[0][own[listed[0].left] != own[listed[0].right]], columns)
            return [links, links.turned()]
    cut = np.abs(np.cumsum(sizes[:-1]) - len(columns) / 2).argmin()
    halves = [columns[own <= cut], columns[own > cut]]
    links = _best_links(linker, [*map(source.pick, halves)], 1)[0]
    within = [each for half in halves for each in _links_across(linker, source, half, trees)]
    return [_called(links, np.concatenate(halves)), *within]


def _called(links: Candidates, columns: np.ndarray) -> Candidates:
    return Candidates.of(columns[links.left], columns[links.right], links.r, 0, links.n)


def _without_cycles(links: Candidates, sign: int, width: int) -> Candidates:
    """The strongest forest among `links`, in order."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import minimum_spanning_tree

    if not len(links):
        return links
    ends = np.minimum(links.left, links.right), np.maximum(links.left, links.right)
    links = Candidates.of(*ends, links.r, 0, links.n)
    links = links[np.unique(ends[0].astype(np.int64) * width + ends[1], return_index=True)[1]]
    links = links[links.ranking(sign)]
    places = csr_array((np.arange(1.0, len(links) + 1), (links.left, links.right)), (width, width))
    return links[np.sort(minimum_spanning_tree(places).data).astype(np.intp) - 1]
