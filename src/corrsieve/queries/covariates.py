"""Columns that describe the rows, such as covariates, from any table or by name."""

import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.files import InputFile, as_table
from corrsieve.files.opening import import_extra
from corrsieve.files.options import ReadOptions
from corrsieve.queries.rows import match_rows, rows_by_id
from corrsieve.tables import Table
from corrsieve.tables.storage import read_columns
from corrsieve.tables.table import ROW_LABELS


@dataclass(frozen=True)
class Variable:
    """Numbers, or places among the sorted `labels`. Either has NaN for gaps."""

    name: Hashable
    values: np.ndarray
    labels: Sequence[Any] | None = None

    @classmethod
    def of_labels(cls, name: Hashable, cells: Any) -> "Variable":
        import pandas as pd

        cells = pd.Series(cells, dtype=object)
        try:
            codes, labels = pd.factorize(cells, sort=True)
        except TypeError:
            raise InputError(f"the column {name!r} holds neither numbers nor labels") from None
        return cls(name, np.where(codes < 0, np.nan, codes), list(labels))

    def as_labels(self) -> "Variable":
        return self if self.labels is not None else self.of_labels(self.name, self.values)

    @property
    def may_be_codes(self) -> bool:
        """Whether it looks like numbered batches: a few values, counted from 0 or 1."""
        levels = np.unique(self.values[~np.isnan(self.values)])
        if self.labels is not None or not 3 <= len(levels) <= min(30, len(self.values) / 3):
            return False
        return levels[0] in (0, 1) and bool((np.diff(levels) == 1).all())


class Variables(tuple[Variable, ...]):
    """Variables that are already read, and known to have the table's rows."""

    __slots__ = ()


def opened(data: Any, max_memory: int | str | None = None) -> tuple[Any, Table]:
    """What holds the text columns of `data`, and its table. A file is read once."""
    if isinstance(data, str | os.PathLike):
        data = InputFile(data, ReadOptions(max_memory=max_memory))
    if hasattr(data, "__arrow_c_stream__") and not hasattr(data, "__getitem__"):
        import pyarrow as pa

        data = pa.table(data)  # A stream can be read only once.
    return data, data.table() if isinstance(data, InputFile) else as_table(data, max_memory)


def read_variables(option: str, given: Any, data: Any, table: Table) -> tuple[Table, Variables]:
    """The variables that `given` holds or names, and `table` without those that were its own.

    `data` and `table` are what `opened` returns.
    """
    if isinstance(given, Variables):
        return table, given
    if (names := _as_names(given, table)) is not None:
        return named_variables(option, names, data, table)
    if hasattr(given, "categories"):  # As an array, its labels could pass for numbers.
        given = {option: given}
    holder, own = opened(given)
    try:
        if (rows := rows_by_id(table, own)) is None:
            match_rows(table, own, all(hasattr(each, "iloc") for each in (data, holder)))
    except InputError as error:
        raise InputError(str(error).replace("`against`", f"`{option}`")) from None
    # Labels of the rows describe nothing, and would explain everything.
    others = [position for position, why in own.skipped.items() if why != ROW_LABELS]
    found = _columns(holder, own, sorted([*own.positions.tolist(), *others]))
    if rows is None:
        return table, found
    matched = (replace(v, values=np.where(rows < 0, np.nan, v.values[rows])) for v in found)
    return table, Variables(matched)


def named_variables(option: str, names: Any, data: Any, table: Table) -> tuple[Table, Variables]:
    """As `read_variables`, for columns of the data, or of an AnnData's `obs`."""
    found: list[Variable] = []
    if (notes := _observations(data)) is not None:
        about = as_table(notes)
        known = [name for name in names if about.has(name) or not table.has(name)]
        found += _columns(notes, about, about.find(known).tolist())
        names = [name for name in names if name not in known]
    whole = data.whole if isinstance(data, InputFile) else table
    positions = whole.locate(names).tolist()
    if isinstance(data, InputFile) and positions:
        whole = data.table(also=[whole.name_of(position) for position in positions])
    found += _columns(data, whole, positions)
    reason = "a covariate" if option == "control" else "the labels of the groups"
    table = table.without(positions) if positions else table
    table = replace(table, skipped=table.skipped | dict.fromkeys(positions, reason))
    return table, Variables(found)


def _as_names(given: Any, table: Table) -> list[Any] | None:
    """The names of columns, unless `given` is a table or has a value for each row."""
    if isinstance(given, str):
        return None if not table.has(given) and Path(given).exists() else [given]
    if isinstance(given, int | np.integer):
        return [given]
    listed = isinstance(given, list | tuple) or type(given).__name__.endswith("Index")
    listed |= isinstance(given, np.ndarray) and given.ndim == 1 and given.dtype.kind in "UO"
    if not listed or not all(isinstance(each, str | int | np.integer) for each in given):
        return None
    repeats = len(set(given)) < len(given)
    if repeats and len(given) == table.n_rows:
        return None
    if repeats or len(given) == table.n_rows:
        return list(given) if all(isinstance(n, str) and table.has(n) for n in given) else None
    return list(given)


def _observations(data: Any) -> Any:
    """The `obs` of an AnnData, or of a file that holds one."""
    if type(data).__module__.startswith("anndata"):
        return data.obs
    if not isinstance(data, InputFile) or data.kind not in ("h5ad", "zarr"):
        return None
    if data.options.transpose or data.whole.row_labels is None:
        return None
    from anndata.io import read_elem

    from corrsieve.files.formats.matrices import open_zarr

    if data.kind == "zarr":
        notes = read_elem(open_zarr(data.path)["obs"])
    else:
        with import_extra("h5py", "anndata").File(data.file(), "r") as store:
            notes = read_elem(store["obs"])
    return notes if data.picked is None else notes.iloc[data.picked]


def _columns(holder: Any, table: Table, positions: list[int]) -> Variables:
    numeric = table.select(positions)
    numbers = dict(zip(numeric.positions.tolist(), read_columns(numeric.values), strict=True))
    return Variables(
        Variable(table.name_of(position), numbers[position])
        if position in numbers
        else Variable.of_labels(table.name_of(position), cells_of(holder, table, position))
        for position in positions
    )


def cells_of(holder: Any, table: Table, position: int) -> Any:
    """A column that is not numeric."""
    cells: Any = None
    if isinstance(holder, InputFile):
        from corrsieve.files.writers.copying import text_column

        cells = text_column(holder, position)
    elif hasattr(holder, "iloc"):
        cells = holder if holder.ndim == 1 else holder.iloc[:, position]
    elif isinstance(holder, Mapping):
        cells = list(holder.values())[position]
    elif hasattr(holder, "lazy"):
        cells = holder.lazy().collect().to_series(position).to_list()
    elif hasattr(holder, "column"):
        cells = holder.column(position).to_pylist()
    elif fields := getattr(getattr(holder, "dtype", None), "names", None):
        cells = holder[fields[position]]
    elif not isinstance(holder, Table):
        cells = np.asarray(holder, object).reshape(table.n_rows, -1)[:, position]
    if cells is None:
        raise InputError(
            f"the column {table.name_of(position)!r} is not numeric, and its labels cannot be "
            "read from this input: give them in a table of their own"
        )
    return np.asarray(cells, object)
