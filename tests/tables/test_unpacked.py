import gc
import pickle
import tempfile

import numpy as np
import pandas as pd
import pytest
import zarr
from numpy.testing import assert_array_equal

from corrsieve import read_table
from corrsieve.tables import stored, unpacked

VALUES = np.random.default_rng(0).standard_normal((53, 11))


@pytest.mark.parametrize("piece_bytes", [1, 1000, 10**6])
@pytest.mark.parametrize("ending", ["zarr", "parquet"])
def test_a_file_read_over_and_over_is_decoded_once(tmp_path, monkeypatch, ending, piece_bytes):
    path, scratch = tmp_path / f"t.{ending}", tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr(stored, "LARGE_BYTES", 0)
    monkeypatch.setattr(unpacked, "_PIECE_BYTES", piece_bytes)
    if ending == "zarr":
        zarr.create_array(path, shape=VALUES.shape, dtype="f8", chunks=(10, 4))[:] = VALUES
    else:
        pd.DataFrame(VALUES).add_prefix("c").to_parquet(path, row_group_size=20)
    matrix = read_table(path).values
    assert_array_equal(matrix.read(slice(0, 53), slice(0, 11)), VALUES)
    assert not list(scratch.iterdir())

    for start in range(0, 53, 3):
        block = slice(start, min(start + 3, 53)), slice(start % 4, 11)
        assert_array_equal(matrix.read(*block), VALUES[block])
    assert len(list(scratch.iterdir())) == 1
    assert len(pickle.dumps(matrix)) < VALUES.nbytes
    path.rename(tmp_path / "moved")
    assert_array_equal(matrix.read(slice(0, 53), slice(0, 11)), VALUES)
    del matrix
    gc.collect()
    assert not list(scratch.iterdir())
