import io
import warnings

import numpy as np
import pytest
from matplotlib import pyplot, rc_context
from matplotlib.figure import Figure

import corrsieve as cs
from corrsieve import plot


@pytest.fixture
def ax():
    return Figure().subplots()


def labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def widths(ax):
    return [bar.get_width() for bar in ax.containers[0]]


@pytest.mark.parametrize("name", plot.__all__)
def test_a_table_gets_a_new_figure(name, frame):
    pyplot.switch_backend("agg")
    ax = getattr(plot, name)(frame.iloc[:, 3:], target="a0")
    ax.figure.canvas.draw()
    assert ax.has_data()
    pyplot.close(ax.figure)


def test_bars_show_the_summary(report):
    summary, axes = report.summary, Figure().subplots(4)
    assert plot.pairs(report, axes[0], top=3) is axes[0]
    assert widths(axes[0]) == [pair.r for pair in summary.pairs.listed[:3]]
    assert labels(axes[0])[0] == "b0 × b0 again"
    assert widths(plot.ranking(report, axes[1])) == [score.c2 for score in summary.ranking.listed]
    assert widths(plot.dropping(report, axes[2])) == [step.kept for step in summary.dropping.steps]
    assert labels(plot.features(report, axes[3], top=2)) == ["a1", "a2"]


def test_the_heat_map_is_centred_on_zero(report, frame, ax):
    [image] = plot.heat_map(report, ax).images
    assert image.get_clim() == (-1, 1)
    np.testing.assert_allclose(image.get_array(), frame[labels(ax)].corr())


def test_the_histogram_has_every_column(report, ax):
    assert plot.distribution(report, ax).patches[0].get_data().values.sum() == 10


def test_a_scatter_of_any_two_columns_keeps_their_order(ax):
    plot.scatter({"a": [1, 2, 3], "b": [0, 0, 1], "c": [50, 10, 30]}, ax, pair=("c", "a"))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("c", "a")
    assert ax.collections[0].get_offsets().tolist() == [[50, 1], [10, 2], [30, 3]]


@pytest.mark.parametrize("draw", [plot.pairs, plot.heat_map, plot.ranking, plot.scatter])
def test_names_are_drawn_as_they_are(draw, ax):
    names = ["$a_b$", "名前 </script> $\\nonsense{$"]
    draw(dict(zip(names, ([1, 2, 3, 4], [1, 3, 2, 4]), strict=True)), ax)
    with warnings.catch_warnings(), rc_context({"svg.fonttype": "none"}):
        # SVG needs no glyphs, and the machine may have no font for these.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        ax.figure.savefig(svg := io.StringIO(), format="svg")
    assert "$a_b$" in svg.getvalue()
    assert "名前 &lt;/script&gt; $\\nonsense{$" in svg.getvalue()


def test_letters_that_the_usual_font_lacks_come_from_another(ax):
    """Of the fonts that Matplotlib ships, STIX has this letter and DejaVu Sans does not."""
    plot.ranking({"ℊ": [1, 2, 3], "b": [1, 3, 2]}, ax).figure.savefig(io.BytesIO())
    assert len(ax.get_yticklabels()[0].get_fontfamily()) == 2


def test_bad_requests_are_named(report, frame, ax):
    with pytest.raises(cs.InputError, match="no target"):
        plot.features(frame, ax)
    with pytest.raises(cs.InputError, match="give method= to `report`"):
        plot.pairs(report, ax, method="spearman")
    with pytest.raises(cs.InputError, match=r"pair must be one of \[0, 1"):
        plot.scatter(report, ax, pair=54)
    with pytest.raises(cs.InputError, match="must name two columns"):
        plot.scatter(frame, ax, pair=("a*", "b0"))
