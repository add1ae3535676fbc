"""Random forests that draw their columns by redundancy weights."""
