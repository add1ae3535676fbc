"""Names, numbers and labels as a person reads them, on the page and in plots."""

from itertools import groupby
from math import ceil, floor, log10

from corrsieve.reporting.summary import Pair, Ranking
from corrsieve.tables.display import printable

_MINUS = "−"


def shortened(text: str, most: int = 100) -> str:
    """Harmless text of at most `most` characters. Both ends stay, as names often differ at one.

    >>> shortened("measurement_2021_site_4", 12)
    'measur…ite_4'
    """
    text = printable(text) or "(no name)"
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def correlation(r: float | None, digits: int = 3) -> str:
    """Only an exact copy reads as 1.

    >>> correlation(-0.5), correlation(0.99999), correlation(1.0), correlation(None)
    ('−0.500', '0.999', '1', 'n/a')
    """
    if r is None:
        return "n/a"
    size = "1" if abs(r) >= 1 - 1e-12 else f"{min(abs(r), 1 - 10**-digits):.{digits}f}"
    return _MINUS * (r < 0 and float(size) > 0) + size


def amount(value: float) -> str:
    """A score, or a number of effective columns.

    >>> amount(1.2141), amount(31.26), amount(5210.4)
    ('1.21', '31.3', '5,210')
    """
    return f"{value:,.{(value < 9.995) + (value < 99.95)}f}"


def measurement(value: float) -> str:
    """A value from the table, at the end of an axis.

    >>> measurement(-0.012345), measurement(961664.0), measurement(1.7e18)
    ('−0.01235', '961,664', '1.7e+18')
    """
    return (f"{value:,.0f}" if 9999.5 <= abs(value) < 1e8 else f"{value:z.4g}").replace("-", _MINUS)


def probability(p: float) -> str:
    return (f"{p:.2g}" if p >= 1e-300 else "<1e-300").replace("-", _MINUS)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def measures(pair: Pair, method: str) -> dict[str, float | None]:
    """Each measure's title and value, starting with the report's own."""
    values = {method: pair.r} | {"pearson": pair.pearson, "spearman": pair.spearman}
    return {name.capitalize(): value for name, value in values.items()}


def outlier_note(pair: Pair) -> str | None:
    if pair.cloud is None or (outlier := pair.cloud.outlier) is None:
        return None
    row = outlier.row if outlier.label is None else shortened(outlier.label, 30)
    if outlier.pearson_without is None:
        return f"Without the ringed point (row {row}), a column is constant."
    return f"Without the ringed point (row {row}), r is {correlation(outlier.pearson_without, 2)}."


def runs(labels: list[str | None]) -> dict[int, tuple[str | None, int]]:
    """Where each run of one label starts -> that label, and the run's length."""
    found, start = {}, 0
    for label, run in groupby(labels):
        found[start] = label, (length := len(list(run)))
        start += length
    return found


def ticks(ranking: Ranking) -> list[float]:
    """A few round numbers along the histogram's axis."""
    low, high = ranking.edges[0], ranking.edges[-1]
    if ranking.logarithmic:
        multiples = (1, 3) if high < 3000 * low else (1,)
        return [tick for e in range(10) for m in multiples if low <= (tick := m * 10**e) <= high]
    unit = 10.0 ** floor(log10((high - low) / 6))
    step = next(m * unit for m in (1, 2, 5, 10) if 6 * m * unit >= high - low)
    return [count * step for count in range(ceil(low / step), floor(high / step) + 1)]
