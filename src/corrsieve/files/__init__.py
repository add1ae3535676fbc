"""Files become tables, and results become files.

`reading` opens any file through `text` or `formats`, and `meaning` says which of its numbers are
data. `writers` is imported by name, since most jobs write nothing.
"""

from corrsieve.files.reading import InputFile, as_table, read_table

__all__ = ["InputFile", "as_table", "read_table"]
