"""What the tree kernels are made of: their records, and raw pointers to read them through.

A node tries many columns on a handful of rows, so reference counts and checks for negative
indices would cost more than the work. Each kernel swaps its arrays for pointers on entry.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

# A split has a `column`, its threshold in `value`, and in `link` twice the index of its left child,
# plus 1 if gaps go right. The right child follows the left one.
# A leaf is a chain of records that each add `value` to output `link`. Their `column` is
# ~(index of the next record), and -1 at the end.
NODE = np.dtype([("value", np.float64), ("column", np.int32), ("link", np.int32)])


class Codes(NamedTuple):
    """Each value as its rank among its column's distinct values, with gaps last."""

    data: Any  # Bytes: `width` for each code, one column after another.
    width: int
    starts: Any  # Where each column begins, counted in codes.
    gap: Any  # Each column's code for a gap, or -1.
    is_sparse: bool
    rows: Any  # If sparse: the row of each code.
    zero: Any  # If sparse: each column's code for the rows that are not listed.


class Targets(NamedTuple):
    """A class or some numbers for each row."""

    n_classes: int  # 0 for regression.
    n_outputs: int
    labels: Any
    values: Any
    entropy: bool


class Rules(NamedTuple):
    """When to stop splitting. The last two are shares of the tree's total weight."""

    candidates: int
    max_depth: int
    min_rows_split: int
    min_rows_leaf: int
    min_weight_leaf: float
    min_gain: float


class Rows(NamedTuple):
    """Rows of one node, packed. `sums` has a row's weight, then its weighted, centred targets."""

    sums: Any
    labels: Any


class Summary(NamedTuple):
    """A node as a whole."""

    size: int
    weight: float
    impurity: float
    n_classes: int  # Those that are present, or 0 where `Rows.sums` tells them apart.
    lanes: int  # Numbers in `Rows.sums` for each row.
    unit: float  # What a gain of 1 here is worth in the tree's criterion.


class Scratch(NamedTuple):
    """Room to judge one column in."""

    codes: Any
    keys: Any
    places: Any
    drawn: Any  # Columns that are next to be tried.
    bits: Any
    counts: Any
    bins: Any
    left: Any
    totals: Any  # The node's weight in each class that is present.
    means: Any  # The node's mean target, or its share of each class.


@intrinsic
def pointers(typing_context: Any, record: Any) -> Any:
    """The same named tuple, with each array replaced by its address."""
    kinds = [types.CPointer(k.dtype) if isinstance(k, types.Array) else k for k in record]
    result = types.BaseTuple.from_types(kinds, record.instance_class)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        fields = [builder.extract_value(arguments[0], place) for place in range(len(record))]
        for place, kind in enumerate(record):
            if isinstance(kind, types.Array):
                fields[place] = context.make_array(kind)(context, builder, fields[place]).data
        return context.make_tuple(builder, result, fields)

    return result(record), generate


@intrinsic
def pointer_at(typing_context: Any, address: Any, start: Any, dtype: Any) -> Any:
    """A pointer to item `start` of the memory at `address`, read as `dtype`."""
    result = types.CPointer(dtype.instance_type)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        items = builder.bitcast(arguments[0], context.get_value_type(result))
        return builder.gep(items, [arguments[1]])

    return result(address, types.intp, dtype), generate


@intrinsic
def as_array(typing_context: Any, address: Any) -> Any:
    """A pointer as an array with no length and no owner, for the functions in `vectors`."""
    result = types.Array(address.dtype, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(result)(context, builder)
        array.data = arguments[0]
        return array._getvalue()

    return result(address), generate
