"""Float64 BLAS tiles of correlations, summed over runs of rows, with or without gaps."""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from corrsieve.measures.chords import chord_of, radius_of, refit_move
from corrsieve.measures.measure import Measure, Prepared
from corrsieve.measures.moments import Moments, to_units
from corrsieve.measures.shifted import (
    WELL_CONDITIONED,
    Centring,
    Slab,
    multiply_slabs,
    sample_rows,
    typical_values,
)
from corrsieve.runtime.threads import Team, spans
from corrsieve.tables.storage import ALL, read_block, read_columns

_RUN_VALUES = 1 << 17


class Tile(NamedTuple):
    """r for a block of pairs, NaN for too few shared rows. `radius` and `n` may be scalars."""

    r: np.ndarray
    radius: Any
    n: Any


class Block:
    """A run of prepared columns, read as unit vectors, `slab` values at a time.

    A block of no more values is kept in memory. With `at_once`, a taller one tries to get its own
    `correlations` from the pass that measures it.
    """

    def __init__(
        self,
        prepared: Prepared,
        span: slice,
        measure: Measure,
        team: Team,
        slab: int,
        at_once: bool = False,
    ) -> None:
        self.matrix, self.span, self.measure, self.slab = prepared.values, span, measure, slab
        self.drift, self.width = prepared.drift[span], span.stop - span.start
        self.leverage = prepared.leverage[span]
        self.levels = (
            np.zeros(self.width, int) if prepared.levels is None else prepared.levels[span]
        )
        self.correlations: np.ndarray | None = None
        self._kept: tuple[np.ndarray, np.ndarray] | None = None
        if measure.n_rows * self.width <= slab:
            values = read_columns(self.matrix, ALL, span)
            self._kept = values, np.isfinite(values)
            self.moments = to_units(values, measure.centre)
        elif measure.has_categories or not (at_once and self._correlate_at_once(team)):
            self.moments = self._measure(ALL, team)
        self.gappy = np.flatnonzero(self.moments.present < measure.n_rows)

    def _measure(self, which: Any, team: Team) -> Moments:
        centre = self.measure.centre

        def measure(rows: slice) -> Moments:
            runs = self._runs(rows, self.width, which)
            return Moments.merge([Moments.of(run, centre) for run in runs], centre)

        slabs = spans(self.measure.n_rows, self.slab // self.width + 1)
        return Moments.merge(team.map(measure, slabs), centre)

    def _correlate_at_once(self, team: Team) -> bool:
        sample, n_rows = sample_rows(self.matrix, self.span), self.measure.n_rows
        if not np.isfinite(sample).all():
            return False
        self.pivots = typical_values(sample) * self.measure.centre
        products, sums = _shifted_products([self], team)
        self.centring = offsets, squares, sound = Centring.of(
            products, sums, n_rows, self.measure.centre
        )
        present, unknown = np.full(self.width, n_rows), np.full(self.width, np.nan)
        if not sound.all():
            measured = self._measure(np.flatnonzero(~sound), team)
            if measured.squares.any():
                return False
            present[~sound] = measured.present
        means, scales = offsets / n_rows**0.5, np.ones(self.width)
        self.moments = Moments(present, unknown, unknown, scales, self.pivots, means, squares)
        self.correlations = self.centring.correlations(products, self.centring)
        return True

    def units(self, rows: slice, width: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Runs of rows, each as unit vectors and as 1 where the `gappy` columns have a value."""
        if self._kept is not None:
            for run in _cut(rows, width):
                yield self._kept[0][:, run], self._kept[1][self.gappy, run].astype(np.float64)
            return
        for values in self._runs(rows, width):
            gaps = self.moments.standardise(values, gappy=len(self.gappy) > 0)
            yield values, values[:0] if gaps is None else 1.0 - gaps[self.gappy]

    def _runs(self, rows: slice, width: int, which: Any = ALL) -> Iterator[np.ndarray]:
        slab = read_block(self.matrix, rows, self.span)
        for run in _cut(slice(0, len(slab)), width):
            yield read_columns(slab, run, which)


def correlate(left: Block, right: Block, team: Team) -> Tile:
    """All the pairs between two blocks, which may be the same one.

    The radius is 0, but for a proxy, or gaps that leave little of a column or change its shape.
    """
    if left.measure.has_categories:
        return left.measure.tile(left, right, team)
    tile = _cosines(left, right, team)
    if (proxy := left.measure.proxy) is None:
        return tile
    radius = np.where(tile.radius < 2, proxy.slope * (tile.radius - 1) + 1 + 1e-12, 2)
    return Tile(proxy.slope * tile.r, np.broadcast_to(radius, tile.r.shape), tile.n)


def _cosines(left: Block, right: Block, team: Team) -> Tile:
    measure, width, axis = left.measure, max(left.width, right.width), left.measure.axis
    if right is left and left.correlations is not None:
        return Tile(left.correlations.copy(), 0.0, measure.n_rows)
    if left.correlations is not None and right.correlations is not None:
        products = _shifted_products([left, right], team)[0]
        return Tile(left.centring.correlations(products, right.centring), 0.0, measure.n_rows)

    def sums_of(rows: slice) -> list[np.ndarray]:
        others, sums = right.units(rows, width), list[np.ndarray]()
        for run, own in zip(_cut(rows, width), left.units(rows, width), strict=True):
            other = own if right is left else next(others)
            sums = _add(sums, _sums(*own, *other, None if axis is None else axis[run]))
        return sums

    product, *masked = _sum_slabs(sums_of, left, width, team)
    if not masked:
        return Tile(product, 0.0, measure.n_rows)
    n = np.minimum.outer(left.moments.present, right.moments.present)
    n[np.ix_(left.gappy, right.gappy)] = masked[4]
    weight = n
    if axis is not None:
        weight = np.minimum.outer(*(_total_weights(block, axis) for block in (left, right)))
        weight[np.ix_(left.gappy, right.gappy)] = masked[5]
    own = _on_shared_rows(left, right, masked[0], masked[1], weight)
    other = [part.T for part in _on_shared_rows(right, left, masked[2], masked[3], weight.T)]
    r = (product - own[0] * other[0]) * own[1] * other[1]
    chord = own[2] + other[2]
    r[chord >= 2] = 0
    radius = radius_of(r, np.minimum(chord, 2))
    r[n < measure.min_overlap] = np.nan
    return Tile(r, radius, n)


def correlate_with_sparse(left: Any, right: Any, measure: Measure) -> tuple[Tile, np.ndarray]:
    """Any columns against complete sparse ones, so that a pair has the rows of its left column.

    Also returns the right columns that have a pair in doubt, whose r must be found another way.
    """
    units = read_columns(left)
    present = np.isfinite(units).astype(np.float64)
    n = to_units(units, measure.centre).present[:, None]
    scaled = right.astype(np.float64)
    scaled.data /= abs(scaled).max(axis=0).toarray().ravel().repeat(np.diff(scaled.indptr))
    squares, seen = present @ scaled.power(2), present @ (right != 0) > 0
    spreads = squares - measure.centre * (present @ scaled) ** 2 / n
    sure = spreads > WELL_CONDITIONED * squares + 1e-200
    r = units @ scaled / np.sqrt(np.where(sure, spreads, np.nan))
    if n.min() < measure.n_rows:
        r[n[:, 0] < measure.min_overlap] = np.nan
    return Tile(r, 0.0, n), np.flatnonzero((seen & ~sure).any(axis=0))


def _cut(rows: slice, width: int) -> list[slice]:
    runs = spans(rows.stop - rows.start, max(2048, _RUN_VALUES // width))
    return [slice(run.start + rows.start, run.stop + rows.start) for run in runs]


def _add(first: list[np.ndarray], second: list[np.ndarray]) -> list[np.ndarray]:
    with np.errstate(all="ignore"):
        return [np.add(x, y, out=x) for x, y in zip(first, second, strict=False)] or second


def _sum_slabs(
    sums_of: Callable[[slice], list[np.ndarray]], block: Block, width: int, team: Team
) -> list[np.ndarray]:
    """Add in the order of the rows, whatever the number of threads."""
    slabs = spans(block.measure.n_rows, block.slab // width + 1)
    groups = (team.map(sums_of, slabs[group]) for group in spans(len(slabs), 8 * team.size))
    return reduce(_add, (sums for group in groups for sums in group))


def _shifted_products(blocks: list[Block], team: Team) -> list[np.ndarray]:
    def multiply(rows: slice) -> list[np.ndarray]:
        slabs = [Slab(block.matrix, rows, block.span, block.pivots) for block in blocks]
        return multiply_slabs(slabs, rows.stop - rows.start)

    return _sum_slabs(multiply, blocks[0], sum(block.width for block in blocks), team)


def _total_weights(block: Block, axis: np.ndarray) -> np.ndarray:
    totals, width = np.full(block.width, axis @ axis), block.width
    totals[block.gappy] = sum(
        present @ axis[run] ** 2
        for rows in spans(len(axis), block.slab // width + 1)
        for run, (_, present) in zip(_cut(rows, width), block.units(rows, width), strict=True)
    )
    return totals


def _sums(
    x: np.ndarray, x_has: np.ndarray, y: np.ndarray, y_has: np.ndarray, axis: np.ndarray | None
) -> list[np.ndarray]:
    """Products; each side's sums and squares on its gappy partners' rows; counts; weights."""
    if not len(x_has) and not len(y_has):
        return [x @ y.T]
    x_axis, y_axis = (x_has, y_has) if axis is None else (x_has * axis, y_has * axis)
    own = [x @ y_axis.T, (x * x) @ y_has.T]
    other = [part.copy() for part in own] if y is x else [y @ x_axis.T, (y * y) @ x_has.T]
    weights = [] if axis is None else [x_axis @ y_axis.T]
    return [x @ y.T, *own, *other, x_has @ y_has.T, *weights]


def _on_shared_rows(
    block: Block, partners: Block, sums: np.ndarray, squares: np.ndarray, weight: np.ndarray
) -> list[np.ndarray]:
    """For each partner: the columns' sum over sqrt(weight), inverse length and error."""
    measure, gappy = block.measure, partners.gappy
    shared = np.maximum(weight[:, gappy], 1e-100)
    offset, inverse, chord = np.zeros(weight.shape), np.ones(weight.shape), np.zeros(weight.shape)
    recentred = measure.centre or measure.axis is not None
    offset[:, gappy] = centring = sums / np.sqrt(shared) * recentred
    spread = np.maximum(squares - centring**2, 1e-200)
    inverse[:, gappy] = 1 / np.sqrt(spread)
    rounding = np.sqrt((measure.n_rows + 16) * 2.0**-50 * (squares + 1e-100) / spread)
    sine = np.where(spread >= 5 * WELL_CONDITIONED * (squares + 1e-100), 0, rounding)
    if not measure.linear:
        lost = np.maximum(block.moments.present[:, None] - shared, 0)
        drift = block.drift * block.moments.scale * block.moments.inverse_length
        sine += drift[:, None] * lost * np.sqrt(shared / spread)
    if measure.has_covariates:
        lost = np.maximum(1 - squares, 0) + (measure.n_rows + 16) * 2.0**-50
        sine += refit_move(lost, block.leverage[:, None], partners.leverage[gappy]) / np.sqrt(
            spread
        )
    chord[:, gappy] = chord_of(np.minimum(sine, 1))
    return [offset, inverse, chord]
