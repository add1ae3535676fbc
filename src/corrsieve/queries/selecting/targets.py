"""Targets as numeric columns."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.files import as_table
from corrsieve.queries.request import Request
from corrsieve.queries.rows import rows_by_id
from corrsieve.tables import Table
from corrsieve.tables.genotypes.matrix import Genotypes
from corrsieve.tables.source import Source
from corrsieve.tables.storage import held, is_sparse, is_stored, read_columns
from corrsieve.tables.table import NOT_NUMERIC

_MOST_CLASSES = 1000


class UnusableTargetError(InputError):
    """No column has an r with this target."""


def target_source(y: Any, request: Request) -> Source:
    """The targets in `y`, on the rows that the request uses."""
    return request.on_its_rows(Source.of(_in_line(y, request.table)))


def _in_line(y: Any, table: Table) -> Table:
    """People are matched by id, and one whom `y` lacks has gaps."""
    is_labelled = isinstance(table.values, Genotypes) and hasattr(y, "iloc")
    rows = rows_by_id(table, as_table(y)) if is_labelled else None
    if rows is None:
        return target_table(y, table.n_rows)
    values = read_columns(target_table(y, len(y)).values)
    return Table.of(np.where(rows < 0, np.nan, values[:, rows]).T)


def target_table(y: Any, n_rows: int) -> Table:
    """The targets in `y`. A column of labels stands for one target of 0 and 1 for each class."""
    if isinstance(y, str) and not Path(y).exists():
        raise InputError(f"y must hold the target's values, not its name: pass data[{y!r}]")
    table = as_table(y)
    if table.n_rows != n_rows:
        raise InputError(f"y must have the table's {n_rows:,} rows, not {table.n_rows:,}")
    labelled = [position for position, why in table.skipped.items() if why == NOT_NUMERIC]
    if labelled and (
        isinstance(y, Mapping) or hasattr(y, "__array__") or isinstance(y, list | tuple)
    ):
        cells = list(y.values()) if isinstance(y, Mapping) else _columns_of(y, n_rows)
        numbers = held(table.values)
        blocks = [(position, _indicators(cells[position])) for position in labelled]
        blocks += [(p, numbers[:, [at]]) for at, p in enumerate(table.positions.tolist())]
        table = Table.of(np.hstack([block for _, block in sorted(blocks, key=lambda b: b[0])]))
    if not len(table.positions):
        raise UnusableTargetError("y has no column of numbers or of class labels")
    if not _varies(table.values):
        raise UnusableTargetError(
            "the target is constant or empty, so no column is correlated with it"
        )
    return table


def _varies(values: Any) -> bool:
    if is_stored(values) or is_sparse(values):
        return getattr(values, "nnz", 1) > 0
    return bool((np.fmin.reduce(values, axis=0) < np.fmax.reduce(values, axis=0)).any())


def _columns_of(y: Any, n_rows: int) -> Any:
    return np.asarray(y, dtype=object).reshape(n_rows, -1).T


def _indicators(labels: Any) -> np.ndarray:
    """A column for each class, in sorted order. Of two classes the second is enough."""
    import pandas as pd

    codes, classes = pd.factorize(np.asarray(labels, dtype=object), sort=True)
    if not all(isinstance(label, str | bytes) for label in classes):
        raise UnusableTargetError("a target must be numbers, or class labels as text")
    if len(classes) > _MOST_CLASSES:
        raise UnusableTargetError(
            f"a target of labels can have {_MOST_CLASSES:,} classes, and one has {len(classes):,}"
        )
    indicators = (codes[:, None] == np.arange(len(classes) == 2, len(classes))).astype(np.float32)
    indicators[codes < 0] = np.nan
    return indicators
