"""The options that say what r is and which pairs count, declared once for every command."""

from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import click

from corrsieve.cli.options import option
from corrsieve.cli.reading import listed
from corrsieve.errors import InputError
from corrsieve.measures.methods import METHODS, method_named

if TYPE_CHECKING:
    from corrsieve.files import InputFile
    from corrsieve.queries.covariates import Variables
    from corrsieve.tables import Table

_PANEL = "Correlation"


class Sign(StrEnum):
    BOTH = "both"
    POSITIVE = "positive"
    NEGATIVE = "negative"


class Gaps(StrEnum):
    PAIRWISE = "pairwise"
    MEAN = "mean"


SignOption = Annotated[
    Sign | None, option(_PANEL, None, "Rank by |r|, r or -r (both, but positive for cosine).")
]
MinNonzero = Annotated[
    int | None,
    option(_PANEL, "N", "Values that must differ from a column's commonest (3 from 100 rows up)."),
]


@dataclass
class Method:
    """What r is."""

    method: Annotated[str, option(_PANEL, f"[{'|'.join(METHODS)}]", "How to measure.")] = "pearson"
    min_overlap: Annotated[
        str | None, option(_PANEL, "N", "Rows that a pair must share, or a share such as 0.5.")
    ] = None

    def __post_init__(self) -> None:
        self.method = self.method.lower()
        if self.method not in METHODS:
            raise InputError(f"--method must be one of {', '.join(METHODS)}, not {self.method!r}")

    def keywords(self) -> dict[str, Any]:
        return {"method": self.method, "min_overlap": _number(self.min_overlap)}

    def sign(self, given: Sign | None) -> str:
        return method_named(self.method).default_sign if given is None else given.value


@dataclass
class Measuring(Method):
    """What r is, and on which rows."""

    control: Annotated[
        list[str] | None, option(_PANEL, "COL", "Take out what these explain, as a,b. Repeatable.")
    ] = None
    control_labels: Annotated[
        list[str] | None,
        option(_PANEL, "COL", "As --control, where numbers are labels, such as batches 1 to 5."),
    ] = None
    control_file: Annotated[
        str | None, option(_PANEL, "FILE", "Covariates for the same rows: all, or --control's.")
    ] = None
    weights: Annotated[str | None, option(_PANEL, "COL", "The column that weights the rows.")] = (
        None
    )
    gaps: Annotated[
        Gaps, option(_PANEL, None, "Use the rows that a pair shares, or fill gaps with means.")
    ] = Gaps.PAIRWISE

    def apply(self, source: "InputFile", table: "Table") -> "tuple[Table, dict[str, Any]]":
        """The table without the columns that these options use up, and the library's keywords."""
        from corrsieve.queries.categories import with_categories
        from corrsieve.tables.storage import read_columns

        keywords = self.keywords() | {"gaps": self.gaps.value}
        if self.control or self.control_labels or self.control_file:
            table, keywords["control"] = self._covariates(source, table)
        table = with_categories(source, table, self.method)
        if self.weights is None:
            return table, keywords
        positions = source.whole.find([self.weights])
        column = source.table(also=[self.weights]).select(positions)
        if len(positions) > 1 or not len(column.positions):
            raise InputError(f"--weights must name one column of numbers, not {self.weights!r}")
        return table.without(positions), keywords | {
            "sample_weight": read_columns(column.values)[0]
        }

    def _covariates(self, source: "InputFile", table: "Table") -> "tuple[Table, Variables]":
        from corrsieve.queries.covariates import Variables

        path, labels, others = self.control_file, Variables(), Variables()
        if self.control_labels:
            table, labels = described("control", self.control_labels, path, source, table)
        if self.control or not labels:
            table, others = described("control", self.control, path, source, table)
        named = {each.name for each in labels}
        rest = (each for each in others if each.name not in named)
        return table, Variables([*(each.as_labels() for each in labels), *rest])


def described(
    what: str, names: list[str] | None, path: str | None, source: "InputFile", table: "Table"
) -> "tuple[Table, Variables]":
    """The columns that describe the rows, from `source` or another file, and the table's rest."""
    from corrsieve.files import InputFile
    from corrsieve.queries.covariates import named_variables, read_variables

    if path is None:
        return named_variables(what, listed(names, source), source, table)
    _protect(path)
    file = InputFile(path)
    by_id = source.is_genotypes and file.whole.row_labels is not None
    if source.picked is not None and not by_id and file.whole.n_rows == source.unpicked.n_rows:
        file = InputFile(path)
        file.picked = source.picked
    file.options.columns = listed(names, file)
    return read_variables(what, file, source, table)


def _protect(file: str) -> None:
    """Refuse an output that would replace `file`."""
    from corrsieve.files.writers.output import check_output

    context = click.get_current_context(silent=True)
    if context and context.params.get("output") is not None:
        check_output(context.params["output"], [file])


def _number(text: str | None) -> Any:
    """Text that is no number is left for the library to understand or refuse."""
    for kind in (int, float) if text is not None else ():
        try:
            return kind(str(text))
        except ValueError:
            continue
    return text
