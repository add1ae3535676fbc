"""The plots of the report, on Matplotlib axes.

Each function takes a `Report`, or a table and the options of `report`, in which case it works out
only what it draws. It draws on `ax`, or on a new figure, and returns the axes.
"""

from functools import cache
from typing import Any

import numpy as np
from matplotlib import colormaps, font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from corrsieve.errors import InputError
from corrsieve.files import as_table
from corrsieve.queries.checks import whole_number
from corrsieve.reporting import Report
from corrsieve.reporting.sections.clouds import dot_styles
from corrsieve.reporting.summary import Column, Listing, Pair
from corrsieve.reporting.survey import Survey
from corrsieve.reporting.wording import (
    amount,
    correlation,
    measurement,
    measures,
    outlier_note,
    runs,
    shortened,
    ticks,
)

__all__ = ["distribution", "dropping", "features", "heat_map", "pairs", "ranking", "scatter"]

_BLUE, _RED = "#1c5fa8", "#b3301a"
_LONGEST_NAME = 32
_SIDE_IN_POINTS = 200


def pairs(data: Any, ax: Axes | None = None, *, top: int = 15, **options: Any) -> Axes:
    """Bars for the `top` strongest pairs."""
    summary = _sections(data, options)
    listed = summary.pairs.listed[: whole_number("top", top, 1)]
    labels = [f"{_name(pair.left)} × {_name(pair.right)}" for pair in listed]
    return _correlation_bars(ax, listed, labels, summary.method.capitalize())


def features(data: Any, ax: Axes | None = None, *, top: int = 15, **options: Any) -> Axes:
    """Bars for the `top` best features of the first target."""
    summary = _sections(data, options)
    if not summary.targets:
        raise InputError("there is no target: pass target= here, or to the report")
    target = summary.targets[0]
    listed = target.features.listed[: whole_number("top", top, 1)]
    title = f"{summary.method.capitalize()} with {_name(target.column)}"
    return _correlation_bars(ax, listed, [_name(pair.right) for pair in listed], title)


def scatter(data: Any, ax: Axes | None = None, *, pair: Any = 0, **options: Any) -> Axes:
    """Every row of one pair: a leading one by its rank from 0, or any two columns of a table."""
    wanted = None
    if isinstance(pair, tuple | list) and not isinstance(data, Report):
        table = as_table(data)
        wanted = [table.locate(column) for column in pair]
        if [*map(len, wanted)] != [1, 1]:
            raise InputError(f"pair must name two columns, not {pair!r}")
        data, pair = table.select(np.concatenate(wanted)), 0
    summary = _sections(data, options)
    found = _plotted(summary.pairs, whole_number("pair", pair, 0))
    cloud = found.cloud
    assert cloud is not None
    ax, order = _axes(ax, 4.6, 4.6), -1 if wanted and wanted[0] > wanted[1] else 1

    def places(x: Any, y: Any) -> list[np.ndarray]:
        ends = zip(np.divide([x, y], cloud.steps), [cloud.x_range, cloud.y_range], strict=True)
        return [(1 - share) * low + share * high for share, (low, high) in ends][::order]

    x, y = places(cloud.x, cloud.y)
    widths, opacities = dot_styles(cloud)
    ax.scatter(x, y, (_SIDE_IN_POINTS * widths) ** 2, _BLUE, lw=0).set_alpha(opacities.tolist())
    title = ", ".join(f"{by} {correlation(r)}" for by, r in measures(found, summary.method).items())
    if cloud.outlier:
        x, y = places(cloud.outlier.x, cloud.outlier.y)
        ax.scatter(x, y, 160, facecolors="none", edgecolors=_RED, lw=1.5)
        title += f"\n{outlier_note(found)}"
    across, up = [_name(found.left), _name(found.right)][::order]
    ax.set_title(title, fontsize="medium", **_literal(title))
    ax.set_xlabel(across, **_literal(across))
    ax.set_ylabel(up, **_literal(up))
    return ax


def heat_map(data: Any, ax: Axes | None = None, **options: Any) -> Axes:
    """The correlations of the largest groups' most central columns, with each group's worth."""
    summary = _sections(data, options)
    cells, names = summary.groups.heat_map, list(map(_name, summary.groups.heat_map.columns))
    side = max(3, 0.16 * len(names)) + 0.07 * max(map(len, names))
    ax, colours = _axes(ax, side + 2, side), colormaps["RdBu_r"].with_extremes(bad="0.6")
    r = np.array(cells.r, float)
    image = ax.imshow(r, colours, vmin=-1, vmax=1, aspect="auto", interpolation="none")
    ax.figure.colorbar(image, ax=ax, shrink=0.6, label=summary.method.capitalize())
    style = _literal(*names)
    style["fontsize"] = "small" if len(names) <= 25 else "x-small"
    ax.set_xticks(range(len(names)), names, rotation=90, **style)
    ax.set_yticks(range(len(names)), names, **style)
    groups, middles, notes = {group.label: group for group in summary.groups.listed}, [], []
    for start, (label, length) in runs(cells.groups).items():
        if label is not None:
            ax.add_patch(Rectangle((start - 0.5, start - 0.5), length, length, fill=False))
            group = groups[label]
            middles.append(start + (length - 1) / 2)
            notes.append(f"{group.size:,} worth {amount(group.effective_columns)}")
    ax.secondary_yaxis("right").set_ticks(middles, notes, fontsize="small")
    return ax


