"""Compiled checks of pairs for single methods. Importing any of these imports Numba."""
