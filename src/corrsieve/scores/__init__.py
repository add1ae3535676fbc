"""Redundancy scores, and the choice of columns that follows from them.

`queries` turns a call into a `Work`, and `summing` adds up each column's r². Columns without gaps
need no pairs: `tall` multiplies them in one pass down the rows, `wide` goes through the Gram matrix
of the rows, and `sparse` mixes both. What those leave over is summed tile by tile in `pairwise`.
`copies` finds exact copies from fingerprints.

`dropping` gives each column its turn (`preferences`), and `greedy` keeps those that have no link to
one already kept. `choosing` does the same for each target. Both ask the search through `links`.
"""

from corrsieve.scores.dropping import drop_correlated
from corrsieve.scores.queries import effective_columns, redundancy
from corrsieve.scores.result import Redundancy
from corrsieve.scores.selection import Selection

__all__ = ["Redundancy", "Selection", "drop_correlated", "effective_columns", "redundancy"]
