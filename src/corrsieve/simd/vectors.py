"""SIMD vectors as ordinary Numba values.

The lanes are written out, so LLVM fits them to any CPU and sums come out the same on all of them.
Arithmetic and comparisons work lane by lane, and a scalar operand stands for all lanes. Loads and
stores are unchecked, and count elements from the start of an array's data.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

I1, I8, I32, I64 = (ir.IntType(bits) for bits in (1, 8, 32, 64))


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = types.unliteral(dtype), lanes
        super().__init__(f"Vector({self.dtype}, {lanes})")

    @property
    def is_float(self) -> bool:
        return isinstance(self.dtype, types.Float)

    @property
    def suffix(self) -> str:
        return f"v{self.lanes}{'f' if self.is_float else 'i'}{self.dtype.bitwidth}"


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        lane = I1 if kind.dtype == types.boolean else manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(lane, kind.lanes))


def call(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    """Emit a call to one of LLVM's intrinsics."""
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)


def shuffle(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    """Emit a vector of the given lanes of two vectors laid end to end."""
    lanes = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(I32, len(lanes))(lanes))


def broadcast(builder: Any, scalar: Any, lanes: int) -> Any:
    """Emit a vector with `scalar` in every lane."""
    one = builder.insert_element(ir.VectorType(scalar.type, lanes)(None), scalar, I32(0))
    return shuffle(builder, one, one, [0] * lanes)


def joined_in_pairs(builder: Any, vectors: list[Any]) -> list[Any]:
    """Emit half as many vectors, each twice as long."""
    pairs = zip(vectors[::2], vectors[1::2], strict=True)
    return [shuffle(builder, x, y, range(2 * x.type.count)) for x, y in pairs]


def transposed(builder: Any, rows: list[Any]) -> list[Any]:
    """Emit the columns of eight vectors of eight lanes."""
    runs = list(rows)
    for span in (1, 2, 4):
        low = [lane + 8 - span if lane & span else lane for lane in range(8)]
        for number in (number for number in range(8) if not number & span):
            pair = runs[number], runs[number + span]
            runs[number] = shuffle(builder, *pair, low)
            runs[number + span] = shuffle(builder, *pair, (lane + span for lane in low))
    return runs


def address(context: Any, builder: Any, kind: Any, array: Any, index: Any, target: Any) -> Any:
    """Emit a pointer to a `target` that starts at an element of an array."""
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), target.as_pointer())


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    return broadcast(builder, context.cast(builder, value, kind, vector.dtype), vector.lanes)


def convert(context: Any, builder: Any, value: Any, source: Vector, target: Vector) -> Any:
    """Emit a change of each lane's type."""
    kind = context.get_value_type(target)
    wider = target.dtype.bitwidth > source.dtype.bitwidth
    if value.type == kind:
        return value
    if source.is_float and target.is_float:
        return (builder.fpext if wider else builder.fptrunc)(value, kind)
    if source.is_float:
        rounded = call(builder, f"llvm.rint.{source.suffix}", value.type, value)
        return builder.trunc(builder.fptosi(rounded, ir.VectorType(I32, source.lanes)), kind)
    if target.is_float:
        return (builder.sitofp if source.dtype.signed else builder.uitofp)(value, kind)
    return (builder.sext if wider else builder.trunc)(value, kind)


def _define(functions: list[Any], emit: Callable[..., Any], compares: bool = False) -> None:
    """Let a binary operator take two like vectors, or a vector and a scalar."""

    def vector_among(kinds: Any) -> Any:
        return next((kind for kind in kinds if isinstance(kind, Vector)), None)

    def result_type(first: Any, second: Any) -> Any:
        vector = vector_among((first, second))
        if vector and all(k == vector or isinstance(k, types.Number) for k in (first, second)):
            return Vector(types.boolean, vector.lanes) if compares else vector
        return None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = vector_among(signature.args)
        operands = zip(values, signature.args, strict=True)
        return emit(builder, vector, *(_as_vector(context, builder, *o, vector) for o in operands))

    for function in functions:
        type_callable(function)(lambda context: result_type)
        for kinds in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
            lower_builtin(function, *kinds)(lower)


def _instruction(for_floats: str, for_integers: str) -> Callable[..., Any]:
    return lambda builder, kind, x, y: getattr(
        builder, for_floats if kind.is_float else for_integers
    )(x, y)


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, kind, x, y: (
        builder.fcmp_ordered if kind.is_float else builder.icmp_signed
    )(symbol, x, y)


def _extreme(symbol: str) -> Callable[..., Any]:
    # As with Python's own max and min, a NaN in second place is passed over.
    return lambda builder, kind, x, y: builder.select(
        _comparison(symbol)(builder, kind, y, x), y, x
    )


