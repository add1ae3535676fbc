"""A titled table of text cells, for a `repr` and for a notebook. The first row is the header."""

from html import escape


def text_table(title: str, rows: list[list[str]], n_labels: int) -> str:
    """The first `n_labels` columns line up on the left, and the others on the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    cells = (f"{{:{'<' if at < n_labels else '>'}{width}}}" for at, width in enumerate(widths))
    layout = "  ".join(cells)
    return "\n".join([title, *(layout.format(*row) for row in rows)])


def html_table(title: str, rows: list[list[str]]) -> str:
    lines = [
        "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
        for tag, row in zip(["th"] + ["td"] * (len(rows) - 1), rows, strict=True)
    ]
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><caption>{escape(title)}</caption>'
        f"<thead>{lines[0]}</thead><tbody>{''.join(lines[1:])}</tbody></table>"
    )
