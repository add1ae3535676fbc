"""One page about a table's redundancy: summarise first, then render.

`survey` asks the searches and the scores, with `listing`, `clouds`, `grouping` and `ranking`, and
fills the plain records of `summary`. Their size does not grow with the table's. `page` renders
them as HTML, and `corrsieve.plot` with Matplotlib. Neither looks at the table again.
"""

from corrsieve.reporting.result import Report, report

__all__ = ["Report", "report"]
