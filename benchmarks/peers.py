"""The strongest ways that we know to do these jobs by hand, with float32 BLAS."""

from collections.abc import Iterator

import numpy as np

BLOCK = 1024


def unit_columns(table: np.ndarray) -> np.ndarray:
    """The columns that vary, as float32 unit rows."""
    columns = np.array(table.T, np.float32, order="C")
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


def blocked_top(table: np.ndarray, k: int) -> np.ndarray:
    """The k largest |r|. It looks inside only the tiles that beat the k-th so far."""
    kept, bar = np.empty(0, np.float32), 0.0
    for _, _, tile in _upper_tiles(unit_columns(table)):
        if tile.max() > bar or tile.min() < -bar:
            np.abs(tile, out=tile)
            kept = np.concatenate([kept, tile[tile > bar]])
            if len(kept) > k:
                kept = np.partition(kept, -k)[-k:]
                bar = kept[0]
    return np.sort(kept)[::-1]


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
