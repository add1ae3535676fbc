"""The compiled loops of the sieve."""
