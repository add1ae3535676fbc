"""The options that say how far apart the two columns of a pair may be."""

from collections.abc import Sequence
from typing import Any, TypedDict

from corrsieve.queries.checks import whole_number
from corrsieve.tables import Table
from corrsieve.tables.source import Source


class WindowOptions(TypedDict, total=False):
    window: int | str | None


def placed_sources(
    tables: Sequence[Table], options: Any, declared: type
) -> tuple[list[Source], int | None]:
    """The tables' columns with their places, and how far apart those may be."""
    sources, given = [*map(Source.of, tables)], options.get("window")
    if given is None or (isinstance(given, str) and given == "all"):
        return sources, None
    return sources, min(whole_number("window", given, 1), 1 << 60)
