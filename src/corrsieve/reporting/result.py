"""`report`, and what it returns."""

import json
from dataclasses import asdict, dataclass
from html import escape
from pathlib import Path
from typing import Any

from corrsieve.errors import InputError
from corrsieve.files.opening import COMPRESSIONS
from corrsieve.files.options import PathLike
from corrsieve.files.writers.output import replacing
from corrsieve.reporting.summary import Summary
from corrsieve.reporting.survey import Survey
from corrsieve.reporting.wording import amount, correlation, counted, shortened
from corrsieve.storing.state import Stored


@dataclass(frozen=True, repr=False)
class Report(Stored):
    """A table's redundancy on one page. It holds only its `summary`, and not the table."""

    summary: Summary
    _inputs: tuple[PathLike, ...] = ()

    def to_html(self) -> str:
        """The whole page, which needs no other file and no network."""
        from corrsieve.reporting.page import render

        return render(self.summary)

    def to_dict(self) -> dict[str, Any]:
        """The summary as dicts, lists, text and numbers."""
        return asdict(self.summary)

    def to_json(self) -> str:
        """The summary as strict JSON, with null for what is undefined."""
        return json.dumps(self.summary, default=vars, allow_nan=False)

    def save(self, path: PathLike) -> None:
        """Write the page to a ``.html`` file or the summary to a ``.json``, whole or not at all."""
        text = self.to_json() if format_of(path) == "json" else self.to_html()
        with replacing(path, self._inputs) as file:
            file.write(text.encode())

    def headline(self) -> str:
        """One line on the whole table."""
        overview, pairs = self.summary.overview, self.summary.pairs.listed
        line = (
            f"{counted(overview.n_used, 'column')} of {counted(overview.n_rows, 'row')} "
            f"are worth {amount(overview.effective_columns)}"
        )
        for pair in pairs[:1]:
            left, right = shortened(pair.left.name, 40), shortened(pair.right.name, 40)
            line += f"; the strongest pair is {left} and {right}, r = {correlation(pair.r)}"
        return line

    def __repr__(self) -> str:
        return f"<Report: {self.headline()}>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's style and script apart from the notebook's, and from MathJax.
        return (
            '<div style="height:760px;resize:vertical;overflow:hidden">'
            '<iframe title="Redundancy report" sandbox="allow-scripts" '
            f'style="width:100%;height:100%;border:0" srcdoc="{escape(self.to_html())}">'
            "</iframe></div>"
        )


def format_of(path: PathLike) -> str:
    """Whether a name asks for "html" or "json". A name without an extension gets the page."""
    name = Path(path)
    suffix = (name.with_suffix("") if name.suffix.lower() in COMPRESSIONS else name).suffix.lower()
    if suffix not in ("", ".html", ".htm", ".json"):
        raise InputError(f"cannot write a report as {suffix}: end the name with .html or .json")
    return "json" if suffix == ".json" else "html"


def report(data: Any, *, title: str | None = None, **options: Any) -> Report:
    """Summarise a table's redundancy, for one page that also shows itself in a notebook.

    Parameters
    ----------
    data : array, data frame, sparse matrix, AnnData, Zarr array or path
        Rows are observations and columns are variables. It is never changed.
    title : str, optional
        The page's heading. By default the name of the file, if there is one.
    target : name, position, pattern, list of those, or array with a value for each row, optional
        Adds the best features of up to 12 targets, which are left out of the scores and groups.
    k : int, default=200
        How many pairs to list, at most 1,000.
    method, control, sample_weight, gaps, window, loci, min_overlap, min_nonzero
        As in `top_pairs`. A table with loci has a window of 1Mb unless one is given.
    n_jobs, max_memory, progress, client
        As in `top_pairs`.

    Returns
    -------
    Report

    Examples
    --------
    >>> report({"a": [1, 2, 3, 4], "b": [1, 3, 2, 4]})
    <Report: 2 columns of 4 rows are worth 1.22; the strongest pair is a and b, r = 0.800>
    """
    return report_of(Survey(data, **options), title)


def report_of(survey: Survey, title: str | None) -> Report:
    source = survey.source
    inputs = () if source is None or source.is_stdin else (source.path.absolute(),)
    if title is None:
        title = inputs[0].name if inputs else "Redundancy report"
    return Report(survey.summary(str(title)), inputs)
