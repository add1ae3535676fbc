"""Names, numbers and labels as a person reads them, on the page and in plots."""

from itertools import groupby
from math import ceil, floor, log10
from typing import Any

from corrsieve.reporting.summary import Overview, Pair, Ranking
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


def rows_note(pair: Pair) -> str | None:
    if pair.rests_on is None:
        return None
    outcome = (
        "there is no r" if pair.r_without is None else f"r is {correlation(pair.r_without, 2)}"
    )
    return f"Without {pair.rests_on} of its {pair.n:,} rows, {outcome}."


def chance_share(overview: Overview, n_pairs: int) -> float:
    """The share of the sum of r² between columns that unrelated ones would have too.

    It is 1 if the sum is within three standard errors of that.
    """
    found = overview.n_used / overview.effective_columns - 1
    chance = overview.n_used / overview.effective_if_independent - 1
    return 1 if found <= chance * (1 + 3 * (2 / max(n_pairs, 1)) ** 0.5) + 1e-12 else chance / found


def chance_note(share: float) -> str:
    """
    >>> chance_note(0.114)
    'about 11% of the overlap between columns is chance'
    """
    if share == 1:
        return "all of the overlap between columns may be chance"
    part = "under 1%" if share < 0.01 else "over 99%" if share > 0.99 else f"about {share:.0%}"
    return f"{part} of the overlap between columns is chance"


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


def settings_of(options: dict[str, Any], n_left_out: int) -> list[str]:
    """What the options change about every r on the page."""
    names, window = [str(each.name) for each in options.get("control") or ()], options["window"]
    covariates = ", ".join(names) if len(names) <= 6 else counted(len(names), "covariate")
    reach = f"within {window}" if isinstance(window, str) else f"at most {window} apart"
    reach = "on one chromosome" if window == "chromosome" else reach
    sentences = {
        f"Whatever can be explained by {covariates} is taken out of every column first.": names,
        "Rows count by their weights.": options.get("sample_weight") is not None,
        f"Left out for want of a covariate or weight: {counted(n_left_out, 'row')}.": n_left_out,
        "Each gap is filled with its column's mean.": options.get("gaps") == "mean",
        f"Only columns {reach} are compared.": window not in (None, "all"),
    }
    return [sentence for sentence, applies in sentences.items() if applies]
