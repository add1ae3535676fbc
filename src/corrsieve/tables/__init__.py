"""Any container or file becomes one `Table`."""

from corrsieve.tables.containers import as_table
from corrsieve.tables.table import Table

__all__ = ["Table", "as_table"]
