"""Signs that a first row of numbers holds names, not data."""

import re
from collections.abc import Sequence
from itertools import pairwise

LABEL_NAME = re.compile(
    r"(?i)(?:.*[ _.])?(?:id|index|name|label|sample|gene|probe|feature|variable)s?|entrez.*|id_ref"
    r"|(?-i:.*[a-z]I[Dd])|(?:gene|probe|snp|tax|otu|protein|feature)id"
)
_YEARS = range(1800, 2200)


def heads_labels(corner: str, labels: list[str]) -> bool:
    """Whether `corner` names the row labels below it, rather than being one of them."""
    numbered = [any(map(str.isdigit, text)) for text in (corner, *labels)]
    return (
        not corner or bool(LABEL_NAME.fullmatch(corner)) or (all(numbered[1:]) and not numbered[0])
    )


def stands_out(
    top: list[float], columns: list[int], under: list[list[float]], labelled: bool
) -> bool:
    """Whether distinct numbers `top`, at positions `columns`, are unlike those `under` each."""
    if len(top) < 2:
        return False
    whole = all(isinstance(number, int) for number in top)
    fractions_below = all(any(isinstance(x, float) for x in column) for column in under)
    apart = sum(map(_lies_apart, top, under)) >= 0.8 * len(top) and len(under[0]) >= 4
    if not is_ordered(top):
        return apart and whole and fractions_below
    rows = list(zip(*under, strict=False))[:3]
    alone_in_order = not all(map(is_ordered, rows))
    counts_up = whole and top[0] in (0, 1) and top == [top[0] + i - columns[0] for i in columns]
    years = whole and all(x in _YEARS for x in top) and not any(map(are_years, under))
    return (
        apart
        or years
        or (counts_up and fractions_below and (top[0] == 0 or len(top) > 3))
        or (counts_up and alone_in_order and len(top) + labelled + (top[0] == 0) > 4)
        or (len(top) >= 8 and not any(map(is_ordered, rows)))
    )


def is_ordered(numbers: Sequence[float]) -> bool:
    return all(a < b for a, b in pairwise(numbers)) or all(a > b for a, b in pairwise(numbers))


def are_years(numbers: Sequence[float]) -> bool:
    return all(_YEARS.start <= number < _YEARS.stop for number in numbers)


def _lies_apart(number: float, others: list[float]) -> bool:
    if not others:
        return False
    low, high = min(others), max(others)
    return not low - (high - low) <= number <= high + (high - low)
