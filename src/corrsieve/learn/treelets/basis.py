"""The rotations of a tree: applied to rows of data, or multiplied out into a sparse basis."""

from typing import Any

import numpy as np

from corrsieve.errors import TooLargeError
from corrsieve.runtime.memory import format_size

_BYTES_PER_ENTRY = 16


class Rotations:
    """Each takes (x, y) at (stays, retires) to (x·cos + y·sin, y·cos - x·sin)."""

    def __init__(self, merges: np.ndarray) -> None:
        angles = merges["angle"]
        fields = merges["stays"], merges["retires"], np.cos(angles), np.sin(angles)
        self._steps = list(zip(*(field.tolist() for field in fields), strict=True))

    def apply(self, columns: np.ndarray) -> np.ndarray:
        """Rotate, in place, a contiguous float64 array that has one column to a row."""
        return _rotate(columns, self._steps, 1)

    def undo(self, columns: np.ndarray) -> np.ndarray:
        return _rotate(columns, self._steps[::-1], -1)

    def basis(self, width: int, positions: np.ndarray, memory: int) -> Any:
        """The basis vectors at `positions`, as the rows of a sparse array."""
        from scipy.sparse import csr_array

        firsts, sizes, splits = self._runs(width)
        starts = np.append(0, np.cumsum(np.array(sizes)[positions]))
        if (needed := _BYTES_PER_ENTRY * starts[-1]) > memory:
            raise TooLargeError(
                f"this basis has {starts[-1]:,} entries and needs {format_size(needed)}, but "
                f"max_memory is {format_size(memory)}: ask for a lower level or fewer components"
            )
        index = np.int32 if starts[-1] < 2**31 else np.int64
        values, columns = np.empty(starts[-1]), np.empty(starts[-1], index)
        places = dict(zip(positions.tolist(), starts.tolist(), strict=False))
        # `sums` holds the vectors of all the active coordinates, each in the run of its group.
        order, sums = np.argsort(firsts).astype(index), np.ones(width)

        def write(position: int, first: int) -> np.ndarray:
            place, size = places.pop(position), sizes[position]
            columns[place : place + size] = order[first : first + size]
            values[place : place + size] = sums[first : first + size]
            return values[place : place + size]

        for (stays, retires, cosine, sine), split in zip(self._steps, splits, strict=True):
            first = firsts[stays]
            if retires in places:
                difference = write(retires, first)
                difference[:split] *= -sine
                difference[split:] *= cosine
            sums[first : first + split] *= cosine
            sums[first + split : first + sizes[retires]] *= sine
        for position in list(places):
            write(position, firsts[position])
        basis = csr_array((values, columns, starts.astype(index)), (len(positions), width))
        basis.eliminate_zeros()
        return basis

    def _runs(self, width: int) -> tuple[list[int], list[int], list[int]]:
        """Line the columns up so that every group is a run that starts with its active column.

        Returns each column's place in the line, the length of the run that each basis vector
        covers, and for each merge the length of the run that stays.
        """
        sizes, splits, active = [1] * width, [], np.ones(width, bool)
        for stays, retires, _, _ in self._steps:
            splits.append(sizes[stays])
            sizes[stays] = sizes[retires] = sizes[stays] + sizes[retires]
            active[retires] = False
        firsts = (np.cumsum(active * sizes) - sizes).tolist()
        for (stays, retires, _, _), split in zip(self._steps[::-1], splits[::-1], strict=True):
            firsts[retires] = firsts[stays] + split
        return firsts, sizes, splits


def _rotate(columns: np.ndarray, steps: list[tuple], direction: int) -> np.ndarray:
    from scipy.linalg.blas import drot

    flat, n = columns.reshape(-1), columns.shape[1]
    for stays, retires, cosine, sine in steps:
        # Offsets, strides and "in place" go by position, as keywords would double the time.
        drot(flat, flat, cosine, direction * sine, n, stays * n, 1, retires * n, 1, True, True)
    return columns
