import os
import pickle
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pyarrow import parquet

from corrsieve import InputError, read_table
from corrsieve.files import as_table
from corrsieve.tables import stored
from corrsieve.tables.views import pick

VALUES = np.random.default_rng(0).standard_normal((300, 40)).astype(np.float32)
VALUES[7, 3] = np.nan
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


@pytest.fixture(autouse=True)
def small_is_large(monkeypatch):
    monkeypatch.setattr(stored, "LARGE_BYTES", 1000)


def npy(folder, values=VALUES):
    np.save(folder / "t.npy", values)
    return folder / "t.npy"


def zarr_folder(folder):
    import zarr

    zarr.create_array(folder / "t.zarr", data=VALUES, chunks=(128, 16))
    return folder / "t.zarr"


def parquet_file(folder):
    columns = {f"c{place}": pa.array(x, from_pandas=True) for place, x in enumerate(VALUES.T)}
    others = {"text": ["x"] * 300, "nested": [{"a": 1, "b": [2.0]}] * 300}
    parquet.write_table(pa.table(others | columns), folder / "t.parquet", row_group_size=110)
    return folder / "t.parquet"


def mapped_view(folder):
    return np.load(npy(folder, np.pad(VALUES, 3)), mmap_mode="r")[3:-3, 3:-3]


@pytest.mark.parametrize(
    "make",
    [
        npy,
        lambda folder: npy(folder, np.asfortranarray(VALUES)),
        lambda folder: npy(folder, VALUES.astype(">f4")),
        zarr_folder,
        parquet_file,
        pytest.param(mapped_view, marks=on_linux),
    ],
)
def test_blocks_equal_slices(tmp_path, make):
    table = as_table(make(tmp_path))
    kept = [0, 1, 5, 6, 20, 39]
    arrangements = [
        (table, VALUES),
        (table.transpose(), VALUES.T),
        (table.select(table.positions[kept]), VALUES[:, kept]),
        (table.transpose().select(kept), VALUES[kept].T),
    ]
    rng = np.random.default_rng(1)
    for arranged, expected in arrangements:
        assert_array_equal(arranged.load().values, expected, strict=True)
        address = pickle.dumps(arranged.values)
        assert len(address) < 4000
        matrix = pickle.loads(address)
        for _ in range(12):
            rows, columns = (slice(*sorted(rng.integers(0, n + 1, 2))) for n in expected.shape)
            assert_array_equal(matrix.read(rows, columns), expected[rows, columns], strict=True)
            down, across = (np.flatnonzero(rng.random(n) < 0.3) for n in expected.shape)
            for some in (down, columns), (rows, across), (down, across):
                assert_array_equal(pick(matrix, *some), expected[some[0]][:, some[1]], strict=True)


def test_parquet_keeps_large_integers_and_gaps(tmp_path):
    big = [2**60 + row if row else None for row in range(300)]
    table = pa.table({"x": VALUES[:, 0], "big": big, "count": range(300), "flag": [True] * 300})
    parquet.write_table(table, tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet", missing=[5])
    assert table.is_stored
    assert {column: exact.tolist() for column, exact in table.large_integers.items()} == {1: big}
    assert_array_equal(table.load().values[4:7, 2:], [[4, 1], [np.nan, 1], [6, 1]])


def test_a_memmap_that_differs_from_its_file_is_used_as_it_is(tmp_path):
    private = np.load(npy(tmp_path), mmap_mode="c")
    private[0, 0] = 99
    assert as_table(private).values[0, 0] == 99
    outdated = np.load(tmp_path / "t.npy", mmap_mode="r")
    (tmp_path / "t.npy").unlink()
    npy(tmp_path, VALUES + 1)
    assert_array_equal(as_table(outdated).values, VALUES)


def test_a_damaged_chunk_is_an_error(tmp_path):
    table = read_table(zarr_folder(tmp_path))
    (tmp_path / "t.zarr/c/0/0").write_bytes(b"damaged")
    with pytest.raises(InputError, match=r"t\.zarr: cannot be read"):
        table.load()


def test_a_file_that_shrinks_is_an_error(tmp_path):
    table = read_table(npy(tmp_path))
    npy(tmp_path, VALUES[:10])
    with pytest.raises(InputError, match="cut short"):
        table.load()


@on_linux
@pytest.mark.parametrize("fortran", [False, True])
def test_reading_every_block_keeps_memory_near_one_block(tmp_path, fortran):
    path = tmp_path / "t.npy"
    np.lib.format.open_memmap(path, "w+", np.float32, (2000, 20_000), fortran)
    code = f"""
import re, numpy as np
from corrsieve.files import as_table
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
matrix = as_table(np.load({str(path)!r}, mmap_mode="r")).values
before = peak()
for start in range(0, 20_000, 1000):
    matrix.read(slice(0, 2000), slice(start, start + 1000))
assert peak() - before < 30_000, "kB, for blocks of 8 MB from a file of 160 MB"
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("make", [npy, parquet_file, zarr_folder])
def test_a_file_replaced_after_it_was_opened_is_an_error(tmp_path, make):
    path = make(tmp_path)
    matrices = [read_table(path).values for _ in range(2)]
    matrices[0].read(slice(0, 5), slice(0, 5))
    matrices.append(pickle.loads(pickle.dumps(matrices[1])))
    (tmp_path / "new").mkdir()
    new = make(tmp_path / "new")
    path.rename(tmp_path / "old")
    new.rename(path)
    for matrix in matrices:
        with pytest.raises(InputError, match="changed or replaced"):
            matrix.read(slice(5, 9), slice(0, 5))


def test_a_worker_on_another_machine_may_hold_a_copy(tmp_path, monkeypatch):
    path = npy(tmp_path)
    matrix, block = read_table(path).values, (slice(0, 300), slice(0, 40))
    monkeypatch.setattr("socket.gethostname", lambda: "another")
    os.utime(path, (1, 1))
    assert_array_equal(matrix.read(*block), VALUES)
    npy(tmp_path, VALUES + 1)
    with pytest.raises(InputError, match="changed or replaced"):
        matrix.read(*block)
