"""The compiled loops of the sums."""
