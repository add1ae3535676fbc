"""The strongest ways that we know to do these jobs by hand, with float32 BLAS."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

BLOCK = 1024


def unit_columns(table: np.ndarray, centre: bool = True) -> np.ndarray:
    """The columns that vary, as float32 unit rows."""
    columns = np.array(table.T, np.float32, order="C")
    if centre:
        columns -= columns.mean(axis=1, keepdims=True)
    lengths = np.sqrt(np.einsum("ij,ij->i", columns, columns))
    if not lengths.all():
        columns, lengths = columns[lengths > 0], lengths[lengths > 0]
    columns /= lengths[:, None]
    return columns


def _upper_tiles(columns: np.ndarray) -> Iterator[tuple[int, int, np.ndarray]]:
    reused = np.empty((BLOCK, BLOCK), np.float32)
    for top in range(0, len(columns), BLOCK):
        for start in range(top, len(columns), BLOCK):
            first, second = columns[top : top + BLOCK], columns[start : start + BLOCK]
            tile = np.matmul(first, second.T, out=reused if len(second) == BLOCK else None)
            yield top, start, np.triu(tile, 1) if top == start else tile


def _top_of(tiles: Iterable[np.ndarray], k: int, sign: str) -> np.ndarray:
    """It looks inside only the tiles that beat the k-th so far."""
    kept, bar = np.empty(0, np.float32), 0.0
    for tile in tiles:
        if (sign != "negative" and tile.max() > bar) or (sign != "positive" and tile.min() < -bar):
            if sign != "positive":
                (np.abs if sign == "both" else np.negative)(tile, out=tile)
            kept = np.concatenate([kept, tile[tile > bar]])
            if len(kept) > k:
                kept = np.partition(kept, -k)[-k:]
                bar = kept[0]
    return np.sort(kept)[::-1]


def blocked_top(table: np.ndarray, k: int, sign: str = "both", centre: bool = True) -> np.ndarray:
    """The k largest of |r|, r or -r."""
    return _top_of((tile for _, _, tile in _upper_tiles(unit_columns(table, centre))), k, sign)


def blocked_top_against(table: np.ndarray, k: int, against: np.ndarray) -> np.ndarray:
    left, right = _blocks(unit_columns(table)), _blocks(unit_columns(against))
    return _top_of((first @ second.T for first in left for second in right), k, "both")


def blocked_neighbors(table: np.ndarray, k: int, against: np.ndarray | None = None) -> np.ndarray:
    """Each column's k largest |r|, found along with its partners."""
    columns = unit_columns(table)
    partners = columns if against is None else unit_columns(against)
    found = []
    for number, block in enumerate(_blocks(columns, BLOCK // 4)):
        strip = block @ partners.T
        if against is None:
            np.fill_diagonal(strip[:, number * BLOCK // 4 :], 0)
        best = np.argpartition(np.abs(strip, out=strip), -k)[:, -k:]
        found.append(np.take_along_axis(strip, best, axis=1))
    return np.concatenate(found)


def gram_top(table: np.ndarray, k: int) -> np.ndarray:
    """The k largest |r| of a tall table: `np.corrcoef` in float32, which transposes nothing."""
    centred = np.subtract(table, table.mean(axis=0, dtype=np.float64).astype(np.float32), dtype="f")
    return _top_of_products(centred.T @ centred, k)


def sparse_top(table: Any, k: int) -> np.ndarray:
    """The k largest |r| of a sparse table whose p × p matrix fits, centred by algebra."""
    table = table.astype(np.float32)
    products, sums = (table.T @ table).toarray(), table.sum(axis=0)
    products -= np.outer(sums, sums / table.shape[0])
    return _top_of_products(products, k)


def _top_of_products(products: np.ndarray, k: int) -> np.ndarray:
    scales = products.diagonal() ** -0.5
    products *= scales
    products *= scales[:, None]
    return _top_of(_blocks(np.triu(products, 1), BLOCK // 4), k, "both")


def _blocks(columns: np.ndarray, size: int = BLOCK) -> list[np.ndarray]:
    return [columns[start : start + size] for start in range(0, len(columns), size)]


def blocked_above(table: np.ndarray, threshold: float) -> np.ndarray:
    """Every |r| that reaches a threshold, strongest first, found along with its pair."""
    found = []
    for top, start, tile in _upper_tiles(unit_columns(table)):
        places = np.flatnonzero(np.abs(tile, out=tile) >= threshold)
        rows, columns = np.divmod(places, tile.shape[1])
        found.append((rows + top, columns + start, tile.ravel()[places]))
    left, right, strengths = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(-strengths)
    return (left[order], right[order], strengths[order])[2]


def masked_max(table: np.ndarray, min_overlap: int = 30) -> float:
    """The largest pairwise-complete |r|, from six products a tile. Rounding can fool it."""
    present = np.ascontiguousarray(~np.isnan(table).T, np.float32)
    best = 0.0
    with np.errstate(all="ignore"):
        centred = np.nan_to_num(table - np.nansum(table, axis=0) / present.sum(axis=1))
        values = np.ascontiguousarray(centred.T, np.float32)
        squares = values * values
        for top in range(0, len(values), BLOCK):
            for start in range(top, len(values), BLOCK):
                x, y = slice(top, top + BLOCK), slice(start, start + BLOCK)
                shared = present[x] @ present[y].T
                x_sum, y_sum = values[x] @ present[y].T, present[x] @ values[y].T
                spread = squares[x] @ present[y].T - x_sum**2 / shared
                spread *= present[x] @ squares[y].T - y_sum**2 / shared
                tile = np.abs(values[x] @ values[y].T - x_sum * y_sum / shared) / np.sqrt(spread)
                tile = np.where((shared >= min_overlap) & (spread > 0), tile, 0)
                best = max(best, (np.triu(tile, 1) if top == start else tile).max())
    return float(best)
