"""Treelets: a tree and a sparse basis from merging correlated columns."""
