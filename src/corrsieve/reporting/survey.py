"""The sections of a summary, each worked out when it is first asked for."""

import os
from functools import cached_property
from math import ceil
from typing import Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.files import InputFile, as_table
from corrsieve.files.options import ReadOptions
from corrsieve.measures.measure import Measure
from corrsieve.queries.checks import require_known, whole_number
from corrsieve.queries.covariates import Variable, Variables, read_variables
from corrsieve.queries.grouping.clustering import groups
from corrsieve.queries.grouping.result import Groups
from corrsieve.queries.options import Options
from corrsieve.queries.redundancy import Redundancy
from corrsieve.queries.request import Request
from corrsieve.queries.scores import redundancy
from corrsieve.queries.searching.pairs import Pairs
from corrsieve.queries.searching.searches import neighbors, pairs_above, top_pairs
from corrsieve.queries.selecting.dropping import drop_at_each
from corrsieve.queries.selecting.selection import Selection
from corrsieve.queries.windows import default_window, with_loci
from corrsieve.reporting.recipes import Recipe, flags_for
from corrsieve.reporting.sections import drops
from corrsieve.reporting.sections.categories import categories_of
from corrsieve.reporting.sections.grouping import affordable, grouping_of, linked, members_of
from corrsieve.reporting.sections.listing import Lister, defined
from corrsieve.reporting.sections.ranking import by_reason, copy_sets, overview_of, ranking_of
from corrsieve.reporting.sections.sums import sums_of
from corrsieve.reporting.sections.targets import find_targets, require_usable
from corrsieve.reporting.summary import (
    SIGNIFICANCE,
    WIDEST_INDEX,
    Column,
    Dropping,
    Grouping,
    Index,
    Listing,
    Overview,
    Ranking,
    Some,
    Step,
    Summary,
    Target,
)
from corrsieve.reporting.wording import settings_of
from corrsieve.tables import Table
from corrsieve.tables.genotypes.matrix import Genotypes

_THRESHOLDS = 0.99, 0.95, 0.9, 0.8, 0.7
# This keeps the page under 3 MB, apart from its index.
_MOST_PAIRS = 1000
_FEATURES = 20
_PLOTS, _MARKED_PLOTS, _PLOTS_PER_TARGET = 12, 4, 4
_LOOSE_CUT, _HIGHEST_CUT, _WIDE = 0.5, 0.99, 2000


class ReportOptions(Options, total=False):
    target: Any
    k: int
    min_nonzero: int | None


class _Announced(Variable):
    """A covariate on which the report's first request has given any notice that is due."""

    may_be_codes = False


def _refuse_categories(measure: Measure) -> None:
    """The page needs p-values and plots, which pairs with a category lack."""
    if measure.has_categories:
        raise InputError(
            f"a report takes no method {measure.name!r} with text columns: leave out the method, "
            "and they get a section of their own"
        )


