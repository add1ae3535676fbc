"""What `corrsieve pairs` says about its result: what it paired, and what the pairs rest on."""

import shlex
from collections import Counter
from typing import TYPE_CHECKING

from corrsieve.cli.printing import counted

if TYPE_CHECKING:
    import numpy as np

    from corrsieve.queries.searching.pairs import Pairs
    from corrsieve.tables import Table

_MOST_PAIRS, _MOST_CELLS = 50, 1_000_000
_FEWEST_ROWS = 6
_STRONG = 0.5


def what_was_paired(data: "Table", partners: "Table | None") -> str:
    def columns(table: "Table") -> str:
        count = len(table.positions)
        if table.names is None:
            return counted(count, "column")
        names = [str(table.name_of(position))[:40] for position in table.positions[:3]]
        return f"{counted(count, 'column')} ({', '.join(names + ['...'] * (count > 3))})"

    sides = " with ".join(columns(table) for table in (data, partners) if table is not None)
    return f"paired {sides} over {counted(data.n_rows, 'observation')}"


def lone_observation(found: "Pairs", data: "Table", partners: "Table | None") -> str | None:
    """A remark if one observation makes most of a sample of the strong pairs."""
    import numpy as np

    strong = np.flatnonzero(np.abs(found.r) >= _STRONG)
    count = min(len(strong), _MOST_PAIRS, _MOST_CELLS // data.n_rows)
    if not count or found.method not in ("pearson", "cosine"):  # No rank can stand far out.
        return None
    sample = strong[np.linspace(0, len(strong) - 1, count).astype(np.intp)]
    sides = _columns(data, found.left[sample]), _columns(partners or data, found.right[sample])
    makers = Counter(_maker(x, y, found.method == "pearson") for x, y in zip(*sides, strict=True))
    del makers[None]
    for row, made in makers.most_common(1):
        if row is not None and 2 * made > count:
            name = str(row if data.row_labels is None else data.row_labels[row])
            among = "pairs" if count == len(found) else "pairs that were sampled"
            return (
                f"observation {name!r} alone makes {made} of the {count} {among}: if it is "
                f"annotation or an outlier, give --exclude-observations {shlex.quote(name)}"
            )
    return None


def _columns(table: "Table", positions: "np.ndarray") -> "np.ndarray":
    """One row for each of `positions`."""
    from corrsieve.tables.storage import read_columns

    part = table.select(positions)
    return read_columns(part.values)[part.positions.searchsorted(positions)]


def _maker(x: "np.ndarray", y: "np.ndarray", centre: bool) -> int | None:
    """The row that gives most of the two columns' product, if r falls by a quarter without it."""
    import numpy as np

    def products(rows: "np.ndarray") -> "np.ndarray":
        a, b = (v[rows] - centre * v[rows].mean() for v in (x, y))
        return np.nan_to_num(a / np.linalg.norm(a) * (b / np.linalg.norm(b)))

    rows = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    if len(rows) < _FEWEST_ROWS:
        return None
    with np.errstate(all="ignore"):
        parts = products(rows)
        shares = parts / parts.sum()
        place = int(shares.argmax())
        kept = products(np.delete(rows, place)).sum() / parts.sum()
    # Among few rows, chance alone lets one hold much of both columns' variance.
    stands_out = abs(parts[place]) > 0.4 + 2 / len(rows)
    return int(rows[place]) if stands_out and shares[place] > 2 / 3 and kept < 3 / 4 else None
