"""`corrsieve pairs`."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any

from corrsieve.cli.measuring import Measuring, MinNonzero, SignOption
from corrsieve.cli.options import (
    Cluster,
    File,
    Output,
    Resources,
    option,
)
from corrsieve.cli.printing import notice, notice_skipped
from corrsieve.cli.reading import Reading, listed, turning_hint
from corrsieve.cli.remarks import lone_observation, what_was_paired
from corrsieve.errors import InputError
from corrsieve.runtime.memory import memory_budget

if TYPE_CHECKING:
    from corrsieve.queries.searching.pairs import Pairs
    from corrsieve.tables import Table

_DEFAULT_TOP = 20
_MOST_SORTED = 5_000_000
# Pairs that wait to be sorted get a quarter of the budget, since the search goes on beside them.
_BUDGET_PER_SORTED_PAIR = 400


def pairs(
    file: File,
    measuring: Measuring,
    output: Output,
    reading: Reading,
    resources: Resources,
    cluster: Cluster,
    top: Annotated[
        int | None, option(None, "K", f"The K strongest pairs (by default {_DEFAULT_TOP}).", min=1)
    ] = None,
    above: Annotated[float | None, option(None, "R", "Every pair at R or stronger.")] = None,
    per_column: Annotated[
        int | None, option(None, "K", "Each column's K strongest partners.", min=1)
    ] = None,
    target: Annotated[
        list[str] | None, option(None, "COL", "Pair only these with the others. Repeatable.")
    ] = None,
    against: Annotated[
        str | None, option(None, "FILE", "Pair with the columns of a file with the same rows.")
    ] = None,
    sign: SignOption = None,
    min_nonzero: MinNonzero = None,
) -> None:
    """List the most correlated pairs of columns.

    Examples:
        corrsieve pairs data.csv
        corrsieve pairs data.parquet --above 0.9 -o pairs.csv
        corrsieve pairs genes.tsv.gz --transpose --per-column 5 --method spearman
        corrsieve pairs houses.csv --target price --top 10
    """
    if sum(choice is not None for choice in (top, above, per_column)) > 1:
        raise InputError("give only one of --top, --above and --per-column")
    output.protect(reading.inputs(file, against))
    data, partners, keywords, hint = _tables(file, against, target, reading, measuring)

    def show(batches: "Iterator[Pairs]") -> None:
        first = next(batches)
        remark = lone_observation(first, data, partners)
        batches = chain(iter([first]), batches)
        del first
        show_pairs(batches, output)
        if hint:
            notice(f"{what_was_paired(data, partners)}; {hint}")
        elif sys.stdout.isatty() or not output.is_table:  # It would land on a pager's screen.
            notice(what_was_paired(data, partners))
        if remark:
            notice(remark)

    from corrsieve.queries.searching import searches

    with cluster.client() as client:
        keywords |= resources.keywords() | {
            "sign": measuring.sign(sign),
            "min_nonzero": min_nonzero,
        }
        keywords |= {"against": partners, "client": client}
        if above is None and per_column is None:
            found = searches.top_pairs(data, top or _DEFAULT_TOP, **keywords)
        elif above is None:
            found = searches.neighbors(data, per_column or 1, **keywords)
        elif output.is_table:
            found = searches.pairs_above(data, above, **keywords)
        else:
            room = memory_budget(resources.max_memory) // _BUDGET_PER_SORTED_PAIR
            batches: Any = searches.iter_pairs_above(data, above, **keywords)
            # Closing stops a search whose output has failed or is no longer read.
            with closing(batches):
                show(_sorted_if_few(batches, min(room, _MOST_SORTED), keywords["sign"]))
            return
    show(iter([found]))


def _tables(
    file: str, against: str | None, target: list[str] | None, reading: Reading, measuring: Measuring
) -> "tuple[Table, Table | None, dict[str, Any], str]":
    """The two sides, the keywords for r, and a hint if the file seems to need --transpose."""
    source, other = (
        reading.open_both(file, against) if against else (reading.read(reading.source(file)), None)
    )
    names, hint = listed(target, source), turning_hint(source)
    data, keywords = measuring.apply(source, source.table(also=names))
    partners = other.table() if other else None
    if not names:
        return data, partners, keywords, hint
    positions = data.find(names)
    targets = data.select(positions)
    if not len(targets.positions):
        position, reason = next(iter(targets.skipped.items()), (positions[0], "empty"))
        raise InputError(f"the target {data.name_of(position)!r} cannot be used: {reason}")
    return targets, partners or data.without(positions), keywords, hint


def _sorted_if_few(batches: "Iterator[Pairs]", most: int, sign: str) -> "Iterator[Pairs]":
    """One sorted batch if there are at most `most` pairs, and else the batches as they come."""
    held: list[Pairs] = []
    for batch in batches:
        held.append(batch)
        if len(held) > 1 and sum(map(len, held)) > most:
            notice("there are too many pairs to sort, so they are written as they are found")
            while held:
                yield held.pop(0)
            yield from batches
            return
    yield held[0] if len(held) == 1 else _merged(held, sign)


def _merged(batches: "list[Pairs]", sign: str) -> "Pairs":
    import numpy as np

    from corrsieve.engine.candidates import Candidates
    from corrsieve.engine.grades import SIGNS

    fields = ("left", "right", "r", "n")
    arrays: Any = {name: np.concatenate([getattr(b, name) for b in batches]) for name in fields}
    return replace(batches[-1], **arrays)[Candidates.of(**arrays).ranking(SIGNS[sign])]


def show_pairs(found: "Iterable[Pairs]", output: Output) -> None:
    """Deliver one or more batches of pairs, with a notice of the columns that were skipped."""
    from corrsieve.files.writers.writing import Named

    def named(names: Any, positions: Any) -> Named:
        return Named(positions, names)

    def columns() -> Iterator[dict[str, Any]]:
        batches = iter(found)
        last = next(batches)
        for batch in batches:
            yield last._columns(named)
            last = batch
        # Only the last batch knows every column that was skipped.
        notice_skipped((last.skipped, last.left_names), (last.skipped_against, last.right_names))
        yield last._columns(named)

    if not output.write(columns(), "pair"):
        notice("found no such pair")
