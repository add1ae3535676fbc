"""`corrsieve treelets`."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from corrsieve.cli.measuring import Sign
from corrsieve.cli.options import File, OutputPath, Resources, option
from corrsieve.cli.printing import counted, notice, notice_skipped
from corrsieve.cli.reading import Reading
from corrsieve.errors import InputError

if TYPE_CHECKING:
    from corrsieve.learn.treelets.tree import TreeletTree
    from corrsieve.tables import Table


def treelets(
    file: File,
    output: OutputPath,
    reading: Reading,
    resources: Resources,
    components: Annotated[
        int | None, option(None, "K", "Keep the K coordinates with the most energy.", min=1)
    ] = None,
    levels: Annotated[
        int | None, option(None, "L", "Stop after L merges (the whole tree).", min=0)
    ] = None,
    standardize: Annotated[
        bool, option(None, None, "Scale the columns to unit variance first.", "--standardize")
    ] = False,
    sign: Annotated[Sign, option("Correlation", None, "Merge by |r|, r or -r.")] = Sign.BOTH,
    merges: Annotated[
        Path | None, option("Output", "FILE", "Also write the tree, one row for each level.")
    ] = None,
) -> None:
    """Rewrite a table in a sparse orthonormal basis that follows its correlated columns.

    The output has one row for each observation, also with --transpose.

    Examples:
        corrsieve treelets data.csv -o coordinates.csv
        corrsieve treelets genes.tsv --transpose --components 10 -o top.csv --merges tree.csv
    """
    from corrsieve.files.writers.copying import MATRIX_FORMATS, write_matrix
    from corrsieve.files.writers.output import check_output, replacing
    from corrsieve.files.writers.writing import format_of, write_batches
    from corrsieve.learn.treelets.tree import TreeletTree
    from corrsieve.runtime.threads import Team

    format_of(output, MATRIX_FORMATS)
    check_output(output, reading.inputs(file))
    if merges is not None:
        format_of(merges)
        check_output(merges, reading.inputs(file))
        if merges.resolve() == output.resolve():
            raise InputError("--merges and --output must name different files")
    table = reading.open(file).table()
    notice_skipped((table.skipped, table.names))
    values = _complete_values(table, components, resources)

    tree = TreeletTree.grow(values, levels, sign.value, standardize, **resources.keywords())
    level, positions = tree.choose(components)
    coordinates = tree.transform(values, level, positions, Team(resources.jobs))
    names = tree.names(table.numeric_names(), level, positions)
    with ExitStack() as outputs:
        # The tree takes its name only after the coordinates have, so a failure leaves neither.
        if merges is not None:
            draft = outputs.enter_context(replacing(merges))
            write_batches([_levels(tree, table)], draft, format_of(merges))
        write_matrix(coordinates, names, output, table.row_labels)
    notice(
        f"wrote {counted(len(names), 'coordinate')} of level {level:,}, with "
        f"{tree.energy(level)[positions].sum():.1%} of the energy, to {output}"
    )
    if merges is not None:
        notice(f"wrote {counted(len(tree.merges), 'merge')} to {merges}")


def _complete_values(table: "Table", components: int | None, resources: Resources) -> Any:
    from corrsieve.learn.treelets.tree import checked_components, refuse_gaps, require_output
    from corrsieve.queries.request import Request
    from corrsieve.tables.storage import held

    if not (width := len(table.positions)):
        raise InputError("the table has no numeric column")
    request = Request(table, resources.keywords())
    job = request.job
    loading = table.is_stored * table.n_rows * width * table.values.dtype.itemsize
    require_output(
        job.n_rows, checked_components(components, width) or width, job.budget.total, loading
    )
    values = held(job.measure.recode(request.sources[0], job.team, compiled=True))
    refuse_gaps(values, lambda column: table.name_of(table.positions[column]))
    return values


def _levels(tree: "TreeletTree", table: "Table") -> dict[str, Any]:
    import numpy as np

    from corrsieve.files.writers.writing import Named

    merges = tree.merges
    return {
        "level": np.arange(1, len(merges) + 1),
        "stays": Named(table.positions[merges["stays"]], table.names),
        "retires": Named(table.positions[merges["retires"]], table.names),
        "r": merges["r"],
        "angle": merges["angle"],
    }
