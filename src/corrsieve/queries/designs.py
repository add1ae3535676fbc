"""The rows that take part, with their weights and covariates."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from corrsieve.errors import InputError, TooLargeError
from corrsieve.measures.design import Design
from corrsieve.measures.measure import Measure
from corrsieve.measures.methods.ranks import rank_rows
from corrsieve.queries.covariates import Variable
from corrsieve.runtime.memory import format_size

# The covariates, their basis, and the copies that finding it takes.
_BYTES_PER_COVARIATE_VALUE = 48
_TAKEN_AS_NUMBERS = (
    "covariates taken as quantities: %s. Numbered batches must be given as categories, or with "
    "--control-labels"
)


def make_design(
    n_rows: int,
    weights: Any,
    covariates: Sequence[Variable],
    method: type[Measure],
    memory: int,
    among: np.ndarray | None = None,
) -> tuple[np.ndarray, Design | None]:
    """The rows that take part, of those that the mask `among` has, and their design if any."""
    weights = np.ones(n_rows) if weights is None else _checked_weights(weights, n_rows)
    usable = weights > 0 if among is None else (weights > 0) & among
    for covariate in covariates:
        if (gaps := method.is_gap(covariate.values)).all():
            raise InputError(f"the covariate {covariate.name!r} has no values")
        usable &= ~gaps
    if coded := [str(covariate.name) for covariate in covariates if covariate.may_be_codes]:
        logging.getLogger("corrsieve").warning(_TAKEN_AS_NUMBERS, ", ".join(coded[:5]))
    if len(rows := np.flatnonzero(usable)) < 2:
        return rows, None
    weights = weights[rows] / weights[rows].max()
    roots = np.sqrt(weights / weights.mean())
    plain = None if (weights == 1).all() else Design(roots)
    if not covariates:
        return rows, plain
    numbers = [each.values[rows] for each in covariates if each.labels is None]
    numbers = [*rank_rows(np.array(numbers))] if numbers and method.ranks else numbers
    codes = {
        index: np.unique(each.values[rows], return_inverse=True)[1]
        for index, each in enumerate(covariates)
        if each.labels is not None
    }
    for index, own in codes.items():
        if own.max() + 3 > len(rows):
            _refuse(f"{covariates[index].name!r} has {own.max() + 1:,} labels", len(rows))
    count = len(numbers) + sum(int(own.max()) for own in codes.values())
    if (needed := _BYTES_PER_COVARIATE_VALUE * count * len(rows)) > memory:
        raise TooLargeError(
            f"{count:,} covariates and labels on {len(rows):,} rows need {format_size(needed)}, "
            f"and {format_size(memory)} may be used: control for fewer, or raise max_memory"
        )
    columns = numbers + [own == code for own in codes.values() for code in range(1, own.max() + 1)]
    design = Design(roots, np.array(columns, np.float64), len(numbers) * method.ranks)
    if design.rank > 1 and design.rank + 2 > len(rows):
        _refuse(f"with the constant they have rank {design.rank:,}", len(rows))
    return rows, design if design.rank > 1 else plain


def _refuse(cause: str, n_rows: int) -> None:
    raise InputError(
        f"the covariates leave no degrees of freedom: {cause}, and {n_rows:,} rows take part"
    )


def _checked_weights(given: Any, n_rows: int) -> np.ndarray:
    try:
        weights = np.asarray(given, np.float64)
    except (TypeError, ValueError):
        raise InputError("sample_weight must be numbers") from None
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight must have shape ({n_rows},), not {weights.shape}")
    if not (np.isfinite(weights).all() and weights.min(initial=0) >= 0 and weights.any()):
        raise InputError("sample_weight must be finite, not negative, and not all zero")
    return weights
