"""The screen for sparse tables. Its time and memory follow the non-zeros.

The rows act as bridges. The longest rows cost the most, so they are left out of the index for as
long as what they hold of a column cannot lift a pair over the bar alone (prefix filtering).
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from corrsieve.engine.candidates import Candidates
from corrsieve.engine.collectors import Collector
from corrsieve.engine.grades import CLOSED
from corrsieve.engine.job import Advance, Job, staged
from corrsieve.engine.scope import Scope
from corrsieve.engine.screens.sparse import kernels
from corrsieve.engine.screens.sparse.postings import BATCH, Postings
from corrsieve.measures.sparse import SparseUnits
from corrsieve.runtime.threads import spans
from corrsieve.tables.source import Source


class SparseScreen:
    kernel = "postings"

    def __init__(self, sources: Sequence[Source], job: Job) -> None:
        self._job, self.bridges = job, set[str]()
        self._units = units = SparseUnits(sources, job.measure, job.team)
        self.check, self._gappy = units.check, units.present < job.n_rows
        self.verdicts = job.measure.judge(units.matrix, units.present, units.varies, units.nonzero)

    def scan(self, scope: Scope, collector: Collector, advance: Advance) -> Counter[str]:
        collector.expect_many(self._job.team)
        usable = (self.verdicts == 0) & ~self._gappy
        postings = Postings(self._units, usable, scope, self._job, collector)
        sweeps = [(scope.left, scope.sides[-1])]
        if (
            scope.right is not None
            and collector.directed
            and collector.bars[scope.right].min() < CLOSED
        ):
            sweeps.append((scope.right, scope.left))
        state, loose = np.zeros(kernels.COUNTERS, np.int64), 0
        for queries, partners in sweeps:
            progress = staged(advance, 1 / len(sweeps))
            state += postings.sweep(queries[usable[queries]], partners, progress)
            loose += self._offer_gappy(queries, partners, scope, collector)
        survived, exact = int(state[kernels.CONSIDERED]) + loose, int(state[kernels.EXACT])
        return Counter(visited=scope.pairs, survived=survived, exact=exact)

    def _offer_gappy(
        self, queries: np.ndarray, partners: np.ndarray, scope: Scope, collector: Collector
    ) -> int:
        """No bound is tried on the pairs of a column with gaps."""
        offered, gappy = 0, self._gappy[queries]
        for lefts, rights in (
            (queries[gappy], partners),
            (queries[~gappy], partners[self._gappy[partners]]),
        ):
            for span in spans(len(lefts) * len(rights), BATCH):
                rows, columns = np.divmod(np.arange(span.start, span.stop), len(rights))
                left, right = lefts[rows], rights[columns]
                due = left != right if collector.directed else left < right
                pairs = Candidates.of(left, right, 0, radius=2)[due & scope.allows(left, right)]
                collector.offer(pairs)
                offered += len(pairs)
        return offered
