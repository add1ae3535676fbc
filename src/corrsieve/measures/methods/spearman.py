"""Spearman's r: Pearson's, of ranks that are taken on the rows that a pair shares."""

from typing import ClassVar

import numpy as np

from corrsieve.measures.measure import Measure, Prepared
from corrsieve.measures.methods.ranks import rank_again, signed_ranks
from corrsieve.runtime.threads import Team
from corrsieve.tables.source import Source
from corrsieve.tables.storage import Matrix, held

# Ranking N rows again without one other bends them by at most sqrt(N/12). Ours are doubled.
RANK_DRIFT = 2 * 12**-0.5


class Spearman(Measure):
    name, ranks, linear = "spearman", True, False
    takes: ClassVar[tuple[str, ...]] = ("control",)

    @staticmethod
    def is_gap(values: np.ndarray) -> np.ndarray:
        return np.isnan(values)

    @property
    def copy_bytes(self) -> int:
        return super().copy_bytes + 4 + 8 * self.fills

    def recode(self, source: Source, team: Team, compiled: bool) -> Matrix:
        ranks = signed_ranks(held(self.filled(source.matrix, team, load=True)), team, compiled)
        for column, exact in source.large_integers.items():
            if self.fills and np.ma.is_masked(exact):
                known = exact.compressed().tolist()
                exact = np.ma.array(exact.filled(sum(known) // len(known)))
            own = signed_ranks(exact.compressed()[:, None], team)
            ranks[~np.ma.getmaskarray(exact), column] = own[:, 0]
        return ranks

    def refit(self, columns: np.ndarray) -> np.ndarray:
        return self.reshape(rank_again(columns))

    def prepare(self, source: Source, team: Team, compiled: bool = False) -> Prepared:
        prepared = super().prepare(source, team, compiled)
        if not self.reshapes:
            prepared.drift[:] = RANK_DRIFT
        return prepared
