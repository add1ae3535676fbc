"""How near the search comes to the CPU's peak int8 rate, and how much memory it allocates."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial, reduce
from typing import Any
from unittest.mock import patch

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

import corrsieve as cs
from benchmarks import datasets
from benchmarks.agreement import route
from benchmarks.harness import Figure, allocated, best_time
from corrsieve.engine.screens.sieve.kernels import scan
from corrsieve.runtime.memory import format_size
from corrsieve.simd.tiles import COLUMNS, ROWS, TARGET
from corrsieve.simd.vectors import I8, I32

_TURNS = 5_000_000


@intrinsic
def _multiply_registers(typing: Any, turns: Any) -> Any:
    """The multiply instructions of one word of a tile, `turns` times, with no loads."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words, octets = ir.VectorType(I32, TARGET.lanes), ir.VectorType(I8, 4 * TARGET.lanes)
        register = "=w,0" if TARGET.name.startswith("arm") else "=v,0"

        def opaque(vector: Any) -> Any:
            # Empty assembly costs nothing, and keeps LLVM from computing the product only once.
            kind = ir.FunctionType(vector.type, [vector.type])
            return builder.asm(kind, "", register, [vector], side_effect=True)

        column = opaque(octets(1))
        row = cgutils.alloca_once_value(builder, octets(1))
        sums = [cgutils.alloca_once_value(builder, words(0)) for _ in range(ROWS * TARGET.vectors)]
        with cgutils.for_range(builder, values[0]):
            for slot in sums:
                builder.store(opaque(builder.load(row)), row)
                added = TARGET.dot(builder, builder.load(slot), column, builder.load(row))
                builder.store(opaque(added), slot)
        return builder.extract_element(reduce(builder.add, map(builder.load, sums)), I32(0))

    return numba.int32(numba.intp), emit


@cache
def peak_rate() -> float:
    """Products of two bytes in a second, on one core."""
    loop = numba.njit(lambda turns: _multiply_registers(turns))
    assert loop(100) % 2**16 == 100 * ROWS * TARGET.vectors * (2 if TARGET.run else 4)
    return _TURNS * ROWS * COLUMNS * 4 / best_time(partial(loop, _TURNS))[0]


def search_rates(rows: int, columns: int) -> str:
    """Counts the products that the tiles work out, which bridges make fewer than the table's."""
    table, untimed = datasets.noise(rows, columns), scan.scan
    runs: list[Counter[str]] = []

    def timed(sketch: tuple[np.ndarray, ...], *operands: Any) -> int:
        state = operands[-2]
        tiles, began = state[scan.TILES], time.perf_counter()
        count = untimed(sketch, *operands)
        products = (state[scan.TILES] - tiles) * ROWS * COLUMNS * sketch[0].shape[2]
        runs[-1].update(seconds=time.perf_counter() - began, products=products)
        return count

    def search() -> cs.Pairs:
        runs.append(Counter())
        return cs.top_pairs(table, 100, n_jobs=1)

    with patch.object(scan, "scan", timed):
        seconds, pairs = best_time(search, at_least=3)
    kernel = max(run["products"] / run["seconds"] for run in runs) / peak_rate()
    whole = runs[-1]["products"] / seconds / peak_rate()
    return f"{kernel:.0%} of the peak in the tile kernel, {whole:.0%} over all; {route(pairs)}"


def allocation(table: Callable[[], np.ndarray], search: Callable[..., cs.Pairs], k: int) -> str:
    job = partial(search, table(), k)
    pairs = job()  # What importing and compiling allocate is no part of the search.
    result = sum(each.nbytes for each in (pairs.left, pairs.right, pairs.r, pairs.n))
    peak = allocated(job) - result
    copies = peak / (4 * table().size)
    return f"{format_size(peak)} besides the result, or {copies:.2f} float32 copies of the data"


def cases() -> Iterator[Figure]:
    yield Figure(
        f"Peak int8 rate of one core, {TARGET.name}",
        lambda: f"{peak_rate() / 1e9:.0f} products a nanosecond",
    )
    for rows, columns in [(100, 40_000), (300, 40_000), (1000, 20_000)]:
        job = f"Top 100, noise {rows:,} × {columns:,}, one thread"
        yield Figure(job, partial(search_rates, rows, columns))
    for name in ("bladder", "embeddings"):
        table = cache(getattr(datasets, name))
        for job, search, k in [("top 100", cs.top_pairs, 100), ("10 neighbours", cs.neighbors, 10)]:
            yield Figure(f"Peak allocation, {job}, {name}", partial(allocation, table, search, k))
