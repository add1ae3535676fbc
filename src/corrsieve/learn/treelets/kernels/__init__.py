"""The compiled loops that merge columns."""
