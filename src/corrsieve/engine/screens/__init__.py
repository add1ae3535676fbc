"""Screens find the pairs that may reach their bars.

They are `blas` (float64 tiles, without Numba), `sieve` (a band, int8 tiles, then int16 drafts),
`sparse` (lists of each row's non-zeros), `integers` (packed genotypes), `gpu`, and `proxy` (another
screen, on a method that bounds this one).
"""

from collections import Counter
from typing import Protocol

import numpy as np

from corrsieve.engine.collectors import Collector
from corrsieve.engine.job import Advance
from corrsieve.engine.scope import Scope
from corrsieve.measures.columns import Checked


class Screen(Protocol):
    """Is made from one or two sources and a job. Its ids count the columns through both."""

    verdicts: np.ndarray
    kernel: str
    bridges: set[str]

    def check(self, left: np.ndarray, right: np.ndarray) -> Checked:
        """The float64 r of each pair, NaN where it has none, and the rows that it used."""

    def scan(self, scope: Scope, collector: Collector, advance: Advance) -> Counter[str]:
        """Offer every pair of `scope` that may reach its bar, and no pair outside it.

        Returns how many pairs were `visited`, how many of those `survived` the first bound, and
        how many of those were `exact` without a check.
        """