_define([operator.add, operator.iadd], _instruction("fadd", "add"))
_define([operator.sub, operator.isub], _instruction("fsub", "sub"))
_define([operator.mul, operator.imul], _instruction("fmul", "mul"))
_define([operator.truediv], _instruction("fdiv", "sdiv"))
_define([operator.and_], _instruction("and_", "and_"))
_define([operator.or_], _instruction("or_", "or_"))
_define([operator.xor], _instruction("xor", "xor"))
_define([operator.lshift], _instruction("shl", "shl"))
_define([operator.rshift], _instruction("lshr", "lshr"))  # Zeros come in, whatever the sign.
_define([operator.lt], _comparison("<"), compares=True)
_define([operator.gt], _comparison(">"), compares=True)
_define([operator.ge], _comparison(">="), compares=True)
_define([operator.ne], _comparison("!="), compares=True)
_define([max], _extreme(">"))
_define([min], _extreme("<"))


@type_callable(abs)
def _type_abs(context: Any) -> Any:
    return lambda vector: vector if isinstance(vector, Vector) else None


@lower_builtin(abs, Vector)
def _lower_abs(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind, value = signature.args[0], values[0]
    if kind.is_float:
        return call(builder, f"llvm.fabs.{kind.suffix}", value.type, value)
    return call(builder, f"llvm.abs.{kind.suffix}", value.type, value, I1(0))


def _function(name: str) -> Any:
    def apply(typing: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return call(builder, f"llvm.{name}.{vector.suffix}", values[0].type, values[0])

        return vector(vector), emit

    return intrinsic(apply)


sqrt = _function("sqrt")
rint = _function("rint")


@intrinsic(prefer_literal=True)
def splat(typing: Any, scalar: Any, lanes: Any) -> Any:
    """A vector with `scalar` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return broadcast(builder, values[0], lanes.literal_value)

    return Vector(scalar, lanes.literal_value)(types.unliteral(scalar), lanes), emit


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, index: Any, lanes: Any, dtype: Any) -> Any:
    """The `lanes` elements from `index` on, converted to `dtype`."""
    stored = Vector(array.dtype, lanes.literal_value)
    wanted = Vector(dtype.instance_type, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = address(
            context, builder, array, values[0], values[1], context.get_value_type(stored)
        )
        return convert(context, builder, builder.load(place, align=1), stored, wanted)

    return wanted(array, types.intp, lanes, dtype), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector from `index` on. Floats are rounded to the nearest if they become integers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = convert(context, builder, values[2], vector, Vector(array.dtype, vector.lanes))
        builder.store(
            value, address(context, builder, array, values[0], values[1], value.type), align=1
        )

    return types.void(array, types.intp, vector), emit


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to bring an element into the cache. It need not exist."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = address(context, builder, array, values[0], values[1], I8)
        call(builder, "llvm.prefetch.p0", ir.VoidType(), place, I32(0), I32(2), I32(1))

    return types.void(array, types.intp), emit


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(
            *values[:2], _as_vector(context, builder, values[2], otherwise, chosen)
        )

    return chosen(mask, chosen, otherwise), emit


def _bits(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), I64)


@intrinsic
def bits(typing: Any, mask: Any) -> Any:
    """A mask as an integer, with lane 0 in its lowest bit."""
    return types.int64(mask), lambda context, builder, _, values: _bits(builder, values[0])


@intrinsic
def count_bits(typing: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, _, values: builder.ctpop(values[0])


@intrinsic
def lowest_bit(typing: Any, word: Any) -> Any:
    """The place of the lowest bit that is set."""
    return types.int64(types.int64), lambda context, builder, _, v: builder.cttz(v[0], I1(1))


def _reduction(combine: Callable[..., Any]) -> Any:
    def reduce(typing: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value, half = values[0], vector.lanes
            while half := half // 2:
                low, high = (shuffle(builder, value, value, range(s, s + half)) for s in (0, half))
                value = combine(builder, vector, low, high)
            return builder.extract_element(value, I32(0))

        return vector.dtype(vector), emit

    return intrinsic(reduce)


total = _reduction(_instruction("fadd", "add"))
largest = _reduction(_extreme(">"))
smallest = _reduction(_extreme("<"))


@intrinsic
def paired_products(typing: Any, first: Any, second: Any) -> Any:
    """Multiply int16 lanes, and add neighbouring products: half as many int32 lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        products = builder.mul(*(builder.sext(v, ir.VectorType(I32, first.lanes)) for v in values))
        halves = (shuffle(builder, products, products, range(s, first.lanes, 2)) for s in (0, 1))
        return builder.add(*halves)

    return Vector(types.int32, first.lanes // 2)(first, second), emit


@intrinsic
def transpose_square(
    typing: Any, source: Any, start: Any, step: Any, target: Any, at: Any, target_step: Any
) -> Any:
    """Copy 8 runs of 8 elements, `step` apart, to `target` with the two axes swapped."""
    stored, wanted = Vector(source.dtype, 8), Vector(target.dtype, 8)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def run(kind: Any, operands: Any, number: int) -> Any:
            array, first, stride = operands
            index = builder.add(first, builder.mul(stride, I64(number)))
            lanes = context.get_value_type(Vector(kind.dtype, 8))
            return address(context, builder, kind, array, index, lanes)

        runs = [builder.load(run(source, values[:3], number), align=1) for number in range(8)]
        runs = [convert(context, builder, value, stored, wanted) for value in runs]
        for number, value in enumerate(transposed(builder, runs)):
            builder.store(value, run(target, values[3:], number), align=1)

    index = types.intp
    return types.void(source, index, index, target, index, index), emit
