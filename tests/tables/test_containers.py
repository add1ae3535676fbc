import subprocess
import sys
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from corrsieve.errors import InputError
from corrsieve.files import as_table

NUMBERS = np.array([[1.0, 0, 3], [4, 5, 0], [0, 8, 9], [2, 0, 0]])
BIG = 1_700_000_000_000_000_001
NAN = np.nan


@pytest.mark.parametrize("dtype", ["?", "i1", "u8", "i8", "f4", "f8"])
@pytest.mark.parametrize("wrap", [np.asarray, np.asfortranarray, np.ma.MaskedArray, pd.DataFrame])
def test_plain_numbers_are_not_copied(dtype, wrap):
    data = wrap(NUMBERS.astype(dtype))
    table = as_table(data)
    assert type(table.values) is np.ndarray
    assert np.shares_memory(table.values, np.asarray(data))
    assert (table.skipped, table.row_labels) == ({}, None)


@pytest.mark.parametrize(
    ("given", "plain"), [(">f8", "f8"), (">i4", "i4"), ("f2", "f4"), ("g", "f8"), ("O", "f8")]
)
def test_other_types_become_plain(given, plain):
    values = as_table(NUMBERS.astype(given)).values
    assert values.dtype == np.dtype(plain)
    assert_array_equal(values, NUMBERS)


MIXED = {
    "text": ["a", "b", None],
    "big": [BIG, None, BIG + 2],
    "flag": [True, None, False],
    "small": [1, 2, 3],
    "real": [0.5, None, 1.5],
    "money": [Decimal("0.1"), Decimal("0.2"), None],
    "nothing": [None, None, None],
}


@pytest.mark.parametrize(
    "make",
    [
        lambda: pd.DataFrame(MIXED, dtype=object),
        lambda: pd.DataFrame({name: pd.array(cells) for name, cells in MIXED.items()}),
        lambda: pa.table(MIXED).to_pandas(types_mapper=pd.ArrowDtype),
        lambda: pa.table(MIXED),
        lambda: pa.Table.from_batches(pa.table(MIXED).to_batches(max_chunksize=2)),
        lambda: pa.record_batch(MIXED),
        lambda: pl.DataFrame(MIXED),
        lambda: pl.LazyFrame(MIXED),
        lambda: [list(row) for row in zip(*MIXED.values(), strict=True)],
    ],
)
def test_mixed_columns_keep_their_gaps_and_digits(make):
    table = as_table(make())
    expected = np.array(list(MIXED.values())[1:], dtype=float).T
    assert_array_equal(table.values, expected)
    assert table.values.flags.f_contiguous
    assert table.positions.tolist() == [1, 2, 3, 4, 5, 6]
    assert table.skipped == {0: "not numeric"}
    assert {c: exact.tolist() for c, exact in table.large_integers.items()} == {0: MIXED["big"]}


def test_a_copy_takes_the_narrowest_type_that_is_exact():
    narrow = pd.DataFrame({"a": np.float32([1, 2]), "b": np.int8([1, 2]), "c": [True, False]})
    assert as_table(narrow).values.dtype == np.float32
    assert as_table(narrow.assign(d=np.int32([2**24 + 1, 0]))).values[0, 3] == 2**24 + 1


def test_categories_and_times_are_not_numbers():
    frame = pd.DataFrame(
        {
            "code": pd.Categorical([1, 2]),
            "day": pd.to_datetime(["2020-01-01", "2020-01-02"]),
            "wait": pd.to_timedelta([1, 2]),
            "month": pd.period_range("2020-01", periods=2, freq="M"),
            "mixed": [1.0, "x"],
            "x": [1, 2],
        },
    ).set_axis(["r", "s"])
    table = as_table(frame)
    assert list(table.skipped) == [0, 1, 2, 3, 4]
    assert list(table.row_labels) == ["r", "s"]


def test_masked_and_structured_arrays():
    masked = np.ma.masked_equal([[BIG, 1], [-1, 2]], -1)
    assert_array_equal(as_table(masked).values, [[float(BIG), 1], [NAN, 2]])
    assert as_table(masked).large_integers[0].tolist() == [BIG, None]
    records = np.array(
        [("a", 1, 2.5), ("b", 3, 4.5)], dtype=[("s", "U1"), ("i", "i1"), ("x", "f8")]
    )
    assert as_table(records).to_pandas().to_dict("list") == {"i": [1, 3], "x": [2.5, 4.5]}


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pl.Series, pa.array, sparse.coo_array])
def test_one_dimension_is_one_column(wrap):
    assert as_table(wrap([1.0, 2.0, 4.0])).to_pandas().to_numpy().tolist() == [[1], [2], [4]]


@pytest.mark.parametrize("layout", ["csc", "csr", "coo", "lil", "dok", "bsr", "dia"])
@pytest.mark.parametrize("kind", [sparse.coo_array, sparse.coo_matrix])
def test_every_sparse_format(layout, kind):
    values = as_table(kind(NUMBERS).asformat(layout)).values
    assert isinstance(values, sparse.csc_array)
    assert_array_equal(values.toarray(), NUMBERS)


