"""Searches on sparse tables."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

import corrsieve as cs
from benchmarks import datasets
from benchmarks.agreement import FLOAT32_ERROR, route, same_pairs, same_strengths
from benchmarks.harness import Race
from benchmarks.peers import Found, blocked_top
from corrsieve.runtime.threads import spans

# sparse_dot_topn needs a limit for each column. No column of newsgroups has more pairs above 0.8.
_MOST_PARTNERS = 3400
_PLACES = 50_000_000


def top_n_cosines(table: Any, top_n: int, threshold: float | None) -> Any:
    from sklearn.preprocessing import normalize
    from sparse_dot_topn import sp_matmul_topn

    columns = normalize(sparse.csr_matrix(table.T, dtype=np.float32))
    rows, options = columns.T.tocsr(), {"n_threads": datasets.THREADS}
    # It sets aside `top_n` places for each column that it is given.
    blocks = [columns[span] for span in spans(columns.shape[0], _PLACES // top_n)]
    return sparse.vstack([sp_matmul_topn(b, rows, top_n, threshold, **options) for b in blocks])


def same_above(ours: cs.Pairs, theirs: Any) -> str:
    assert np.diff(theirs.indptr).max() < _MOST_PARTNERS
    upper = sparse.triu(theirs, 1)
    return same_pairs(ours, Found(upper.row, upper.col, upper.data))


def same_sums(ours: cs.Pairs, theirs: Any) -> str:
    sums = np.bincount(ours.left, ours.r, theirs.shape[0])
    np.testing.assert_allclose(sums + 1, np.ravel(theirs.sum(axis=1)), atol=10 * FLOAT32_ERROR)
    return route(ours)


def cases() -> Iterator[Race]:
    news, pbmc = cache(datasets.newsgroups), cache(datasets.pbmc)
    yield Race(
        "Cosine above 0.8, newsgroups",
        "sparse_dot_topn",
        lambda: cs.pairs_above(news(), 0.8, method="cosine", min_nonzero=3),
        lambda: top_n_cosines(news(), _MOST_PARTNERS, 0.8),
        same_above,
        8,
        prepare=news,
    )
    yield Race(
        "10 cosine neighbours, newsgroups",
        "sparse_dot_topn",
        lambda: cs.neighbors(news(), 10, method="cosine", min_nonzero=3),
        lambda: top_n_cosines(news(), 11, None),
        same_sums,
        4,
        prepare=news,
    )
    yield Race(
        "Top 100, pbmc",
        "densify, `blocked_top`",
        lambda: cs.top_pairs(pbmc(), 100),
        lambda: blocked_top(pbmc().astype(np.float32).toarray(), 100),
        same_pairs,
        10,
        prepare=pbmc,
    )

    @cache
    def holed() -> sparse.csr_array:
        table = news().astype(np.float32)
        table.data[np.random.default_rng(0).integers(table.nnz, size=10)] = np.nan
        return table

    yield Race(
        "Top 100, newsgroups with ten NaN",
        "corrsieve without them",
        lambda: cs.top_pairs(holed(), 100),
        lambda: cs.top_pairs(news(), 100),
        lambda ours, theirs: same_strengths(ours, theirs.r),
        1 / 3,
        prepare=holed,
    )
