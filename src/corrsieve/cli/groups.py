"""`corrsieve groups`."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from corrsieve.cli.measuring import Measuring, SignOption
from corrsieve.cli.options import Cluster, DeviceOption, File, Output, Resources, option
from corrsieve.cli.printing import notice, notice_skipped
from corrsieve.cli.reading import Reading
from corrsieve.cli.windows import R2, Windows, threshold

if TYPE_CHECKING:
    from corrsieve.queries.grouping.result import Groups

_SHOWN = 50
_THRESHOLD = 0.7


class Linkage(StrEnum):
    AVERAGE = "average"
    SINGLE = "single"
    COMPLETE = "complete"


def groups(
    file: File,
    measuring: Measuring,
    windows: Windows,
    output: Output,
    reading: Reading,
    resources: Resources,
    cluster: Cluster,
    above: Annotated[
        float | None, option(None, "R", f"Groups merge while they reach R ({_THRESHOLD}).")
    ] = None,
    r2: R2 = None,
    linkage: Annotated[
        Linkage, option(None, None, "Go by the mean, the highest or the lowest |r| of two groups.")
    ] = Linkage.AVERAGE,
    sign: SignOption = None,
    device: DeviceOption = None,
) -> None:
    """Cluster the columns into groups of correlated ones.

    A terminal gets a line for each group of two or more. A file or a pipe gets a line for each
    column, with its group and that group's representative.

    Examples:
        corrsieve groups data.csv --above 0.7
        corrsieve groups genes.npy --above 0.9 --linkage complete -o groups.parquet
    """
    above = threshold(_THRESHOLD if above is None and r2 is None else above, r2)
    output.protect(reading.inputs(file, windows.loci))
    source = reading.open(file)
    table, options = measuring.apply(source, source.table())
    table, window = windows.apply(table)

    from corrsieve.files.writers.writing import Named
    from corrsieve.queries.grouping import clustering

    options |= (
        window | resources.keywords() | {"sign": measuring.sign(sign), "linkage": linkage.value}
    )
    options |= {"threshold": above}
    with cluster.client() as client:
        found = clustering.groups(table, client=client, device=device, **options)
    notice_skipped((found.skipped, found.names), could_mix=True)
    if output.is_table and output.output is None and output.format is None:
        _show_largest(found, output)
    else:
        output.write([found.columns(lambda positions: Named(positions, found.names))], "column")
    notice(found.summary())


def _show_largest(found: "Groups", output: Output) -> None:
    import numpy as np

    from corrsieve.files.writers.writing import Named

    shared = np.flatnonzero(found.sizes > 1)
    if len(shown := shared[:_SHOWN]):
        columns = {
            "group": shown,
            "size": found.sizes[shown],
            "effective_columns": found.effective_columns[shown],
            "representative": Named(found.representatives[shown], found.names),
            "others": [*map(found.others, shown)],
        }
        output.write([columns])
    if len(shown) < len(shared):
        notice(f"these are the {len(shown)} largest groups: -o FILE, or a pipe, lists every column")
