"""Hierarchical groups of columns, without the matrix.

`forest` joins the columns that have a link, which is all of single linkage. No group of another
linkage reaches across two of its trees, so `merging` takes those one by one: narrow ones by SciPy,
and wide ones through a `frontier` of a few rows of the matrix. Each gives its merges as `Joins`.
"""
