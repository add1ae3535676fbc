"""Compiled moments, ranks and checks. Importing any of these imports Numba."""
