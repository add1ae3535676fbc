"""`corrsieve report`."""

from pathlib import Path
from typing import Annotated

from corrsieve.cli.measuring import Method, MinNonzero
from corrsieve.cli.options import (
    Cluster,
    File,
    Resources,
    option,
)
from corrsieve.cli.printing import notice
from corrsieve.cli.reading import Reading, listed


def report(
    file: File,
    method: Method,
    reading: Reading,
    resources: Resources,
    cluster: Cluster,
    output: Annotated[
        list[Path],
        option("Output", "FILE", "The .html page or .json summary. Repeatable.", "-o", "--output"),
    ],
    target: Annotated[
        list[str] | None, option(None, "COL", "Add this column's best features. Repeatable.")
    ] = None,
    top: Annotated[int, option(None, "K", "How many pairs to list.", min=1)] = 200,
    title: Annotated[str | None, option(None, "TEXT", "The heading (the file's name).")] = None,
    min_nonzero: MinNonzero = None,
) -> None:
    """Show a table's redundancy in one page.

    It gives the effective columns, the strongest pairs, the groups, the most redundant columns and
    what dropping would do. The page is one file, and needs no network.

    Examples:
        corrsieve report data.csv -o report.html
        corrsieve report houses.csv --target price -o report.html -o summary.json
        corrsieve report genes.tsv.gz --transpose --method spearman -o report.html
    """
    from corrsieve import reporting
    from corrsieve.files.writers.output import check_output
    from corrsieve.reporting.result import format_of

    for path in output:
        check_output(path, reading.inputs(file))
        format_of(path)
    source = reading.open(file)
    options = resources.keywords() | method.keywords() | {"min_nonzero": min_nonzero}
    options |= {"target": listed(target, source), "k": top}
    with cluster.client() as client:
        made = reporting.report(source, title=title, client=client, **options)
    for path in output:
        made.save(path)
    notice(made.headline())
    notice(f"wrote {' and '.join(map(str, output))}")
