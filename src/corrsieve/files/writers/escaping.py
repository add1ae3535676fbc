"""Users' text, kept from acting in a terminal or a spreadsheet."""

import re

from corrsieve.files.text.cells import read_number
from corrsieve.tables.display import printable

_FORMULA = re.compile(r"\s*[-=+@]|[\t\r]")


def without_formula(text: str) -> str:
    """Put the apostrophe that spreadsheets know before text that they would evaluate.

    >>> without_formula("=SUM(A1)"), without_formula("-1.5")
    ("'=SUM(A1)", '-1.5')
    """
    return f"'{text}" if _FORMULA.match(text) and read_number(text, ".") is None else text


def delimited_cell(text: str, separator: str) -> str:
    """`text` as a harmless cell of a CSV or TSV file, quoted if it needs to be."""
    text = without_formula(printable(text, keep="\t\r\n"))
    # A spreadsheet may be set to split at any of these, and would then see a formula after it.
    if separator in text or re.search(r'["\r\n]|[,;\t]\s*[-=+@]', text):
        return '"' + text.replace('"', '""') + '"'
    return text
