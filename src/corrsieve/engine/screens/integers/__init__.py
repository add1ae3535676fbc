"""Exact products of columns that hold only 0, 1, 2 and gaps, as genotypes do.

Each column is turned so that it counts its rarer allele, which makes most of it zeros. A *panel*
holds 256 columns with one row of the table to a cache line. The products of a column with all of
them are then the sum of the lines at which it is not zero, added in fields of four bits. The sums
that a pair loses to gaps are found in the same way, from the lines at which a column has a gap.

`packing` says which jobs take this route, `strips` lays the columns out, `screen` searches them,
and `sums.integers` scores them.
"""
