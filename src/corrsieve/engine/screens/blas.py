"""The BLAS screen: float64 tiles, summed over runs of rows. It does not import Numba.

It serves small tables and tall ones. Its products are exact as they stand, but for pairs whose gaps
leave little of a column, or change its shape.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from corrsieve.engine.candidates import Candidates
from corrsieve.engine.collectors import Collector
from corrsieve.engine.grades import OPEN, PARTNER_BITS, STEPS, grade, strength_of
from corrsieve.engine.job import Advance, Job
from corrsieve.engine.scope import Scope
from corrsieve.measures.columns import Checked, Columns
from corrsieve.measures.tiles import Block, Tile, correlate, correlate_with_sparse
from corrsieve.runtime.threads import Team, even_spans, spans
from corrsieve.tables.source import Source
from corrsieve.tables.storage import is_sparse

# The products within so few columns cost less than measuring them in a pass of its own.
_NARROW = 256


class BlasScreen:
    """`side` is the most columns that a tile has on either side."""

    kernel = "blas"

    def __init__(self, sources: Sequence[Source], job: Job, side: int | None = None) -> None:
        self._job, self._side, self.bridges = job, side or job.tuning.tile, set[str]()
        self.scope = Scope.of(sources, job.window)
        self._columns = Columns(sources, job.measure, job.team, job.budget.for_checks, False)
        runs = [
            (first + span.start, prepared, span)
            for first, prepared in zip((0, len(sources[0])), self._columns.sides, strict=False)
            for span in even_spans(prepared.values.shape[1], self._side)
        ]
        outer, inner = self._teams(len(runs))
        at_once = len(runs) == 1 or sum(map(len, sources)) <= _NARROW
        slab = job.tuning.slab_values if self._is_short else job.slab
        blocks = outer.map(lambda run: Block(*run[1:], job.measure, inner, slab, at_once), runs)
        self._blocks = {run[0]: block for run, block in zip(runs, blocks, strict=True)}
        present = np.concatenate([block.moments.present for block in blocks])
        varies = np.concatenate([block.moments.squares > 0 for block in blocks])
        self.verdicts = self._columns.judge(present, varies)

    @property
    def _is_short(self) -> bool:
        return self._job.n_rows * self._job.tuning.tile <= self._job.tuning.slab_values

    def _teams(self, count: int) -> tuple[Team, Team]:
        """Threads go to the tiles if there are enough of them, and otherwise to their rows."""
        team = self._job.team
        return (team, Team(1)) if count >= 4 * team.size or self._is_short else (Team(1), team)

    def check(self, left: np.ndarray, right: np.ndarray) -> Checked:
        many = len(left) * self._job.n_rows > self._job.tuning.few_checks
        return self._columns.check(left, right, compiled=many)

    def tile(self, scope: Scope, team: Team) -> Tile:
        """One of the `tiles` of this screen's scope, with NaN for the pairs that do not count."""
        left, right = scope.left, scope.sides[-1]
        tile = correlate(self._blocks[left[0]], self._blocks[right[0]], team)
        tile.r[self.verdicts[left] > 0] = tile.r[:, self.verdicts[right] > 0] = np.nan
        if scope.window is not None:
            np.putmask(tile.r, ~scope.allows(left[:, None], right), np.nan)
        return tile

    def scan(self, scope: Scope, collector: Collector, advance: Advance) -> Counter[str]:
        tiles = [*self.scope.tiles(self._side, self._side)]
        outer, inner = self._teams(len(tiles))

        def visit(piece: Scope) -> int:
            offered = offer_tile(self.tile(piece, inner), piece.left, piece.sides[-1], collector)
            advance(1 / len(tiles))
            return offered

        offered = sum(outer.map(visit, tiles))
        return Counter(visited=scope.pairs, survived=offered, exact=offered)


def meets_any_sparsely(source: Source, job: Job) -> bool:
    """Whether `exact_tile` takes these columns, on its right, without making them dense."""
    simple = job.measure.linear and not job.measure.reshapes and job.window is None
    return simple and is_sparse(source.matrix) and bool(np.isfinite(source.matrix.data).all())


