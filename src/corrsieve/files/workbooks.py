"""A spreadsheet's cells as CSV, so that they are read by the rules for delimited text."""

import csv
import io
from typing import Any

from corrsieve.files.matrices import choose
from corrsieve.files.opening import import_extra

_ROWS_OF_A_TABLE = 3


def sheet_as_text(workbook: bytes, wanted: str | None) -> tuple[bytes, list[str]]:
    """The sheet `wanted`, or else the first with a table of numbers, and a note of that choice."""
    calamine = import_extra("python_calamine", "excel")
    with calamine.CalamineWorkbook.from_filelike(io.BytesIO(workbook)) as book:

        def rows_of(name: str) -> list[list[Any]]:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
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