def ranking(data: Any, ax: Axes | None = None, *, top: int = 20, **options: Any) -> Axes:
    """Bars for the `top` highest C², beside what chance alone gives."""
    scores = _sections(data, options).ranking
    listed = scores.listed[: whole_number("top", top, 1)]
    labels, c2 = [_name(score.column) for score in listed], [score.c2 for score in listed]
    ax = _bars(ax, labels, c2, list(map(amount, c2)), "C²")
    return _with_floor(ax, scores.noise_floor)


def distribution(data: Any, ax: Axes | None = None, **options: Any) -> Axes:
    """A histogram of every column's C², beside what chance alone gives."""
    scores, ax = _sections(data, options).ranking, _axes(ax, 6, 3.6)
    ax.stairs(scores.counts, scores.edges, fill=True, color=_BLUE)
    ax.set(xlabel="C²", ylabel="Columns", xscale="log" if scores.logarithmic else "linear")
    ax.set_xticks(ticks(scores), map(measurement, ticks(scores)))
    ax.set_xticks([], minor=True)
    ax.yaxis.set_major_locator(MaxNLocator("auto", integer=True))
    return _with_floor(ax, scores.noise_floor)


def dropping(data: Any, ax: Axes | None = None, **options: Any) -> Axes:
    """Bars for the columns kept at each threshold."""
    found = _sections(data, options).dropping
    labels, kept = [f"{s.threshold:.2f}" for s in found.steps], [s.kept for s in found.steps]
    ax = _bars(ax, labels, kept, [f"{n:,}" for n in kept], f"Columns kept, of {found.n_columns:,}")
    ax.set_ylabel("Threshold")
    return ax


def _sections(data: Any, options: dict[str, Any]) -> Any:
    if not isinstance(data, Report):
        return Survey(data, **options)
    if options:
        raise InputError(f"a report is already worked out: give {min(options)}= to `report`")
    return data.summary


def _plotted(pairs: Listing, rank: int) -> Pair:
    ranks = [at for at, pair in enumerate(pairs.listed) if pair.cloud]
    if rank not in ranks:
        raise InputError(
            f"pair must be one of {ranks}, or two columns of a table"
            if ranks
            else "no pair shares enough rows to have a correlation"
        )
    return pairs.listed[rank]


def _axes(ax: Axes | None, width: float, height: float) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def _bars(ax: Axes | None, labels: list[str], values: Any, texts: list[str], title: str) -> Axes:
    ax = _axes(ax, 4.5 + 0.09 * max(map(len, labels), default=0), 1.2 + 0.26 * len(labels))
    bars = ax.barh(range(len(labels)), values, color=_BLUE)
    ax.bar_label(bars, texts, padding=3, fontsize="small")
    ax.set_yticks(range(len(labels)), labels, **_literal(*labels))
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.set_xlabel(title, **_literal(title))
    ax.margins(x=0.14)
    return ax


def _correlation_bars(ax: Axes | None, listed: list[Pair], labels: list[str], title: str) -> Axes:
    texts = [correlation(p.r) + " *" * p.disagree + " †" * bool(p.rests_on) for p in listed]
    title += "\n* Pearson and Spearman disagree" * any(pair.disagree for pair in listed)
    title += "\n† rests on a few rows" * any(pair.rests_on for pair in listed)
    ax = _bars(ax, labels, [pair.r for pair in listed], texts, title)
    for bar in ax.containers[-1]:
        bar.set_color(_RED if bar.get_width() > 0 else _BLUE)
    ax.margins(x=0.2)
    return ax


def _with_floor(ax: Axes, floor: float) -> Axes:
    line = ax.axvline(floor, color=_RED, linestyle="--", label=f"chance alone {amount(floor)}")
    ax.legend(handles=[line], loc="lower left", bbox_to_anchor=(0, 1), frameon=False)
    return ax


def _name(column: Column) -> str:
    return shortened(column.name, _LONGEST_NAME)


def _literal(*texts: str) -> dict[str, Any]:
    """Properties that draw `texts` as they are: not as TeX, and in fonts that have the letters."""
    usual = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    lacking = [code for code in map(ord, sorted({*"".join(texts)})) if code > 127]
    lacking = [code for code in lacking if not usual.get_char_index(code)]
    families = [*rcParams["font.family"], *_families_with(tuple(lacking))]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


@cache
def _families_with(codes: tuple[int, ...]) -> list[str]:
    families, lacking = [], set(codes)
    for entry in font_manager.fontManager.ttflist:
        # The font of last resort claims every character, and draws a box for it.
        if lacking and entry.style == "normal" and not entry.name.startswith("Last Resort"):
            font = font_manager.get_font(entry.fname)
            if covered := {code for code in lacking if font.get_char_index(code)}:
                families.append(entry.name)
                lacking -= covered
    return families
