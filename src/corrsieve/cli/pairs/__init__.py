"""`corrsieve pairs`: its options, the delivery of its batches, and its remarks on them."""

from corrsieve.cli.pairs.command import pairs

__all__ = ["pairs"]
