"""Batches of pairs on their way to the output."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from corrsieve.cli.options import Output
from corrsieve.cli.printing import notice, notice_skipped

if TYPE_CHECKING:
    from corrsieve.queries.differential.result import DifferentialPairs
    from corrsieve.queries.searching.pairs import Pairs

_MOST_SORTED = 5_000_000
# Pairs that wait to be sorted get a quarter of the budget, since the search goes on beside them.
_BUDGET_PER_SORTED_PAIR = 600


def sorted_if_few(batches: "Iterator[Pairs]", budget: int, sign: str) -> "Iterator[Pairs]":
    """One sorted batch if that fits the budget, and else the batches as they come."""
    from corrsieve.engine.grades import SIGNS

    most = min(budget // _BUDGET_PER_SORTED_PAIR, _MOST_SORTED)
    held: list[Pairs] = []
    for batch in batches:
        held.append(batch)
        if len(held) > 1 and sum(map(len, held)) > most:
            notice("there are too many pairs to sort, so they are written as they are found")
            while held:
                yield held.pop(0)
            yield from batches
            return
    yield held[0] if len(held) == 1 else held[0]._merged(held, SIGNS[sign])


def show_pairs(found: "Iterable[Pairs | DifferentialPairs]", output: Output) -> None:
    """Deliver one or more batches of pairs, with a notice of the columns that were skipped."""
    from corrsieve.files.writers.writing import Named

    def named(names: Any, positions: Any) -> Named:
        return Named(positions, names)

    def columns() -> Iterator[dict[str, Any]]:
        batches = iter(found)
        last = next(batches)
        for batch in batches:
            yield last.columns(named)
            last = batch
        # Only the last batch knows every column that was skipped.
        sides = (last.skipped, last.left_names), (last.skipped_against, last.right_names)
        notice_skipped(*sides, could_mix=hasattr(last, "test"))
        yield last.columns(named)

    if not output.write(columns(), "pair"):
        notice("found no such pair")
