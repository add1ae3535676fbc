"""The pairs whose correlation differs most between two groups of rows."""
