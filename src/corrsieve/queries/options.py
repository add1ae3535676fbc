"""The options that the functions share, declared and checked once."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, Literal, get_args

import numpy as np

from corrsieve.engine.budget import Budget
from corrsieve.engine.job import Job, scratch_for
from corrsieve.engine.tuning import Tuning
from corrsieve.errors import InputError
from corrsieve.measures.methods import METHODS, method_named
from corrsieve.measures.verdicts import Overlap
from corrsieve.queries.checks import one_of, whole_number
from corrsieve.queries.designs import make_design
from corrsieve.queries.devices import choose_device
from corrsieve.queries.windows import WindowOptions
from corrsieve.runtime.memory import memory_budget
from corrsieve.runtime.threads import thread_count
from corrsieve.tables.source import Source

Sign = Literal["both", "positive", "negative"]
Gaps = Literal["pairwise", "mean"]

_MOST_ROWS = 2**31 - 1
_TUNING = Tuning()


class Options(WindowOptions, total=False):
    """The keywords of every function. `top_pairs` describes them."""

    method: str
    control: Any
    sample_weight: Any
    gaps: Gaps
    min_overlap: float | None
    n_jobs: int | None
    max_memory: int | str | None
    progress: bool | None
    client: Any
    tuning: Tuning


class SignedOptions(Options, total=False):
    sign: Sign | None
    device: str | None


class SearchOptions(SignedOptions, total=False):
    against: Any
    min_nonzero: int | None


def make_job(
    sources: Sequence[Source],
    window: int | None,
    options: SearchOptions,
    among: np.ndarray | None = None,
) -> tuple[Job, list[Source], np.ndarray | None]:
    """Check the options that say what r is and what it may cost, and fill in their defaults.

    `control` must be read already. Also returns the sources on the rows that take part, and those
    rows unless they are all. Only rows that the mask `among` has can.
    """
    method = method_named(one_of("method", options.get("method", "pearson"), METHODS))
    method = method.suited_to(sources, options)
    fills = one_of("gaps", options.get("gaps", "pairwise"), get_args(Gaps)) == "mean"
    weights, covariates = options.get("sample_weight"), options.get("control") or ()
    for name, given in ("sample_weight", weights is not None), ("control", len(covariates)):
        if given and name not in method.takes:
            able = " or ".join(repr(each) for each in METHODS if name in method_named(each).takes)
            raise InputError(f"{name} goes with method {able}, not {method.name!r}")
    if fills and options.get("min_overlap") is not None:
        raise InputError("min_overlap has no meaning with gaps='mean', where pairs share every row")
    device, sources = choose_device(sources, options)
    memory, rows, design = memory_budget(options.get("max_memory")), None, None
    if weights is not None or covariates or among is not None:
        rows, design = make_design(sources[0].n_rows, weights, covariates, method, memory, among)
        sources = [source.on_rows(rows) for source in sources]
    n_rows, least = sources[0].n_rows, options.get("min_nonzero")
    if not 2 <= n_rows <= _MOST_ROWS:
        needed = "at least 2 rows" if n_rows < 2 else "fewer than 2**31 rows"
        usable = " without a gap in a covariate" * bool(covariates)
        raise InputError(f"a correlation needs {needed}, and the table has {n_rows:,}{usable}")
    matrices = [source.matrix for source in sources]
    shared = 2 if fills else _overlap(options.get("min_overlap"), n_rows)
    overlap = Overlap(shared, matrices, method.is_gap, design.rank if design else 1)
    least = method.default_min_nonzero(n_rows) if least is None else least
    measure = method(n_rows, overlap, whole_number("min_nonzero", least, 0), design, fills)
    thread_count(n_jobs := options.get("n_jobs"))
    budget = Budget(memory, n_jobs, scratch_for(measure))
    return Job(measure, window, budget, options.get("tuning", _TUNING), device), sources, rows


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
