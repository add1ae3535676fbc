"""Formats other than plain text, and the ones that are refused by name."""

import gzip
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from numpy.testing import assert_array_equal
from pyarrow import feather, parquet
from scipy import io, sparse

from corrsieve import InputError, read_table

SAMPLES = Path(__file__).parent / "samples"
FRAME = pd.DataFrame({"a": [1.5, np.nan, 3, 4], "site": list("wxyz"), "b": [2.0, 1, 7, 5]})
COUNTS = io.mmread(SAMPLES / "tenx/matrix.mtx", spmatrix=False).toarray()
GENES, CELLS = [f"gene{i}" for i in range(4)], [f"cell{i}-1" for i in range(12)]


def assert_cells_by_genes(table, genes=GENES):
    assert (list(table.names), list(table.row_labels)) == (genes, CELLS)
    assert_array_equal(table.values.toarray(), COUNTS.T)


def test_a_tenx_folder(tmp_path):
    assert_cells_by_genes(read_table(SAMPLES / "tenx"))
    assert_cells_by_genes(read_table(SAMPLES / "tenx/matrix.mtx", transpose=True))
    assert read_table(SAMPLES / "tenx", transpose=True).names == CELLS
    for path in (SAMPLES / "tenx").iterdir():
        content = path.read_bytes().replace(b"gene1", b"gene0")
        name = f"GSM1_{path.name}.gz".replace("features", "genes")
        (tmp_path / name).write_bytes(gzip.compress(content))
    assert_cells_by_genes(read_table(tmp_path), ["gene0 ID0", "gene0 ID1", *GENES[2:]])


@pytest.mark.parametrize(
    ("group", "ids", "symbols"),
    [("matrix", "features/id", "features/name"), ("hg19", "genes", "gene_names")],
)
def test_tenx_hdf5(tmp_path, group, ids, symbols):
    matrix = sparse.csc_array(COUNTS)
    parts = {name: getattr(matrix, name) for name in ("data", "indices", "indptr", "shape")}
    texts = {ids: list("pqrs"), symbols: GENES, "barcodes": CELLS}
    with h5py.File(tmp_path / "t.h5", "w") as store:
        for name, values in (parts | {n: np.array(t, "S") for n, t in texts.items()}).items():
            store[f"{group}/{name}"] = values
    assert_cells_by_genes(read_table(tmp_path / "t.h5"))


def test_other_hdf5_is_refused(tmp_path):
    with h5py.File(tmp_path / "t.h5", "w") as store:
        store["x"] = COUNTS
    with pytest.raises(InputError, match="HDF5 is read only from 10x"):
        read_table(tmp_path / "t.h5")


@pytest.mark.parametrize("inside", [".", "t.zarr"])
def test_zipped_zarr(tmp_path, inside):
    import zarr

    zarr.save_array(tmp_path / "t.zarr", COUNTS)
    root = tmp_path / "t.zarr" if inside == "." else tmp_path
    packed = shutil.make_archive(tmp_path / "out/t.zarr", "zip", root, inside)
    assert_array_equal(read_table(packed).values, COUNTS)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("t.dta", lambda frame, path: frame.to_stata(path, write_index=False)),
        ("t.sav", pyreadstat.write_sav),
        ("t.xpt", pyreadstat.write_xport),
    ],
)
def test_statistical_packages(tmp_path, name, write):
    write(FRAME, tmp_path / name)
    table = read_table(tmp_path / name, row_labels="site")
    pd.testing.assert_frame_equal(table.to_pandas(), FRAME.set_index("site").rename_axis(None))
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:100])
    with pytest.raises(InputError, match="cut short"):
        read_table(tmp_path / name)


def test_labelled_values_are_categories_unless_some_have_no_label(tmp_path):
    frame = pd.DataFrame({"region": [1.0, 2, 1], "age": [30.0, 99, 41]})
    labels = {"region": {1: "north", 2: "south"}, "age": {99: "99 or more"}}
    pyreadstat.write_sav(frame, tmp_path / "t.sav", variable_value_labels=labels)
    assert read_table(tmp_path / "t.sav").numeric_names() == ["age"]
    assert_array_equal(read_table(tmp_path / "t.sav", sheet="codes").values, frame)


def test_arff(tmp_path):
    (path := tmp_path / "t.arff").write_text(
        "% note\n@RELATION r\n@ATTRIBUTE 'größe cm'\tREAL\n@attribute who string\n"
        "@attribute class{0,1}\n@attribute n integer\n\n@DATA\n"
        "1.5, 'O\\'Neil, 5%', 0, 2\n% between\n?, b, 1, 3\n",
        encoding="utf-8",
    )
    table = read_table(path, row_labels="who")
    assert (table.numeric_names(), table.row_labels) == (["größe cm", "n"], ["O'Neil, 5%", "b"])
    assert_array_equal(table.values, [[1.5, 2], [np.nan, 3]])
    path.write_text("@attribute a real\n@data\n{0 1}\n")
    with pytest.raises(InputError, match="sparse ARFF"):
        read_table(path)


