"""What a random sample of the pairs says about where the significant ones end."""

import numpy as np

from corrsieve.engine.scope import Scope
from corrsieve.measures.columns import Checked, in_batches, read_across
from corrsieve.measures.significance.discoveries import cut_from_sample
from corrsieve.measures.significance.profiles import CACHED_VALUES
from corrsieve.queries.searching.search import Search
from corrsieve.runtime.threads import single_threaded_blas, spans
from corrsieve.tables.source import pick_across

# A smaller sample would hardly lower the cut.
_LEAST_SAMPLE = 200
_BYTES_PER_VALUE = 24


def first_cut(request: Search, scope: Scope, fdr: float) -> float:
    """A p-value above all that a false-discovery rate accepts among the pairs of `scope`."""
    entries = sum(source.n_entries for source in request.sources)
    density = entries / request.job.n_rows / sum(request.widths)
    # This size costs about as much as the pairs that it spares.
    size = int((scope.pairs * fdr * density) ** 0.5)
    if size < _LEAST_SAMPLE:
        return fdr
    left, right = random_pairs(scope, size)
    r, n = _check(request, left, right)
    defined = ~np.isnan(r)
    return cut_from_sample(least_p_values(request, r[defined], n[defined]), len(r), fdr)


def least_p_values(request: Search, r: np.ndarray, n: np.ndarray) -> np.ndarray:
    """No test gives these pairs less, whatever their columns are like."""
    freedom, n_rows = request.job.measure.freedom, request.job.n_rows
    rows = np.where(freedom.varies(n < n_rows), n_rows, n)
    return freedom.p_value(r.clip(-1, 1), freedom.dimensions(rows))


def random_pairs(scope: Scope, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to `size` pairs, each drawn from all of the scope's with the same chance."""
    rng, others = np.random.default_rng(0), scope.sides[-1]
    starts, stops = np.zeros(len(scope.left), np.int64), np.full(len(scope.left), len(others))
    if scope.window is not None:
        others = others[np.argsort(scope.places[others])]
        own, places = scope.places[scope.left], scope.places[others]
        starts = places.searchsorted(own - scope.window)
        stops = places.searchsorted(own + scope.window, "right")
    ends = np.cumsum(stops - starts)
    draws = rng.integers(ends[-1], size=size)
    owners = ends.searchsorted(draws, "right")
    left, right = scope.left[owners], others[stops[owners] - ends[owners] + draws]
    return left[left != right], right[left != right]


def _check(request: Search, left: np.ndarray, right: np.ndarray) -> Checked:
    job, measure = request.job, request.job.measure

    def check(ids: np.ndarray, left: np.ndarray, right: np.ndarray) -> Checked:
        picked = pick_across(request.sources, ids)
        recoded = [measure.recode(source, job.team, False) for source in picked]
        columns = read_across(recoded, np.arange(len(ids)))
        batches = spans(len(left), CACHED_VALUES // job.n_rows + 1)
        found = job.team.map(lambda at: measure.correlate(*columns[[left[at], right[at]]]), batches)
        r, n = map(np.concatenate, zip(*found, strict=True))
        return r, n

    with single_threaded_blas():
        return in_batches(
            check, left, right, job.budget.for_columns / _BYTES_PER_VALUE / job.n_rows
        )
