"""Small files that stand for huge tables are refused before they take the memory."""

import gzip
import subprocess
import sys

import h5py
import numpy as np
import pyarrow as pa
import pytest
import zarr
from pyarrow import feather, parquet

from corrsieve import InputError, TooLargeError, read_table

MTX = "%%MatrixMarket matrix {} real general\n"
ZEROS = pa.table({name: np.zeros(100_000, np.int8) for name in "abcdefgh"})


def text(content):
    return lambda path: path.write_text(content)


def packed_rows(path):
    path.write_bytes(gzip.compress(b"1,0,2,0\n" * 500_000) * 1000)


def empty_anndata(path):
    with h5py.File(path, "w") as store:
        store.create_dataset("X", (10**5, 10**5), "f4", chunks=True)


def parquet_parts(path):
    path.mkdir()
    for part in range(10):
        parquet.write_table(ZEROS, path / f"{part}.parquet")


def far_cell(path):
    import openpyxl

    book = openpyxl.Workbook()
    book.active["A1"], book.active["J200000"] = 1, 2
    book.save(path)


CLAIMS = {
    "wide.mtx": text(MTX.format("coordinate") + "10 100000000 1\n1 1 1\n"),
    "dense.mtx": text(MTX.format("array") + "100000 100000\n1\n"),
    "wide.libsvm": text("1 1:2 2000000000:1\n"),
    "short_rows.csv": text(("1," * 499 + "1\n") * 250 + "1,2\n" * 200_000),
    "rows.csv.gz": packed_rows,
    "t.npz": lambda path: np.savez_compressed(path, np.broadcast_to(np.int8(0), (11_000, 10_000))),
    "t.feather": lambda path: feather.write_feather(pa.concat_tables([ZEROS] * 100), path),
    "parts.parquet": parquet_parts,
    "t.h5ad": empty_anndata,
    "t.xlsx": far_cell,
    "one_chunk.zarr": lambda p: zarr.create_array(
        p, shape=(9999, 9999), chunks=(9999, 9999), dtype="f4"
    ),
}


@pytest.mark.parametrize("name", CLAIMS)
def test_what_will_not_fit_is_refused(tmp_path, name):
    CLAIMS[name](tmp_path / name)
    with pytest.raises(TooLargeError, match=r"takes about .* 100MB may be used: raise --max-mem"):
        read_table(tmp_path / name, max_memory="100MB")


@pytest.mark.parametrize(
    ("side", "chunk", "cause"), [(10**6, 2000, "unwritten"), (2000, 1, "4,000,000 chunks")]
)
def test_zarr_stores_that_would_never_end(tmp_path, side, chunk, cause):
    zarr.create_array(tmp_path / "t.zarr", shape=(side, side), chunks=(chunk, chunk), dtype="f4")
    with pytest.raises(InputError, match=cause):
        read_table(tmp_path / "t.zarr")


def test_parquet_stays_on_disk_where_the_budget_is_small(tmp_path):
    parquet.write_table(pa.concat_tables([ZEROS] * 5), path := tmp_path / "t.parquet")
    assert [read_table(path, max_memory=size).is_stored for size in ("1GB", "50MB")] == [
        False,
        True,
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize("name", ["wide.mtx", "short_rows.csv", "rows.csv.gz"])
def test_the_command_refuses_within_its_budget(tmp_path, name):
    CLAIMS[name](tmp_path / name)
    code = """
import atexit, resource
from corrsieve.cli import main
resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9, 2 * 10**9))
atexit.register(lambda: print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]))
main()
"""
    command = [sys.executable, "-c", code, "pairs", tmp_path / name, "--max-memory", "300MB"]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    [line] = ended.stderr.splitlines()
    assert (ended.returncode, "300MB may be used" in line) == (1, True)
    assert int(ended.stdout) < 300_000
