"""scikit-learn's search for neighbours, with ties settled by position and not by rounding."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics.pairwise import manhattan_distances
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from corrsieve.runtime.threads import single_threaded_blas, spans

_DISTANCES_PER_BLOCK = 1 << 20


class RowIndex:
    """Equal rows are indexed once, since each of them would prolong a tie.

    `typical` is the mean squared length of a row.
    """

    def __init__(self, rows: Any, search: NearestNeighbors, typical: float) -> None:
        first = _first_equal_rows(rows)
        distinct = np.flatnonzero(first == np.arange(len(first)))
        self._typical, self._place = typical, distinct.searchsorted(first)
        self._rows = rows if len(distinct) == len(first) else rows[distinct]
        self._members, self._sizes = first.argsort(kind="stable"), np.bincount(self._place)
        self._starts = self._sizes.cumsum() - self._sizes
        self._search = search.fit(self._rows)

    def nearest(self, queries: Any, count: int, threads: int) -> tuple[np.ndarray, np.ndarray]:
        """Distances and positions for `queries`, or for the indexed rows if that is None."""
        self._search.n_jobs = threads
        if queries is not None:
            return self._nearest(queries, count)
        distances, indices = self._nearest(self._rows, count)
        return distances[self._place], indices[self._place]

    def _nearest(self, queries: Any, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Search ever wider for the queries whose last place may be part of a longer tie."""
        n_queries, n_distinct = queries.shape[0], len(self._sizes)
        pending, wanted = np.arange(n_queries), count + 1
        distances, indices = np.empty((n_queries, count)), np.empty((n_queries, count), np.intp)
        while len(pending):
            wanted, unsettled = min(wanted, n_distinct), []
            breadth = wanted * min(count, self._sizes.max())
            for block in spans(len(pending), max(_DISTANCES_PER_BLOCK // breadth, 1)):
                rows = pending[block]
                asked = queries if len(rows) == n_queries else queries[rows]
                near, found = self._search.kneighbors(asked, wanted)
                distances[rows], indices[rows], tied = self._earliest(
                    near, found, count, self._noise(asked)
                )
                unsettled.append(rows[tied])
            pending = np.concatenate(unsettled) if wanted < n_distinct else pending[:0]
            wanted *= 8
        return distances, indices

    def _noise(self, queries: Any) -> Any:
        """Squared Euclidean distances are differences of squared lengths, and keep their error."""
        if self._search.p != 2:
            return 0
        return 1e-14 * (self._typical + row_norms(queries, squared=True))[:, None]

    def _earliest(
        self, near: np.ndarray, found: np.ndarray, count: int, noise: Any
    ) -> tuple[Any, ...]:
        """The best `count` rows, and whether the last of them ties with the farthest `found`."""
        near[near**2 <= noise + 1e-20] = 0
        ranks = (np.diff(near**2, prepend=0) > 1e-10 * near + noise).cumsum(axis=1)
        sizes = self._sizes[found]
        enough = np.argmax(sizes.cumsum(axis=1) >= count, axis=1)
        last = np.take_along_axis(ranks, enough[:, None], 1)
        taken = (np.minimum(sizes, count) * (ranks <= last)).ravel()
        # One entry for each row in the running, grouped by query and then by rank.
        source = np.repeat(np.arange(len(taken)), taken)
        turn = np.arange(len(source)) - (taken.cumsum() - taken)[source]
        rows = self._members[self._starts[found.ravel()[source]] + turn]
        ties = (ranks + np.arange(len(ranks))[:, None] * (ranks.shape[1] + 1)).ravel()[source]
        order = np.argsort(ties * len(self._place) + rows, kind="stable")
        best = source.searchsorted(np.arange(0, found.size, found.shape[1]))[:, None]
        best = best + np.arange(count)
        return near.ravel()[source[best]], rows[order[best]], last[:, 0] == ranks[:, -1]


def leave_one_out_means(
    rows: Any, spread: np.ndarray, targets: np.ndarray, count: int, power: float
) -> np.ndarray:
    """For a few rows, times `spread`: the mean target of the `count` nearest others.

    All that tie for the last place vote, so that neither order nor rounding has a say.
    """
    with single_threaded_blas():
        if power == 2:
            if sparse.issparse(rows):
                rows = (rows * spread).astype(np.float32).tocsr()
            else:
                rows = np.multiply(rows, spread, dtype=np.float32)
            # Half the squared distances, less a constant in each row.
            far = safe_sparse_dot(rows, rows.T, dense_output=True)
            halves = far.diagonal() / 2
            np.subtract(halves, far, out=far)
            noise = 1e-5 * (halves + halves.mean())
        else:
            if sparse.issparse(rows):
                far = manhattan_distances((rows * spread).tocsr())
            else:
                far = squareform(pdist(rows * spread, "minkowski", p=power))
            noise = 1e-10 * far.mean()
        np.fill_diagonal(far, np.inf)
        last = np.partition(far, count - 1)[:, count - 1] + noise
        asking, voters = np.divmod(np.flatnonzero(far <= last[:, None]), len(far))
    sizes = np.bincount(asking)
    votes = sparse.csr_array((1 / sizes[asking], voters, np.append(0, sizes.cumsum())), far.shape)
    return votes @ targets


def _first_equal_rows(rows: Any) -> np.ndarray:
    """For each row, the earliest row that is known to equal it."""
    probe, own = np.random.default_rng(0).random(rows.shape[1]), np.arange(rows.shape[0])
    # BLAS would round equal rows differently, by their position.
    prints = rows @ probe if sparse.issparse(rows) else np.einsum("ij,j->i", rows, probe)
    if np.diff(np.sort(prints)).all():
        return own
    _, firsts, groups = np.unique(prints, return_index=True, return_inverse=True)
    first = firsts[groups]
    later = np.flatnonzero(first != own)
    differing = later[(rows[later] != rows[first[later]]).sum(axis=1) > 0]
    first[differing] = differing
    return first
