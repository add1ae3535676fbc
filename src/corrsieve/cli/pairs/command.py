"""`corrsieve pairs`."""

import sys
from contextlib import closing
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any

from corrsieve.cli.measuring import Measuring, MinNonzero, SignOption, described
from corrsieve.cli.options import Cluster, DeviceOption, File, Output, Resources, option
from corrsieve.cli.pairs.batches import show_pairs, sorted_if_few
from corrsieve.cli.pairs.remarks import lone_observation, what_was_paired
from corrsieve.cli.pairs.wanted import Wanted
from corrsieve.cli.printing import notice
from corrsieve.cli.reading import Reading, listed, turning_hint
from corrsieve.cli.windows import AgainstLoci, Windows
from corrsieve.errors import InputError
from corrsieve.runtime.memory import memory_budget

if TYPE_CHECKING:
    from corrsieve.tables import Table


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
    against_loci: AgainstLoci = None,
    sign: SignOption = None,
    min_nonzero: MinNonzero = None,
    device: DeviceOption = None,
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
    data, partners, keywords, hint = _tables(file, against, target, reading, measuring, wanted)
    data, partners, window = windows.apply_to_both(data, partners, bool(against), against_loci)
    keywords |= window | resources.keywords() | {"against": partners, "min_nonzero": min_nonzero}
    with cluster.client() as client:
        keywords |= {"client": client, "device": device, "sign": sign and sign.value}
        if wanted.between is not None:
            found = wanted.differences(data, **keywords)
            show_pairs([found], output)
            remark = "r_first is that of {!r}, and r_second that of {!r}".format(*found.labels)
        else:
            # Closing stops a search whose output has failed or is no longer read.
            with closing(wanted.search(data, not output.is_table, **keywords)) as every:
                budget = memory_budget(resources.max_memory)
                batches = sorted_if_few(every, budget, measuring.sign(sign))
                first = next(batches)
                remark = lone_observation(first, data, partners) or ""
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
    file: str,
    against: str | None,
    target: list[str] | None,
    reading: Reading,
    measuring: Measuring,
    wanted: Wanted,
) -> "tuple[Table, Table | None, dict[str, Any], str]":
    """The two sides, the keywords for r, and a hint if the file seems to need --transpose."""
    from corrsieve.queries.categories import with_categories

    source, other = (
        reading.open_both(file, against) if against else (reading.read(reading.source(file)), None)
    )
    names, hint = listed(target, source), turning_hint(source)
    data, keywords = measuring.apply(source, source.table(also=names))
    if wanted.between is not None:
        labels = [wanted.between], wanted.between_file
        data, keywords["between"] = described("between", *labels, source, data)
    partners = with_categories(other, other.table(), measuring.method) if other else None
    if not names:
        return data, partners, keywords, hint
    positions = data.find(names)
    targets = data.select(positions)
    if not len(targets.positions):
        position, reason = next(iter(targets.skipped.items()), (positions[0], "empty"))
        raise InputError(f"the target {data.name_of(position)!r} cannot be used: {reason}")
    return targets, partners or data.without(positions), keywords, hint
