"""Count the pairs that Algorithm 2 and the sieve evaluate, for `docs/how-it-works.md`.

`python -m benchmarks.paper` draws that page's figures and prints its tables. It times nothing.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import matplotlib as mpl
import numpy as np
from corrsieve.engine.parts import sample_of
from matplotlib.figure import Figure
from matplotlib.patches import Arc, Ellipse

import corrsieve as cs
from benchmarks import datasets
from corrsieve import fillmore
from corrsieve.runtime.threads import spans

IMAGES = Path(__file__).parents[1] / "docs" / "images"
WIDTHS = (2000, 4000, 8000, 16_000)
HEIGHTS = (3, 4, 5, 7, 10, 20, 50, 100, 300)
SEEDS = 10
STAGES = ("Algorithm 2 evaluates", "Sieve: past the band", "Sieve: past the int8 tiles")


class Count(NamedTuple):
    """Numbers of pairs. The three after `pairs` are those of `STAGES`."""

    pairs: float
    evaluated: float
    past_band: float = np.nan
    past_tiles: float = np.nan
    best: float = np.nan


def one_bridge(with_bridge: np.ndarray, block_of: Callable[[slice], np.ndarray]) -> int:
    """What `bridge_search` would evaluate, given the r of some columns with all from theirs on.

    A pair that it skips could not have raised its bar, so the bar is the best of all earlier pairs.
    """
    width, bar = len(with_bridge), with_bridge[1:].max()
    sides = np.stack([with_bridge, np.sqrt(np.maximum(1 - with_bridge**2, 0))], axis=1)
    count = width - 1
    for span in spans(width, 64):
        r, bounds = block_of(span), sides[span] @ sides[span.start :].T
        done = np.tril_indices(len(r))
        r[done] = bounds[done] = -2
        if span.start == 0:
            r[0] = bounds[0] = -2
        if r.max() > bar:
            bars = np.maximum.accumulate(np.append(bar, r))
            count, bar = count + np.count_nonzero(bounds.ravel() > bars[:-1]), bars[-1]
        else:
            count += np.count_nonzero(bounds > bar)
    return count


def count_model(width: int, seed: int) -> Count:
    """The paper's model is no table, so the sieve cannot be run on it."""
    draw = partial(np.random.default_rng(seed).uniform, -1, 1)
    evaluated = one_bridge(draw(width), lambda at: draw((at.stop - at.start, width - at.start)))
    return Count(width * (width - 1) / 2, evaluated)


def count_table(table: np.ndarray) -> Count:
    units = np.array(table.T, np.float64, order="C")
    units -= units.mean(axis=1, keepdims=True)
    units /= np.linalg.norm(units, axis=1, keepdims=True)
    evaluated = one_bridge(units @ units[0], lambda at: units[at] @ units[at.start :].T)
    found = cs.top_pairs(table, 1, sign="positive", min_nonzero=1, n_jobs=1, progress=False)
    past_band = found.stats["pairs"] - found.stats["ruled_out_by_band"]
    past_tiles = past_band - found.stats["ruled_out_by_tiles"]
    return Count(found.stats["pairs"], evaluated, past_band, past_tiles, found.r[0])


def averaged(count: Callable[[int, int], Count], width: int) -> Count:
    return Count(*np.mean([count(width, seed) for seed in range(SEEDS)], axis=0))


def gaussian(rows: int, width: int, seed: int) -> Count:
    return count_table(np.random.default_rng(seed).standard_normal((rows, width)))


def factors(rows: int, width: int, seed: int) -> Count:
    """Five factors, which explain about 90% of the variance."""
    draw = np.random.default_rng(seed).standard_normal
    return count_table(draw((rows, 5)) @ draw((5, width)) + 0.7 * draw((rows, width)))


def real(table: np.ndarray) -> dict[int, Count]:
    """Samples of the columns, and all of them where that is quick."""
    width = min(table.shape[1], int((1.5e11 / len(table)) ** 0.5))
    ids, sizes = np.arange(table.shape[1]), np.geomspace(WIDTHS[0], width, 4).round().astype(int)
    return {size: count_table(table[:, sample_of(ids, size)]) for size in sizes.tolist()}


def print_table(title: str, series: dict[str, dict[int, Count]]) -> None:
    print(
        f"\n| {title} | p | Best r | Algorithm 2 | Per column | Growth | Past band | Past tiles |"
    )
    print("|---" + "|--:" * 7 + "|")
    for name, counts in series.items():
        width, last = list(counts.items())[-1]
        evaluated = [count.evaluated for count in counts.values()]
        slope = np.polyfit(np.log(list(counts)), np.log(evaluated), 1)[0]
        cells = [name, f"{width:,}", f"{last.best:.3f}", percent(last.evaluated / last.pairs)]
        cells += [f"{last.evaluated / width:,.1f}", f"p^{slope:.1f}"]
        cells += [percent(last.past_band / last.pairs), f"{last.past_tiles:,.0f}"]
        print("|", " | ".join("" if "nan" in cell else cell for cell in cells), "|", flush=True)


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.1 else f"{100 * share:.2g}%"


