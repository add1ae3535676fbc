"""The observations that a user picks by name, and the signs that they are really the variables."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from corrsieve.errors import InputError
from corrsieve.files.options import ReadOptions
from corrsieve.tables.table import ROW_LABELS, Table
from corrsieve.tables.views import pick_rows

_VARIABLE = re.compile(
    r"(?i)(?<![a-z])(gene|probe|transcript|protein|peptide|metabolite|snp|variant|feature|otu)"
    r"(?:s|id|name|symbol|set)?(?![a-z])"
)
_OBSERVATION = re.compile(r"(?i)(?<![a-z])(iid|sample|subject|patient|person|donor|cell|barcode)")
_VARIABLE_ID = re.compile(r"ENS[A-Z]*[GTP]\d{6}|rs\d+$|cg\d{8}|ILMN_\d|.*_at$|[NX][MR]_\d")
_DATE = re.compile(r"\d+[-/.]\d+")


def cut_at_commas(values: Sequence[Hashable] | None, table: Table) -> list[str]:
    """A repeatable option's values, cut at commas unless a column has that very name."""
    return [
        part
        for value in map(str, values or ())
        for part in ([value] if table.has(value) else map(str.strip, value.split(",")))
    ]


def picked_rows(table: Table, options: ReadOptions) -> np.ndarray | None:
    """The rows that the options pick by their labels, or None for all."""
    if not (options.observations or options.exclude_observations):
        return None
    rows = replace(Table.of(np.empty((0, table.n_rows))), names=table.row_labels)
    try:
        wanted = rows.find(cut_at_commas(options.observations, rows))
        unwanted = rows.find(cut_at_commas(options.exclude_observations, rows))
    except InputError as error:
        raise InputError(re.sub("(no|the) column", r"\1 observation", str(error))) from None
    return np.setdiff1d(wanted if options.observations else rows.positions, unwanted)


def with_rows(table: Table, rows: np.ndarray) -> Table:
    labels = table.row_labels
    return replace(
        table,
        values=pick_rows(table.values, rows),
        row_labels=None if labels is None else [labels[row] for row in rows.tolist()],
        large_integers={column: exact[rows] for column, exact in table.large_integers.items()},
    )


def rows_seem_to_be(table: Table) -> str:
    """A plural such as "genes" if labels or shape suggest variables in rows, and else nothing."""
    if table.row_labels is None:
        return ""
    heads = [str(table.name_of(p)) for p, why in table.skipped.items() if why == ROW_LABELS]
    if word := _VARIABLE.search(" ".join(heads)):
        return f"{word[1].lower()}s"
    labels = [str(label) for label in table.row_labels[:20]]
    is_long = table.n_rows >= max(1000, 20 * table.width) and len(table.skipped) <= 2
    is_long = is_long and not _OBSERVATION.search(" ".join(heads))
    if all(map(_VARIABLE_ID.match, labels)) or (is_long and not any(map(_is_serial, labels))):
        return "variables"
    return ""


def _is_serial(label: str) -> bool:
    return label.isdigit() or _DATE.match(label) is not None
