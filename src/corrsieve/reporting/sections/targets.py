"""A report's targets as numeric columns. One of labels becomes a column for each class."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from corrsieve.engine.screens.blas import BlasScreen
from corrsieve.errors import InputError
from corrsieve.files import InputFile, as_table
from corrsieve.files.meaning.observations import with_rows
from corrsieve.queries.request import Request
from corrsieve.queries.rows import rows_by_id
from corrsieve.queries.selecting.targets import target_table
from corrsieve.tables import Table
from corrsieve.tables.blocks import join
from corrsieve.tables.source import Source
from corrsieve.tables.storage import held

_MOST_TARGETS = 12


@dataclass(frozen=True)
class Targets:
    """`positions` are those that the targets have in the report's table, if they are part of it."""

    table: Table
    positions: np.ndarray


def find_targets(data: Any, table: Table, target: Any) -> Targets | None:
    """`data` is what `table` was made from, and so has the cells of its text columns."""
    if target is None or (isinstance(target, list | tuple) and not target):
        return None
    if getattr(target, "shape", ()):
        positions, chosen = np.empty(0, np.intp), as_table(target)
        if chosen.n_rows != table.n_rows:
            raise InputError(
                f"a target array needs a value for each of the {table.n_rows:,} rows, and has "
                f"{chosen.n_rows:,}. Columns of the table go in a list"
            )
        if chosen.width == 1 and chosen.name_of(0) in (0, ""):
            chosen = replace(chosen, names=["target"])

        def cells(position: int) -> Any:
            return np.asarray(target, object).reshape(table.n_rows, -1)[:, position]
    else:
        positions = table.locate(target)
        chosen = table.select(positions)
        for position in positions.tolist():
            reason = table.skipped.get(position, "other options leave it out")
            if reason == "a covariate" or position not in [*chosen.positions, *chosen.skipped]:
                raise _unusable(table, position, reason)
        if len(chosen.positions) == len(table.positions):
            raise InputError("the target leaves no other numeric column to be a feature")

        def cells(position: int) -> Any:
            return _cells_of(data, table, position)

    _require_few(len(chosen.positions))
    numeric = _with_classes(chosen, cells) if chosen.skipped else chosen
    if not len(positions) and (rows := rows_by_id(table, numeric)) is not None:
        if rows.min() < 0:
            raise InputError(f"the target has no value for {(rows < 0).sum():,} of the people")
        numeric = with_rows(numeric, rows)
    return Targets(numeric, positions)


def require_usable(targets: Table, request: Request) -> None:
    job = replace(request.job, window=None)
    verdicts = BlasScreen([request.on_its_rows(Source.of(targets))], job).verdicts
    for at in np.flatnonzero(verdicts):
        raise _unusable(targets, targets.positions[at], job.measure.reason(verdicts[at]))


def _unusable(targets: Table, position: int, reason: str) -> InputError:
    return InputError(f"the target {targets.name_of(position)!r} cannot be used: {reason}")


def _require_few(count: int) -> None:
    if count > _MOST_TARGETS:
        raise InputError(
            f"a report takes at most {_MOST_TARGETS} targets or classes, not {count:,}; "
            "neighbors and `corrsieve pairs --target` take any number of numeric ones"
        )


def _cells_of(data: Any, table: Table, position: int) -> Any:
    if isinstance(data, InputFile):
        from corrsieve.files.writers.copying import text_column

        return text_column(data, position)
    if isinstance(data, Table):
        return None
    if hasattr(type(data), "collect"):  # A lazy frame.
        data = data.collect()
    if table.names is None:
        return np.asarray(data, object)[:, position]
    return data[table.names[position]] if hasattr(data, "__getitem__") else None


def _with_classes(chosen: Table, cells: Callable[[int], Any]) -> Table:
    numbers = held(chosen.values)
    blocks, names = [(np.arange(numbers.shape[1]), numbers)], chosen.numeric_names()
    for position, reason in chosen.skipped.items():
        labels = np.asarray(cells(position), object)
        if labels.shape != (chosen.n_rows,):
            raise _unusable(chosen, position, reason)
        classes = held(target_table(labels, chosen.n_rows).values)
        blocks.append((len(names) + np.arange(classes.shape[1]), classes))
        _require_few(len(names) + classes.shape[1])
        members = (classes == 1).argmax(axis=0)
        names += [f"{chosen.name_of(position)} = {label}" for label in labels[members]]
    return join(blocks, (chosen.n_rows, len(names)), names, chosen.row_labels)