def draw_shares(panels: dict[tuple[str, str], dict[str, dict[int, Count]]]) -> Figure:
    figure = Figure((10, 8), layout="constrained")
    grid = figure.subplots(len(STAGES), len(panels), sharex="col", sharey="row")
    for column, ((title, variable), series) in zip(grid.T, panels.items(), strict=True):
        for stage, axes in enumerate(column, 1):
            for name, counts in series.items():
                shares = [count[stage] / count.pairs for count in counts.values()]
                axes.loglog(list(counts), shares, ".-", label=name)
            axes.grid(alpha=0.3)
            axes.minorticks_off()
        ticks = WIDTHS if variable == "p" else (3, 10, 30, 100, 300)
        column[-1].set_xticks(ticks, [f"{tick:,}" for tick in ticks])
        column[-1].set_xlabel("Columns, p" if variable == "p" else "Rows, n")
        column[0].set_title(title)
        column[-1].legend(loc="upper center", bbox_to_anchor=(0.5, -0.25), ncols=2, frameon=False)
    for stage, axes in zip(STAGES, grid[:, 0], strict=True):
        axes.set_ylabel(f"{stage}\n(share of all pairs)")
    return figure


def draw_bound() -> Figure:
    figure = Figure((10, 3.4), layout="constrained")
    cones, *bands = figure.subplots(1, 3)
    cones.add_patch(Arc((0, 0), 2, 2, color="0.7"))
    arrows = {"bridge": (0, "k"), "column i": (0.5, "C0"), "column j": (1.15, "C1")}
    for name, (angle, colour) in arrows.items():
        x, y = np.sin(angle), np.cos(angle)
        cones.annotate("", (x, y), (0, 0), arrowprops={"arrowstyle": "->", "color": colour})
        cones.text(1.06 * x, 1.06 * y, name, color=colour, ha="left" if x else "center")
        cones.add_patch(Ellipse((0, y), 2 * x, 0.22 * x, fill=False, color=colour, linestyle="--"))
    cones.add_patch(Arc((0, 0), 2, 2, theta1=90 - 65.9, theta2=90 - 28.6, color="C3", linewidth=3))
    cones.text(0.84, 0.68, "θj − θi", color="C3")
    cones.set(xlim=(-1.1, 1.5), ylim=(-0.3, 1.3), aspect=1, title="Two circles, at their nearest")
    cones.axis("off")
    for axes, rows in zip(bands, (6, 100), strict=True):
        r = np.corrcoef(np.random.default_rng(0).standard_normal((500, rows)))
        angles, reach = np.degrees(np.arccos([r[0, 1:], np.full(499, np.triu(r, 1).max())]))
        axes.hist(angles, np.arange(0, 181, 5), color="C0", label="columns")
        axes.axvspan(
            90 - reach[0], 90 + reach[0], color="C3", alpha=0.2, label="band of a column at 90°"
        )
        axes.set(title=f"Gaussian, n = {rows}", xlabel="Angle to the bridge, θ", yticks=[])
        axes.set_xticks([0, 45, 90, 135, 180], [f"{45 * step}°" for step in range(5)])
    figure.legend(*bands[0].get_legend_handles_labels(), loc="outside lower right", ncols=2)
    return figure


def save(figure: Figure, name: str) -> None:
    IMAGES.mkdir(exist_ok=True)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": name}):
        figure.savefig(IMAGES / name, metadata={"Date": None})


def main() -> None:
    table = np.random.default_rng(0).standard_normal((8, 500))
    assert count_table(table).evaluated == fillmore.bridge_search(table).evaluations
    save(draw_bound(), "bound.svg")

    kinds: dict[str, Callable[[int, int], Count]] = {"The paper's model": count_model}
    kinds |= {f"Gaussian, n = {rows}": partial(gaussian, rows) for rows in (3, 4, 5, 10, 100)}
    kinds |= {"5 factors, n = 100": partial(factors, 100)}
    simulated = {name: {p: averaged(kind, p) for p in WIDTHS} for name, kind in kinds.items()}
    print_table("Simulated", simulated)
    by_rows = {
        name: {rows: averaged(partial(kind, rows), 4000) for rows in HEIGHTS}
        for name, kind in {"Gaussian": gaussian, "5 factors": factors}.items()
    }
    tables = {
        "bladder": datasets.bladder,
        "nci60": lambda: np.load(datasets.FOLDER / "nci60.npy"),
        "pbmc": lambda: datasets.pbmc(10).astype(np.float32).toarray(),
        "snps_chr10": lambda: datasets.filled(datasets.genotypes("snps_chr10")),
        "embeddings": datasets.embeddings,
    }
    measured = {name: real(varying(load())) for name, load in tables.items()}
    print_table("Data set", measured)
    panels = {
        ("Simulated", "p"): simulated,
        ("Simulated, p = 4,000", "n"): by_rows,
        ("Data sets", "p"): measured,
    }
    save(draw_shares(panels), "evaluations.svg")


def varying(table: np.ndarray) -> np.ndarray:
    return table[:, np.ptp(table, axis=0) > 0]


if __name__ == "__main__":
    main()
