"""The choice of columns to keep."""
