import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from corrsieve.tables.unpacked import Unpacked, in_columns
from corrsieve.tables.views import lies_by_rows, pick

VALUES = np.random.default_rng(0).standard_normal((1500, 1100))
EVERYTHING = slice(0, 1500), slice(0, 1100)


class Chunked:
    """Counts the values that a compressed file would decode."""

    shape, dtype = VALUES.shape, VALUES.dtype

    def __init__(self, height, width):
        self.row_edges, self.chunk_width = np.r_[0:1500:height, 1500], width
        self._height, self.decoded = height, 0

    def read(self, rows, columns):
        down = np.unique(np.arange(1500)[rows] // self._height)
        across = np.unique(np.arange(1100)[columns] // self.chunk_width)
        self.decoded += len(down) * self._height * len(across) * self.chunk_width
        return VALUES[rows, columns]


@pytest.mark.parametrize("chunk", [(100, 100), (1500, 10), (30, 1100), (750, 550)])
def test_narrow_reads_decode_a_matrix_about_once(chunk):
    source = Chunked(*chunk)
    matrix = Unpacked(source)
    for start in range(0, 1100, 7):
        block = slice(0, 1500), slice(start, min(start + 7, 1100))
        assert_array_equal(matrix.read(*block), VALUES[block])
    scattered = np.array([0, 3, 555, 556, 1099])
    assert_array_equal(pick(matrix, slice(5, 1400), scattered), VALUES[5:1400, scattered])
    assert source.decoded <= 1.1 * VALUES.size
    assert len(pickle.dumps(matrix)) < 2000


def test_a_matrix_is_copied_only_once_it_is_read_again():
    source = Chunked(100, 100)
    matrix = Unpacked(source)
    matrix.read(slice(0, 8), slice(0, 64))
    assert source.decoded == 100 * 100
    for _ in range(5):
        assert_array_equal(matrix.read(*EVERYTHING), VALUES)
    assert source.decoded == 100 * 100 + 2 * VALUES.size


def test_a_copy_by_columns_has_the_same_values():
    source = Chunked(1, 1)
    source.grain = 1, 512
    copy = in_columns(source)
    assert lies_by_rows(source)
    assert not lies_by_rows(copy)
    assert_array_equal(copy.read(*EVERYTHING), VALUES)
    assert in_columns(copy) is copy
