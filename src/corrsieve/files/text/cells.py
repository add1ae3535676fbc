"""What one cell's text means: a number, a gap or other text."""

import re
from collections.abc import Iterable
from enum import Enum

GAP_TEXTS = (
    *("", "NA", "N/A", "N.A.", "NaN", "-NaN", "NULL", "None", "<NA>", "\\N", "missing"),
    *("-", "--", "–", "—", "?", "."),
    *("#N/A", "#NA", "#NV", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"),
)
_WORDS = {"true": 1, "false": 0} | {
    sign + word: float(sign.replace("−", "-") + "inf")
    for sign in ("", "+", "-", "−")
    for word in ("inf", "infinity", "∞")
}
_CURRENCY = r"(?:[$€£¥₹]|EUR|USD|GBP|CHF)"
_LONGEST_INTEGER = 20
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}


def _grammar(decimal: str, grouping: str) -> re.Pattern[str]:
    group = f"[{grouping}'’ \u00a0\u202f\u2009]"
    return re.compile(
        rf"""(?:'|(?P<formula>="))?  # How spreadsheets keep digits as text.
        (?P<bracket>\()? (?P<sign>[-+−–])? (?:{_CURRENCY}\s?)? (?(sign)|(?P<late_sign>[-−])?)
        (?=[{decimal}]?[0-9])
        (?P<whole>[0-9]* | [1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+
            | [1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}(?=\.|$))  # Lakhs and crores.
        (?P<fraction>[{decimal}][0-9]*)? (?P<exponent>[eE][-+−]?[0-9]+)?
        (?:\s?(?:(?P<percent>%)|{_CURRENCY}))?
        (?(bracket)\)|(?(sign)|(?P<last_sign>-)?)) (?(formula)")""",
        re.VERBOSE,
    )


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


def read_number(text: str, decimal: str) -> int | float | None:
    """The number that `text` spells with this decimal mark, if any.

    >>> [read_number(text, ".") for text in ["1,234.5", "(12)", "−5%", "$3", "1,5"]]
    [1234.5, -12, -0.05, 3, None]
    """
    text = (text if text.isascii() else text.translate(_FULL_WIDTH)).strip()
    match = _GRAMMARS[decimal].fullmatch(text)
    if match is None:
        return _WORDS.get(text.lower())
    _, bracket, sign, late_sign, whole, fraction, exponent, percent, last_sign = match.groups("")
    if not whole.isdigit():
        whole = "".join(filter(str.isdigit, whole))
    minus = "-" if bracket or late_sign or last_sign or sign not in ("", "+") else ""
    if not (fraction or exponent or percent) and len(whole) <= _LONGEST_INTEGER:
        return int(minus + whole)
    if percent:  # Moving the mark rounds once, where dividing would round twice.
        whole, fraction = whole[:-2], f".{whole[-2:]:0>2}{fraction[1:]}"
    return float(f"{minus}0{whole}.{fraction[1:]}{exponent.replace('−', '-')}")


def either_number(text: str) -> int | float:
    """The number that `text` spells with a point, or else with a comma, or else 0."""
    number = read_number(text, ".")
    return (read_number(text, ",") or 0) if number is None else number


def decimal_shown_by(texts: Iterable[str]) -> str | None:
    """The decimal mark that more of `texts` need, or None where they leave it open."""
    lead = sum(
        (read_number(text, ".") is not None) - (read_number(text, ",") is not None)
        for text in texts
        if "." in text or "," in text
    )
    return None if lead == 0 else "." if lead > 0 else ","


class Kind(Enum):
    NUMBER = "number"
    GAP = "gap"
    TEXT = "text"


class Kinds(dict[str, Kind]):
    """Text -> its kind, worked out on first use, under either decimal mark."""

    def __init__(self, missing: Iterable[object] = ()) -> None:
        self.gap_texts = [*GAP_TEXTS, *(str(text).strip() for text in missing)]
        self._gaps = {text.lower() for text in self.gap_texts}

    def is_gap(self, text: str) -> bool:
        return text.strip().lower() in self._gaps

    def __missing__(self, text: str) -> Kind:
        if self.is_gap(text):
            kind = Kind.GAP
        elif read_number(text, ".") is None and read_number(text, ",") is None:
            kind = Kind.TEXT
        else:
            kind = Kind.NUMBER
        self[text] = kind
        return kind
