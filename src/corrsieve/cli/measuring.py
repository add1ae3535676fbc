"""The options that say what r is and which pairs count, declared once for every command."""

from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

from corrsieve.cli.options import option
from corrsieve.errors import InputError
from corrsieve.measures.methods import METHODS, method_named

if TYPE_CHECKING:
    from corrsieve.files import InputFile
    from corrsieve.tables import Table

_PANEL = "Correlation"


class Sign(StrEnum):
    BOTH = "both"
    POSITIVE = "positive"
    NEGATIVE = "negative"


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
    """What r is, on which rows, and for which pairs."""

    weights: Annotated[str | None, option(_PANEL, "COL", "The column that weights the rows.")] = (
        None
    )
    window: Annotated[
        str | None, option(_PANEL, "N", "Only pairs that are at most N columns apart.")
    ] = None

    def apply(self, source: "InputFile", table: "Table") -> "tuple[Table, dict[str, Any]]":
        """The table without the columns that these options use up, and the library's keywords."""
        from corrsieve.tables.storage import read_columns

        keywords = self.keywords() | {"window": _number(self.window)}
        if self.weights is None:
            return table, keywords
        positions = source.whole.find([self.weights])
        column = source.table(also=[self.weights]).select(positions)
        if len(positions) > 1 or not len(column.positions):
            raise InputError(f"--weights must name one column of numbers, not {self.weights!r}")
        return table.without(positions), keywords | {
            "sample_weight": read_columns(column.values)[0]
        }


def _number(text: str | None) -> Any:
    """Text that is no number is left for the library to understand or refuse."""
    for kind in (int, float) if text is not None else ():
        try:
            return kind(str(text))
        except ValueError:
            continue
    return text