class Survey:
    """It has the sections of a `Summary`. `report` describes the options.

    The command gives the `table` that it has chosen from `data`, and the `flags` that chose it.
    """

    def __init__(
        self, data: Any, table: Table | None = None, flags: Any = None, /, **given: Any
    ) -> None:
        require_known(given, ReportOptions)
        options = dict(given)
        target, least = options.pop("target", None), options.pop("min_nonzero", None)
        self._k = whole_number("k", options.pop("k", 200), 1)
        if self._k > _MOST_PAIRS:
            raise InputError(
                f"a report lists at most {_MOST_PAIRS:,} pairs, not {self._k:,}; "
                "top_pairs and `corrsieve pairs` list any number"
            )
        if isinstance(data, str | os.PathLike):
            data = InputFile(data, ReadOptions(max_memory=options.get("max_memory")))
        self._holder, self.source = data, data if isinstance(data, InputFile) else None
        table = table or (self.source.table() if self.source else as_table(data))
        if options.get("control") is not None:
            table, options["control"] = read_variables("control", options["control"], data, table)
        [self.table] = with_loci([table], options)
        options["window"] = default_window(self.table, options.get("window"))
        self._targets = find_targets(data, self.table, target)
        aside = self._targets.positions.tolist() if self._targets else []
        self._aside = dict.fromkeys(aside, "the target")
        self._features = self.table.without(aside) if aside else self.table
        names = [*dict.fromkeys(str(self.table.name_of(at)) for at in aside)]
        flags = flags_for(given, options, table) if flags is None else flags
        self._recipe = Recipe(self.source, dict(options), flags, names)
        options.pop("loci", None)
        # A target has no place in a window.
        self._paired = self.table if options["window"] in (None, "all") else self._features
        self._request = Request(self._paired, options | {"min_nonzero": least})
        if covariates := options.get("control"):
            options["control"] = Variables(_Announced(**vars(each)) for each in covariates)
        self._scoring, self._searching = options, options | {"min_nonzero": least}
        self._lister = Lister(self._request, self._searching)
        self._measure = self._request.job.measure
        self.method = self._measure.name
        _refuse_categories(self._measure)

    def summary(self, title: str) -> Summary:
        targets = self.targets  # First, as a bad target should be refused before the long work.
        sections = self.overview, self.pairs, self.groups, self.ranking, self.dropping, targets
        sums = sums_of(self._usable, self._scoring, self._measure.freedom.fitted)
        settings = settings_of(self._scoring, self.table.n_rows - self._measure.n_rows)
        how = self._measure.default_sign, settings, self._measure.has_covariates
        categories = categories_of(self._holder, self._features, self._scoring)
        return Summary(title, self.method, *sections, sums, self._index(), *how, categories)

    @cached_property
    def overview(self) -> Overview:
        return overview_of(self.table, self._scores, self._used, self._skipped)

    @cached_property
    def pairs(self) -> Listing:
        return self._lister.describe(self._top, (self.table, self.table), _PLOTS, _MARKED_PLOTS)

    @cached_property
    def groups(self) -> Grouping:
        def pairs_among(positions: np.ndarray) -> Pairs:
            return pairs_above(self.table.select(positions), 0, sign="both", test="t", **options)

        options = self._searching | self._same_overlap
        return grouping_of(self.table, self._groups, self._cut, self._ranked, pairs_among)

    @cached_property
    def ranking(self) -> Ranking:
        return ranking_of(self.table, self._scores, self._ranked)

    @cached_property
    def dropping(self) -> Dropping:
        first, width = self._selections[0], len(self._features.positions)
        constant = Some.of(self.table, first.dropped[first.partner < 0].tolist())
        steps = [
            Step(
                each.threshold,
                width - len(each.dropped),
                self._recipe.command(each.threshold),
                self._recipe.python(each.threshold),
                drops.closest(self.table, each),
                self._chance_pairs(each.threshold),
            )
            for each in self._selections
        ]
        at_stake, has_target = width - constant.count, bool(self._aside)
        prefer = "common" if isinstance(self.table.values, Genotypes) and not has_target else "auto"
        rare = at_stake - len(self._used)
        return Dropping(at_stake, rare, constant.count, has_target, steps, constant, prefer)

    @cached_property
    def targets(self) -> list[Target]:
        if self._targets is None:
            return []
        targets, features = self._targets.table, self._features
        require_usable(targets, self._request)
        options: dict[str, Any] = self._searching | {"against": features, "window": "all"}
        found = neighbors(targets, _FEATURES, **options)
        plots = min(_PLOTS_PER_TARGET, _PLOTS // len(targets.positions))
        return [
            Target(
                Column.of(targets, at),
                self._lister.describe(found[found.left == at], (targets, features), plots),
            )
            for at in targets.positions.tolist()
        ]

    def _index(self) -> Index | None:
        if self.table.width > WIDEST_INDEX:
            return None
        known = {*self._used.tolist(), *self._skipped}
        names = range(self.table.width) if self.table.names is None else self.table.names
        return Index(
            [str(name) if at in known else None for at, name in enumerate(names)],
            defined(self._scores.c2.round(2)),
            by_reason(self._skipped),
            copy_sets(self._scores, self._used),
            members_of(self._groups),
            [*map(drops.all_of, self._selections)],
        )

    @cached_property
    def _top(self) -> Pairs:
        return top_pairs(self._paired, self._k, **self._searching)

    @cached_property
    def _skipped(self) -> dict[int, str]:
        return self._top.skipped | self._aside

    @cached_property
    def _used(self) -> np.ndarray:
        positions = self.table.positions
        return positions[~np.isin(positions, np.fromiter(self._skipped, np.intp))]

    @cached_property
    def _usable(self) -> Table:
        is_all = len(self._used) == len(self.table.positions)
        return self.table if is_all else self.table.select(self._used)

    @cached_property
    def _ranked(self) -> np.ndarray:
        ranking = self._scores.ranking()
        return ranking[np.isin(ranking, self._used)]

    @cached_property
    def _scores_of_all(self) -> Redundancy:
        """As dropping sees them: with the rare columns, which the rest of the report leaves out."""
        return redundancy(self._features, **self._scoring)

    @cached_property
    def _scores(self) -> Redundancy:
        if not (np.delete(self._scores_of_all.noise_floor, self._used) > 1).any():
            return self._scores_of_all
        return redundancy(self._usable, **self._scoring)

    @cached_property
    def _selections(self) -> list[Selection]:
        y = self._targets.table if self._targets and self._aside else None
        options = self._scoring | {"scores": self._scores_of_all, "y": y}
        return drop_at_each(self._features, _THRESHOLDS, **options)

    @cached_property
    def _groups(self) -> Groups | None:
        table, options = self._usable, self._scoring | self._same_overlap
        if self._guide is not None:
            table = table.select(linked(table, self._guide, self._searching | options))
        return groups(table, self._cut, **options) if len(table.positions) > 1 else None

    @cached_property
    def _same_overlap(self) -> dict[str, Any]:
        """For a part of the table, whose gaps would give it another default."""
        measure = self._measure
        return {} if measure.fills else {"min_overlap": min(measure.min_overlap, measure.n_rows)}

    @cached_property
    def _guide(self) -> Selection | None:
        """In a wide table, loose groups take long to find, so dropping shows where to look."""
        if len(self._used) <= _WIDE or self._request.job.window is not None:
            return None
        return affordable(self._selections, self._least_cut, len(self._used))

    @property
    def _cut(self) -> float:
        return self._least_cut if self._guide is None else self._guide.threshold

    @cached_property
    def _typical_rows(self) -> float:
        return float(np.median(self._top.n)) if len(self._top) else self._measure.n_rows

    @cached_property
    def _least_cut(self) -> float:
        """With few rows and many columns, chance alone would make groups at the usual cut."""
        level = SIGNIFICANCE / max(self._top.stats["pairs"], 1)
        chance = ceil(100 * self._measure.freedom.critical_r(level, self._typical_rows)) / 100
        return min(_HIGHEST_CUT, max(_LOOSE_CUT, chance))

    def _chance_pairs(self, threshold: float) -> float:
        """How many pairs of unrelated, normal columns would reach `threshold`."""
        freedom, sides = self._measure.freedom, 1 if self._measure.default_sign == "both" else 0.5
        p = freedom.p_value(np.array(threshold), freedom.dimensions(self._typical_rows))
        return float(p * sides * self._top.stats["pairs"])
