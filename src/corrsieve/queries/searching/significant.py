"""The pairs that a false-discovery rate, or a largest p-value, accepts."""

from collections.abc import Callable, Iterator
from numbers import Real
from tempfile import TemporaryFile
from typing import IO, Any, Unpack

import numpy as np

from corrsieve.engine.budget import BYTES_PER_PAIR
from corrsieve.engine.candidates import Candidates
from corrsieve.engine.collectors import Above
from corrsieve.engine.scope import Scope
from corrsieve.errors import InputError, TooLargeError
from corrsieve.measures.significance.discoveries import q_values
from corrsieve.queries.searching.pairs import Pairs
from corrsieve.queries.searching.sampling import first_cut, least_p_values
from corrsieve.queries.searching.search import PairOptions, Search
from corrsieve.runtime.memory import format_size
from corrsieve.runtime.streams import stream
from corrsieve.tables.storage import is_sparse

_DEFAULT_FDR = 0.05
# The first cut holds unless there are this many times fewer tests than there seemed to be.
_FEWER_TESTS = 1.25
# Rounding may move a p-value by this share, between a bar and a test or between two passes.
_ROUNDING = 1e-9
# The share of the budget's pairs that may be held, since each has its p-values too.
_HELD_SHARE = 1 / 2


def significant_pairs(
    data: Any,
    fdr: float | None = None,
    *,
    max_p: float | None = None,
    **options: Unpack[PairOptions],
) -> Pairs:
    """The pairs that Benjamini and Hochberg's rule accepts among all that are tested.

    The options and the order are those of `top_pairs`. With a one-sided `sign`, a pair of the
    other sign counts as tested, with a p-value of 1.

    Parameters
    ----------
    fdr : float, optional
        The false-discovery rate: 0.05, unless `max_p` is given.
    max_p : float, optional
        Instead, accept every pair whose p-value is at most this. Larger p-values are then never
        seen, so `q_value` may be above what all of them would give.

    Returns
    -------
    Pairs
        With `q_value`.

    Raises
    ------
    TooLargeError
        If the result would not fit in memory. `iter_significant_pairs` has no such limit.
    """
    discovery = _Discovery(data, fdr, max_p, options, streams=False)
    batches: list[Pairs] = []
    discovery.run(batches.append, lambda: None)
    return batches[0] if len(batches) == 1 else Pairs._merged(batches, discovery.request.sign)


def iter_significant_pairs(
    data: Any,
    fdr: float | None = None,
    *,
    max_p: float | None = None,
    **options: Unpack[PairOptions],
) -> Iterator[Pairs]:
    """The pairs of `significant_pairs` in batches, as `iter_pairs_above` gives them.

    A result that does not fit in memory takes two passes, and 16 bytes a pair in temporary files.
    """
    return stream(_Discovery(data, fdr, max_p, options, streams=True).run)


