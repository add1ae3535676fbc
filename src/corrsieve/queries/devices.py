"""The option that says where a search runs."""

import re
from collections.abc import Sequence
from typing import Any

from corrsieve.engine.screens.gpu.card import Card
from corrsieve.errors import InputError
from corrsieve.runtime.devices import Device
from corrsieve.tables.source import Source
from corrsieve.tables.tensors import card_of


def choose_device(sources: Sequence[Source], options: Any) -> tuple[Device | None, list[Source]]:
    """The card, or None for the CPU, and the sources as the search should get them."""
    homes = [card_of(source.matrix) for source in sources]
    home, on_cluster = next(filter(None, homes), None), options.get("client") is not None
    device = _device(options.get("device"), home, on_cluster)
    leave = device is None or on_cluster
    placed = zip(sources, homes, strict=True)
    return device, [source.loaded() if lies and leave else source for source, lies in placed]


def _device(given: Any, home: str | None, on_cluster: bool) -> Device | None:
    """`home` is the card that a table lies on. It says nothing of the cards of a cluster."""
    if given is None:
        try:
            return Device(Card.named(home).name, False) if home and not on_cluster else None
        except InputError:
            return None
    if not re.fullmatch("cpu|cuda(:[0-9]+)?", name := str(given)):
        raise InputError(f"device must be 'cpu', 'cuda' or a card such as 'cuda:1', not {given!r}")
    if name == "cpu":
        return None
    if on_cluster:
        return Device(name, on_workers=True)
    return Device(Card.named(home if home and name == "cuda" else name).name, False)
