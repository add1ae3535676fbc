"""The int8 tile product, generated for whichever instruction set Numba is compiling for.

A tile multiplies `ROWS` sketches, read where they lie, by `COLUMNS` sketches from a panel. The
panel interleaves its sketches four bytes at a time, which is what the dot instructions consume.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from corrsieve.kernels.vectors import I1, I8, I32, I64, Vector, address, broadcast, call, shuffle


@dataclass(frozen=True)
class InstructionSet:
    """`dot(builder, sums, panel bytes, row bytes)` adds four products to each int32 lane.

    Sketches stay within ±`amplitude`. The panel holds them plus `bias` where `dot` wants one
    operand unsigned, and each sum then starts from minus `bias` times the sum of its row.
    """

    name: str
    features: frozenset[str]
    lanes: int
    rows: int
    vectors: int
    amplitude: int
    bias: int
    products_per_ns: float
    dot: Callable[[Any, Any, Any, Any], Any]


def _one_instruction(name: str) -> Callable[[Any, Any, Any, Any], Any]:
    return lambda builder, sums, panel, row: call(builder, name, sums.type, sums, panel, row)


def _avx2_dot(builder: Any, sums: Any, panel: Any, row: Any) -> Any:
    words = ir.VectorType(ir.IntType(16), 16)
    pairs = call(builder, "llvm.x86.avx2.pmadd.ub.sw", words, panel, row)
    return builder.add(sums, call(builder, "llvm.x86.avx2.pmadd.wd", sums.type, pairs, words(1)))


_AVX512_DOT = _one_instruction("llvm.x86.avx512.vpdpbusd.512")
_AVX_DOT = _one_instruction("llvm.x86.avx512.vpdpbusd.256")
_ARM_DOT = _one_instruction("llvm.aarch64.neon.sdot.v4i32.v16i8")
_AVX512 = frozenset({"+avx512vnni", "+avx512bw", "+avx512vl"})

# Best first. AVX2 adds two products in a saturating int16, which 2 · 180 · 90 just fits.
INSTRUCTION_SETS = [
    InstructionSet("avx512-vnni", _AVX512, 16, 8, 2, 127, 128, 400, _AVX512_DOT),
    InstructionSet("avx-vnni", frozenset({"+avxvnni"}), 8, 6, 2, 127, 128, 200, _AVX_DOT),
    InstructionSet("avx2", frozenset({"+avx2"}), 8, 4, 2, 90, 90, 90, _avx2_dot),
    InstructionSet("arm-dotprod", frozenset({"+dotprod"}), 4, 4, 4, 127, 0, 100, _ARM_DOT),
]

# An instruction that the target lacks aborts the process, so ask Numba and not the host.
_TARGET_FEATURES = set(cpu_target.target_context.codegen().magic_tuple()[2].split(","))
TARGET = next((each for each in INSTRUCTION_SETS if each.features <= _TARGET_FEATURES), None)

_SHAPE = TARGET or INSTRUCTION_SETS[0]
ROWS, COLUMNS = _SHAPE.rows, _SHAPE.lanes * _SHAPE.vectors
AMPLITUDE, BIAS = _SHAPE.amplitude, _SHAPE.bias

_Tile = types.UniTuple(Vector(types.int32, _SHAPE.lanes), ROWS * _SHAPE.vectors)


@intrinsic
def multiply(typing: Any, sketches: Any, rows: Any, panel: Any, depth: Any) -> Any:
    """The tile of products, over `depth` words of four bytes.

    `rows[0]` holds each row's byte offset in `sketches`, and `rows[1]` what its sums start from.
    """
    bytes_kind = ir.VectorType(I8, 4 * _SHAPE.lanes)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def read(position: int, index: Any, kind: Any) -> Any:
            place = address(
                context, builder, signature.args[position], values[position], index, kind
            )
            return builder.load(place, align=1)

        offsets = [read(1, I64(row), I64) for row in range(ROWS)]
        starts = [
            broadcast(builder, read(1, I64(ROWS + r), I32), _SHAPE.lanes) for r in range(ROWS)
        ]
        sums = [
            [cgutils.alloca_once_value(builder, first) for _ in range(_SHAPE.vectors)]
            for first in starts
        ]
        with cgutils.for_range(builder, values[3]) as loop:
            step = builder.mul(loop.index, I64(COLUMNS))
            columns = [
                read(2, builder.add(step, I64(_SHAPE.lanes * vector)), bytes_kind)
                for vector in range(_SHAPE.vectors)
            ]
            for offset, row_sums in zip(offsets, sums, strict=True):
                four = read(0, builder.add(offset, builder.mul(loop.index, I64(4))), I32)
                row = builder.bitcast(broadcast(builder, four, _SHAPE.lanes), bytes_kind)
                for slot, column in zip(row_sums, columns, strict=True):
                    builder.store(_SHAPE.dot(builder, builder.load(slot), column, row), slot)
        tile = [builder.load(slot) for row_sums in sums for slot in row_sums]
        return context.make_tuple(builder, _Tile, tile)

    return _Tile(sketches, rows, panel, types.intp), emit


@intrinsic
def column_peaks(typing: Any, tile: Any) -> Any:
    """The largest magnitude in each column of a tile, as float32."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        suffix = _Tile.dtype.suffix
        sums = cgutils.unpack_tuple(builder, values[0])
        sizes = [call(builder, f"llvm.abs.{suffix}", each.type, each, I1(0)) for each in sums]
        peaks = [
            reduce(
                lambda x, y: call(builder, f"llvm.smax.{suffix}", x.type, x, y),
                sizes[vector :: _SHAPE.vectors],
            )
            for vector in range(_SHAPE.vectors)
        ]
        while len(peaks) > 1:
            halves = zip(peaks[::2], peaks[1::2], strict=True)
            peaks = [shuffle(builder, x, y, range(2 * x.type.count)) for x, y in halves]
        return builder.sitofp(peaks[0], ir.VectorType(ir.FloatType(), COLUMNS))

    return Vector(types.float32, COLUMNS)(tile), emit


@intrinsic
def store_tile(typing: Any, array: Any, tile: Any) -> Any:
    """Write a tile to an int32 array, row by row."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        for number, sums in enumerate(cgutils.unpack_tuple(builder, values[1])):
            place = address(
                context, builder, array, values[0], I64(number * _SHAPE.lanes), sums.type
            )
            builder.store(sums, place, align=1)

    return types.void(array, tile), emit
