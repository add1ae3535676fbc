"""A spreadsheet's cells as CSV, so that they are read by the rules for delimited text."""

import csv
import io
import zipfile
from typing import Any

from corrsieve.files.formats.matrices import choose
from corrsieve.files.opening import import_extra
from corrsieve.files.options import ReadOptions

_ROWS_OF_A_TABLE = 3
_BYTES_PER_CELL = 100


def sheet_as_text(workbook: bytes, options: ReadOptions) -> tuple[bytes, list[str]]:
    """The sheet asked for, or else the first with a table of numbers, and a note of that choice."""
    calamine = import_extra("python_calamine", "excel")
    wanted = options.sheet
    if zipfile.is_zipfile(io.BytesIO(workbook)):
        with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
            largest = max((member.file_size for member in archive.infolist()), default=0)
        options.require_room(2 * largest, "its largest sheet")
    with calamine.CalamineWorkbook.from_filelike(io.BytesIO(workbook)) as book:

        def rows_of(name: str) -> list[list[Any]]:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            last_row, last_column = sheet.end or (0, 0)
            cells = (last_row + 1) * (last_column + 1)
            options.require_room(_BYTES_PER_CELL * cells, f"the {cells:,} cells of {name!r}")
            return sheet.to_python(skip_empty_area=False)

        if wanted is not None:
            return _as_csv(rows_of(choose(wanted, book.sheet_names, [], "sheet"))), []
        visible = calamine.SheetVisibleEnum.Visible
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
        for name in names:
            rows = rows_of(name)
            if (
                sum(float in map(type, row) or int in map(type, row) for row in rows)
                >= _ROWS_OF_A_TABLE
            ):
                break
        else:
            name, rows = max(((name, rows_of(name)) for name in names), key=lambda s: len(s[1]))
    notes = [f"read the sheet {name!r} (--sheet picks another)"] if len(names) > 1 else []
    return _as_csv(rows), notes


def _as_csv(rows: list[list[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(
        [
            int(cell) if type(cell) is float and cell.is_integer() and abs(cell) < 2**53 else cell
            for cell in row
        ]
        for row in rows
    )
    return text.getvalue().encode()