def exact_tile(sources: Sequence[Source], job: Job) -> Tile:
    """The exact r, or NaN, of all the pairs within one narrow source or between two."""
    if len(sources) == 1 or not meets_any_sparsely(sources[1], job):
        return _dense_tile(sources, job)
    left, right = (job.measure.recode(source, job.team, False) for source in sources)
    tile, doubtful = correlate_with_sparse(left, right, job.measure)
    for span in spans(len(doubtful), job.slab // (4 * job.n_rows) + 1):
        tile.r[:, doubtful[span]] = _dense_tile(
            [sources[0], sources[1].pick(doubtful[span])], job
        ).r
    return tile


def _dense_tile(sources: Sequence[Source], job: Job) -> Tile:
    screen = BlasScreen(sources, job, max(map(len, sources)))
    r, radius, n = screen.tile(screen.scope, job.team)
    if np.ndim(radius):
        doubtful = (radius > 0) & ~np.isnan(r)
        left, right = np.nonzero(doubtful if len(sources) == 2 else np.triu(doubtful, 1))
        if len(left):
            r[left, right] = screen.check(left, screen.scope.sides[-1][right])[0]
            if len(sources) == 1:
                r[right, left] = r[left, right]
    return Tile(r, 0.0, n)


def offer_tile(tile: Tile, left: np.ndarray, right: np.ndarray, collector: Collector) -> int:
    """Offer what matters among ascending columns, which are the same on both sides or none are."""
    same = left[0] == right[0]
    if same:
        repeated = np.eye if collector.directed else np.tri
        np.putmask(tile.r, repeated(len(left), dtype=bool), np.nan)
    offered = _offer(tile, left, right, collector)
    if collector.directed and not same:
        offered += _offer(Tile(*map(np.transpose, tile)), right, left, collector)
    return offered


def _offer(tile: Tile, left: np.ndarray, right: np.ndarray, collector: Collector) -> int:
    """Offer the pairs that reach their bar, and that enough others in the tile do not outdo."""
    strength = strength_of(tile.r, collector.sign)
    best = strength + tile.radius if np.ndim(tile.radius) else strength
    margin = 1 / STEPS + (0 if np.ndim(tile.radius) else 2 * tile.radius)
    floor = (collector.bars[left] >> PARTNER_BITS)[:, None] / STEPS
    wanted = best >= floor - margin
    k = collector.quota
    if k and np.count_nonzero(wanted) > 4 * k * (len(left) if collector.directed else 1):
        worst = strength - tile.radius if np.ndim(tile.radius) else strength
        # Negated, so that undefined pairs sort last. A large tile's best rows are enough.
        weakness = np.where(tile.radius < 2, -worst, np.nan) if np.ndim(tile.radius) else -worst
        if not collector.directed:
            weakness = np.fmin.reduce(weakness, axis=1) if 4 * k < len(left) else weakness.ravel()
        weakness.partition(k - 1, axis=-1)
        wanted &= ~(best < -weakness[..., k - 1 : k] - margin)
        if np.count_nonzero(wanted) > 16 * k * (len(left) if collector.directed else 1):
            wanted &= _wins_its_ties(tile, left, right, collector, k)
    rows, columns = np.divmod(np.flatnonzero(wanted), len(right))
    fields = (field[rows, columns] if np.ndim(field) else field for field in tile)
    own, other = left[rows], right[columns]
    if not collector.directed:
        own, other = np.minimum(own, other), np.maximum(own, other)
    collector.offer(Candidates.of(own, other, *fields))
    return len(rows)


def _wins_its_ties(
    tile: Tile, left: np.ndarray, right: np.ndarray, collector: Collector, k: int
) -> np.ndarray:
    """Among very many equal strengths, whole grades tell which pairs can be among the best k."""
    strength = np.nan_to_num(strength_of(tile.r, collector.sign), nan=-1)
    partners = right if collector.directed else np.minimum.outer(left, right)
    worst = np.where(
        (tile.radius < 2) & (tile.r == tile.r), grade(strength - tile.radius, partners), OPEN
    )
    worst = worst if collector.directed else worst.reshape(1, -1)
    worst.partition(-k, axis=1)
    bars = np.maximum(worst[:, -k], collector.bars[left])[:, None]
    return grade(strength + tile.radius, partners) >= bars
