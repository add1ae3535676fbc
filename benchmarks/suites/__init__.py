"""One module per feature. Each has `cases()`, which yields `Race` and `Figure` rows."""
