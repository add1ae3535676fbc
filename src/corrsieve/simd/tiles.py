"""The int8 tile product, generated for whichever instruction set Numba is compiling for.

A tile multiplies `ROWS` sketches, read where they lie, by `COLUMNS` sketches from a panel. The
panel interleaves its sketches four bytes at a time, which is what the dot instructions consume.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from corrsieve.simd.cpu import FEATURES
from corrsieve.simd.vectors import (
    I1,
    I8,
    I32,
    I64,
    Vector,
    address,
    broadcast,
    call,
    joined_in_pairs,
)


@dataclass(frozen=True)
class InstructionSet:
    """`dot(builder, sums, panel bytes, row bytes)` adds four products to each int32 lane.

    Sketches stay within ±`amplitude`. The panel holds them plus `bias` where `dot` wants one
    operand unsigned, and each sum then starts from minus `bias` times the sum of its row.

    With a `run`, each int32 lane is two int16 sums, of the first and of the last two bytes of the
    words, and is widened every `run` bytes. They may wrap on the way, but end in range, since
    each such half of a sketch's run is at most `LONGEST_HALF` long.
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
    run: int = 0


def _one_instruction(name: str) -> Callable[[Any, Any, Any, Any], Any]:
    return lambda builder, sums, panel, row: call(builder, name, sums.type, sums, panel, row)


def _arm_dot(builder: Any, sums: Any, panel: Any, row: Any) -> Any:
    # Assembly, since the intrinsic aborts on a CPU that is too new for LLVM to know by name.
    binding.initialize_native_asmparser()
    kind = ir.FunctionType(sums.type, [sums.type, panel.type, row.type])
    text = ".arch_extension dotprod\nsdot $0.4s, $2.16b, $3.16b"
    return builder.asm(kind, text, "=w,0,w,w", [sums, panel, row], side_effect=False)


def _halves(builder: Any, vector: Any, sums: Any) -> Any:
    """A vector as wide as `sums`, seen as int16 lanes."""
    return builder.bitcast(vector, ir.VectorType(ir.IntType(16), 2 * sums.type.count))


def _in_pairs(name: str) -> Callable[[Any, Any, Any, Any], Any]:
    def dot(builder: Any, sums: Any, panel: Any, row: Any) -> Any:
        halves = _halves(builder, sums, sums)
        pairs = call(builder, name, halves.type, panel, row)
        return builder.bitcast(builder.add(halves, pairs), sums.type)

    return dot


