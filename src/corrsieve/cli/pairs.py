"""`corrsieve pairs`."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Any

from corrsieve.cli.options import (
    Cluster,
    File,
    Output,
    Reading,
    Resources,
    Searching,
    listed,
    option,
)
from corrsieve.cli.printing import notice, notice_skipped
from corrsieve.errors import InputError, TooLargeError

if TYPE_CHECKING:
    from corrsieve.search import Pairs
    from corrsieve.tables import Table

_DEFAULT_TOP = 20


def pairs(
    file: File,
    searching: Searching,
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
    data, partners = _tables(file, against, target, reading)

    from corrsieve import search

    with cluster.client() as client:
        keywords = searching.keywords() | resources.keywords()
        keywords |= {"against": partners, "client": client}
        if above is not None:
            # Closing stops a search whose output has failed or is no longer read.
            with closing(_above(data, above, keywords, not output.is_table)) as batches:
                show_pairs(batches, output)
        elif per_column is not None:
            show_pairs([search.neighbors(data, per_column, **keywords)], output)
        else:
            show_pairs([search.top_pairs(data, top or _DEFAULT_TOP, **keywords)], output)


def _tables(
    file: str, against: str | None, target: list[str] | None, reading: Reading
) -> "tuple[Table, Table | None]":
    source, other = reading.open_both(file, against) if against else (reading.open(file), None)
    names = listed(target, source)
    data, partners = source.table(also=names), other.table() if other else None
    if not names:
        return data, partners
    positions = data.find(names)
    targets = data.select(positions)
    if not len(targets.positions):
        position, reason = next(iter(targets.skipped.items()), (positions[0], "empty"))
        raise InputError(f"the target {data.name_of(position)!r} cannot be used: {reason}")
    return targets, partners or data.without(positions)


def _above(
    data: "Table", threshold: float, keywords: dict[str, Any], may_stream: bool
) -> "Generator[Pairs]":
    from corrsieve import search

    try:
        yield search.pairs_above(data, threshold, **keywords)
        return
    except TooLargeError:
        if not may_stream:
            raise
    notice("the result is too large to sort in memory, so pairs are written as they are found")
    yield from search.iter_pairs_above(data, threshold, **keywords)


def show_pairs(found: "Iterable[Pairs]", output: Output) -> None:
    """Deliver one or more batches of pairs, with a notice of the columns that were skipped."""

    def columns() -> Iterator[dict[str, Any]]:
        batches = iter(found)
        last = next(batches)
        for batch in batches:
            yield _columns(last, output.is_table)
            last = batch
        # Only the last batch knows every column that was skipped.
        notice_skipped((last.skipped, last.left_names), (last.skipped_against, last.right_names))
        yield _columns(last, output.is_table)

    if not output.write(columns(), "pair"):
        notice("found no such pair")


def _columns(found: "Pairs", for_a_person: bool) -> dict[str, Any]:
    from corrsieve.tables.writing import Named

    columns = {
        "left": Named(found.left, found.left_names),
        "right": Named(found.right, found.right_names),
        "r": found.r,
        "n": found.n,
        "p_value": found.p_value,
    }
    return columns | {"p_adjusted": found.p_adjusted} if for_a_person else columns
