"""Files become tables, and results become files.

`reading` opens any file. `writing` and `copying` write through `output`, and are imported by name,
since most jobs write nothing.
"""

from corrsieve.files.reading import InputFile, as_table, read_table

__all__ = ["InputFile", "as_table", "read_table"]
