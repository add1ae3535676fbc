"""The options that say how far apart the two columns of a pair may be."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from numbers import Integral
from typing import Any, TypedDict

import numpy as np

from corrsieve.errors import InputError
from corrsieve.queries.loci import chromosome_numbers, loci_of
from corrsieve.tables import Table
from corrsieve.tables.genotypes.loci import FARTHEST, UNKNOWN
from corrsieve.tables.source import Source

DEFAULT_WINDOW = "1Mb"
_DISTANCE = re.compile(r"(\d+\.?\d*|\.\d+) ?(bp|kb|mb)")
_BASES = {"bp": 1, "kb": 1000, "mb": 1_000_000}


class WindowOptions(TypedDict, total=False):
    window: int | str | None
    loci: Any
    against_loci: Any


def with_loci(tables: Sequence[Table], options: Any) -> list[Table]:
    """The tables, with the loci that the options give them."""
    if len(tables) == 1 and options.get("against_loci") is not None:
        raise InputError("against_loci places the columns of `against`, which was not given")
    return [
        table
        if (given := options.get(name)) is None
        else replace(table, loci=loci_of(given, table))
        for table, name in zip(tables, ("loci", "against_loci"), strict=False)
    ]


def default_notice(table: Table, given: Any) -> str | None:
    """What to say if dropping, scores or groups take `DEFAULT_WINDOW`, and else None."""
    if given is not None or table.loci is None:
        return None
    return f"only columns within {DEFAULT_WINDOW} of each other on a chromosome are compared"


def default_window(table: Table, given: Any) -> Any:
    """The window of all but the searches. It is said if that is the default."""
    if notice := default_notice(table, given):
        logging.getLogger("corrsieve").warning("%s: window= changes that", notice)
    return DEFAULT_WINDOW if notice else given


def placed_sources(
    tables: Sequence[Table], options: Any, declared: type
) -> tuple[list[Source], int | None]:
    """The tables' columns with their places, and how far apart those may be."""
    sources, given = [*map(Source.of, tables)], options.get("window")
    if "min_nonzero" not in declared.__annotations__:  # Which only the searches take.
        given = default_window(tables[0], given)
    reach, in_bases = _reach(given)
    if reach is None:
        return sources, None
    for side, table in enumerate(tables):
        if table.loci is None and in_bases:
            raise InputError(
                f"a window of {given} needs a chromosome and a position for each column"
                + (" of `against`: give against_loci" if side else ": give loci")
                + f" (--{'against-' * side}loci FILE), or a number of columns as the window"
            )
    if any(table.loci is None for table in tables):
        return sources, reach
    offsets = [_offsets(table, in_bases) for table in tables]
    farthest = max(int(each.max(initial=0)) for each in offsets)
    reach = min(reach, farthest)
    # Chromosomes lie on one line, more than a window apart.
    places = [
        n * (farthest + reach + 1) + o
        for n, o in zip(chromosome_numbers(tables), offsets, strict=True)
    ]
    return [replace(s, places=p) for s, p in zip(sources, places, strict=True)], reach


def _reach(given: Any) -> tuple[int | None, bool]:
    """How far a window reaches, and whether that is in bases and not in columns."""
    text = given.strip().lower() if isinstance(given, str) else ""
    if given is None or text == "all":
        return None, False
    if text == "chromosome":
        return FARTHEST, True
    if distance := _DISTANCE.fullmatch(text):
        return int(Decimal(distance[1]) * _BASES[distance[2]]), True
    if not isinstance(given, Integral) or isinstance(given, bool) or given < 1:
        raise InputError(
            "window must be a whole number of at least 1, a distance such as '250kb' or '1Mb', "
            f"'chromosome' or 'all', not {given!r}"
        )
    return min(int(given), 1 << 60), False


def _offsets(table: Table, in_bases: bool) -> np.ndarray:
    assert table.loci is not None
    if len(lacking := table.positions[table.loci.codes[table.positions] == UNKNOWN]):
        raise InputError(
            f"a window needs every column's locus, and {len(lacking):,} have none, such as "
            f"{table.name_of(lacking[0])!r}: add those to the loci, or leave the columns out"
        )
    return table.loci.bases[table.positions].clip(0) if in_bases else table.positions


def loci_columns(tables: Sequence[Table]) -> dict[str, tuple[int, np.ndarray, Any]]:
    """For each side of a pair that has loci: (side, numbers by position, the labels of those)."""
    columns: dict[str, tuple[int, np.ndarray, Any]] = {}
    for side, (name, loci) in enumerate([("left", tables[0].loci), ("right", tables[-1].loci)]):
        if loci is not None:
            codes = np.where(loci.codes == UNKNOWN, len(loci.chromosomes), loci.codes)
            columns[f"{name}_chromosome"] = side, codes, [*loci.chromosomes, ""]
            columns[f"{name}_position"] = side, loci.bases, None
    return columns
