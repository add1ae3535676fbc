"""The screen for sparse tables."""
