"""The strongest ways that we know to do these jobs by hand, with float32 BLAS."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

BLOCK = 1024

# The first row and the first column of a tile, and the tile.
Tiles = Iterable[tuple[int, int, np.ndarray]]


class Found(NamedTuple):
    left: np.ndarray
    right: np.ndarray
    strength: np.ndarray

    def some(self, which: np.ndarray) -> "Found":
        return Found(*(field[which] for field in self))


def unit_columns(table: np.ndarray, centre: bool = True) -> np.ndarray:
    """The columns as float32 unit rows, or as zeros if they do not vary."""
    columns = np.array(table.T, np.float32, order="C")
    if centre:
        columns -= columns.mean(axis=1, keepdims=True)
    lengths = np.sqrt(np.einsum("ij,ij->i", columns, columns))
    columns /= np.where(lengths > 0, lengths, 1)[:, None]
    return columns


def _upper_tiles(columns: np.ndarray) -> Iterator[tuple[int, int, np.ndarray]]:
    reused = np.empty((BLOCK, BLOCK), np.float32)
    for top in range(0, len(columns), BLOCK):
        for start in range(top, len(columns), BLOCK):
            first, second = columns[top : top + BLOCK], columns[start : start + BLOCK]
            tile = np.matmul(first, second.T, out=reused if len(second) == BLOCK else None)
            yield top, start, np.triu(tile, 1) if top == start else tile


def _listed(top: int, start: int, tile: np.ndarray, wanted: np.ndarray) -> Found:
    places = np.flatnonzero(wanted)
    rows, columns = np.divmod(places, tile.shape[1])
    return Found(rows + top, columns + start, tile.ravel()[places])


def _joined(pieces: list[Found]) -> Found:
    return Found(*map(np.concatenate, zip(*pieces, strict=True)))


def _in_order(found: Found, k: int | None = None) -> Found:
    return found.some(np.argsort(-found.strength)[:k])


def top_of(tiles: Tiles, k: int, sign: str = "both") -> Found:
    """It looks inside only the tiles that beat the k-th so far, and cuts back at twice k."""
    pieces, held, bar = [Found(np.arange(0), np.arange(0), np.empty(0, np.float32))], 0, 0.0
    for top, start, tile in tiles:
        if (sign != "negative" and tile.max() > bar) or (sign != "positive" and tile.min() < -bar):
            if sign != "positive":
                (np.abs if sign == "both" else np.negative)(tile, out=tile)
            if not bar and tile.size > 2 * k:
                bar = max(np.nextafter(np.partition(tile.ravel(), -k)[-k], -1), 0)
            pieces.append(_listed(top, start, tile, tile > bar))
            if (held := held + len(pieces[-1].left)) >= 2 * k:
                found = _joined(pieces)
                pieces, held = [found.some(np.argpartition(found.strength, -k)[-k:])], k
                bar = pieces[0].strength[0]
    return _in_order(_joined(pieces), k)


def blocked_top(table: np.ndarray, k: int, sign: str = "both", centre: bool = True) -> Found:
    """The k largest of |r|, r or -r."""
    return top_of(_upper_tiles(unit_columns(table, centre)), k, sign)


def blocked_top_against(table: np.ndarray, k: int, against: np.ndarray) -> Found:
    left, right = _blocks(unit_columns(table)), _blocks(unit_columns(against))
    return top_of(((top, start, x @ y.T) for top, x in left for start, y in right), k)


def blocked_neighbors(
    table: np.ndarray, k: int, against: np.ndarray | None = None, sign: str = "both"
) -> Found:
    """Each column's k largest |r|, or r, in no order."""
    columns = unit_columns(table)
    partners, found = columns if against is None else unit_columns(against), []
    for top, block in _blocks(columns, BLOCK // 4):
        strip = block @ partners.T
        if sign == "both":
            np.abs(strip, out=strip)
        if against is None:
            np.fill_diagonal(strip[:, top:], -2)
        best = np.argpartition(strip, -k)[:, -k:]
        strengths = np.take_along_axis(strip, best, axis=1)
        found.append(Found(top + np.arange(len(block)).repeat(k), best.ravel(), strengths.ravel()))
    return _joined(found)


def gram_top(table: np.ndarray, k: int) -> Found:
    """The k largest |r| of a tall table: `np.corrcoef` in float32, which transposes nothing."""
    centred = np.subtract(table, table.mean(axis=0, dtype=np.float64).astype(np.float32), dtype="f")
    return _top_of_products(centred.T @ centred, k)


def sparse_top(table: Any, k: int) -> Found:
    """The k largest |r| of a sparse table whose p × p matrix fits, centred by algebra."""
    table = table.astype(np.float32)
    products, sums = (table.T @ table).toarray(), table.sum(axis=0)
    products -= np.outer(sums, sums / table.shape[0])
    return _top_of_products(products, k)


def _top_of_products(products: np.ndarray, k: int) -> Found:
    scales = products.diagonal() ** -0.5
    products *= scales
    products *= scales[:, None]
    return top_of_matrix(products, k)


def top_of_matrix(r: np.ndarray, k: int) -> Found:
    return top_of(((top, 0, rows) for top, rows in _blocks(np.triu(r, 1), BLOCK // 4)), k)


def _blocks(columns: np.ndarray, size: int = BLOCK) -> list[tuple[int, np.ndarray]]:
    return [(start, columns[start : start + size]) for start in range(0, len(columns), size)]


def blocked_above(table: np.ndarray, threshold: float) -> Found:
    """Every |r| that reaches a threshold, strongest first."""
    tiles = _upper_tiles(unit_columns(table))
    found = [_listed(*tile, np.abs(tile[2], out=tile[2]) >= threshold) for tile in tiles]
    return _in_order(_joined(found))


def masked_top(table: np.ndarray, k: int, min_overlap: int = 30) -> Found:
    """The k largest pairwise-complete |r|, from six products a tile."""
    present = np.ascontiguousarray(~np.isnan(table).T, np.float32)

    def tile(x: slice, y: slice) -> np.ndarray:
        shared = present[x] @ present[y].T
        x_sum, y_sum = values[x] @ present[y].T, present[x] @ values[y].T
        x_squares, y_squares = squares[x] @ present[y].T, present[x] @ squares[y].T
        x_spread, y_spread = x_squares - x_sum**2 / shared, y_squares - y_sum**2 / shared
        r = (values[x] @ values[y].T - x_sum * y_sum / shared) / np.sqrt(x_spread * y_spread)
        # In float32, a column that is constant on the shared rows keeps a little spread.
        varies = (x_spread > 1e-3 * x_squares) & (y_spread > 1e-3 * y_squares)
        r = np.where((shared >= min_overlap) & varies, r, 0)
        return np.triu(r, 1) if x == y else r

    with np.errstate(all="ignore"):
        centred = np.nan_to_num(table - np.nansum(table, axis=0) / present.sum(axis=1))
        values = np.ascontiguousarray(centred.T, np.float32)
        squares, runs = values * values, [slice(at, at + BLOCK) for at, _ in _blocks(values)]
        tiles = ((x.start, y.start, tile(x, y)) for at, x in enumerate(runs) for y in runs[at:])
        return top_of(tiles, k)
