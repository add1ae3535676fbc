"""Any container or file becomes one `Table`, and results become files.

`containers` takes what is in memory, and `reading` what is in files. `writing` and `copying` write
through `output`, and are imported by name, since most jobs write nothing.
"""

from corrsieve.tables.containers import as_table
from corrsieve.tables.reading import Source, read_table
from corrsieve.tables.table import Table

__all__ = ["Source", "Table", "as_table", "read_table"]
