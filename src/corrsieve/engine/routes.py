"""Which screen a job gets, and how many columns that may be given."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from corrsieve.engine.job import Job
from corrsieve.engine.scope import Scope
from corrsieve.engine.screens import Screen
from corrsieve.engine.screens.blas import BlasScreen
from corrsieve.engine.screens.gpu import card
from corrsieve.engine.screens.integers.packing import genotypes_of, is_packed, packed_width
from corrsieve.engine.screens.proxy import ProxyScreen
from corrsieve.engine.screens.sieve import layout
from corrsieve.engine.screens.sieve.layout import BYTES_PER_COLUMN, BYTES_PER_ENTRY
from corrsieve.engine.tuning import ScreenName
from corrsieve.measures.verdicts import count_gaps
from corrsieve.tables.source import Source
from corrsieve.tables.storage import is_sparse

_WINDOWED_VALUES = 1 << 24


class Route(NamedTuple):
    """`width` is the most columns that one screen may be given."""

    screen: ScreenName
    width: int

    def open(self, sources: Sequence[Source], job: Job) -> Screen:
        if self.screen == "gpu":
            return card.open_screen(sources, job, self._replace(screen="sieve").open)
        if self.screen == "blas":
            return BlasScreen(sources, job)
        if job.measure.proxy is not None:
            return ProxyScreen(sources, job, self.open)
        if self.screen == "sieve":
            from corrsieve.engine.screens.sieve.screen import Sieve

            return Sieve(sources, job, layout.Layout.of(sources, job))
        if self.screen == "integers":
            from corrsieve.engine.screens.integers.screen import IntegerScreen

            return IntegerScreen(sources, job)
        from corrsieve.engine.screens.sparse.screen import SparseScreen

        return SparseScreen(sources, job)


def choose_route(sources: Sequence[Source], pairs: int, job: Job) -> Route:
    n_rows, width, budget, tuning = job.n_rows, sum(map(len, sources)), job.budget, job.tuning
    # The tiles of BLAS are runs of ids, which a window thins out only if they are runs of places.
    is_ordered = Scope.of(sources, job.window).is_ordered
    if job.measure.has_categories:
        tuning = replace(tuning, screen="blas")
    if tuning.screen is None and card.serves(sources, job):
        # The sieve takes the columns with gaps, so a shard must fit that too.
        sieved = replace(job, tuning=replace(tuning, screen="sieve"))
        return choose_route(sources, pairs, sieved)._replace(screen="gpu")
    # A small part of a large panel has no import of Numba to spare.
    is_part = is_packed(sources, job) and genotypes_of(sources[0]).n_held > tuning.small_values
    if (
        tuning.screen is None
        and not is_part
        and _is_small(sources, pairs if is_ordered else width**2 // 2, job)
    ):
        return Route("blas", min(width, tuning.shard_width))
    if tuning.screen in (None, "integers") and is_packed(sources, job):
        return Route("integers", min(packed_width(job), tuning.shard_width))
    forced = None if tuning.screen == "integers" else tuning.screen
    screen, copy = forced or _cheapest(sources, pairs, job), layout.copy_bytes(sources, job)
    if screen == "sparse":
        entries = sum(source.n_entries for source in sources)
        most = budget.columns(BYTES_PER_COLUMN / 2 + BYTES_PER_ENTRY * entries / width, least=4)
    elif screen == "blas":
        kept = 9 * min(n_rows, 4096) * (width > tuning.tile)
        held = n_rows * (copy + 4) if job.measure.copy_bytes else kept
        most = min(
            budget.columns(BYTES_PER_COLUMN + held, least=4), layout.most_dense(sources, job)
        )
        most = most if is_ordered else min(most, 2 * tuning.tile)
    else:
        most = layout.most_columns(sources, job)
    if job.window is not None and any(source.is_stored for source in sources):
        # More columns than a few windows' would be held for nothing.
        reached = 4 * Scope.of(sources, job.window).most_partners
        most = min(most, max(reached, 4 * tuning.tile, _WINDOWED_VALUES // n_rows))
    return Route(screen, min(most, tuning.shard_width))


def _is_small(sources: Sequence[Source], pairs: int, job: Job) -> bool:
    width = sum(map(len, sources))
    tiled = pairs if job.window is None else pairs + width * min(width // 2, job.tuning.tile)
    if not job.tuning.is_small(job.n_rows, width, tiled):
        return False
    if job.measure.linear or pairs * job.n_rows <= job.tuning.few_checks:
        return True
    if job.measure.proxy is not None:
        return False
    return not any(count_gaps(source.matrix, job.measure.is_gap).any() for source in sources)


def _cheapest(sources: Sequence[Source], pairs: int, job: Job) -> ScreenName:
    n_rows, width, tuning = job.n_rows, sum(map(len, sources)), job.tuning
    if any(source.is_sparse for source in sources) and job.measure.stays_sparse:
        products = _sparse_products(sources, pairs)
        if tuning.suits_sparse_screen(n_rows, width, pairs, products):
            return "sparse"
    return "sieve" if layout.suits_sieve(sources, job) else "blas"


def _sparse_products(sources: Sequence[Source], pairs: int) -> float:
    """The products that sparse storage leaves. A column with gaps meets every entry."""
    lengths, checks = [], 0.0
    for source in sources:
        matrix = source.matrix
        if not is_sparse(matrix):
            lengths.append(np.full(source.n_rows, float(len(source))))
            continue
        lengths.append(np.bincount(matrix.indices, minlength=source.n_rows).astype(np.float64))
        if matrix.dtype.kind == "f":
            gappy = min(1.0, np.count_nonzero(~np.isfinite(matrix.data)) / len(source))
            checks += gappy**2 * pairs * (700 + 70 * matrix.nnz / len(source))
            checks += gappy * len(source) * sum(4 * s.n_entries + 100 * len(s) for s in sources)
    share = pairs / max(len(sources[0]) * len(sources[-1]) / (3 - len(sources)), 1)
    return float(lengths[0] @ lengths[-1]) * min(share, 1) + checks
