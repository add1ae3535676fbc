"""The constants and cost models that choose a route. They change the time, and never the result.

Costs are nanoseconds on one core, and only need to be right to a factor of about two.
"""

from dataclasses import dataclass
from typing import Literal

ScreenName = Literal["blas", "sieve", "sparse", "integers", "gpu"]
SummerName = Literal["tall", "wide", "sparse", "pairs"]


@dataclass(frozen=True)
class Tuning:
    """Every function takes one as `tuning=`, so that tests can send a table down any route."""

    # Choices that are otherwise made by cost.
    screen: ScreenName | None = None
    summer: SummerName | None = None
    # "whole", or as `stats["bridges"]` names them. "mixed" may follow, or stand for "folded".
    bridges: str | None = None
    band: bool = True
    # The most columns of a shard, of one task of the sieve, and of a block that is summed.
    shard_width: int = 1 << 31
    task_width: int = 1 << 31
    block_width: int = 1 << 31

    # Work this small is over, in about 10 ms, long before Numba could be imported.
    small_work: float = 2.5e8
    small_values: float = 2e6
    small_cost: float = 3e7
    # NumPy is slow at fitting each pair again to its shared rows. This counts their values.
    few_checks: float = 4e6

    # BLAS tiles: their side, the values read at a time, and the shape of a table that is too tall.
    tile: int = 512
    slab_values: int = 1 << 21
    tall_rows: int = 1 << 16
    narrow: int = 64

    # The sieve: trying bridges on a sample, a tile that gets past its first test, and a round.
    trial_cost: float = 150_000
    hit_cost: float = 30
    shortest_round: float = 3e6
    worth_replanning: float = 3e7
    # From this many rows on, exact tiles may take over where the bar is too low for int8.
    long_rows: int = 1000
    # A guessed bar allows for this many standard deviations of its sample.
    guess_margin: float = 2.5

    # The sparse screen, in products: a pair that it looks at, a query, and an entry of its index.
    considering_cost: float = 5
    querying_cost: float = 100
    indexing_cost: float = 10
    sparse_sample: int = 256

    # The integer route: the packed genotypes that it holds at once.
    packed_bytes: float = 64e6

    # Sums: the longest side of a matrix of products, and the most that is kept between passes.
    longest_side: int = 4096
    kept_bytes: float = 1e9
    panel_entry_cost: float = 0.04
    # The way through the rows takes two products, so it needs this many columns for each row.
    squarish: float = 1.7

    # Listing more links than this costs more than searching the columns again in two halves.
    few_links: int = 20_000
    links_per_column: int = 12
    sampled_links: int = 16
    # Targets share one search for repeats while their candidates are no more than this.
    shared_columns: int = 2048

    def is_small(self, n_rows: int, width: int, pairs: float) -> bool:
        return pairs * (n_rows + 200) <= self.small_work and n_rows * width <= self.small_values

    def suits_sparse_screen(self, n_rows: int, width: int, pairs: float, products: float) -> bool:
        """Whether so many sparse products cost less than dense blocks would."""
        return 0.3 * products < n_rows * (pairs / 600 + 0.5 * width)

    def has_few_targets(self, n_rows: int, targets: int) -> bool:
        """Whether a column's few estimates cost less than making its sketch."""
        return targets * (60 + n_rows / 20) < 300 + n_rows

    def estimate_cost(self, n_rows: int, gappy: bool) -> float:
        return (15 + n_rows / 25) * (3 if gappy else 1)

    def exact_tile_cost(self, n_rows: int) -> float:
        return 30 + n_rows / 16

    def dense_sum_cost(self, n_rows: int, width: int) -> float:
        return n_rows * width * (4 + 0.035 * min(n_rows, width))

    def suits_panels(self, n_rows: int, width: int, pairs: float) -> bool:
        """Whether compiled code sums so many pairs with gaps sooner than NumPy's tiles."""
        return pairs * (80 + 0.25 * n_rows) >= self.small_cost + 15 * n_rows * width

    def shard_count(self, products: float, slots: int) -> int:
        """Enough to keep all workers busy to the end, each from about 20 ms to 20 s of one core."""
        return int(max(min(8 * slots, products / 8e9), products / 8e12, 1))
