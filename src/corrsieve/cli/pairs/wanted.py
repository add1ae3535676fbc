"""The options that say which pairs are listed, and the search that each asks for."""

from collections.abc import Generator
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

from corrsieve.cli.options import option
from corrsieve.cli.windows import R2, threshold
from corrsieve.errors import InputError

if TYPE_CHECKING:
    from corrsieve.queries.differential.result import DifferentialPairs
    from corrsieve.queries.searching.pairs import Pairs
    from corrsieve.tables import Table

_DEFAULT_TOP = 20
_LIMITS = ("--above", "--r2", "--per-column", "--fdr", "--max-p")
_RIVALS = ("--top", *_LIMITS), ("--between", "--test"), ("--between", *_LIMITS)


class Test(StrEnum):
    TAILS = "tails"
    T = "t"


class By(StrEnum):
    Z = "z"
    DIFFERENCE = "difference"


@dataclass
class Wanted:
    """Which pairs are listed."""

    top: Annotated[
        int | None, option(None, "K", f"The K strongest pairs (by default {_DEFAULT_TOP}).", min=1)
    ] = None
    above: Annotated[float | None, option(None, "R", "Every pair at R or stronger.")] = None
    r2: R2 = None
    per_column: Annotated[
        int | None, option(None, "K", "Each column's K strongest partners.", min=1)
    ] = None
    fdr: Annotated[
        float | None, option(None, "Q", "Every pair that this false-discovery rate accepts.")
    ] = None
    max_p: Annotated[float | None, option(None, "P", "Every pair with a p-value up to P.")] = None
    between: Annotated[
        str | None, option(None, "COL", "The top pairs whose r differs between COL's two groups.")
    ] = None
    between_file: Annotated[
        str | None, option(None, "FILE", "Take --between's column from this file of the same rows.")
    ] = None
    by: Annotated[By | None, option(None, None, "What ranks the pairs of --between (z).")] = None
    test: Annotated[
        Test | None, option(None, None, "Allow for the columns' tails in p-values, or not (tails).")
    ] = None

    def __post_init__(self) -> None:
        given = [f"--{name.replace('_', '-')}" for name, v in vars(self).items() if v is not None]
        for rivals in _RIVALS:
            if len(flags := [flag for flag in given if flag in rivals]) > 1:
                raise InputError(f"give only one of {' and '.join(flags)}")
        self.above = threshold(self.above, self.r2)
        for flag in ("--by", "--between-file") if self.between is None else ():
            if flag in given:
                raise InputError(f"{flag} goes with --between")
        for flag, level in ("--fdr", self.fdr), ("--max-p", self.max_p):
            if level is not None and not 0 < level < 1:
                raise InputError(f"{flag} must be above 0 and below 1, not {level:g}")

    def search(
        self, data: "Table", streams: bool, **keywords: Any
    ) -> "Generator[Pairs, None, None]":
        """One batch, or several if `streams`."""
        from corrsieve.queries.searching import searches, significant

        keywords |= {"test": self.test.value} if self.test else {}
        if self.fdr or self.max_p:
            keywords |= {"fdr": self.fdr, "max_p": self.max_p}
            if streams:
                yield from significant.iter_significant_pairs(data, **keywords)
            else:
                yield significant.significant_pairs(data, **keywords)
        elif self.above is not None and streams:
            yield from searches.iter_pairs_above(data, self.above, **keywords)
        elif self.above is not None:
            yield searches.pairs_above(data, self.above, **keywords)
        elif self.per_column:
            yield searches.neighbors(data, self.per_column, **keywords)
        else:
            yield searches.top_pairs(data, self.top or _DEFAULT_TOP, **keywords)

    def differences(self, data: "Table", **keywords: Any) -> "DifferentialPairs":
        from corrsieve.queries.differential.search import differential_pairs

        k, by = self.top or _DEFAULT_TOP, (self.by or By.Z).value
        return differential_pairs(data, k=k, by=by, **keywords)
