"""Cramér's V with Bergsma's correction, for columns of codes in which 0 is a gap."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from corrsieve.runtime.threads import Team, spans

_CACHED_VALUES = 1 << 16
_MOST_CELLS = 1 << 18
# The most levels of a bundle of columns, and of one of those.
_MOST_JOINT, _MOST_BUNDLED = 2048, 48
# Below this a square is rounding, which its root would magnify.
_NEXT_TO_ZERO = 1e-14


def root_of(squares: np.ndarray, defined: np.ndarray) -> np.ndarray:
    """A corrected square, which may be negative, as a strength from 0 to 1."""
    roots = np.sqrt(np.where(squares > _NEXT_TO_ZERO, np.minimum(squares, 1), 0))
    return np.where(defined, roots, np.nan)


def cramers_v(left: np.ndarray, right: np.ndarray, team: Team) -> tuple[np.ndarray, np.ndarray]:
    """V, or NaN, and n for each row of `left` with each of `right`. Few levels should go first."""
    # For each pair: φ² + 1, its rows, and the levels that either column has on those.
    facts = np.zeros((4, len(left), len(right)))
    if facts.size:
        _count(left, right, team, facts)
    if left is right:
        facts = np.where(np.tri(len(left), k=-1, dtype=bool), facts.transpose(0, 2, 1), facts)
    sums, n, own, other = facts
    room = np.minimum((own - 1) * (n - own), (other - 1) * (n - other))
    excess = (sums - 1) * (n - 1) - (own - 1) * (other - 1)
    return root_of(excess / np.maximum(room, 1), room > 0), n


def _count(left: np.ndarray, right: np.ndarray, team: Team, facts: np.ndarray) -> None:
    n_rows = left.shape[1]
    own, other = (side.max(axis=1).astype(np.intp) + 1 for side in (left, right))

    def count(bundle: slice) -> None:
        shape = own[bundle].tolist()
        joint, size = np.ravel_multi_index(tuple(left[bundle]), shape), int(np.prod(shape))
        places = np.unravel_index(np.arange(size), shape)
        members = [np.eye(k)[at] for k, at in zip(shape, places, strict=True) if len(shape) > 1]
        partners = np.arange(bundle.start if left is right else 0, len(right))
        fits = size * other[partners] <= 4 * n_rows + 4096
        dense = partners[fits]
        groups = np.cumsum(size * other[dense]) // _MOST_CELLS
        for group in np.split(dense, np.flatnonzero(np.diff(groups)) + 1) if len(dense) else ():
            tables = _tables(joint, size, right, group, other[group]).reshape(-1, size)
            for column, table in enumerate([tables @ m for m in members] or [tables], bundle.start):
                facts[:, column, group] = _summed(table, other[group])
        for partner in partners[~fits]:
            for column in range(bundle.start, bundle.stop):
                facts[:, column, partner] = _by_sorting(left[column], right[partner])

    team.map(count, [*_bundles(own, min(n_rows / 4 / np.median(other), _MOST_JOINT))])


def _bundles(sizes: np.ndarray, most: float) -> Iterator[slice]:
    """Runs of columns with few enough joint levels that one pass over the rows counts them all."""
    start, joint = 0, 1
    for at, size in enumerate(sizes.tolist()):
        joint *= max(size, 2)
        if at > start and (joint > most or size > _MOST_BUNDLED):
            yield slice(start, at)
            start, joint = at, size
    yield slice(start, len(sizes))


def _tables(
    joint: np.ndarray, size: int, codes: np.ndarray, partners: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """The counts of each partner's codes by `joint`, one table below the other and flattened."""
    tables = []
    for span in spans(len(partners), _CACHED_VALUES // len(joint) + 1):
        stops = np.cumsum(sizes[span])
        keys = np.multiply(codes[partners[span]], size, dtype=np.intp)
        keys += joint
        keys[1:] += size * stops[:-1, None]
        tables.append(np.bincount(keys.ravel(), minlength=size * stops[-1]))
    return np.concatenate(tables, dtype=np.float64)


def _summed(tables: np.ndarray, sizes: np.ndarray) -> list[np.ndarray]:
    starts, counts = np.cumsum(sizes) - sizes, tables[:, 1:]
    counts[starts] = 0
    across, down = counts.sum(axis=1), np.add.reduceat(counts, starts)
    squares = np.add.reduceat(counts * counts / np.maximum(across, 1)[:, None], starts)
    sums = (squares / np.maximum(down, 1)).sum(axis=1)
    return [sums, down.sum(axis=1), (down > 0).sum(axis=1), np.add.reduceat(across > 0, starts)]


def _by_sorting(x: np.ndarray, y: np.ndarray) -> list[Any]:
    """For a table with more cells than the pair has rows: only those cells that are filled."""
    keys = (x.astype(np.int64) << 32 | y)[(x > 0) & (y > 0)]
    cells, counts = np.unique(keys, return_counts=True)
    rows, columns = cells >> 32, cells & 0xFFFFFFFF
    across, down = np.bincount(rows, counts), np.bincount(columns, counts)
    sums = (counts / across[rows] * (counts / down[columns])).sum()
    return [sums, len(keys), np.count_nonzero(across), np.count_nonzero(down)]
