"""`drop_collinear`."""

from collections import deque
from numbers import Real
from typing import Any, Unpack

import numpy as np

from corrsieve.errors import InputError
from corrsieve.measures.verdicts import Verdict
from corrsieve.queries.collinear.basis import Basis
from corrsieve.queries.collinear.results import CollinearSelection
from corrsieve.queries.collinear.vectors import Vectors, request_for
from corrsieve.queries.options import Options
from corrsieve.queries.selecting.preferences import rank_columns
from corrsieve.runtime.threads import single_threaded_blas

_BLOCK, _WAITING_UPDATES = 512, 64
# While they are sorted out, VIFs may pass the limit by this factor.
_LEEWAY = 1e4


class PruningOptions(Options, total=False):
    prefer: Any
    y: Any
    keep: Any


def drop_collinear(
    data: Any, max_vif: float = 10, **options: Unpack[PruningOptions]
) -> CollinearSelection:
    """Choose columns so that no VIF among them is above `max_vif`, and no other could be added.

    Columns take turns. One is kept if every VIF among the kept then stays within the limit, so the
    table may have more columns than rows. Rows with a gap are left out, as in `collinearity`.
    Constant and empty columns are dropped, and columns that are not numeric are kept.

    Parameters
    ----------
    data : array, data frame, sparse matrix, AnnData, Zarr array or path
    max_vif : float, default=10
        With infinity, only exact combinations of kept columns go.
    prefer, y
        Who goes first, as in `drop_correlated`. With "auto", a column that would take the VIF of
        a preferred one near the limit, and so shut out unrelated columns, waits until last.
    keep : names, positions or patterns, optional
        These go first, and are kept whatever VIFs they give each other.
    method, control, sample_weight, gaps, n_jobs, max_memory, progress
        As in `collinearity`.

    Returns
    -------
    CollinearSelection

    Examples
    --------
    >>> a, b = np.array([[1, 1, -1, -1], [1, -1, 1, -1]])
    >>> drop_collinear({"a": a, "b": b, "total": a + b}, prefer="first")
    kept 2 of 3 columns; dropped 1 collinear (VIF above 10)
    column  reason     partner         r  vif
    total   collinear  a        0.707107  inf
    """
    if not isinstance(max_vif, Real) or not float(max_vif) >= 1:
        raise InputError(f"max_vif must be a number of at least 1, not {max_vif!r}")
    request = request_for(data, options, PruningOptions)
    table, keep = request.table, options.get("keep")
    forced = np.isin(table.positions, [] if keep is None else table.locate(keep))
    vectors = Vectors(request)
    usable, verdicts = vectors.usable, vectors.verdicts
    prefer = options.get("prefer", "auto")
    ranks = rank_columns(prefer, request, forced, options.get("y"), lambda: vectors.c2)
    first, rest = np.split(np.argsort(ranks[usable]), [np.count_nonzero(forced[usable])])
    positions, basis, vif = table.positions[usable], Basis(vectors), np.full(table.width, np.nan)
    with single_threaded_blas():
        if isinstance(prefer, str) and prefer == "auto" and max_vif < np.inf:
            rest = _crowding_last(vectors, first, rest, float(max_vif))
        repeating = [refusal.column for refusal in basis.offer(first, np.inf)]
        refused = {refusal.column: refusal.vif for refusal in basis.offer(rest, float(max_vif))}
        dropped = np.array(sorted(refused), np.intp)
        partners, r = _strongest(vectors, dropped, np.sort(basis.members + repeating))
    vif[positions[basis.members]], vif[positions[repeating]] = np.maximum(basis.vif, 1), np.inf
    vif[positions[list(refused)]] = list(refused.values())
    going = ((verdicts == Verdict.EMPTY) | (verdicts == Verdict.CONSTANT)) & ~forced
    going[usable[dropped]] = True
    support = np.ones(table.width, bool)
    support[table.positions[going]] = False
    all_partners, all_r = np.full(len(going), -1), np.full(len(going), np.nan)
    all_partners[usable[dropped]], all_r[usable[dropped]] = positions[partners], r
    fields = all_partners[going], all_r[going], table.names, float(max_vif), verdicts[going]
    return CollinearSelection(support, *fields, vif, request.job.n_rows - vectors.n_rows)


def _crowding_last(
    vectors: Vectors, forced: np.ndarray, order: np.ndarray, limit: float
) -> np.ndarray:
    """The same turns, but with the columns last that cause VIFs above the limit.

    Otherwise a few related columns use up the limit, and then any other adds just too much. Here
    all get in that earlier ones do not explain. While a VIF is too high, one column leaves: the
    least preferred of that column and those that account for much of its VIF.
    """
    basis = Basis(vectors)
    deque(basis.offer(forced, np.inf), maxlen=0)
    n_forced, bound = len(basis.members), basis.vif <= limit
    deque(basis.offer(order, limit, _LEEWAY), maxlen=0)
    inverse, stays = _Inverse(basis.inverse()), np.ones(len(basis.members), bool)
    bound = np.append(bound, stays[n_forced:])
    while stays[n_forced:].any():
        worst = int(np.argmax(inverse.vif * (stays & bound)))
        if inverse.vif[worst] <= limit:
            break
        free = n_forced + np.flatnonzero(stays[n_forced:])
        falls = inverse.row(worst)[free] ** 2 / inverse.vif[free]
        going = free[falls >= 0.5 * falls[free != worst].max(initial=0)][-1]
        stays[going] = False
        inverse.remove(going)
    early = np.isin(order, np.array(basis.members)[stays])
    return np.concatenate([order[early], order[~early]])


class _Inverse:
    """The inverse of a matrix of r as columns leave. Its updates are applied a block at a time."""

    def __init__(self, matrix: np.ndarray) -> None:
        self._matrix, self.vif = matrix, matrix.diagonal().copy()
        self._updates = np.empty((0, len(matrix)))

    def row(self, column: int) -> np.ndarray:
        return self._matrix[column] - self._updates[:, column] @ self._updates

    def remove(self, column: int) -> None:
        update = self.row(column) / self.vif[column] ** 0.5
        # No VIF is below 1, whatever rounding has made of it.
        self.vif = np.maximum(self.vif - update**2, 1)
        self._updates = np.vstack([self._updates, update])
        if len(self._updates) == _WAITING_UPDATES:
            self._matrix -= self._updates.T @ self._updates
            self._updates = self._updates[:0]


def _strongest(
    vectors: Vectors, columns: np.ndarray, kept: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's most correlated kept column, on the same rows, and their r."""
    partners, r = np.zeros(len(vectors), np.intp), np.zeros(len(vectors))
    if len(columns):
        others = np.vstack([block for _, block in vectors.blocks(kept, _BLOCK)])
        for some, block in vectors.blocks(columns, _BLOCK):
            products = (block @ others.T).round(12)
            best = np.abs(products).argmax(axis=1)
            partners[some], r[some] = kept[best], products[np.arange(len(some)), best]
    return partners[columns], r[columns]
