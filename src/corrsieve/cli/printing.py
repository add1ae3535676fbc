"""What a person reads: tables on standard output, and notices on standard error."""

import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

_NAMES_IN_A_NOTICE = 3


def _probability(p: float) -> str:
    return f"{p:.2g}" if p >= 1e-300 else "<1e-300"


_NUMBER_FORMATS: dict[str, Callable[[float], str]] = {
    "r": "{:.6f}".format,
    "p_value": _probability,
    "p_adjusted": _probability,
    "q_value": _probability,
    "slope": "{:.4g}".format,
    "slope_error": "{:.4g}".format,
}


def notice(message: str) -> None:
    """One line on standard error, whatever the names in it hold."""
    from corrsieve.tables.display import printable

    print(f"corrsieve: {printable(message)}", file=sys.stderr)


def notice_skipped(
    *tables: tuple[Mapping[int, str], Sequence[Hashable] | None], could_mix: bool = False
) -> None:
    """One short notice for the skipped columns, and the names, of each table."""
    from corrsieve.tables.table import NOT_NUMERIC

    by_reason: dict[str, list[Hashable]] = {}
    for skipped, names in tables:
        for position, reason in sorted(skipped.items()):
            by_reason.setdefault(reason, []).append(position if names is None else names[position])
    parts = []
    for reason, found in by_reason.items():
        shown = ", ".join(str(name)[:40] for name in found[:_NAMES_IN_A_NOTICE])
        more = len(found) - _NAMES_IN_A_NOTICE
        parts.append(f"{shown}{f' and {more:,} more' if more > 0 else ''} ({reason})")
    if could_mix and NOT_NUMERIC in by_reason:
        parts.append("--method mixed compares text columns too")
    if count := sum(map(len, by_reason.values())):
        notice(f"skipped {counted(count, 'column')}: {'; '.join(parts)}")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_table(batch: Mapping[str, Any]) -> str:
    """Columns, as the writers take them, lined up for a person: text left, numbers right."""
    from rich.cells import cell_len

    columns = []
    for title, column in batch.items():
        cells, is_text = _cells(column, _NUMBER_FORMATS.get(title, "{:.4f}".format))
        cells = [*_cells([title], str)[0], *cells]
        lengths = list(map(cell_len, cells))
        width = max(lengths)
        padded = [
            cell + " " * (width - length) if is_text else " " * (width - length) + cell
            for cell, length in zip(cells, lengths, strict=True)
        ]
        columns.append([padded[0], "-" * width, *padded[1:]])
    return "".join("  ".join(row).rstrip() + "\n" for row in zip(*columns, strict=True))


def _cells(column: Any, spell: Callable[[float], str]) -> tuple[list[str], bool]:
    from corrsieve.files.writers.writing import Named
    from corrsieve.tables.display import printable

    if isinstance(column, Named):
        names, positions = column.names, column.positions.tolist()
        return [
            "" if p < 0 else printable(p if names is None else names[p]) for p in positions
        ], True
    values = column.tolist() if hasattr(column, "tolist") else column
    cells = [
        "" if value is None or value != value
        else spell(value) if isinstance(value, float)
        else printable(value)
        for value in values
    ]  # fmt: skip
    return cells, any(isinstance(value, str) for value in values)


def say(text: str) -> None:
    """Write text to standard output."""
    sys.stdout.write(text)
