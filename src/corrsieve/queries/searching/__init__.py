"""The searches, and `Pairs`, which is their result."""
