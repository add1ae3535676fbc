import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from corrsieve import InputError, read_table
from corrsieve.files import InputFile
from corrsieve.files.options import ReadOptions
from corrsieve.files.writers.copying import Copy, text_column, write_matrix
from corrsieve.tables import stored
from tests.files.test_reading import SAVERS, VALUES, dense

TEXT = 'Title;;;\nzip;a;b;note\n007;1,50;2;"x;y"\n010;NA;1e3; =z\n123;2,5;−4;NA\n'


def copy_columns(source, positions, path):
    Copy(source, path).write(positions)


def copy(tmp_path, text, positions, name="out.csv", **options):
    (tmp_path / "in.csv").write_text(text, encoding="utf-8")
    copy_columns(InputFile(tmp_path / "in.csv", ReadOptions(**options)), positions, tmp_path / name)
    return tmp_path / name


def test_cells_keep_their_text(tmp_path):
    expected = 'zip;a;note\n007;1,50;"x;y"\n010;NA; =z\n123;2,5;NA\n'
    assert copy(tmp_path, TEXT, [0, 1, 3]).read_text() == expected
    assert copy(tmp_path, TEXT, [1, 3], "out.tsv").read_text().startswith("a\tnote\n1,50\tx;y\n")
    assert copy(tmp_path, "1,2,3\n4,5,7\n", [0, 2]).read_text() == "1,3\n4,7\n"


def test_text_to_parquet_loses_no_cell(tmp_path):
    text = "id,a,b\nr,1.5,1\ns,,2\nt,2,X\n"
    frame = pd.read_parquet(copy(tmp_path, text, [0, 1, 2], "out.parquet", exclude="b"))
    assert frame.fillna({"a": 0}).to_dict("list") == {
        "id": ["r", "s", "t"],
        "a": [1.5, 0, 2],
        "b": ["1", "2", "X"],
    }


@pytest.mark.parametrize("ending", ["csv", "parquet", "feather"])
def test_a_text_column_with_its_gaps(tmp_path, ending):
    frame = pd.DataFrame({"a": [1.5, 2, 3], "class": ["x", None, "y"]})
    path = tmp_path / f"in.{ending}"
    getattr(frame, f"to_{ending}")(path, **({"index": False} if ending == "csv" else {}))
    assert text_column(InputFile(path), 1) == ["x", None, "y"]
    assert text_column(InputFile(path, ReadOptions(transpose=True)), 1) is None


def test_a_transposed_file_is_named_by_its_text_wherever_that_stands(tmp_path):
    (path := tmp_path / "in.csv").write_text("s,t,gene\n1.5,2,a\n3,4,b\n")
    frame = read_table(path, transpose=True).to_pandas()
    assert frame.to_dict() == {"a": {"s": 1.5, "t": 2}, "b": {"s": 3, "t": 4}}


def test_a_transposed_file_loses_rows(tmp_path):
    text = "gene,s,t\na,1.0,2\nb,3,4\nc,5,6.00\n"
    assert copy(tmp_path, text, [0, 2], transpose=True).read_text() == text.replace("b,3,4\n", "")


def test_a_name_like_a_formula_stays_text_and_reads_back(tmp_path):
    path = copy(tmp_path, "=A1,b\n1,2\n3,5\n", [0, 1])
    assert path.read_text().startswith("'=A1,b")
    assert read_table(path).names == ["=A1", "b"]


@pytest.mark.parametrize("large", [False, True])
def test_parquet_keeps_its_types(tmp_path, monkeypatch, large):
    monkeypatch.setattr(stored, "LARGE_BYTES", 0 if large else 10**9)
    frame = pd.DataFrame(
        {
            "drop": [1.0, 2.0],
            "small": pd.array([1, None], "Int8"),
            "kind": pd.Categorical(["u", "v"]),
            "day": pd.to_datetime(["2020-01-01", None]),
        },
        index=pd.Index(["r", "s"], name="id"),
    )
    frame.to_parquet(path := tmp_path / "in.parquet")
    copy_columns(InputFile(path), [1, 2, 3, 4], tmp_path / "out.parquet")
    expected = pd.read_parquet(path).drop(columns="drop")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), expected)
    copy_columns(InputFile(path), [1, 2, 3, 4], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().endswith("\n,v,,s\n")


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("as_text", [False, True])
def test_every_format_is_copied(tmp_path, name, transpose, as_text):
    SAVERS[name](tmp_path / name)
    key = "X" if as_text and name in ("t.npz", "t.h5ad") else None
    source = InputFile(tmp_path / name, ReadOptions(transpose=transpose, sheet=key))
    table = source.table()
    out = {"t.xlsx": "t.parquet", "t.zarr": "t.npy"}.get(name, name)
    out = tmp_path / ("out.csv" if as_text else f"out_{out}")
    copy_columns(source, [*table.positions[[0, 2]], *table.skipped], out)
    options = {"header": 1} if as_text else {}
    copied = read_table(out, transpose=transpose, **options)
    assert_array_equal(dense(copied), (VALUES.T if transpose else VALUES)[:, [0, 2]])


def test_copies_that_would_lose_data_are_refused(tmp_path):
    with pytest.raises(InputError, match="cannot hold the text columns"):
        copy(tmp_path, TEXT, [1, 3], "out.npy")
    with pytest.raises(InputError, match="would change an input"):
        copy(tmp_path, TEXT, [1], "in.csv")


@pytest.mark.parametrize("ending", ["csv", "tsv", "parquet", "feather", "npy", "npz", "mtx"])
@pytest.mark.parametrize("wrap", [np.asarray, sparse.csc_array])
def test_a_named_matrix(tmp_path, ending, wrap):
    write_matrix(wrap(VALUES), ["a", "b", "c"], path := tmp_path / f"out.{ending}", list("wxyz"))
    table = read_table(path)
    assert_array_equal(dense(table), VALUES)
    assert table.names == (None if ending in ("npy", "npz", "mtx") else ["row", "a", "b", "c"])
