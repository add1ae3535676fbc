"""The two Triton kernels. Offsets that grow with the rows of a table are 64-bit."""

import threading
from typing import Any

import triton
import triton.language as tl

from corrsieve.runtime.forks import hold_during_forks

TILE = 128
# The rows that one multiplication takes. Sketches are padded to a multiple of this.
STEP = 128
# Triton warns unless it is told whether to fuse, which moves r by about 1e-16 either way.
_FUSED = {"enable_fp_fusion": True}
# With 128 registers a thread, two programs fit one multiprocessor.
SCAN_SHAPE = {"TILE": TILE, "STEP": STEP, "num_warps": 8, "num_stages": 3, "maxnreg": 128} | _FUSED
CHECK_SHAPE = {"PAIRS": 32, "STEP": 32, "num_warps": 4} | _FUSED

# The interpreter keeps its state in globals. On a card a launch returns at once.
_launching = threading.Lock()
hold_during_forks(_launching)


def launch(kernel: Any, programs: int, *arguments: Any, **constants: int) -> None:
    with _launching:
        kernel[(programs,)](*arguments, **constants)


@triton.jit(do_not_specialize=["capacity", "turn", "first_tile", "first_step", "steps"])
def scan_tiles(
    codes: tl.tensor,
    slacks: tl.tensor,
    levels: tl.tensor,
    lefts: tl.tensor,
    rights: tl.tensor,
    total: tl.tensor,
    capacity: tl.tensor,
    starts: tl.tensor,
    counts: tl.tensor,
    turn: tl.tensor,
    first_tile: tl.tensor,
    first_step: tl.tensor,
    steps: tl.tensor,
    DEPTH: tl.constexpr,
    SIGN: tl.constexpr,
    TILE: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    """List the slots of each pair whose product, plus both slacks, reaches either level.

    A program takes one step of one tile, as `Tiling` describes. `total` counts every such pair,
    and the list is whole only if that ends at or below `capacity`. Tiles are full, so no load
    needs a mask.
    """
    own = first_tile + tl.program_id(0) // steps
    step = first_step + tl.program_id(0) % steps
    count = tl.load(counts + own)
    if step >= count:
        return
    other = tl.load(starts + own) + (step + turn * own) % count
    lanes, along = tl.arange(0, TILE), tl.arange(0, STEP)
    left, right = own * TILE + lanes, other * TILE + lanes
    left_codes = codes + left.to(tl.int64)[:, None] * DEPTH + along[None, :]
    right_codes = codes + right.to(tl.int64)[None, :] * DEPTH + along[:, None]
    products = tl.zeros((TILE, TILE), tl.int32)
    for row in range(0, DEPTH, STEP):
        x, y = tl.load(left_codes + row), tl.load(right_codes + row)
        products = tl.dot(x, y, products, out_dtype=tl.int32)

    strengths = tl.abs(products) if SIGN == 0 else products * SIGN
    best = strengths + tl.load(slacks + left)[:, None] + tl.load(slacks + right)[None, :]
    hits = best >= tl.minimum(tl.load(levels + left)[:, None], tl.load(levels + right)[None, :])
    in_row = tl.sum(hits.to(tl.int32), 1)
    in_tile = tl.sum(in_row, 0).to(tl.int64)
    if in_tile > 0:
        # One atomic reserves a run for the whole tile, which is written only if all of it fits.
        first = tl.atomic_add(total, in_tile, sem="relaxed")
        if first + in_tile <= capacity:
            places = first.to(tl.int32) + tl.cumsum(in_row, 0) - in_row
            waiting = tl.where(hits, lanes[None, :], TILE)
            lane = tl.full((TILE,), -1, tl.int32)
            most, written = tl.max(in_row, 0), 0
            while written < most:
                lane = tl.min(tl.where(waiting > lane[:, None], waiting, TILE), 1)
                tl.store(lefts + places + written, left, mask=written < in_row)
                tl.store(rights + places + written, other * TILE + lane, mask=written < in_row)
                written += 1


@triton.jit(do_not_specialize=["count", "n_rows"])
def check_pairs(
    units: tl.tensor,
    lefts: tl.tensor,
    rights: tl.tensor,
    r: tl.tensor,
    count: tl.tensor,
    n_rows: tl.tensor,
    PAIRS: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    """The float64 products of `count` pairs of `units`, which are given by int64 indices."""
    pairs = tl.program_id(0) * PAIRS + tl.arange(0, PAIRS)
    listed = pairs < count
    left = units + tl.load(lefts + pairs, mask=listed, other=0)[:, None] * n_rows
    right = units + tl.load(rights + pairs, mask=listed, other=0)[:, None] * n_rows
    sums = tl.zeros((PAIRS, STEP), tl.float64)
    done = 0
    while done < n_rows:
        rows = done + tl.arange(0, STEP)[None, :]
        x = tl.load(left + rows, mask=rows < n_rows, other=0.0)
        sums += x * tl.load(right + rows, mask=rows < n_rows, other=0.0)
        done += STEP
    tl.store(r + pairs, tl.sum(sums, 1), mask=listed)
