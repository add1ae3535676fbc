"""Where else than on the CPU a job may run."""

from typing import NamedTuple


class Device(NamedTuple):
    """A card as PyTorch names it: one of this process, or one of each worker of a cluster."""

    name: str
    on_workers: bool
