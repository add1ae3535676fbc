"""The sections of a summary, each worked out when it is first asked for."""

import os
from functools import cached_property
from typing import Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.files import InputFile, as_table
from corrsieve.queries.checks import whole_number
from corrsieve.queries.redundancy import Redundancy
from corrsieve.queries.request import Request
from corrsieve.queries.scores import redundancy
from corrsieve.queries.searching.pairs import Pairs
from corrsieve.queries.searching.searches import neighbors, pairs_above, top_pairs
from corrsieve.queries.selecting.dropping import drop_at_each
from corrsieve.reporting.grouping import columns_to_cluster, find_groups
from corrsieve.reporting.listing import describe
from corrsieve.reporting.ranking import overview_of, ranking_of
from corrsieve.reporting.recipes import Recipe
from corrsieve.reporting.summary import (
    Column,
    Dropping,
    Grouping,
    Listing,
    Overview,
    Ranking,
    Step,
    Summary,
    Target,
)
from corrsieve.reporting.targets import find_targets, require_usable
from corrsieve.tables import Table

_THRESHOLDS = 0.99, 0.95, 0.9, 0.8, 0.7
# This keeps the page under 3 MB.
_MOST_PAIRS = 1000
_USUAL = {"method": "pearson", "min_overlap": None}
_FEATURES = 20
_PLOTS, _MARKED_PLOTS, _PLOTS_PER_TARGET = 12, 4, 4


class Survey:
    """It has the sections of a `Summary`. `report` describes the arguments."""

    def __init__(
        self,
        data: Any,
        *,
        target: Any = None,
        k: int = 200,
        method: str = "pearson",
        min_overlap: float | None = None,
        min_nonzero: int | None = None,
        n_jobs: int | None = None,
        max_memory: int | str | None = None,
        progress: bool | None = None,
        client: Any = None,
    ) -> None:
        if whole_number("k", k, 1) > _MOST_PAIRS:
            raise InputError(
                f"a report lists at most {_MOST_PAIRS:,} pairs, not {k:,}; "
                "top_pairs and `corrsieve pairs` list any number"
            )
        if isinstance(data, InputFile):  # A target counts even where --columns omits it.
            self.table = data.table(also=target or ())
        elif isinstance(data, str | os.PathLike):
            data = InputFile(data)
            self.table = data.table()
        else:
            self.table = as_table(data)
        self.source = data if isinstance(data, InputFile) else None
        self.method, self._k = method, k
        self._scoring: dict[str, Any] = {
            "method": method,
            "min_overlap": min_overlap,
            "n_jobs": n_jobs,
            "max_memory": max_memory,
            "progress": progress,
            "client": client,
        }
        self._searching: dict[str, Any] = self._scoring | {"min_nonzero": min_nonzero}
        self._job = Request(self.table, self._searching).job
        self._targets = find_targets(data, self.table, target)

    def summary(self, title: str) -> Summary:
        targets = self.targets  # First, as a bad target should be refused before the long work.
        sections = self.overview, self.pairs, self.groups, self.ranking, self.dropping
        return Summary(title, self.method, *sections, targets)

    @cached_property
    def overview(self) -> Overview:
        return overview_of(self.table, self._scores, self._used, self._top.skipped)

    @cached_property
    def pairs(self) -> Listing:
        return describe(self._top, (self.table, self.table), self._job, _PLOTS, _MARKED_PLOTS)

    @cached_property
    def groups(self) -> Grouping:
        positions = columns_to_cluster(self._ranked, self._top)
        among, searched = self._top, self._top.stats["pairs"]
        if searched > self._k:
            among = pairs_above(self.table.select(positions), 0, test="t", **self._searching)
        return find_groups(self.table, positions, among, searched)

    @cached_property
    def ranking(self) -> Ranking:
        return ranking_of(self.table, self._scores, self._ranked)

    @cached_property
    def dropping(self) -> Dropping:
        table, scores, targets = self.table, self._scores_of_all, self._targets
        options, names = self._scoring | {"scores": scores}, []
        if targets is not None and len(targets.positions):
            names = [*dict.fromkeys(str(table.name_of(at)) for at in targets.positions)]
            table = self._features
            options |= {"y": targets.table}
            # C² breaks ties in |r| with the target. One target adds the same to both tied columns.
            options["scores"] = scores if len(targets.positions) == 1 else None
        unusual = {name: options[name] for name, usual in _USUAL.items() if options[name] != usual}
        recipe = Recipe(self.source, unusual, names, targets is not None and targets.has_labels)
        selections = drop_at_each(table, _THRESHOLDS, **options)
        counts = [len(table.positions) - len(each.dropped) for each in selections]
        steps = [
            Step(threshold, kept, recipe.command(threshold), recipe.python(threshold))
            for threshold, kept in zip(_THRESHOLDS, counts, strict=True)
        ]
        constant = int(np.isnan(scores.c2[table.positions]).sum())
        rare = len(np.setdiff1d(table.positions, self._used, assume_unique=True)) - constant
        return Dropping(len(table.positions) - constant, rare, constant, bool(names), steps)

    @cached_property
    def targets(self) -> list[Target]:
        if self._targets is None:
            return []
        targets, features = self._targets.table, self._features
        require_usable(targets, self._job)
        found = neighbors(targets, _FEATURES, against=features, **self._searching)
        plots = min(_PLOTS_PER_TARGET, _PLOTS // len(targets.positions))
        return [
            Target(
                Column.of(targets, at),
                describe(found[found.left == at], (targets, features), self._job, plots),
            )
            for at in targets.positions.tolist()
        ]

    @cached_property
    def _features(self) -> Table:
        return self.table.without(self._targets.positions) if self._targets else self.table

    @cached_property
    def _top(self) -> Pairs:
        return top_pairs(self.table, self._k, **self._searching)

    @cached_property
    def _used(self) -> np.ndarray:
        positions = self.table.positions
        return positions[~np.isin(positions, np.fromiter(self._top.skipped, np.intp))]

    @cached_property
    def _ranked(self) -> np.ndarray:
        ranking = self._scores.ranking()
        return ranking[np.isin(ranking, self._used)]

    @cached_property
    def _scores_of_all(self) -> Redundancy:
        """As dropping sees them: with the rare columns, which the rest of the report leaves out."""
        return redundancy(self.table, **self._scoring)

    @cached_property
    def _scores(self) -> Redundancy:
        if not (np.delete(self._scores_of_all.noise_floor, self._used) > 1).any():
            return self._scores_of_all
        return redundancy(self.table.select(self._used), **self._scoring)