@pytest.mark.parametrize("kind", [sparse.csc_array, sparse.csr_array])
def test_untidy_sparse_entries_are_tidied_in_a_copy(kind):
    matrix = kind(([1.0, 2, 3, 0], [1, 0, 1, 0], [0, 3, 4]), shape=(2, 2))
    values = as_table(matrix).values
    assert_array_equal(values.toarray(), matrix.toarray())
    assert values.nnz == 2
    assert (matrix.data.tolist(), matrix.indices.tolist()) == ([1, 2, 3, 0], [1, 0, 1, 0])


def test_a_mostly_sparse_frame_stays_sparse():
    frame = pd.DataFrame(NUMBERS).astype(pd.SparseDtype(float, 0.0))
    frame.insert(1, "dense", [1, 2, 3, NAN])
    table = as_table(frame)
    assert_array_equal(table.values.toarray(), frame.to_numpy())
    gappy = pd.DataFrame({"a": [1, NAN], "b": [0, 2.0]}).astype(pd.SparseDtype(float))
    assert_array_equal(as_table(gappy).values, [[1, 0], [NAN, 2]])


def test_anndata():
    import anndata

    data = anndata.AnnData(sparse.csr_matrix(NUMBERS))
    data.var_names = ["a", "b", "c"]
    table = as_table(data[:, 1:])
    assert list(table.names) == ["b", "c"]
    assert_array_equal(table.values.toarray(), NUMBERS[:, 1:])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (NUMBERS * 1j, "complex"),
        (pd.DataFrame({"a": [1j, 2], "b": [1, 2]}), "complex"),
        (sparse.csr_array(NUMBERS * 1j), "complex"),
        ([[1j, None], [1, 2]], "complex"),
        (np.zeros((2, 2, 2)), "3 dimensions"),
        ([[1, 2], [3]], "differ in length"),
        ({"a": [1], "b": [1, 2]}, "columns of one table"),
        (None, "not NoneType"),
    ],
)
def test_bad_containers(data, cause):
    with pytest.raises(InputError, match=cause):
        as_table(data)


def test_an_array_imports_no_other_library():
    code = (
        "import sys, numpy; from corrsieve.files import as_table; as_table(numpy.eye(2));"
        "assert not {'pandas', 'scipy', 'pyarrow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_selecting_keeps_the_callers_positions():
    table = as_table(pa.table(MIXED))
    part = table.select(table.find(["real", "t*", "big"]))
    assert (part.positions.tolist(), list(part.skipped), part.width) == ([1, 4], [0], 7)
    assert part.to_pandas()["big"].tolist() == [BIG, pd.NA, BIG + 2]
    assert table.without([0, 1]).large_integers == table.without([0, 1]).skipped == {}
    with pytest.raises(InputError, match="did you mean 'real'"):
        table.find(["Real"])


def test_repeated_and_missing_names():
    assert as_table(pd.DataFrame(NUMBERS, columns=["a", 7, "a"])).find(["a"]).tolist() == [0, 2]
    assert as_table(NUMBERS).find(["2", 0]).tolist() == [0, 2]


@pytest.mark.parametrize("format", ["csr", "csc", "bsr", "coo"])
@pytest.mark.parametrize("index", [-1, 10**8])
def test_an_index_out_of_range_is_refused(format, index):
    matrix = sparse.csr_array(np.eye(3)).asformat(format)
    (matrix.col if format == "coo" else matrix.indices)[1] = index
    with pytest.raises(InputError, match="sparse matrix is damaged"):
        as_table(matrix)


def test_rows_that_start_beyond_an_empty_matrix_are_refused():
    matrix = sparse.csr_array((2, 2))
    matrix.indptr[1] = 10**8
    with pytest.raises(InputError, match="sparse matrix is damaged"):
        as_table(matrix)


class Tensor:
    """Refuses what Torch refuses: NumPy's view of a parameter, or of bfloat16."""

    layout = "torch.strided"

    def __init__(self, values, size=2, learns=True):
        self.values, self.size, self.learns = values, size, learns

    def detach(self):
        return Tensor(self.values, self.size, False)

    def cpu(self):
        return self

    def is_floating_point(self):
        return True

    def element_size(self):
        return self.size

    def float(self):
        return Tensor(self.values, 4, self.learns)

    def numpy(self, force=False):
        assert self.size == 4
        assert force or not self.learns
        return np.array(self.values, np.float32)


def test_a_tensor_is_recognised_without_importing_torch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(Tensor=Tensor))
    assert as_table(Tensor([[1.5, 2], [3, 4]])).values.tolist() == [[1.5, 2], [3, 4]]


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_torch_tensors(dtype):
    torch = pytest.importorskip("torch")
    rows = [[1.5, 0], [3, -4]]
    tensor = torch.tensor(rows, dtype=getattr(torch, dtype))
    assert as_table(torch.nn.Parameter(tensor)).values.tolist() == rows
    for packed in (tensor.to_sparse(), tensor.to_sparse_csr()):
        assert as_table(packed).values.toarray().tolist() == rows


def test_a_list_of_half_floats_gives_no_warning():
    assert as_table([np.ones(2, np.float16)] * 2).values.tolist() == [[1, 1], [1, 1]]
