"""NumPy arrays and lists as Arrow arrays."""

from typing import Any

import numpy as np


def arrow_array(values: Any, gaps: Any = None) -> Any:
    """Like `pyarrow.array`, with nulls for NaN, but without its import of pandas for plain data."""
    import pyarrow as pa

    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if type(values) is np.ndarray and values.dtype.kind in "iuf":
        if gaps is None:
            gaps = np.isnan(values) if values.dtype.kind == "f" else np.False_
        valid = pa.py_buffer(np.packbits(~gaps, bitorder="little")) if gaps.any() else None
        buffers = [valid, pa.py_buffer(np.ascontiguousarray(values))]
        return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)
    if isinstance(values, list) and all(issubclass(kind, str) for kind in set(map(type, values))):
        joined, offsets = "".join(values), np.zeros(len(values) + 1, np.int32)
        sized = values if joined.isascii() else (text.encode(errors="replace") for text in values)
        np.fromiter(map(len, sized), np.int32, len(values)).cumsum(out=offsets[1:])
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(joined.encode(errors="replace"))]
        return pa.Array.from_buffers(pa.string(), len(values), buffers)
    return pa.array(values, from_pandas=True)
