"""The options that the functions share, declared and checked once."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from corrsieve.engine.budget import Budget
from corrsieve.engine.job import Job, scratch_for
from corrsieve.engine.tuning import Tuning
from corrsieve.errors import InputError
from corrsieve.measures.design import Design
from corrsieve.measures.methods import METHODS, method_named
from corrsieve.measures.verdicts import Overlap
from corrsieve.queries.checks import one_of, whole_number
from corrsieve.queries.windows import WindowOptions
from corrsieve.runtime.memory import memory_budget
from corrsieve.runtime.threads import thread_count
from corrsieve.tables.source import Source

Sign = Literal["both", "positive", "negative"]

_MOST_ROWS = 2**31 - 1
_TUNING = Tuning()


class Options(WindowOptions, total=False):
    """The keywords of every function. `top_pairs` describes them."""

    method: str
    sample_weight: Any
    min_overlap: float | None
    n_jobs: int | None
    max_memory: int | str | None
    progress: bool | None
    client: Any
    tuning: Tuning


class SignedOptions(Options, total=False):
    sign: Sign | None


class SearchOptions(SignedOptions, total=False):
    against: Any
    min_nonzero: int | None


def make_job(
    sources: Sequence[Source], window: int | None, options: SearchOptions
) -> tuple[Job, list[Source], np.ndarray | None]:
    """Check the options that say what r is and what it may cost, and fill in their defaults.

    Also returns the sources on the rows that take part, and those rows unless they are all.
    """
    method = method_named(one_of("method", options.get("method", "pearson"), METHODS))
    rows = design = None
    if (weights := options.get("sample_weight")) is not None:
        if not method.takes_weights:
            able = " or ".join(repr(name) for name in METHODS if method_named(name).takes_weights)
            raise InputError(f"sample_weight goes with method {able}, not {method.name!r}")
        rows, design = _weighted_rows(weights, sources[0].n_rows)
        sources = [source.on_rows(rows) for source in sources]
    n_rows, least = sources[0].n_rows, options.get("min_nonzero")
    if not 2 <= n_rows <= _MOST_ROWS:
        needed = "at least 2 rows" if n_rows < 2 else "fewer than 2**31 rows"
        raise InputError(f"a correlation needs {needed}, and the table has {n_rows:,}")
    matrices = [source.matrix for source in sources]
    overlap = Overlap(_overlap(options.get("min_overlap"), n_rows), matrices, method.is_gap)
    least = method.default_min_nonzero(n_rows) if least is None else least
    measure = method(n_rows, overlap, whole_number("min_nonzero", least, 0), design)
    thread_count(n_jobs := options.get("n_jobs"))
    budget = Budget(memory_budget(options.get("max_memory")), n_jobs, scratch_for(measure))
    return Job(measure, window, budget, options.get("tuning", _TUNING)), [*sources], rows


def _overlap(given: Any, n_rows: int) -> int | None:
    if given is None:
        return None
    if isinstance(given, Real) and not isinstance(given, Integral):
        if not 0 < float(given) <= 1:
            raise InputError(
                f"min_overlap must be a whole number of rows, or a share from 0 to 1, not {given!r}"
            )
        return math.ceil(float(given) * n_rows - 1e-9)
    if whole_number("min_overlap", given, 1) > n_rows:
        raise InputError(f"min_overlap is {given:,}, but the table has only {n_rows:,} rows")
    return int(given)


def _weighted_rows(given: Any, n_rows: int) -> tuple[np.ndarray, Design | None]:
    """The rows that have a weight, and their design unless those weights are all equal."""
    try:
        weights = np.asarray(given, np.float64)
    except (TypeError, ValueError):
        raise InputError("sample_weight must be numbers") from None
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight must have shape ({n_rows},), not {weights.shape}")
    if not (np.isfinite(weights).all() and weights.min(initial=0) >= 0 and weights.any()):
        raise InputError("sample_weight must be finite, not negative, and not all zero")
    rows = np.flatnonzero(weights)
    weights = weights[rows] / weights.max()
    return rows, None if (weights == 1).all() else Design(np.sqrt(weights / weights.mean()))
