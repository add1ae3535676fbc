"""Arrow tables as lines of CSV, TSV or JSON."""

import json
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import IO, Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.files.writers.arrays import arrow_array
from corrsieve.files.writers.escaping import delimited_cell
from corrsieve.runtime.threads import Team, spans
from corrsieve.tables.frames import is_arrow_number

_CELLS_AT_ONCE = 1 << 18
_FEWEST_ROWS = 256
_MOST_THREADS = 8
# Such text stands in a cell as it is.
_PLAIN_NAME = r"\A([\w.][\w.:/+-]*)?\z"


def write_lines(tables: Iterator[Any], schema: Any, file: IO[bytes], format: str) -> None:
    import pyarrow as pa
    import pyarrow.compute as pc

    is_json, separator = format == "json", "\t" if format == "tsv" else ","
    spell: Callable[[str], str] = partial(delimited_cell, separator=separator)
    if is_json:
        spell = json.dumps
        keys = [f", {spell(name)}: " for name in schema.names]
        before, end = [",\n{" + keys[0][2:], *keys[1:]], "}"
        file.write(b"[")
    else:
        before, end = ["", *[separator] * (len(schema) - 1)], "\n"
        file.write((separator.join(map(spell, schema.names)) + "\n").encode())
    *openings, closing, nothing = arrow_array([*before, end, ""])
    gap = "null" if is_json else '""' if len(schema) == 1 else ""  # Readers skip a blank line.
    speller = _Speller(spell, is_json)

    def lines_of(rows: Any) -> Any:
        cells = map(speller.as_text, rows.columns, schema)
        lines = pc.binary_join_element_wise(
            *chain.from_iterable(zip(openings, cells, strict=True)),
            closing,
            nothing,
            null_handling="replace",
            null_replacement=gap,
        )
        _, offsets, text = lines.buffers()
        return text[: int(np.frombuffer(offsets, np.int32)[len(lines)])]

    team = Team(min(pa.cpu_count(), _MOST_THREADS))
    step = max(_CELLS_AT_ONCE // len(schema), _FEWEST_ROWS)
    skip = int(is_json)  # The comma before the first object.
    for batch in chain.from_iterable(table.to_batches() for table in tables):
        pieces = [batch[span] for span in spans(batch.num_rows, step)]
        # The first piece goes alone, so that the names it spells serve all the others.
        for group in [pieces[:1], *(pieces[1:][span] for span in spans(len(pieces), team.size))]:
            for text in team.map(lines_of, group):
                file.write(text[skip:])
                skip = 0
    file.write(b"\n]\n" if is_json else b"")


class _Speller:
    """Escapes each distinct text once, also where many batches share their dictionary."""

    def __init__(self, spell: Callable[[str], str], is_json: bool) -> None:
        self._spell, self._is_json = spell, is_json
        self._recent: deque[tuple[Any, Any]] = deque(maxlen=4)

    def as_text(self, column: Any, field: Any) -> Any:
        import pyarrow as pa

        try:
            return self._as_text(column, field)
        except (pa.ArrowNotImplementedError, ValueError):
            raise InputError(
                f"the column {field.name!r} ({field.type}) has values with no exact form as text; "
                f"write Parquet or Feather"
            ) from None

    def _as_text(self, column: Any, field: Any) -> Any:
        import pyarrow as pa
        import pyarrow.compute as pc

        kind = column.type
        if pa.types.is_dictionary(kind):
            if pa.types.is_string(kind.value_type):
                return self._remembered(column.dictionary).take(column.indices)
            return self._as_text(column.dictionary, field).take(column.indices)
        # The numbers under an extension, such as pandas' periods, are not its values.
        if b"ARROW:extension:name" in (field.metadata or {}) and is_arrow_number(kind):
            raise ValueError
        if is_arrow_number(kind):
            if pa.types.is_float16(kind):
                column = column.cast(kind := pa.float32())
            if self._is_json and pa.types.is_floating(kind):  # JSON has no NaN or infinity.
                column = pc.if_else(pc.is_finite(column), column, pa.nulls(len(column), kind))
            return column.cast(pa.string())
        if pa.types.is_nested(kind):
            dump = partial(json.dumps, default=_nested_text, allow_nan=not self._is_json)
            texts = _each(dump, column)
            return texts if self._is_json else self._as_text(texts, field)
        if pa.types.is_duration(kind):
            column = _each(f"{{}}{kind.unit}".format, column.cast(pa.int64()))
        elif kind == pa.uuid():
            column = _each(str, column)
        elif is_arrow_number(getattr(kind, "storage_type", pa.string())):
            raise ValueError
        coded = column.cast(pa.string()).dictionary_encode()
        return self._spelled(coded.dictionary).take(coded.indices)

    def _remembered(self, texts: Any) -> Any:
        for known, spelled in tuple(self._recent):
            if known.equals(texts):
                return spelled
        self._recent.append((texts, spelled := self._spelled(texts)))
        return spelled

    def _spelled(self, texts: Any) -> Any:
        import pyarrow.compute as pc

        is_plain = pc.match_substring_regex(texts, _PLAIN_NAME)
        if not self._is_json and pc.all(is_plain, skip_nulls=False).as_py():
            return texts
        return arrow_array([self._spell(text or "") for text in texts.to_pylist()])


def _each(spell: Callable[[Any], str], column: Any) -> Any:
    import pyarrow as pa

    return pa.array(
        [None if cell is None else spell(cell) for cell in column.to_pylist()], "string"
    )


def _nested_text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)
