"""A summary as one HTML file. Names are real text in plots too, in the browser's own fonts."""

import json
from base64 import b64encode
from functools import cache
from hashlib import sha256
from math import log
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template

from corrsieve import __version__
from corrsieve.reporting import summary as records
from corrsieve.reporting import wording
from corrsieve.reporting.sections.clouds import dot_styles
from corrsieve.reporting.summary import Cloud, Index, Ranking, Summary
from corrsieve.tables.display import printable

_FOLDER = Path(__file__).with_name("templates")


def render(summary: Summary) -> str:
    return _template().render(vars(summary))


@cache
def _template() -> Template:
    environment = Environment(
        loader=FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,
    )
    filters = (
        *(wording.shortened, wording.correlation, wording.amount, wording.measurement),
        *(wording.probability, wording.counted, wording.measures, wording.outlier_note),
        *(wording.rows_note, wording.chance_share, wording.chance_note, as_data),
        *(printable, wording.runs, dots, along, wording.ticks),
    )
    environment.filters |= {function.__name__: function for function in filters}
    environment.filters["grouped"] = "{:,}".format
    style, script = ((_FOLDER / name).read_text("utf-8") for name in ("page.css", "page.js"))
    constants = {
        "STYLE": style,
        "SCRIPT": script,
        "SCRIPT_HASH": b64encode(sha256(script.encode()).digest()).decode(),
        "VERSION": __version__,
        **{name: value for name, value in vars(records).items() if name.isupper()},
    }
    return environment.get_template("page.html", globals=constants)


def as_data(index: Index) -> str:
    """JSON that no name can break out of a script element."""
    names = [name and printable(name) for name in index.names]
    return json.dumps(vars(index) | {"names": names}, separators=(",", ":")).replace("<", "\\u003c")


def dots(cloud: Cloud) -> dict[tuple[float, float], str]:
    """An SVG path for each width and opacity, of which every segment is drawn as one round dot."""
    widths, opacities = dot_styles(cloud)
    styles = zip((widths * cloud.steps).round(1).tolist(), opacities.tolist(), strict=True)
    paths: dict[tuple[float, float], list[str]] = {}
    for x, y, style in zip(cloud.x, cloud.y, styles, strict=True):
        paths.setdefault(style, []).append(f"M{x} {cloud.steps - y}h0")
    return {style: "".join(path) for style, path in paths.items()}


def along(value: float, ranking: Ranking) -> float:
    """How far along the histogram's axis a score lies, in per cent."""
    scale = log if ranking.logarithmic else float
    low, high = scale(ranking.edges[0]), scale(ranking.edges[-1])
    return round(100 * (scale(value) - low) / (high - low), 2)
