"""All that a report says, as plain records that turn into JSON. None stands for undefined.

A field with a default is one that a stored report may lack.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from corrsieve.tables import Table

# Pearson and Spearman values this far apart are marked, as is a row that moves r this much.
DISAGREEMENT = 0.2
SIGNIFICANCE = 0.05
FEW_ROWS = 5
HIGH_VIF = 10
WIDEST_INDEX, WIDEST_REGRESSION = 200_000, 1000


@dataclass(frozen=True)
class Column:
    position: int
    name: str

    @classmethod
    def of(cls, table: Table, position: int) -> "Column":
        return cls(int(position), str(table.name_of(position)))


@dataclass(frozen=True)
class Some:
    """`count` columns, of which the first few are `shown`."""

    count: int
    shown: list[Column]

    @classmethod
    def of(cls, table: Table, positions: Sequence[int]) -> "Some":
        return cls(len(positions), [Column.of(table, at) for at in positions[:12]])


@dataclass(frozen=True)
class Overview:
    """`effective_if_independent` is what unrelated columns would have as `effective_columns`."""

    n_rows: int
    n_columns: int
    n_used: int
    effective_columns: float
    effective_if_independent: float
    effective_adjusted: float
    most_effective: int | None
    n_copies: int
    n_copy_sets: int
    copy_sets: list[Some]
    skipped: dict[str, Some]
    notes: list[str]


@dataclass(frozen=True)
class Outlier:
    """The one row without which a pair's Pearson r would be far weaker, or undefined.

    `row` is a position, from 0. `x` and `y` are on the grid of its cloud.
    """

    row: int
    label: str | None
    x: int
    y: int
    pearson_without: float | None


@dataclass(frozen=True)
class Cloud:
    """Every shared row of a pair, counted on a grid from 0 to `steps` across each range."""

    x_range: list[float]
    y_range: list[float]
    steps: int
    x: list[int]
    y: list[int]
    counts: list[int]
    outlier: Outlier | None


@dataclass(frozen=True)
class Pair:
    """`r` is by the report's method. Only the leading pairs have a `cloud`.

    If it `rests_on` so many rows, it is `r_without` once they are left out.
    """

    left: Column
    right: Column
    r: float
    n: int
    p_value: float
    p_adjusted: float
    pearson: float | None
    spearman: float | None
    disagree: bool
    cloud: Cloud | None
    rests_on: int | None = None
    r_without: float | None = None


@dataclass(frozen=True)
class Listing:
    searched: int
    listed: list[Pair]


@dataclass(frozen=True)
class Target:
    """The target is on the left of each pair."""

    column: Column
    features: Listing


@dataclass(frozen=True)
class Group:
    """`mean_strength` is the mean |r| between two members. `columns` has the most central ones."""

    label: str
    columns: list[Column]
    effective_columns: float
    mean_strength: float
    size: int

    _formerly: ClassVar = {"size": lambda self: len(self.columns)}


@dataclass(frozen=True)
class HeatMap:
    """`groups` has the label of each column's group."""

    columns: list[Column]
    groups: list[str | None]
    r: list[list[float | None]]


@dataclass(frozen=True)
class Grouping:
    """`n_clustered` columns, joined while their mean |r| reaches `cut`."""

    n_clustered: int
    cut: float
    n_groups: int
    listed: list[Group]
    heat_map: HeatMap


@dataclass(frozen=True)
class Score:
    column: Column
    c2: float
    noise_floor: float
    copies: int


@dataclass(frozen=True)
class Ranking:
    """`edges` and `counts` are a histogram of every used column's C²."""

    listed: list[Score]
    median: float
    noise_floor: float
    edges: list[float]
    counts: list[int]
    logarithmic: bool


@dataclass(frozen=True)
class Dropped:
    column: Column
    partner: Column
    r: float


@dataclass(frozen=True)
class Step:
    """`dropped` has the closest repeats. Unrelated columns would give `chance_pairs` so strong."""

    threshold: float
    kept: int
    command: str | None
    python: str
    dropped: list[Dropped] = field(default_factory=list)
    chance_pairs: float | None = None


@dataclass(frozen=True)
class Dropping:
    """`n_columns` are at stake, among them `n_rare` that the other sections skip.

    They include neither a target nor the `n_constant`, which go at any threshold.
    """

    n_columns: int
    n_rare: int
    n_constant: int
    prefers_target: bool
    steps: list[Step]
    constant: Some | None = None
    prefer: str = "least_redundant"


@dataclass(frozen=True)
class Inflation:
    column: Column
    vif: float


@dataclass(frozen=True)
class Sums:
    """What regressions on `n_rows` rows show. Unrelated columns would have VIFs of `chance_vif`."""

    n_rows: int
    n_equations: int
    equations: list[str]
    n_infinite: int
    n_high: int
    high: list[Inflation]
    chance_vif: float


@dataclass(frozen=True)
class Association:
    column: Column
    levels: int
    partner: Column
    r: float


@dataclass(frozen=True)
class Categories:
    """Of `count` text columns, `n_close` have a partner whose r is `close` or more."""

    count: int
    close: float
    n_close: int
    listed: list[Association]


@dataclass(frozen=True)
class Index:
    """Every column, by position. `names` has None for those that the options left out.

    For each step, `drops` has the columns that go, their partners or -1, and r to four places.
    """

    names: list[str | None]
    c2: list[float | None]
    skipped: dict[str, list[int]]
    copies: list[list[int]]
    groups: list[list[int]]
    drops: list[list[list[float]]]


@dataclass(frozen=True)
class Summary:
    title: str
    method: str
    overview: Overview
    pairs: Listing
    groups: Grouping
    ranking: Ranking
    dropping: Dropping
    targets: list[Target]
    sums: Sums | None = None
    index: Index | None = None
    sign: str = "both"
    settings: list[str] = field(default_factory=list)
    has_covariates: bool = False
    categories: Categories | None = None
