import numpy as np
import pytest
from scipy import sparse

from corrsieve.measures.kernels.gather import Gatherer
from tests.processes import run

TYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]


def in_records(table):
    """A view whose strides are no multiple of its numbers' size."""
    records = np.zeros(table.shape, [("flag", "u1"), ("value", table.dtype)])
    records["value"] = table
    return records["value"]


def with_long_indexes(table):
    matrix = sparse.csc_array(table)
    matrix.indices, matrix.indptr = matrix.indices.astype("i8"), matrix.indptr.astype("i8")
    return matrix


LAYOUTS = [
    np.ascontiguousarray,
    np.asfortranarray,
    lambda table: table[::-1, ::-1].copy()[::-1, ::-1],
    lambda table: table.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    in_records,
    sparse.csc_array,
    with_long_indexes,
]


@pytest.mark.parametrize("kind", TYPES)
def test_every_type_and_layout_gives_its_values(kind):
    rng = np.random.default_rng(0)
    table = rng.integers(-(2**63), 2**63, (45, 30)) * (rng.random((45, 30)) < 0.6)
    table, columns = table.astype(kind), np.r_[0, 2:21, 25, 29]
    for layout in LAYOUTS:
        for rows in slice(0, 45), slice(9, 30), slice(43, 45):
            out, expected = np.zeros((len(columns), 64)), np.full((len(columns), 64), np.nan)
            expected[:, : rows.stop - rows.start] = table[rows, columns].T
            Gatherer(layout(table))(rows, columns, out)
            np.testing.assert_array_equal(out, expected)


def test_a_sparse_matrix_may_have_no_entries():
    out = np.ones((2, 8))
    Gatherer(sparse.csc_array((8, 2)))(slice(0, 8), np.arange(2), out)
    assert not out.any()


def test_after_one_dense_search_no_type_or_layout_needs_another_kernel():
    program = f"""
import gc, numba, numpy as np, corrsieve as cs
def kernels():
    ours = [each for each in gc.get_objects() if type(each) is numba.core.registry.CPUDispatcher]
    return {{(each.__name__, kinds) for each in ours for kinds in each.signatures}}
table = np.random.default_rng(0).integers(0, 2, (100, 2000))
first = cs.top_pairs(table * 1.0, 10)
before = kernels()
for kind in {TYPES}:
    for order, writeable in ("C", False), ("F", True):
        typed = table.astype(kind, order)
        typed.flags.writeable = writeable
        assert list(cs.top_pairs(typed, 10)) == list(first)
print(bool(before), kernels() - before)
"""
    assert run(program)[0] == "True set()"
