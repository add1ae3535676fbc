"""The compiled loops that grow and walk trees."""
