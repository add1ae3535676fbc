"""`corrsieve redundancy --vif`."""

from typing import TYPE_CHECKING, Any

from corrsieve.cli.options import Output
from corrsieve.cli.printing import notice, notice_skipped

if TYPE_CHECKING:
    from corrsieve.tables import Table

_SHOWN, _DEPENDENCIES_SHOWN = 50, 10


def show_vifs(table: "Table", options: dict[str, Any], top: int | None, output: Output) -> None:
    """Each column's VIF. One that is a combination of others has its equation beside it."""
    from corrsieve.files.writers.writing import Named
    from corrsieve.queries.collinear.dependence import collinearity

    found = collinearity(table, **options)
    notice_skipped((found.skipped, found.names))
    abridged = top is None and output.is_table and output.output is None
    shown = found.ranking()[: _SHOWN if abridged else top]
    columns = {"column": Named(shown, found.names), **found.columns(shown)}
    if not output.is_table:
        equations: dict[int, list[str]] = {}
        for dependency in found.dependencies:
            equations.setdefault(dependency.column, []).append(str(dependency))
        columns["dependency"] = ["; ".join(equations.get(at, ())) for at in shown.tolist()]
    output.write([columns], "column")
    if abridged and len(shown) < found.n_scored:
        notice(f"these are the {len(shown)} highest: see more with --top, or all with -o")
    for dependency in found.dependencies[:_DEPENDENCIES_SHOWN]:
        notice(repr(dependency))
    if (more := len(found.dependencies) - _DEPENDENCIES_SHOWN) > 0:
        notice(f"and {more:,} more dependencies, which a file or a pipe gets in full")
    notice(found.summary())
