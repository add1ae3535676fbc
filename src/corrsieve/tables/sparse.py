"""SciPy's sparse formats, brought to one."""

from copy import copy
from typing import Any

from corrsieve.errors import InputError
from corrsieve.tables.blocks import plain_dtype


def canonical_csc(matrix: Any) -> Any:
    """A sorted CSC array without duplicates or stored zeros. `matrix` is left as it was."""
    from scipy.sparse import csc_array

    if matrix.ndim > 2:
        raise InputError(f"data must have rows and columns, not {matrix.ndim} dimensions")
    matrix = _checked(matrix)
    if matrix.ndim == 1:
        matrix = matrix.tocoo().reshape(-1, 1)
    columns = csc_array(matrix, dtype=plain_dtype(matrix.dtype))
    if not (columns.has_canonical_format and columns.data.all()):
        if matrix.format == "csc":  # Then the arrays are still the caller's.
            columns = columns.copy()
        columns.sum_duplicates()
        columns.eliminate_zeros()
    return columns


def _checked(matrix: Any) -> Any:
    """`matrix` with its indices known to be in range. Compiled code would follow one anywhere."""
    from scipy.sparse import coo_array

    try:
        if matrix.format == "coo":
            return coo_array((matrix.data, matrix.coords), matrix.shape)
        # The check rebinds the arrays of the matrix that it is given.
        matrix = copy(matrix) if hasattr(matrix, "indptr") else matrix.tocsr()
        if (matrix.indptr[1:] < matrix.indptr[:-1]).any():  # SciPy misses this if it ends at 0.
            raise ValueError("indptr must not decrease")
        matrix.check_format(full_check=True)
    except ValueError as error:
        raise InputError(f"the sparse matrix is damaged ({error}): make or copy it again") from None
    return matrix
