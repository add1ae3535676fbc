"""The exact search for correlated pairs.

`queries` turns a call into a `Job` and a collector. `executor` cuts the tables into parts that
fit in memory and hands each pair of parts to a *screen*, here or on a Dask worker. A screen
discards only pairs that it has proved to lie below the collector's bar, and offers the rest as
estimates with a radius. The collector has those that still matter checked in float64.

There are three screens: `plain` (BLAS tiles, without Numba), `sieve` (band, int8 tiles, int16
drafts) and `postings` (sparse columns).
"""

from corrsieve.search.pairs import Pairs
from corrsieve.search.queries import iter_pairs_above, neighbors, pairs_above, top_pairs

__all__ = ["Pairs", "iter_pairs_above", "neighbors", "pairs_above", "top_pairs"]
