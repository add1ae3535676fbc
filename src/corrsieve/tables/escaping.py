"""Users' text, kept from acting in a terminal or a spreadsheet."""

import re

from corrsieve.tables.text.cells import read_number

# Control characters, and the marks that reorder the text around them.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA = re.compile(r"\s*[-=+@]|[\t\r]")


def printable(text: object, keep: str = "") -> str:
    r"""Spell out control characters, but for those in `keep`.

    >>> print(printable("a\x1b[2Jb\n"))
    a\x1b[2Jb\n
    """
    return _CONTROLS.sub(
        lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], str(text)
    )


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
