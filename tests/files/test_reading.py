import gzip
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import io, sparse

from corrsieve import InputError, read_table
from corrsieve.files import as_table

VALUES = np.array([[1.5, 0, 3], [4, 5, 0], [0, 8, -9], [2, 0, 0]])
FRAME = pd.DataFrame(VALUES, columns=["a", "b", "c"], index=list("wxyz"))


def save_h5ad(path):
    import anndata

    with anndata.settings.override(allow_write_nullable_strings=True):
        data = anndata.AnnData(FRAME, layers={"doubled": sparse.csr_matrix(2 * VALUES)})
        data.write_h5ad(path)


def save_zarr(path):
    import zarr

    zarr.save_array(path, VALUES)


def save_compressed_mtx(path):
    with gzip.open(path, "wb") as file:
        io.mmwrite(file, sparse.coo_array(VALUES))


SAVERS = {
    "t.parquet": FRAME.to_parquet,
    "t.feather": FRAME.to_feather,
    "t.xlsx": FRAME.to_excel,
    "t.h5ad": save_h5ad,
    "t.npy": lambda path: np.save(path, VALUES),
    "t.npz": lambda path: np.savez(path, y=VALUES[:, 0], X=VALUES),
    "sparse.npz": lambda path: sparse.save_npz(path, sparse.csr_array(VALUES)),
    "t.mtx": lambda path: io.mmwrite(path, VALUES),
    "t.mtx.gz": save_compressed_mtx,
    "t.zarr": save_zarr,
}
LABELLED = list(SAVERS)[:4]


def dense(table):
    return table.values.toarray() if table.is_sparse else table.values


@pytest.mark.parametrize("name", SAVERS)
def test_every_format(tmp_path, name):
    SAVERS[name](path := tmp_path / name)
    table, turned = as_table(path), read_table(str(path), transpose=True)
    assert_array_equal(dense(table), VALUES)
    assert_array_equal(dense(turned), VALUES.T)
    assert_array_equal(dense(read_table(path, missing=-9)), np.where(VALUES < 0, np.nan, VALUES))
    if name in LABELLED:
        assert table.numeric_names() == list(turned.row_labels) == ["a", "b", "c"]
        assert list(table.row_labels) == turned.numeric_names() == list("wxyz")


@pytest.mark.parametrize("name", list(SAVERS)[:-1])
@pytest.mark.parametrize("share", [0, 0.6])
def test_a_damaged_file_gets_one_line(tmp_path, name, share):
    SAVERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=f"^.*{name}: .*save or copy it again$"):
        read_table(path)


@pytest.mark.parametrize("name", [*SAVERS, "t.csv"])
def test_a_missing_file(tmp_path, name):
    with pytest.raises(InputError, match="No such file"):
        read_table(tmp_path / name)


@pytest.mark.parametrize(("name", "save"), [("t.npy", np.save), ("t.npz", np.savez)])
def test_pickles_are_not_loaded(tmp_path, name, save):
    save(tmp_path / name, VALUES.astype(object))
    with pytest.raises(InputError, match="pickled"):
        read_table(tmp_path / name)


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    FRAME.to_excel(tmp_path / "t.xlsx")
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(InputError, match=r"pip install 'corrsieve\[excel\]'"):
        read_table(tmp_path / "t.xlsx")


def test_choosing_among_sheets_arrays_and_layers(tmp_path):
    with pd.ExcelWriter(book := tmp_path / "t.xlsx") as writer:
        FRAME[:2].to_excel(writer, sheet_name="cover")
        FRAME.to_excel(writer, sheet_name="data", startrow=2, startcol=1)
    assert_array_equal(read_table(book).values, VALUES)
    assert "'data'" in read_table(book).notes[0]
    assert read_table(book, sheet="cover").n_rows == 2
    np.savez(arrays := tmp_path / "t.npz", train=VALUES, test=VALUES[:2])
    with pytest.raises(InputError, match=r"--key with one of \['train', 'test'\]"):
        read_table(arrays)
    assert read_table(arrays, sheet="test").n_rows == 2
    save_h5ad(tmp_path / "t.h5ad")
    assert_array_equal(dense(read_table(tmp_path / "t.h5ad", sheet="doubled")), 2 * VALUES)


def test_naming_and_picking_columns(tmp_path):
    np.save(path := tmp_path / "t.npy", VALUES)
    (names := tmp_path / "names.txt").write_text("g1\tfirst\ng2\nh\n")
    table = read_table(path, names=names, columns=["g*", "h"], exclude="g2")
    assert (table.numeric_names(), table.positions.tolist()) == (["g1", "h"], [0, 2])
    with pytest.raises(InputError, match="try --transpose"):
        read_table(path, names=list("wxyz"))
