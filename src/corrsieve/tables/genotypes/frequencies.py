"""How common each variant's rarer allele is."""

import numpy as np

from corrsieve.errors import InputError
from corrsieve.runtime.threads import spans
from corrsieve.tables.genotypes.matrix import Genotypes
from corrsieve.tables.storage import ALL, Matrix, read_columns

_AT_ONCE = 1 << 20


def minor_frequencies(matrix: Matrix) -> np.ndarray:
    """For columns of counts or dosages from 0 to 2, among the rows without a gap."""
    n_rows, width = matrix.shape
    if isinstance(matrix, Genotypes):
        copies, present = (
            matrix.counts[:, 1] + 2 * matrix.counts[:, 2],
            n_rows - matrix.counts[:, 3],
        )
    else:
        copies, present = np.empty((2, width))
        for span in spans(width, _AT_ONCE // n_rows + 1):
            values = read_columns(matrix, ALL, span)
            if len(stray := values[(values < 0) | (values > 2)]):
                raise InputError(
                    f"allele frequencies need genotypes from 0 to 2, and the table has {stray[0]:g}"
                )
            copies[span], present[span] = np.nansum(values, axis=1), (values == values).sum(axis=1)
    return np.minimum(copies, 2 * present - copies) / np.maximum(2 * present, 1)
