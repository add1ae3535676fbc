"""One page about a table's redundancy: summarise first, then render.

`survey` asks the searches, scores, groups and regressions, and the modules of `sections` turn
their answers into the plain records of `summary`. Only its index grows with the table. `page`
renders them as HTML, and `corrsieve.plot` with Matplotlib. Neither looks at the table again.
"""

from corrsieve.reporting.result import Report, report

__all__ = ["Report", "report"]
