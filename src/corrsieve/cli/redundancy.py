"""`corrsieve redundancy`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from corrsieve.cli.collinear import show_vifs
from corrsieve.cli.measuring import Measuring
from corrsieve.cli.options import (
    Cluster,
    File,
    Output,
    Resources,
    option,
)
from corrsieve.cli.printing import counted, notice, notice_skipped
from corrsieve.cli.reading import Reading, listed
from corrsieve.cli.windows import Windows
from corrsieve.errors import InputError

if TYPE_CHECKING:
    from corrsieve.files import InputFile
    from corrsieve.queries.redundancy import Redundancy
    from corrsieve.tables import Table

_SHOWN = 50


@dataclass
class ScoreOutput(Output):
    """A name that ends in .ldscore, under any compression, asks for the files that LDSC reads."""

    def __post_init__(self) -> None:
        from corrsieve.files.opening import extension_of

        self.is_ldsc = self.output is not None and extension_of(self.output) == ".ldscore"
        if not self.is_ldsc:
            super().__post_init__()
        elif self.format is not None:
            raise InputError(f"--format does not fit the name {self.output}")


def redundancy(
    file: File,
    measuring: Measuring,
    windows: Windows,
    output: ScoreOutput,
    reading: Reading,
    resources: Resources,
    cluster: Cluster,
    group: Annotated[
        list[str] | None,
        option(None, "NAME=COLS", "Score these columns among themselves. Repeatable."),
    ] = None,
    adjusted: Annotated[
        bool, option(None, None, "Take off what chance alone adds to C².", "--adjusted")
    ] = False,
    vif: Annotated[
        bool, option(None, None, "Give VIFs in place of C², and name exact sums.", "--vif")
    ] = False,
    top: Annotated[int | None, option(None, "K", "Only the K most redundant.", min=1)] = None,
) -> None:
    """Score how much each column repeats the others.

    A column's C² is the sum of its r² with all columns, itself included. With --group, each
    group gets the number of independent columns that it is worth.

    Examples:
        corrsieve redundancy data.csv
        corrsieve redundancy data.csv --vif
        corrsieve redundancy genes.npy --adjusted -o scores.parquet
        corrsieve redundancy credit.csv --group 'bills=BILL_AMT*' --group 'paid=PAY_AMT*'
        corrsieve redundancy panel.bed --adjusted --gaps mean -o panel.l2.ldscore.gz
    """
    if group and top:
        raise InputError("give only one of --group and --top")
    if vif and (group or adjusted or windows.loci):
        raise InputError("--vif does not go with --group, --adjusted or --loci")
    output.protect(reading.inputs(file, windows.loci))
    source = reading.open(file)

    from corrsieve.queries.scores import score_groups

    groups = _groups(group, source) if group else {None: None}
    table, options = measuring.apply(source, source.table())
    table, window = windows.apply(table, local=not vif)
    options |= window | resources.keywords()
    if output.is_ldsc and (group or top or not adjusted or table.loci is None):
        raise InputError("LD scores need --adjusted and loci, and take no --group or --top")
    with cluster.client() as client:
        if vif:
            show_vifs(table, options | {"client": client}, top, output)
            return
        found = score_groups(table, groups, client=client, adjusted=adjusted, **options)
    notice_skipped(
        (
            {at: why for each in found.values() for at, why in each.skipped.items()},
            source.whole.names,
        ),
        could_mix=True,
    )
    if output.is_ldsc:
        _write_ld_scores(table, found[None], output)
    elif group:
        _show_groups(found, output)
    else:
        _show_columns(found[None], top, output)


def _groups(values: list[str], source: "InputFile") -> dict[Any, Any]:
    """A value without a name is its own name. Values with the same name are one group."""
    groups: dict[str, list[str]] = {}
    for value in values:
        name, columns = value, value
        if "=" in value and not source.whole.has(value):
            name, columns = value.split("=", 1)
        if not name or not columns:
            raise InputError(f"--group takes NAME=COLUMNS, such as bills=BILL_*, not {value!r}")
        groups.setdefault(name, []).extend(listed([columns], source))
    return groups


def _write_ld_scores(table: "Table", scores: "Redundancy", output: Output) -> None:
    from corrsieve.files.writers.variants import write_ld_scores

    assert output.output is not None
    write_ld_scores(table, scores.c2, output.output)
    notice(f"wrote {counted(scores.n_scored, 'LD score')} to {output.output}")


def _show_columns(scores: "Redundancy", top: int | None, output: Output) -> None:
    from corrsieve.files.writers.writing import Named

    abridged = top is None and output.is_table and output.output is None
    shown = scores.ranking()[: _SHOWN if abridged else top]
    output.write([{"column": Named(shown, scores.names), **scores.columns(shown)}], "column")
    if abridged and len(shown) < scores.n_scored:
        notice(f"these are the {len(shown)} most redundant: see more with --top, or all with -o")
    notice(scores.summary())


def _show_groups(found: "dict[str, Redundancy]", output: Output) -> None:
    import numpy as np

    from corrsieve.files.writers.writing import Named

    def means(field: str) -> np.ndarray:
        return np.array(
            [np.nanmean(getattr(s, field)) if s.n_scored else np.nan for s in found.values()]
        )

    columns = {
        "group": Named(np.arange(len(found)), list(found)),
        "columns": np.array([scores.n_scored for scores in found.values()]),
        "mean_c2": means("c2"),
        "noise_floor": means("noise_floor"),
        "effective_columns": np.array([scores.effective_columns for scores in found.values()]),
    }
    output.write([columns], "group")
    for caveat in {scores.caveat for scores in found.values()} - {None}:
        notice(str(caveat))
