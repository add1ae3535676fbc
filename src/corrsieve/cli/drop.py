"""`corrsieve drop`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from corrsieve.cli.measuring import Measuring, SignOption
from corrsieve.cli.options import (
    Cluster,
    DeviceOption,
    File,
    Format,
    Output,
    Resources,
    option,
)
from corrsieve.cli.printing import counted, notice
from corrsieve.cli.reading import Reading, listed
from corrsieve.cli.windows import R2, Windows, threshold
from corrsieve.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from corrsieve.files import InputFile
    from corrsieve.queries.selecting.selection import Selection
    from corrsieve.tables import Table

_STANDARD_OUTPUT = ("-", "/dev/stdout", "/dev/fd/1")
_SHOWN = 50
_THRESHOLD = 0.9


class Prefer(StrEnum):
    AUTO = "auto"
    MOST_REDUNDANT = "most-redundant"
    LEAST_REDUNDANT = "least-redundant"
    TARGET = "target"
    FEWEST_GAPS = "fewest-gaps"
    FIRST = "first"
    COMMON = "common"


def drop(
    file: File,
    measuring: Measuring,
    windows: Windows,
    reading: Reading,
    resources: Resources,
    cluster: Cluster,
    above: Annotated[
        float | None, option(None, "R", f"No two columns stay at R or stronger ({_THRESHOLD}).")
    ] = None,
    r2: R2 = None,
    max_vif: Annotated[
        float | None, option(None, "V", "Go by VIFs, not pairs: none stays above V.")
    ] = None,
    target: Annotated[
        list[str] | None, option(None, "COL", "Always kept, and displaces no column. Repeatable.")
    ] = None,
    keep: Annotated[
        list[str] | None, option(None, "COL", "Always kept, in place of its partners. Repeatable.")
    ] = None,
    prefer: Annotated[
        Prefer, option(None, None, "Who is kept first. auto goes by gaps, the target, and then C².")
    ] = Prefer.AUTO,
    priority: Annotated[
        Path | None, option(None, "FILE", "Names with p-values. The lowest is kept first.")
    ] = None,
    output: Annotated[
        Path | None, option("Output", "FILE", "Write the kept columns here.", "-o", "--output")
    ] = None,
    format: Annotated[
        Format | None, option("Output", None, "Of the list of dropped columns.")
    ] = None,
    sign: SignOption = None,
    device: DeviceOption = None,
) -> None:
    """Drop columns until no two are correlated at R or more.

    Lists each dropped column with the kept partner that stands for it. Kept columns, text columns
    and columns left out by --columns or --exclude are written unchanged.

    Examples:
        corrsieve drop data.csv --above 0.9 -o fewer.csv
        corrsieve drop data.csv --max-vif 10 -o fewer.csv
        corrsieve drop houses.parquet --above 0.8 --target price -o fewer.parquet > dropped.csv
        corrsieve drop data.csv --keep age,income --prefer fewest-gaps
        corrsieve drop panel.bed --r2 0.2 --window 500kb -o pruned.bed
    """
    from corrsieve.files.writers.output import check_output

    above, inputs = threshold(above, r2), reading.inputs(file, windows.loci, priority)
    if max_vif is not None and (above is not None or sign is not None):
        raise InputError(f"--max-vif does not go with {'--sign' if sign else '--above or --r2'}")
    if max_vif is not None and windows.loci is not None:
        raise InputError("--max-vif does not go with --loci")
    if max_vif is not None and device not in (None, "cpu"):
        raise InputError("--max-vif runs only on the CPU: leave out --device")
    if priority is not None and prefer is not Prefer.AUTO:
        raise InputError("give only one of --prefer and --priority")
    if prefer is Prefer.TARGET and not target:
        raise InputError("--prefer target needs --target")
    if output is not None:
        check_output(output, inputs)
    source = reading.open(file)
    copy = None if output is None else _copy(source, output, inputs)
    targets, forced = source.whole.find(listed(target, source)), listed(keep, source)
    table, options = measuring.apply(source, source.table(also=forced).without(targets))
    table, window = windows.apply(table, local=max_vif is None)
    y = None
    if target and priority is None and prefer in (Prefer.AUTO, Prefer.TARGET):
        try:
            y = _target_values(source, targets)
        except InputError as error:
            if prefer is Prefer.TARGET:
                raise
            notice(f"{error}; gaps and C² alone decide which columns stay")

    from corrsieve.queries.collinear.pruning import drop_collinear
    from corrsieve.queries.selecting.dropping import drop_correlated
    from corrsieve.tables.table import NOT_NUMERIC

    texts = [*table.skipped.values()].count(NOT_NUMERIC)
    options |= resources.keywords() | {"keep": forced}
    options |= window | {"prefer": prefer.name.lower(), "y": y}
    if priority is not None:
        options["prefer"] = _priorities(priority, table)
    with cluster.client() as client:
        if max_vif is None:
            options |= {
                "sign": measuring.sign(sign),
                "threshold": _THRESHOLD if above is None else above,
            }
            selection = drop_correlated(table, client=client, device=device, **options)
        else:
            selection = drop_collinear(table, max_vif, client=client, **options)
    if copy is not None:
        copy.write(selection.kept)
        for note in copy.notes:
            notice(note)
    del source, table, copy  # Millions of variants leave little room to write the list.
    if str(output) not in _STANDARD_OUTPUT:
        _show(selection, Output(None, format), abridged=format is None)
    if max_vif is None and texts:
        notice(f"kept {counted(texts, 'text column')} unseen: --method mixed compares those too")
    notice(selection.summary())
    if output is None:
        notice("wrote nothing: -o FILE writes the kept columns")
    else:
        notice(f"wrote {counted(len(selection.kept), 'column')} to {output}")


def _copy(source: "InputFile", output: Path, inputs: list[Any]) -> Any:
    from corrsieve.files.writers.variants import VariantCopy, is_for_plink

    if is_for_plink(source, output):
        return VariantCopy(source, output, inputs)
    from corrsieve.files.writers.copying import Copy

    return Copy(source, output)


def _priorities(path: Path, table: "Table") -> "np.ndarray":
    import numpy as np

    from corrsieve.files.genotypes.annotation import read_p_values

    p_values = read_p_values(path, table)
    if lacking := int(np.isnan(p_values[table.positions]).sum()):
        notice(f"{path} has no p-value for {counted(lacking, 'column')}, whose turns come last")
    return -p_values


def _target_values(source: "InputFile", positions: "np.ndarray") -> Any:
    """The targets as numbers. A text column is read as class labels."""
    from corrsieve.files.writers.copying import text_column
    from corrsieve.queries.selecting.targets import target_table
    from corrsieve.tables.storage import held

    table = source.whole.select(positions).load()
    if not table.skipped:
        return target_table(table, table.n_rows)
    columns: dict[int, Any] = dict(zip(table.positions, held(table.values).T, strict=True))
    for position, reason in table.skipped.items():
        if (labels := text_column(source, position)) is None:
            raise InputError(f"the target {table.name_of(position)!r} cannot be used: {reason}")
        columns[position] = labels
    return target_table(columns, table.n_rows)


def _show(selection: "Selection", output: Output, abridged: bool) -> None:
    from corrsieve.files.writers.writing import Named

    shown, names = slice(_SHOWN if abridged and output.is_table else None), selection.names
    dropped, partners = selection.dropped[shown], selection.partner[shown]
    if output.is_table and not len(dropped):
        return
    codes, reasons = selection.coded_reasons()
    columns = {
        "column": Named(dropped, names),
        "reason": Named(codes[shown], reasons),
        "partner": Named(partners, names),
        "r": selection.r[shown],
    }
    if hasattr(selection, "vif"):
        columns["vif"] = selection.vif[dropped]
    output.write([columns])
    if len(dropped) < len(selection.dropped):
        notice(f"these are the first {len(dropped)}: --format table, or a pipe, lists them all")
