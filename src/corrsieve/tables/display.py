"""Results that show themselves as a titled table, in a `repr` and in a notebook."""

import re
from collections.abc import Hashable, Sequence
from html import escape

from corrsieve.storing.state import Stored

# Control characters, and the marks that reorder the text around them.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object, keep: str = "") -> str:
    r"""Spell out control characters, but for those in `keep`.

    >>> print(printable("a\x1b[2Jb\n"))
    a\x1b[2Jb\n
    """
    return _CONTROLS.sub(
        lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], str(text)
    )


def label_of(names: Sequence[Hashable] | None, position: int) -> str:
    return printable(str(position if names is None else names[position]))


class Shown(Stored):
    MOST_ROWS = 20
    # The first few columns are labels, which line up on the left.
    N_LABELS = 1

    def _cells(self) -> tuple[str, list[list[str]]]:
        """The title, and the rows of cells, of which the first is the header."""
        raise NotImplementedError

    def __repr__(self) -> str:
        title, rows = self._cells()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        layout = "  ".join(
            f"{{:{'<' if at < self.N_LABELS else '>'}{width}}}" for at, width in enumerate(widths)
        )
        return "\n".join([title, *(layout.format(*row).rstrip() for row in rows)])

    def _repr_html_(self) -> str:
        title, rows = self._cells()
        lines = [
            "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
            for tag, row in zip(["th"] + ["td"] * (len(rows) - 1), rows, strict=True)
        ]
        return (
            f'<table class="tex2jax_ignore mathjax_ignore"><caption>{escape(title)}</caption>'
            f"<thead>{lines[0]}</thead><tbody>{''.join(lines[1:])}</tbody></table>"
        )
