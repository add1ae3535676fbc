"""`Table`, the one form of every input, and the matrices that can hold its numbers."""

from corrsieve.tables.table import Table

__all__ = ["Table"]
