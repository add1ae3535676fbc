"""The options that say how far apart the columns of a pair may be."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from corrsieve.cli.options import option
from corrsieve.cli.printing import notice
from corrsieve.errors import InputError

if TYPE_CHECKING:
    from corrsieve.tables import Table

_PANEL = "Window"

R2 = Annotated[float | None, option(None, "T", "The same as --above √T.")]
AgainstLoci = Annotated[Path | None, option(_PANEL, "FILE", "As --loci, for --against.")]


@dataclass
class Windows:
    """Which pairs count."""

    window: Annotated[
        str | None,
        option(_PANEL, "SIZE", "At most so far apart: 50 (columns), 250kb, 1Mb, chromosome, all."),
    ] = None
    loci: Annotated[
        Path | None, option(_PANEL, "FILE", "Lines of a column's name, chromosome and position.")
    ] = None

    def apply(self, table: "Table", local: bool = True) -> "tuple[Table, dict[str, Any]]":
        """The table with its loci, and the library's keywords. All but searches are `local`."""
        from corrsieve.queries.windows import DEFAULT_WINDOW, default_notice

        table, given = _placed(table, self.loci), self.window
        if local and (said := default_notice(table, given)):
            notice(f"{said}: --window changes that")
            given = DEFAULT_WINDOW
        return table, {"window": int(given) if given and given.isdecimal() else given}

    def apply_to_both(
        self, data: "Table", partners: "Table | None", is_apart: bool, against_loci: Path | None
    ) -> "tuple[Table, Table | None, dict[str, Any]]":
        """As `apply`, for a search. Partners that are not from a file `is_apart` share the loci."""
        if against_loci is not None and not is_apart:
            raise InputError("--against-loci needs --against")
        data, keywords = self.apply(data, local=False)
        if partners is not None:
            partners = (
                _placed(partners, against_loci) if is_apart else replace(partners, loci=data.loci)
            )
        return data, partners, keywords


def _placed(table: "Table", loci: Path | None) -> "Table":
    if loci is None:
        return table
    from corrsieve.files.genotypes.annotation import read_loci

    return replace(table, loci=read_loci(loci, table))


def threshold(above: float | None, r2: float | None) -> float | None:
    """What --above or --r2 asks of r."""
    if r2 is None:
        return above
    if above is not None:
        raise InputError("give only one of --above and --r2")
    if not 0 <= r2 <= 1:
        raise InputError(f"--r2 must be a number from 0 to 1, not {r2:g}")
    return r2**0.5
