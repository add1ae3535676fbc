"""Choose the bridges, by running each choice on a sample and pricing what it lets through."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from corrsieve.engine.collectors import Collector
from corrsieve.engine.grades import reach
from corrsieve.engine.scope import Scope
from corrsieve.engine.screens.sieve.bridges import Bridges, principal_bridges, principal_directions
from corrsieve.engine.screens.sieve.draft import Draft
from corrsieve.engine.screens.sieve.gaps import Gaps
from corrsieve.engine.screens.sieve.kernels.scan import HITS, MASKED, STRIP, SURVIVORS
from corrsieve.engine.screens.sieve.kernels.sketches import LANES
from corrsieve.engine.screens.sieve.tiling import Tiling, Visit, pair_cost
from corrsieve.simd.arrays import padded
from corrsieve.simd.tiles import COLUMNS, ROWS, SLOWNESS
from corrsieve.tables.source import sample_of

_GROWTH = 1.4
_MOST_PRINCIPAL = 128
# For each value of the principal directions, while they are found.
_BYTES_TO_FIT = 80
# A column's largest value in standard deviations. It is about 4 for a normal one.
_SPIKY = 7
_STRUCTURED = 1.3
_SURELY_TIGHT = 1.3


class Planner:
    def __init__(self, draft: Draft, gaps: Gaps, scope: Scope) -> None:
        self._draft, self._gaps, self._n_rows = draft, gaps, draft.job.n_rows
        self._ids, self._tuning = scope.ids, draft.job.tuning
        size = int(np.clip(len(self._ids) // 24, min(STRIP, 32 + len(self._ids) // 10), 8 * STRIP))
        self._samples = [sample_of(side[~gaps.loose[side]], size) for side in scope.sides]
        self._sample = replace(scope.over(*self._samples), window=None)
        self._loose_share = float(gaps.loose[self._ids].mean())
        peaks = np.abs(draft.units(sample_of(self._ids, 16))).max(axis=1)
        self._spiky = bool(peaks.mean() * self._n_rows**0.5 > _SPIKY)
        self.whole = Bridges(self._n_rows, self._n_rows, mixed=self._spiky and not gaps.usual)
        self._directions: np.ndarray | None = None

    def choose(
        self, collector: Collector, pairs: float, band_share: float, current: Bridges | None
    ) -> Bridges:
        """The cheapest bridges for `pairs` more pairs, of which the band leaves `band_share`."""
        n_rows, threads = self._n_rows, self._draft.team.size
        if self._tuning.bridges is not None:
            return (
                self._named(self._tuning.bridges) if current is None or current.whole else current
            )
        whole = self.whole

        def least_cost(bridges: Bridges) -> float:
            sketching = 0 if bridges is current else len(self._ids) * bridges.sketching_cost
            return sketching + pairs * band_share * pair_cost(bridges.depth)

        def cost(bridges: Bridges) -> float:
            return least_cost(bridges) + pairs * self._leak_cost(bridges, collector)

        def cheapest(
            choices: Iterator[Bridges], best: Bridges, lowest: float
        ) -> tuple[Bridges, float]:
            for bridges in choices:
                if least_cost(bridges) + unavoidable + self._trial_cost(bridges) >= lowest:
                    break
                if (price := cost(bridges)) < lowest:
                    best, lowest = bridges, price
                    if price < 1.15 * least_cost(bridges):
                        break
            return best, lowest

        best = current or whole
        if not all(map(len, self._samples)) or pairs * band_share * pair_cost(
            best.depth
        ) < 6 * self._trial_cost(whole):
            return best
        # What whole sketches let through, all others do too, and at no lower cost.
        unavoidable = pairs * self._leak_cost(whole, collector)
        lowest = least_cost(best) + unavoidable if best.whole else cost(best)
        if least_cost(whole) + unavoidable < lowest:
            best, lowest = whole, least_cost(whole) + unavoidable
        best, lowest = cheapest(self._folds(collector), best, lowest)
        affordable = max(0, int(self._draft.spare / (_BYTES_TO_FIT * n_rows)))
        count = min(_MOST_PRINCIPAL, n_rows // 2, affordable) // 4 * 4
        fitting = (
            0
            if self._directions is not None
            else (n_rows * count * 60 + count**3) * threads * SLOWNESS
        )
        hoped = least_cost(Bridges(n_rows, max(4, count // 4), np.empty(0))) + fitting + unavoidable
        if count and 1.3 * hoped < lowest and self._has_structure():
            best, lowest = cheapest(self._principals(count), best, lowest)
        return best

    def leaks_more(self, cost: float, collector: Collector) -> bool:
        """Whether a pair costs more than `cost` even on whole sketches."""
        # Sketches of unrelated columns are good for a bar above their rounding.
        if reach(collector.bars[0]) < _SURELY_TIGHT or not all(map(len, self._samples)):
            return False
        return pair_cost(self.whole.depth) + self._leak_cost(self.whole, collector) > cost

    def _named(self, name: str) -> Bridges:
        count = min(int(name.split()[0].replace("whole", "0")) or self._n_rows, self._n_rows)
        if name.endswith("principal"):
            directions = principal_directions(self._draft.units(self._ids), count)
            return principal_bridges(directions, count)
        mixed = name.endswith("mixed") and not self._draft.facts["gaps"].any()
        return Bridges(self._n_rows, count, mixed=mixed)

    def _trial_cost(self, bridges: Bridges) -> float:
        """All threads wait while one runs a trial."""
        sketching = sum(map(len, self._samples)) * bridges.sketching_cost * 2
        scanning = self._sample.pairs * pair_cost(bridges.depth)
        return (self._tuning.trial_cost + sketching + scanning) * self._draft.team.size

    def _folds(self, collector: Collector) -> Iterator[Bridges]:
        """From the shortest fold that can rule out a pair of unrelated columns."""
        bars = collector.bars[self._samples[0]]
        share = (
            float(np.quantile(reach(bars), 0.9) if collector.directed else reach(bars[0])) ** 2 / 2
        )
        if self._gaps.usual:
            share = 1 - (1 - share) * np.median(self._gaps.kept[self._samples[0]]) ** 2
        count = share * self._n_rows
        count += 3 * count**0.5
        while (count := padded(int(count) + 1, LANES)) < self._n_rows:
            yield Bridges(self._n_rows, count, mixed=self._spiky)
            count *= 1 + (_GROWTH - 1) * (1 - count / self._n_rows)

    def _has_structure(self) -> bool:
        """Whether nearly all columns correlate with the others more than noise would."""
        units = self._draft.units(sample_of(self._ids, 64, seed=2))
        squares = (np.square(units @ units.T).sum(axis=1) - 1) / (len(units) - 1)
        return bool(np.sort(squares)[len(units) // 8] * self._n_rows > _STRUCTURED)

    def _principals(self, most: int) -> Iterator[Bridges]:
        if self._directions is None:
            sample = self._draft.units(sample_of(self._ids, max(8 * most, 512), seed=1))
            self._directions = principal_directions(sample, most)
        for count in (4, 8, 16, 24, 32, 48, 64, 96, 128):
            if most // 8 <= count <= self._directions.shape[1]:
                yield principal_bridges(self._directions, count)

    def _leak_cost(self, bridges: Bridges, collector: Collector) -> float:
        """What the tiles and pairs that get past the bound cost, for each pair of the sample."""
        ids, sizes = np.concatenate(self._samples), [len(sample) for sample in self._samples]
        tiling = Tiling(self._draft, self._gaps, bridges, ids)
        lineups = [
            tiling.line_up(np.arange(size)[None] + first, size)
            for first, size in zip((0, sizes[0]), sizes, strict=False)
        ]
        strips = [padded(size, STRIP) // STRIP for size in sizes]
        visit = Visit(
            slice(0, sizes[-1]), np.arange(strips[0]), np.ones((strips[0], strips[-1]), bool)
        )
        state = tiling.run(
            lineups[0], lineups[-1], visit, self._sample, collector.bars, collector.sign, 0, None
        )
        pairs = max(1, self._sample.pairs)
        estimate = self._tuning.estimate_cost(self._n_rows, self._gaps.usual > 0) * SLOWNESS
        masking = ROWS * COLUMNS * 5 * pair_cost(bridges.depth + 24)
        loose = 2 * self._loose_share * (masking / (ROWS * COLUMNS) if bridges.whole else estimate)
        leaks = (
            state[HITS] * self._tuning.hit_cost
            + state[MASKED] * masking
            + state[SURVIVORS] * (estimate + self._draft.fetching_cost)
        )
        return leaks / pairs + loose * (self._gaps.usual > 0)
