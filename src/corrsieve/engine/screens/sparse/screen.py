"""The screen for sparse tables. Its time and memory follow the non-zeros.

The rows act as bridges. The longest rows cost the most, so they are left out of the index for as
long as what they hold of a column cannot lift a pair over the bar alone (prefix filtering).
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from corrsieve.engine.collectors import Collector
from corrsieve.engine.grades import CLOSED
from corrsieve.engine.job import Advance, Job, staged
from corrsieve.engine.scope import Scope
from corrsieve.engine.screens.sparse import kernels
from corrsieve.engine.screens.sparse.gaps import offer_gappy
from corrsieve.engine.screens.sparse.postings import Postings
from corrsieve.measures.sparse import SparseUnits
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
        state = np.zeros(kernels.COUNTERS, np.int64)
        for queries, partners in sweeps:
            progress = staged(advance, 1 / len(sweeps))
            state += postings.sweep(queries[usable[queries]], partners, progress)
        survived, exact = int(state[kernels.CONSIDERED]), int(state[kernels.EXACT])
        if self._gappy[scope.ids].any():
            survived += offer_gappy(self._units, scope, self._job, collector)
        return Counter(visited=scope.pairs, survived=survived, exact=exact)