@pytest.mark.parametrize("first", [0, 1])
def test_libsvm(tmp_path, first):
    (path := tmp_path / "t.libsvm").write_text(f"+1 {first}:2.5\n-1 {first + 1}:4 # note\n")
    table = read_table(path)
    assert table.names == ["label", str(first), str(first + 1)]
    assert_array_equal(table.values.toarray(), [[1, 2.5, 0], [-1, 0, 4]])


def save_anndata(path, matrix):
    import anndata

    with anndata.settings.override(allow_write_nullable_strings=True):
        data = anndata.AnnData(matrix)
        data.var_names, data.obs_names = GENES, CELLS
        data.raw = data
        data[:, :2].copy().write_h5ad(path)


def test_the_raw_matrix_of_an_anndata(tmp_path):
    save_anndata(tmp_path / "t.h5ad", sparse.csr_matrix(COUNTS.T))
    assert list(read_table(tmp_path / "t.h5ad").names) == GENES[:2]
    assert_cells_by_genes(read_table(tmp_path / "t.h5ad", sheet="raw"))


@pytest.mark.parametrize(
    ("part", "value"), [("indices", 10**8), ("indices", -1), ("indptr", 10**8)]
)
@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_matrix])
def test_an_index_out_of_range_in_an_anndata(tmp_path, form, part, value):
    save_anndata(tmp_path / "t.h5ad", form(COUNTS.T))
    with h5py.File(tmp_path / "t.h5ad", "r+") as store:
        store[f"X/{part}"][1] = value
    with pytest.raises(InputError, match="sparse matrix is damaged"):
        read_table(tmp_path / "t.h5ad")


VECTORS = np.random.default_rng(0).standard_normal((6, 5)).astype(np.float32)


@pytest.mark.parametrize("kind", [pa.list_, pa.large_list, lambda inner: pa.list_(inner, 5)])
@pytest.mark.parametrize(
    ("name", "write"), [("t.parquet", parquet.write_table), ("t.feather", feather.write_feather)]
)
def test_a_column_of_lists_is_the_data(tmp_path, kind, name, write):
    columns = {"year": range(6), "title": list("abcdef"), "score": [3, 1, 4, 1, 5, 9]}
    columns["tokens"] = [[1] * count for count in range(10, 16)]
    columns["vector"] = pa.array(VECTORS.tolist(), kind(pa.float32()))
    write(pa.table(columns), path := tmp_path / name)
    turned = read_table(path, transpose=True)
    assert turned.names == list("abcdef")
    assert_array_equal(turned.values, VECTORS.T, strict=True)
    assert_array_equal(read_table(path).values, VECTORS)
    rest = read_table(path, sheet="none")
    assert rest.to_pandas().to_dict("list") == {"year": [*range(6)], "score": columns["score"]}


def test_choosing_among_lists_and_gaps_in_them(tmp_path):
    lists = {"a": [[1, 2], None, [3, None]], "b": VECTORS[:3].tolist()}
    parquet.write_table(pa.table(lists), path := tmp_path / "t.parquet")
    with pytest.raises(InputError, match=r"--key with one of \['a', 'b'"):
        read_table(path)
    assert_array_equal(read_table(path, sheet="a").values, [[1, 2], [np.nan] * 2, [3, np.nan]])
    parquet.write_table(pa.table({"a": [[1, 2]] * 100 + [[3]]}), path)
    with pytest.raises(InputError, match="differ in length"):
        read_table(path)


def test_parquet_past_the_default_thrift_limits(tmp_path):
    table = pa.table({"a": [1, 2], "b": [4, 3]}, metadata={"note": b"x" * 101_000_000})
    with parquet.ParquetWriter(
        path := tmp_path / "t.parquet", table.schema, store_schema=False
    ) as w:
        w.write_table(table)
        w.add_key_value_metadata(table.schema.metadata)
    with pytest.raises(OSError, match="limit"):
        parquet.ParquetFile(path)
    assert_array_equal(read_table(path).values, [[1, 4], [2, 3]])
    path.unlink()


@pytest.mark.parametrize(
    ("name", "content", "format"),
    [
        ("t.RData", b"RDX3", "R's data"),
        ("t.mat", b"MATLAB 5.0", "MATLAB"),
        ("t.jsonl", b'{"a": 1, "b": 2}\n' * 5, "JSON"),
        ("t.pkl", b"\x80\x04", "pickle"),
        ("t.tar.gz", gzip.compress(b"t"), "archive"),
    ],
)
def test_unread_formats_are_refused_by_name(tmp_path, name, content, format):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{format}.* is not read: "):
        read_table(tmp_path / name)


@pytest.mark.parametrize("option", ["separator", "header", "footer", "row_labels", "sheet"])
def test_an_option_without_a_meaning_is_refused(tmp_path, option):
    np.save(tmp_path / "t.npy", COUNTS)
    with pytest.raises(InputError, match=f"--{option[:3]}.* has no meaning"):
        read_table(tmp_path / "t.npy", **{option: 1 if option.endswith("er") else "x"})