class _Discovery:
    """A search for the pairs below a cut on p, and then the rule, which needs all of those."""

    def __init__(self, data: Any, fdr: Any, max_p: Any, options: Any, streams: bool) -> None:
        if fdr is not None and max_p is not None:
            raise InputError("give fdr or max_p, not both")
        self._by_rate, self._streams = max_p is None, streams
        name, level = ("fdr", fdr) if self._by_rate else ("max_p", max_p)
        level = _DEFAULT_FDR if level is None else level
        if not isinstance(level, Real) or not 0 < float(level) < 1:
            raise InputError(f"{name} must be a number above 0 and below 1, not {level!r}")
        self._level, self.request = float(level), Search(data, options)
        if self.request.job.measure.has_categories:
            raise InputError(f"{name} does not go with category columns, which have no p-values")
        self._capacity = self.request.job.budget.pairs(_HELD_SHARE)

    def run(self, emit: Callable[[Pairs], None], heed: Callable[[], None]) -> None:
        request, scope = self.request, self._likely_scope()
        while True:
            cut = self._level
            if self._by_rate:
                cut = min(cut, first_cut(request, scope, _FEWER_TESTS * cut))
            with TemporaryFile() as p_file, TemporaryFile() as q_file:
                held = self._gather(cut, p_file, heed)
                if cut < self._level and _FEWER_TESTS * request.most_pairs < scope.pairs:
                    scope = request.scope.among(request.outcome.verdicts == 0)
                    continue
                if held is not None:
                    emit(self._accept_among(held, cut))
                elif not p_file.tell():
                    emit(self._accept_among(Candidates.join([]), cut))
                else:
                    p_file.flush()
                    ordered = np.memmap(p_file, np.float64, "r+")
                    ordered.sort()
                    rates = np.memmap(q_file, np.float64, "w+", shape=len(ordered))
                    self._search_again(ordered, rates, emit, heed)
                return

    def _likely_scope(self) -> Scope:
        """Without the sparse columns that have too few entries, which are often most."""
        least, usable = max(self.request.job.measure.min_nonzero, 1), []
        for matrix in (source.matrix for source in self.request.sources):
            entries = np.diff(matrix.indptr) if is_sparse(matrix) else least
            usable.append(np.broadcast_to(entries >= least, matrix.shape[1]))
        return self.request.scope.among(np.concatenate(usable))

    def _search(
        self, cut: float, sink: Callable[[Candidates], None], heed: Callable[[], None]
    ) -> None:
        """Pass on all the pairs whose p-values may be at most `cut`."""
        request, job = self.request, self.request.job
        bar = job.measure.freedom.critical_r(min(cut * (1 + _ROUNDING), 1), job.n_rows)
        collector = Above(request.sign, request.open_bars(), bar)
        collector.sink, collector.batch = sink, job.budget.batch
        sink(request.run(collector, heed))

    def _gather(self, cut: float, file: IO[bytes], heed: Callable[[], None]) -> Candidates | None:
        """Those pairs. If they are too many, the p-values up to `cut` go to `file` instead."""
        request = self.request
        held: list[Candidates] = []
        seen = certain = 0

        def take(found: Candidates) -> None:
            nonlocal seen, certain
            held.append(found)
            seen += len(found)
            while held and seen > self._capacity / 2:
                p_values = request.present(held.pop(), is_batch=True).p_value
                file.write(p_values[p_values <= cut].data)
                # If more pairs than fit are below this, the rule accepts them all.
                share = self._capacity / max(request.most_pairs, 1) if self._by_rate else 1
                certain += int(np.count_nonzero(p_values <= self._level * min(share, 1)))
                self._require_room(certain)

        self._search(cut, take, heed)
        return Candidates.join(held) if held else None

    def _accepted(self, rates: np.ndarray) -> int:
        """How many of the ascending p-values with these q-values are accepted."""
        return int(rates.searchsorted(self._level, "right")) if self._by_rate else len(rates)

    def _accept_among(self, found: Candidates, cut: float) -> Pairs:
        request, tests = self.request, self.request.most_pairs
        if self._by_rate:  # Tails are dear, so only what the t test accepts gets them.
            least = least_p_values(request, found.r, found.n) * (1 - _ROUNDING)
            count = self._accepted(q_values(np.sort(least), tests))
            found = found[least <= self._level * (count + 0.5) / max(tests, 1)]
        pairs = request.present(found[found.ranking(request.sign)])
        order = np.argsort(pairs.p_value)[: np.count_nonzero(pairs.p_value <= cut)]
        ordered = q_values(pairs.p_value[order], tests)
        rates = np.full(len(pairs), np.nan)
        rates[order] = ordered
        return pairs._settled(q_value=rates)[np.sort(order[: self._accepted(ordered)])]

    def _search_again(
        self,
        ordered: np.ndarray,
        rates: np.ndarray,
        emit: Callable[[Pairs], None],
        heed: Callable[[], None],
    ) -> None:
        tests = self.request.most_pairs
        count = self._accepted(q_values(ordered, tests, rates))
        self._require_room(count)
        # No p-value lies between fdr · count / tests and fdr · (count + 1) / tests.
        cut = self._level * (min((count + 0.5) / tests, 1) if self._by_rate else 1)

        def pass_on(found: Candidates) -> None:
            pairs = self.request.present_batch(found)
            pairs = pairs[pairs.p_value <= cut]
            places = ordered.searchsorted(pairs.p_value * (1 - _ROUNDING))
            emit(pairs._settled(q_value=np.array(rates[np.minimum(places, count - 1)])))

        self._search(cut, pass_on, heed)

    def _require_room(self, count: int) -> None:
        if count > self._capacity and not self._streams:
            allowed = format_size(self.request.job.budget.total)
            raise TooLargeError(
                f"more than {self._capacity:,} pairs are significant. Each needs about "
                f"{BYTES_PER_PAIR / _HELD_SHARE:.0f} bytes, and {allowed} may be used. Give a "
                f"lower {'fdr' if self._by_rate else 'max_p'}; top_pairs takes a count, and "
                "iter_significant_pairs streams any number"
            )
