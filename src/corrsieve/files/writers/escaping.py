"""Users' text, kept from acting in a terminal or a spreadsheet."""

import re

from corrsieve.files.text.cells import read_number
from corrsieve.tables.display import printable

# Signs alone, as for a strand or a gap, are no formula.
_FORMULA = re.compile(r"(?![-+]+\Z)\s*[-=+@]|[\t\r]")
_LATER_FORMULA = re.compile(r"[,;\t]\s*[-=+@]")


def inert(text: str) -> str:
    """Spell out control characters, and put an apostrophe before what a spreadsheet would evaluate.

    >>> inert("=SUM(A1)"), inert("-1.5"), inert("-")
    ("'=SUM(A1)", '-1.5', '-')
    """
    text = printable(text, keep="\t\r\n")
    return f"'{text}" if _FORMULA.match(text) and read_number(text, ".") is None else text


def hides_formula(text: str) -> bool:
    """Whether a spreadsheet that splits at another separator would find a formula in `text`."""
    return _LATER_FORMULA.search(text) is not None


def delimited_cell(text: str, separator: str) -> str:
    """`text` as a harmless cell of a CSV or TSV file, quoted if it needs to be."""
    text = inert(text)
    if separator in text or re.search(r'["\r\n]', text) or hides_formula(text):
        return '"' + text.replace('"', '""') + '"'
    return text
