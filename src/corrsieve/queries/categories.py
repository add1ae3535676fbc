"""The text and category columns of a frame or file, for a method that compares them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.files import InputFile
from corrsieve.measures.methods import METHODS, method_named
from corrsieve.queries.checks import one_of
from corrsieve.queries.covariates import cells_of
from corrsieve.tables import Table
from corrsieve.tables.categories import with_codes
from corrsieve.tables.table import NOT_NUMERIC

IDENTIFIER = "an identifier"
NO_LABELS = "neither numbers nor labels"


def with_categories(holder: Any, table: Table, method: Any) -> Table:
    """`table` with the labels that `holder` has for it, if `method` takes those."""
    if not method_named(one_of("method", method, METHODS)).takes_labels:
        return table
    positions = sorted(position for position, why in table.skipped.items() if why == NOT_NUMERIC)
    usable, reasons = {}, {}
    for position, codes in zip(positions, _codes(holder, table, positions), strict=True):
        if codes is None:
            reasons[position] = NO_LABELS
            continue
        counts = np.bincount(codes + 1, minlength=1)[1:]
        if 2 * np.count_nonzero(counts == 1) > counts.sum():
            reasons[position] = IDENTIFIER
            continue
        # Levels that no row has get no number, and a gap, at -1, gets 0.
        numbers = np.append(np.cumsum(counts > 0), 0)
        usable[position] = numbers.astype(np.min_scalar_type(len(counts)))[codes]
    return with_codes(replace(table, skipped=table.skipped | reasons), usable)


def _codes(holder: Any, table: Table, positions: list[int]) -> Iterator[np.ndarray | None]:
    """Each column's levels from 0, with -1 for gaps. None is for dates, lists and the like."""
    if not positions:
        return
    if isinstance(holder, InputFile) and not holder.options.transpose:
        for codes in _from_file(holder, positions):
            yield codes if codes is None or holder.picked is None else codes[holder.picked]
        return
    if isinstance(holder, Table | InputFile):
        raise InputError(
            "method 'mixed' cannot compare text columns in a report, a transposed file or what "
            f"`read_table` returns, which lack the labels of {table.name_of(positions[0])!r}: "
            "search the frame or the file itself"
        )
    if hasattr(holder, "lazy"):
        holder = holder.lazy().collect()
    for position in positions:
        if hasattr(holder, "iloc"):
            yield _from_cells(holder if holder.ndim == 1 else holder.iloc[:, position])
        elif isinstance(holder, Mapping):
            yield _from_cells([*holder.values()][position])
        elif hasattr(holder, "lazy"):
            yield _from_arrow(holder.to_series(position).to_arrow())
        elif hasattr(holder, "column"):
            yield _from_arrow(holder.column(position))
        else:
            yield _from_cells(cells_of(holder, table, position))


def _from_file(file: InputFile, positions: list[int]) -> Iterator[np.ndarray | None]:
    if file.is_text:
        columns, is_gap = file.parsed.grid.others, file.parsed.layout.kinds.is_gap
        for position in positions:
            yield _from_arrow(columns[position], is_gap) if position in columns else None
    else:
        yield from map(_from_arrow, map(file.arrow_column, positions))


def _from_cells(cells: Any) -> np.ndarray | None:
    import pandas as pd

    column = pd.Series(cells, copy=False)
    if column.dtype.kind in "mM" or isinstance(column.dtype, pd.PeriodDtype):
        return None
    try:
        return column.factorize()[0]
    except (TypeError, NotImplementedError):  # Its cells cannot be hashed.
        return None


def _from_arrow(column: Any, is_gap: Any = None) -> np.ndarray | None:
    """With `is_gap` the cells are those of a text file, where spaces around them mean nothing."""
    import pyarrow as pa

    column = column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])
    if pa.types.is_dictionary(column.type):
        kind = column.type.value_type
        kind = pa.large_string() if kind == pa.string_view() else kind  # Views cannot be decoded.
        column = column.cast(pa.dictionary(column.type.index_type, kind)).cast(kind)
    elif "string" not in str(column.type) or pa.types.is_nested(column.type):
        return None
    encoded = column.dictionary_encode().combine_chunks()
    codes = encoded.indices.fill_null(-1).to_numpy()
    if is_gap is None:
        return codes
    texts = [None if is_gap(text) else text.strip() for text in encoded.dictionary.to_pylist()]
    tidied: Any = _from_cells([*texts, None])
    return tidied[codes]
