"""Redundancy scores, and the choice of columns that follows from them.

`queries` turns a call into a `Work`, and `summing` adds up each column's r². Columns without gaps
need no pairs: `tall` multiplies them in one pass down the rows, `wide` goes through the Gram matrix
of the rows, and `sparse` mixes both. What those leave over is summed tile by tile in `pairwise`.
`copies` finds exact copies from fingerprints.
"""

from corrsieve.scores.queries import effective_columns, redundancy
from corrsieve.scores.result import Redundancy

__all__ = ["Redundancy", "effective_columns", "redundancy"]
