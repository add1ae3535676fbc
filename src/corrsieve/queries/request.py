"""A call's tables and options, validated."""

from functools import cached_property
from typing import Any

from corrsieve.engine.grades import SIGNS
from corrsieve.engine.scheduler import Scheduler
from corrsieve.errors import InputError
from corrsieve.queries.categories import with_categories
from corrsieve.queries.checks import one_of, require_known
from corrsieve.queries.covariates import opened, read_variables
from corrsieve.queries.options import SearchOptions, make_job
from corrsieve.queries.rows import in_line
from corrsieve.queries.windows import placed_sources, with_loci
from corrsieve.tables import Table
from corrsieve.tables.source import Source


def read_tables(data: Any, options: Any) -> tuple[Any, Table, dict[str, Any]]:
    """What `opened` gives, less the covariates, and the options with `control` read."""
    (holder, table), options = opened(data, options.get("max_memory")), dict(options)
    if options.get("control") is not None:
        table, options["control"] = read_variables("control", options["control"], holder, table)
    return holder, with_categories(holder, table, options.get("method", "pearson")), options


class Request:
    """`declared` are the options that the function takes. Without `min_nonzero`, none is rare.

    Only the rows that the mask `among` has take part.
    """

    def __init__(
        self, data: Any, options: Any, declared: type = SearchOptions, among: Any = None
    ) -> None:
        require_known(options, declared)
        if "min_nonzero" not in declared.__annotations__:
            options = options | {"min_nonzero": 0}
        against, self.progress = options.get("against"), options.get("progress")
        _, table, options = read_tables(data, options)
        others = [] if against is None else [read_tables(against, options | {"control": None})[1]]
        tables = with_loci([table, *others], options)
        indexed = all(hasattr(each, "iloc") for each in (data, against))
        self.tables, among = in_line(tables, indexed, among)
        self.table, self._client = self.tables[0], options.get("client")
        sources, window = placed_sources(self.tables, options, declared)
        self.job, self.sources, self._rows = make_job(sources, window, options, among)
        sign = self.job.measure.default_sign if options.get("sign") is None else options["sign"]
        self.sign = SIGNS[one_of("sign", sign, SIGNS)]

    @cached_property
    def scheduler(self) -> Scheduler:
        return Scheduler.of(self.job, self._client)

    def on_its_rows(self, source: Source) -> Source:
        """Other columns with the table's rows, less those that take no part."""
        return source if self._rows is None else source.on_rows(self._rows)

    def require_numbers(self) -> None:
        if not len(self.table.positions):
            raise InputError(f"the table has no numeric column among its {self.table.width:,}")
