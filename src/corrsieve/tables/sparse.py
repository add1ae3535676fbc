"""SciPy's sparse formats, brought to one."""

from typing import Any

from corrsieve.errors import InputError
from corrsieve.tables.blocks import plain_dtype


def canonical_csc(matrix: Any) -> Any:
    """A sorted CSC array without duplicates or stored zeros. `matrix` is left as it was."""
    from scipy.sparse import csc_array

    if matrix.ndim > 2:
        raise InputError(f"data must have rows and columns, not {matrix.ndim} dimensions")
    if matrix.ndim == 1:
        matrix = matrix.tocoo().reshape(-1, 1)
    columns = csc_array(matrix, dtype=plain_dtype(matrix.dtype))
    if not (columns.has_canonical_format and columns.data.all()):
        if matrix.format == "csc":  # Then the arrays are still the caller's.
            columns = columns.copy()
        columns.sum_duplicates()
        columns.eliminate_zeros()
    return columns
