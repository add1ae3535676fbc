"""Spin locks for compiled code, each an int32 that is 0 while it is free. Hold them briefly."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from corrsieve.simd.vectors import I32, address


@intrinsic
def lock(typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = address(context, builder, array, values[0], values[1], I32)
        trying, held = builder.append_basic_block(), builder.append_basic_block()
        builder.branch(trying)
        builder.position_at_end(trying)
        before = builder.atomic_rmw("xchg", place, I32(1), "acquire")
        builder.cbranch(builder.icmp_signed("==", before, I32(0)), held, trying)
        builder.position_at_end(held)

    return types.void(array, types.intp), emit


@intrinsic
def unlock(typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = address(context, builder, array, values[0], values[1], I32)
        builder.store_atomic(I32(0), place, "release", 4)

    return types.void(array, types.intp), emit
