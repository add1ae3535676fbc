"""Compiled code. Importing any module here imports Numba, so small jobs must not."""
