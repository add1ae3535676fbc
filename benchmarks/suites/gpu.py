"""Searches on an NVIDIA card, against blocked PyTorch on the same one. Skipped without a card.

The table starts on the card, and each side's time includes making its unit vectors.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

import corrsieve as cs
from benchmarks.agreement import route, same_strengths
from benchmarks.harness import Figure, Race
from corrsieve.engine.screens.gpu.card import Card

_BLOCK, _STRIP_VALUES = 8192, 1 << 28
# The peer for neighbours gets this share of the columns, each against all.
_SHARE = 16
_FLOAT16_ERROR = 3e-3


def cases() -> Iterator[Race | Figure]:
    try:
        card = Card.named("cuda")
    except cs.InputError as error:
        print(f"Skipped: {error}")
        return
    if card.interpreted:
        print("Skipped: Triton's interpreter is no card")
        return
    import torch

    torch.set_float32_matmul_precision("highest")  # TF32 would not be float32.
    yield Figure("The card", lambda: f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    yield from races(card.device, n_rows=256, width=1_000_000)


def races(device: str, n_rows: int, width: int) -> Iterator[Race]:
    import torch

    @cache
    def table() -> Any:
        seeded = torch.Generator(device).manual_seed(0)
        return torch.randn(n_rows, width, generator=seeded, device=device)

    @cache
    def on_host() -> np.ndarray:
        return table().cpu().numpy()

    shape, asked = f"{n_rows} × {width:,}", width // _SHARE
    for name, dtype, compare, goal in (
        ("float32", torch.float32, same_strengths, 10),
        ("float16, not exact", torch.float16, _near_strengths, 2),
    ):
        yield Race(
            f"Top 100, {shape}",
            f"Blocked PyTorch, {name}",
            lambda: cs.top_pairs(table(), 100, device="cuda"),
            lambda dtype=dtype: _blocked_top(_units(table()).to(dtype), 100),
            compare,
            goal,
            prepare=table,
        )
    yield Race(
        f"Top 100, {shape}, from the host's memory",
        "Blocked PyTorch, float32",
        lambda: cs.top_pairs(on_host(), 100, device="cuda"),
        lambda: _blocked_top(_units(torch.from_numpy(on_host()).to(device)), 100),
        same_strengths,
        prepare=on_host,
    )
    yield Race(
        f"10 neighbours, {shape}",
        f"PyTorch topk, float32, scaled from 1/{_SHARE}",
        lambda: cs.neighbors(table(), 10, device="cuda"),
        lambda: _blocked_neighbors(_units(table()), asked, 10),
        lambda ours, theirs: same_strengths(ours[ours.left < asked], theirs),
        goal=10,
        peer_scale=width / asked,
        prepare=table,
    )


def _units(table: Any) -> Any:
    columns = (table - table.mean(0)).T.contiguous()
    return columns.div_(columns.norm(dim=1, keepdim=True))


def _blocked_top(units: Any, k: int) -> np.ndarray:
    """One pass notes each tile's extremes without waiting. Only the best k are looked into."""
    import torch

    blocks = units.split(_BLOCK)
    meetings = [(a, b) for a in range(len(blocks)) for b in range(a, len(blocks))]

    def tile(a: int, b: int) -> Any:
        products = blocks[a] @ blocks[b].T
        return products.triu_(1) if a == b else products

    ends = torch.stack([end for meeting in meetings for end in tile(*meeting).aminmax()])
    best = ends.view(-1, 2).abs().amax(1).topk(min(k, len(meetings)))
    # If there are k tiles, no pair below the weakest one's best can count.
    least = best.values[-1] if len(meetings) >= k else 0
    strengths = (tile(*meetings[at]).abs_() for at in best.indices.tolist())
    return (
        torch.cat([each[each >= least] for each in strengths]).topk(k).values.float().cpu().numpy()
    )


def _blocked_neighbors(units: Any, asked: int, k: int) -> np.ndarray:
    """Each column is its own strongest partner, which is left out."""
    import torch

    strips = units[:asked].split(_STRIP_VALUES // len(units))
    found = [(strip @ units.T).abs_().topk(k + 1).values[:, 1:] for strip in strips]
    return torch.cat(found).cpu().numpy()


def _near_strengths(ours: cs.Pairs, theirs: np.ndarray) -> str:
    error = np.abs(np.abs(ours.r) - theirs).max()
    assert error < _FLOAT16_ERROR
    return f"{route(ours)}; the peer is off by up to {error:.0e}"