def _signed_parts(builder: Any, vector: Any) -> tuple[Any, Any]:
    """The low and the high half of each lane, sign-extended."""
    shift = vector.type(vector.type.element.width // 2)
    return builder.ashr(builder.shl(vector, shift), shift), builder.ashr(vector, shift)


def _portable_dot(builder: Any, sums: Any, panel: Any, row: Any) -> Any:
    """Two multiplications of int16 lanes, which every vector unit has."""
    halves, panel, row = (_halves(builder, each, sums) for each in (sums, panel, row))
    unsigned_parts = builder.and_(panel, panel.type(255)), builder.lshr(panel, panel.type(8))
    for factors in zip(unsigned_parts, _signed_parts(builder, row), strict=True):
        halves = builder.add(halves, builder.mul(*factors))
    return builder.bitcast(halves, sums.type)


def _widen(builder: Any, sums: Any) -> Any:
    if TARGET.name not in _X86_WIDENING:
        return builder.add(*_signed_parts(builder, sums))
    halves = _halves(builder, sums, sums)
    return call(builder, _X86_WIDENING[TARGET.name], sums.type, halves, halves.type(1))


_X86_WIDENING = {"avx2": "llvm.x86.avx2.pmadd.wd", "ssse3": "llvm.x86.sse2.pmadd.wd"}
_AVX512_DOT = _one_instruction("llvm.x86.avx512.vpdpbusd.512")
_AVX_DOT = _one_instruction("llvm.x86.avx512.vpdpbusd.256")
_AVX2_DOT = _in_pairs("llvm.x86.avx2.pmadd.ub.sw")
_SSSE3_DOT = _in_pairs("llvm.x86.ssse3.pmadd.ub.sw.128")
_AVX512 = frozenset({"+avx512vnni", "+avx512bw", "+avx512vl"})

# Best first. AVX2 and SSSE3 add two products in a saturating int16, which 2 · 180 · 90 just fits.
INSTRUCTION_SETS = [
    InstructionSet("avx512-vnni", _AVX512, 16, 8, 2, 127, 128, 400, _AVX512_DOT),
    InstructionSet("avx-vnni", frozenset({"+avxvnni"}), 8, 6, 2, 127, 128, 200, _AVX_DOT),
    InstructionSet("avx2", frozenset({"+avx2"}), 8, 6, 2, 90, 90, 120, _AVX2_DOT, run=64),
    InstructionSet("arm-dotprod", frozenset({"+dotprod"}), 4, 4, 4, 127, 0, 100, _arm_dot),
    InstructionSet("ssse3", frozenset({"+ssse3"}), 4, 4, 2, 90, 90, 60, _SSSE3_DOT, run=64),
    InstructionSet("portable", frozenset(), 4, 4, 4, 127, 128, 30, _portable_dot, run=64),
]
TARGET = next(each for each in INSTRUCTION_SETS if each.features <= FEATURES)

ROWS, COLUMNS = TARGET.rows, TARGET.lanes * TARGET.vectors
AMPLITUDE, BIAS, RUN = TARGET.amplitude, TARGET.bias, TARGET.run
LONGEST_HALF = 181
# About how much longer other vector code takes than on the best instruction set.
SLOWNESS = (INSTRUCTION_SETS[0].products_per_ns / TARGET.products_per_ns) ** 0.6

_Tile = types.UniTuple(Vector(types.int32, TARGET.lanes), ROWS * TARGET.vectors)


@contextmanager
def _tight_loop(builder: Any, begin: Any, end: Any) -> Iterator[Any]:
    """Emit a loop of at least one turn. Unrolling it would only add code and spill registers."""
    before, body = builder.block, builder.append_basic_block()
    builder.branch(body)
    builder.position_at_end(body)
    index = builder.phi(I64)
    yield index
    following, after = builder.add(index, I64(1)), builder.append_basic_block()
    index.add_incoming(begin, before)
    index.add_incoming(following, builder.block)
    jump = builder.cbranch(builder.icmp_signed("<", following, end), body, after)
    hint = ir.MDValue(builder.module, [], str(len(builder.module.metadata)))
    hint.operands = hint, builder.module.add_metadata(["llvm.loop.unroll.disable"])
    jump.set_metadata("llvm.loop", hint)
    builder.position_at_end(after)


def count_runs(depth: int) -> int:
    """How many starts a sketch of `depth` bytes has."""
    return -(-depth // RUN) if RUN else 1


@intrinsic
def multiply(typing: Any, sketches: Any, starts: Any, rows: Any, panel: Any, depth: Any) -> Any:
    """The tile of products, over `depth` words of four bytes.

    `rows[0]` holds each row's offset in `sketches`, and `rows[1]` its offset in `starts`.
    """
    bytes_kind = ir.VectorType(I8, 4 * TARGET.lanes)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def read(position: int, index: Any, kind: Any) -> Any:
            array = signature.args[position], values[position]
            return builder.load(address(context, builder, *array, index, kind), align=1)

        def spread(position: int, offset: Any, step: Any) -> Any:
            return broadcast(builder, read(position, builder.add(offset, step), I32), TARGET.lanes)

        def variables(firsts: list[Any]) -> list[Any]:
            return [cgutils.alloca_once_value(builder, first) for first in firsts]

        offsets = [read(2, I64(row), I64) for row in range(2 * ROWS)]

        def sum_run(run: Any) -> list[Any]:
            begin, end = builder.mul(run, I64(RUN // 4)), values[4]
            if RUN:
                end = call(builder, "llvm.smin.i64", I64, builder.add(begin, I64(RUN // 4)), end)
            sums = [variables([spread(1, start, run)] * TARGET.vectors) for start in offsets[ROWS:]]
            with _tight_loop(builder, begin, end) as word:
                step = builder.mul(word, I64(COLUMNS))
                columns = [
                    read(3, builder.add(step, I64(TARGET.lanes * vector)), bytes_kind)
                    for vector in range(TARGET.vectors)
                ]
                for offset, row_sums in zip(offsets, sums, strict=False):
                    four = spread(0, offset, builder.mul(word, I64(4)))
                    row = builder.bitcast(four, bytes_kind)
                    for slot, column in zip(row_sums, columns, strict=True):
                        builder.store(TARGET.dot(builder, builder.load(slot), column, row), slot)
            tile = [builder.load(slot) for row_sums in sums for slot in row_sums]
            return [_widen(builder, each) for each in tile] if RUN else tile

        tile = sum_run(I64(0))
        if RUN:
            totals = variables(tile)
            runs = builder.udiv(builder.add(values[4], I64(RUN // 4 - 1)), I64(RUN // 4))
            with cgutils.for_range(builder, runs, I64(1)) as loop:
                for slot, more in zip(totals, sum_run(loop.index), strict=True):
                    builder.store(builder.add(builder.load(slot), more), slot)
            tile = [builder.load(slot) for slot in totals]
        return context.make_tuple(builder, _Tile, tile)

    return _Tile(sketches, starts, rows, panel, types.intp), emit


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
                sizes[vector :: TARGET.vectors],
            )
            for vector in range(TARGET.vectors)
        ]
        while len(peaks) > 1:
            peaks = joined_in_pairs(builder, peaks)
        return builder.sitofp(peaks[0], ir.VectorType(ir.FloatType(), COLUMNS))

    return Vector(types.float32, COLUMNS)(tile), emit


@intrinsic
def store_tile(typing: Any, array: Any, tile: Any) -> Any:
    """Write a tile to an int32 array, row by row."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        for number, sums in enumerate(cgutils.unpack_tuple(builder, values[1])):
            place = address(
                context, builder, array, values[0], I64(number * TARGET.lanes), sums.type
            )
            builder.store(sums, place, align=1)

    return types.void(array, tile), emit
