"""`corrsieve pairs --between`."""

from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

from corrsieve.cli.measuring import described
from corrsieve.cli.options import Output, option
from corrsieve.cli.printing import notice, notice_skipped
from corrsieve.errors import InputError

if TYPE_CHECKING:
    from corrsieve.files import InputFile
    from corrsieve.tables import Table

_PANEL = "Two groups of rows"


class By(StrEnum):
    Z = "z"
    DIFFERENCE = "difference"


@dataclass
class Between:
    """The groups of rows whose correlations are compared."""

    between: Annotated[
        str | None, option(_PANEL, "COL", "List the pairs that differ most between its two labels.")
    ] = None
    between_file: Annotated[
        str | None, option(_PANEL, "FILE", "Take that column from a file with the same rows.")
    ] = None
    by: Annotated[By | None, option(_PANEL, None, "Rank by Fisher's z (the default), or by r.")] = (
        None
    )

    def __post_init__(self) -> None:
        self.is_given = self.between is not None or self.between_file is not None
        if self.by is not None and not self.is_given:
            raise InputError("--by ranks the differences of --between: give that too")

    def refuse(self, **others: Any) -> None:
        """These options have no meaning for differences."""
        for name, value in others.items():
            if self.is_given and value is not None:
                raise InputError(f"--{name.replace('_', '-')} does not go with --between")

    def apply(self, source: "InputFile", table: "Table") -> "tuple[Table, dict[str, Any]]":
        """The table without the column of labels, and the library's keywords."""
        if not self.is_given:
            return table, {}
        names = None if self.between is None else [self.between]
        table, labels = described("between", names, self.between_file, source, table)
        return table, {"between": labels, "by": (self.by or By.Z).value}


def show_differences(data: "Table", k: int, output: Output, **keywords: Any) -> None:
    from corrsieve.files.writers.writing import Named
    from corrsieve.queries.differential.search import differential_pairs

    found = differential_pairs(data, k=k, **keywords)
    notice_skipped((found.skipped, found.left_names), (found.skipped_against, found.right_names))
    if not output.write([found.columns(lambda names, positions: Named(positions, names))], "pair"):
        notice("found no such pair")
    notice("the first group is {!r} and the second is {!r}".format(*found.labels))
