"""`corrsieve pairs`."""

import sys
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from enum import StrEnum
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any

from corrsieve.cli.measuring import Measuring, MinNonzero, SignOption
from corrsieve.cli.options import Cluster, File, Output, Resources, option
from corrsieve.cli.pairs.batches import show_pairs, sorted_if_few
from corrsieve.cli.pairs.remarks import lone_observation, what_was_paired
from corrsieve.cli.printing import notice
from corrsieve.cli.reading import Reading, listed, turning_hint
from corrsieve.cli.windows import R2, AgainstLoci, Windows, threshold
from corrsieve.errors import InputError
from corrsieve.runtime.memory import memory_budget

if TYPE_CHECKING:
    from corrsieve.queries.searching.pairs import Pairs
    from corrsieve.tables import Table

_DEFAULT_TOP = 20


class Test(StrEnum):
    TAILS = "tails"
    T = "t"


@dataclass
class Wanted:
    """Which pairs are listed."""

    top: Annotated[
        int | None, option(None, "K", f"The K strongest pairs (by default {_DEFAULT_TOP}).", min=1)
    ] = None
    above: Annotated[float | None, option(None, "R", "Every pair at R or stronger.")] = None
    r2: R2 = None
    per_column: Annotated[
        int | None, option(None, "K", "Each column's K strongest partners.", min=1)
    ] = None
    fdr: Annotated[
        float | None, option(None, "Q", "Every pair that this false-discovery rate accepts.")
    ] = None
    max_p: Annotated[float | None, option(None, "P", "Every pair with a p-value up to P.")] = None

    def __post_init__(self) -> None:
        self.above, self.r2 = threshold(self.above, self.r2), None
        given = [name for name, value in vars(self).items() if value is not None]
        flags = [f"--{name.replace('_', '-')}" for name in given]
        if len(flags) > 1:
            raise InputError(f"give only one of {' and '.join(flags)}")
        for flag, level in ("--fdr", self.fdr), ("--max-p", self.max_p):
            if level is not None and not 0 < level < 1:
                raise InputError(f"{flag} must be above 0 and below 1, not {level:g}")

    def search(
        self, data: "Table", streams: bool, **keywords: Any
    ) -> "Generator[Pairs, None, None]":
        """One batch, or several if `streams`."""
        from corrsieve.queries.searching import searches, significant

        if self.fdr or self.max_p:
            keywords |= {"fdr": self.fdr, "max_p": self.max_p}
            if streams:
                yield from significant.iter_significant_pairs(data, **keywords)
            else:
                yield significant.significant_pairs(data, **keywords)
        elif self.above is not None and streams:
            yield from searches.iter_pairs_above(data, self.above, **keywords)
        elif self.above is not None:
            yield searches.pairs_above(data, self.above, **keywords)
        elif self.per_column:
            yield searches.neighbors(data, self.per_column, **keywords)
        else:
            yield searches.top_pairs(data, self.top or _DEFAULT_TOP, **keywords)


def pairs(
    file: File,
    wanted: Wanted,
    measuring: Measuring,
    windows: Windows,
    output: Output,
    reading: Reading,
    resources: Resources,
    cluster: Cluster,
    target: Annotated[
        list[str] | None, option(None, "COL", "Pair only these with the others. Repeatable.")
    ] = None,
    against: Annotated[
        str | None, option(None, "FILE", "Pair with the columns of a file with the same rows.")
    ] = None,
    test: Annotated[
        Test, option(None, None, "P-values allow for each column's tails, or are Student's.")
    ] = Test.TAILS,
    against_loci: AgainstLoci = None,
    sign: SignOption = None,
    min_nonzero: MinNonzero = None,
) -> None:
    """List the most correlated pairs of columns.

    Examples:
        corrsieve pairs data.csv
        corrsieve pairs data.parquet --above 0.9 -o pairs.csv
        corrsieve pairs genes.tsv.gz --transpose --per-column 5 --method spearman
        corrsieve pairs houses.csv --target price --top 10
        corrsieve pairs genes.csv --fdr 0.05 --control batch,age -o pairs.parquet
    """
    output.protect(reading.inputs(file, against, windows.loci, against_loci))
    data, partners, keywords, hint = _tables(file, against, target, reading, measuring)
    data, partners, window = windows.apply_to_both(data, partners, bool(against), against_loci)
    keywords |= window | resources.keywords() | {"against": partners, "test": test.value}
    keywords |= {"sign": measuring.sign(sign), "min_nonzero": min_nonzero}
    with cluster.client() as client:
        found = wanted.search(data, not output.is_table, client=client, **keywords)
        # Closing stops a search whose output has failed or is no longer read.
        with closing(found):
            batches = sorted_if_few(found, memory_budget(resources.max_memory), keywords["sign"])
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
