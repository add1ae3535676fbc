"""One task of the search: two runs of columns, on the rows of each of two groups."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from corrsieve.engine.job import Job
from corrsieve.engine.scope import Scope
from corrsieve.engine.screens.blas import exact_tile
from corrsieve.measures.moments import to_units
from corrsieve.measures.tiles import Block
from corrsieve.queries.differential.ranking import DECIMALS, Contrasts, Ranking
from corrsieve.runtime.threads import spans
from corrsieve.tables.source import Source
from corrsieve.tables.storage import read_columns

# Three float32 tiles of this side stay in the cache.
_SIDE = 256
# Past this share of a tile, one float64 product costs less than a product for each pair.
_MANY = 1 / 64


class Group(NamedTuple):
    """The one or two sides of a task, on one group's rows."""

    sources: Sequence[Source]
    job: Job


def judge(group: Group) -> np.ndarray:
    """For each column of a group's only source: its verdict, and whether it has gaps."""
    [source], job = group
    prepared = job.measure.prepare(source, job.team)
    moments = Block(prepared, slice(0, len(source)), job.measure, job.team, job.slab).moments
    verdicts = job.measure.judge(prepared.recoded, moments.present, moments.squares > 0)
    return np.array([verdicts, moments.present < job.n_rows])


def contrast_any(groups: Sequence[Group], scope: Scope, ranking: Ranking) -> Contrasts:
    """The best pairs of `scope`, from the exact r of them all."""
    tiles = [exact_tile(*group) for group in groups]
    rows, columns = np.nonzero(_counted(scope, scope.left, scope.sides[-1]))
    r = np.array([tile.r[rows, columns] for tile in tiles])
    n = np.array([np.broadcast_to(tile.n, tile.r.shape)[rows, columns] for tile in tiles])
    ends = scope.left[rows], scope.sides[-1][columns]
    return ranking.best(Contrasts(np.minimum(*ends), np.maximum(*ends), r, n))


def contrast_complete(groups: Sequence[Group], scope: Scope, ranking: Ranking) -> Contrasts:
    """The same for columns without gaps, where float32 products rule out most pairs."""
    exact = [[_units(source, job) for source in sources] for sources, job in groups]
    rough = [[side.astype(np.float32) for side in sides] for sides in exact]
    n = np.array([[job.n_rows] for _, job in groups])
    error, slack = float(ranking.standard_error(n)[0]), (int(n.sum()) + 16) * 2.0**-22
    scratch, held, count = np.empty((3, _SIDE**2), np.float32), list[Contrasts](), 0
    for own, other in _tiles(scope):
        bar = max(ranking.bar[0] - 10.0**-DECIMALS, 0.0)
        blocks = [(sides[0][own], sides[-1][other]) for sides in rough]
        least = float(np.tanh(bar * error)) if ranking.by_z else bar
        if (wanted := may_differ(blocks, least, ranking.by_z, slack, scratch)) is None:
            continue
        left, right = scope.left[own], scope.sides[-1][other]
        if scope.window is not None or left[0] == right[0]:
            wanted &= _counted(scope, left, right)
        rows, columns = np.divmod(np.flatnonzero(wanted), len(right))
        r = np.array([_products(sides[0][own], sides[-1][other], rows, columns) for sides in exact])
        held.append(Contrasts(left[rows], right[columns], r, n.repeat(len(rows), axis=1)))
        if (count := count + len(rows)) >= ranking.k:
            held, count = [ranking.best(Contrasts.join(held))], 0
    return ranking.best(Contrasts.join(held))


def may_differ(
    blocks: Sequence[tuple[np.ndarray, np.ndarray]],
    least: float,
    by_z: bool,
    slack: float,
    scratch: np.ndarray,
) -> np.ndarray | None:
    """Where |r₁ - r₂| may reach `least`, times 1 - r₁r₂ if `by_z`. None if it is nowhere."""
    shape = len(blocks[0][0]), len(blocks[0][1])
    if least <= slack:
        return np.ones(shape, bool)
    first, second, gap = (each[: shape[0] * shape[1]].reshape(shape) for each in scratch)
    # With both r scaled by `least`, the test for z needs no further multiplication.
    scale = least if by_z else 1.0
    for (left, right), out in zip(blocks, (first, second), strict=True):
        np.matmul(left * scale, right.T, out=out)
    np.abs(np.subtract(first, second, out=gap), out=gap)
    if by_z:
        gap += np.multiply(first, second, out=first)
    needed = scale * (least - slack)
    return gap >= needed if gap.max() >= needed else None


def _tiles(scope: Scope) -> Iterator[tuple[slice, slice]]:
    """Runs of the two sides, as places in them."""
    for tile in scope.tiles(_SIDE, _SIDE):
        own, other = scope.left.searchsorted(tile.left[0]), tile.sides[-1]
        first = scope.sides[-1].searchsorted(other[0])
        yield slice(own, own + len(tile.left)), slice(first, first + len(other))


def _counted(scope: Scope, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    allowed = scope.allows(left[:, None], right)
    return np.triu(allowed, 1) if left[0] == right[0] else allowed


def _units(source: Source, job: Job) -> np.ndarray:
    columns = read_columns(job.measure.prepare(source, job.team).values)
    for span in spans(len(columns), _SIDE**2 // job.n_rows + 1):
        to_units(columns[span], job.measure.centre)
    return columns


def _products(x: np.ndarray, y: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    if len(rows) > min(_MANY * len(x) * len(y), len(x) + len(y)):
        return (x @ y.T)[rows, columns]
    return np.vecdot(x[rows], y[columns])
