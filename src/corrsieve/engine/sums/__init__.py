"""Each column's sum of r², which is its C².

Columns without gaps need no pairs: `tall` multiplies them in one pass down the rows, `wide` goes
through the Gram matrix of the rows, and `sparse` mixes both. What those leave over, and all that a
window limits, is summed tile by tile in `pairwise`. `copies` finds exact copies from fingerprints.
"""
