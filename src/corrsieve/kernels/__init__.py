"""Compiled code. Every module here but `formulas` imports Numba, which small jobs must not."""
