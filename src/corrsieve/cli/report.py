"""`corrsieve report`."""

from pathlib import Path
from typing import Annotated

from corrsieve.cli.measuring import Measuring, MinNonzero
from corrsieve.cli.options import (
    Cluster,
    File,
    Resources,
    option,
)
from corrsieve.cli.printing import notice
from corrsieve.cli.reading import Reading, listed
from corrsieve.cli.windows import Windows


def report(
    file: File,
    measuring: Measuring,
    windows: Windows,
    reading: Reading,
    resources: Resources,
    cluster: Cluster,
    outputs: Annotated[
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

    It gives the strongest pairs, the groups, exact sums, the columns that dropping would remove,
    and how much of it all is chance. The page is one file, and needs no network.

    Examples:
        corrsieve report data.csv -o report.html
        corrsieve report houses.csv --target price -o report.html -o summary.json
        corrsieve report genes.tsv.gz --transpose --method spearman -o report.html
        corrsieve report samples.csv --control batch,age -o report.html
    """
    from corrsieve.files.writers.output import check_output
    from corrsieve.reporting.result import format_of, report_of
    from corrsieve.reporting.survey import Survey
    from corrsieve.reporting.wording import chance_note, chance_share

    for path in outputs:
        check_output(path, reading.inputs(file, windows.loci, measuring.control_file))
        format_of(path)
    source = reading.open(file)
    targets = listed(target, source)
    table, options = measuring.apply(source, source.table(also=targets))
    table, window = windows.apply(table)
    options |= window | resources.keywords() | {"min_nonzero": min_nonzero}
    flags = {
        "control": [each.name for each in options["control"]] if measuring.control else None,
        "control_labels": listed(measuring.control_labels, source),
        "control_file": measuring.control_file,
        "weights": measuring.weights,
        "loci": windows.loci,
    }
    with cluster.client() as client:
        survey = Survey(source, table, flags, target=targets, k=top, client=client, **options)
        made = report_of(survey, title)
    for path in outputs:
        made.save(path)
    notice(made.headline())
    notice(chance_note(chance_share(made.summary.overview, made.summary.pairs.searched)))
    notice(f"wrote {' and '.join(map(str, outputs))}")
