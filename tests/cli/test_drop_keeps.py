"""`drop` changes no kept value, type, array or name, or else it refuses and writes nothing."""

import datetime
import json
import uuid
from decimal import Decimal
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import zarr
from numpy.testing import assert_array_equal
from pyarrow import feather, parquet
from scipy import io, sparse

from corrsieve.files import InputFile
from corrsieve.files.writers.copying import Copy
from corrsieve.tables import stored

# The second column repeats the first, and -1 may stand for a gap.
G = np.array([[0, 0, 2], [1, 1, 0], [2, 2, 1], [0, 0, -1], [2, 2, 2], [1, 1, 0], [-1, -1, 1]])
KEPT = [0, 2]
NUMBERS = {"a": G[:, 0], "b": G[:, 1], "c": G[:, 2]}
BOTH_WAYS = pytest.mark.parametrize("turned", [False, True])


@pytest.fixture
def drop(command):
    def run(source, output, *arguments, turned=False, refused=None):
        turn = ["--transpose"] * turned
        outcome = command("drop", source, "--prefer", "first", "-o", output, *turn, *arguments)
        if refused is None:
            assert outcome.status == 0, outcome.err
        else:
            assert (outcome.status, refused in outcome.err.splitlines()[-1]) == (1, True), outcome
            assert not list(Path().glob(f"*{output}*"))
        return outcome

    return run


def laid(values, turned):
    return values.T if turned else values


def read_arrow(name):
    return (parquet if name.endswith("parquet") else feather).read_table(name)


SAVE = {
    "npy": np.save,
    "npz": lambda name, values: np.savez(name, G=values),
    "zarr": zarr.save_array,
}
LOAD = {
    "npy": np.load,
    "npz": lambda name: next(iter(dict(np.load(name)).values())),
    "parquet": lambda name: pd.read_parquet(name).to_numpy(),
    "feather": lambda name: pd.read_feather(name).to_numpy(),
    "h5ad": lambda name: anndata.read_h5ad(name).X,
    "csv": lambda name: pd.read_csv(name).to_numpy(),
    "json": lambda name: np.array([[*row.values()] for row in json.loads(Path(name).read_text())]),
    "mtx": io.mmread,
}


@BOTH_WAYS
@pytest.mark.parametrize("kind", SAVE)
@pytest.mark.parametrize("dtype", ["i1", ">i4", "f2", "i8"])
def test_a_matrix_keeps_its_numbers_and_their_type(drop, monkeypatch, kind, dtype, turned):
    monkeypatch.setattr(stored, "LARGE_BYTES", 0 if dtype == "i1" else 10**9)
    values = (np.where(G > 0, G * 2**60 + 1, G) if dtype == "i8" else G).astype(dtype)
    SAVE[kind](f"in.{kind}", laid(values, turned))
    for ending, load in LOAD.items():
        drop(f"in.{kind}", f"out.{ending}", "--missing=-1", turned=turned)
        found = load(f"out.{ending}")
        assert found.tolist() == laid(values[:, KEPT], turned).tolist()
        if ending not in ("csv", "json", "mtx"):
            assert found.dtype.name == values.dtype.name, ending
    if kind == "npy":
        assert np.load("out.npy").dtype == values.dtype


def test_records_keep_their_fields(drop):
    records = np.rec.fromarrays([*G.T.astype("i2"), list("tuvwxyz")], names="a,b,c,id")
    np.save("in.npy", records)
    drop("in.npy", "out.npy", "--missing=-1")
    assert np.load("out.npy").tolist() == records[["a", "c", "id"]].tolist()
    drop("in.npy", "out.csv", refused="records")


@BOTH_WAYS
@pytest.mark.parametrize("kind", ["npz", "zarr"])
def test_an_archive_keeps_its_other_arrays(drop, kind, turned):
    arrays = {"y": np.arange(7.0), "G": laid(G, turned), "place": np.array([10, 20, 30], "u1")}
    (np.savez if kind == "npz" else zarr.save_group)(f"in.{kind}", **arrays)
    assert (
        "place: kept the entries"
        in drop(f"in.{kind}", "out.npz", "--missing=-1", turned=turned).err
    )
    expected = arrays | {"G": laid(G[:, KEPT], turned), "place": arrays["place"][KEPT]}
    with np.load("out.npz") as found:
        assert set(found) == set(expected)
        for name, array in expected.items():
            assert_array_equal(found[name], array, strict=True)
    drop(f"in.{kind}", "out.npy", "--missing=-1", turned=turned, refused="give --key G")
    drop(f"in.{kind}", "out.npy", "--missing=-1", "--key", "G", turned=turned)


def test_arrays_that_cannot_be_cut_safely(drop):
    np.savez("in.npz", G=G[:3] + 5, y=np.arange(3))
    drop("in.npz", "out.npz", refused="cannot tell whether the array 'y'")
    np.savez("in.npz", G=G + 5, names=np.array(list("abc"), object))
    drop("in.npz", "out.npz", refused="pickled")
    np.savez("in.npz", G=G + 5, about={"year": 2020})
    drop("in.npz", "out.npz")
    with np.load("out.npz", allow_pickle=True) as found:
        assert found["about"].item() == {"year": 2020}


@BOTH_WAYS
@pytest.mark.parametrize("wrap", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_a_sparse_matrix_keeps_its_form(drop, wrap, turned):
    sparse.save_npz("in.npz", wrap(laid(G, turned).astype("i1")))
    with np.load("in.npz") as parts:
        np.savez("both.npz", **parts, genes=list("abc"))
    drop("both.npz", "out.npz", "--missing=-1", turned=turned)
    found = sparse.load_npz("out.npz")
    assert type(found) is wrap
    assert_array_equal(found.toarray(), laid(G[:, KEPT], turned).astype("i1"), strict=True)
    with np.load("out.npz") as parts:
        assert parts["genes"].tolist() == ["a", "c"]


@pytest.mark.filterwarnings("ignore:.*[zZ]arr")
@pytest.mark.parametrize("kind", ["h5ad", "zarr"])
def test_anndata_keeps_all_its_parts(drop, kind):
    data = anndata.AnnData(G.astype("i1"), layers={"counts": sparse.csr_matrix(G * 2)})
    data.var["kind"], data.obsm["pca"] = pd.Categorical(list("xyz")), np.eye(7)
    data.uns["kind_colors"], data.raw = np.array(["red", "green", "blue"]), data.copy()
    with anndata.settings.override(allow_write_nullable_strings=True):
        getattr(data, f"write_{kind}")(f"in.{kind}")
    drop(f"in.{kind}", "out.h5ad", "--missing=-1")
    found = anndata.read_h5ad("out.h5ad")
    assert_array_equal(found.X, data.X[:, KEPT], strict=True)
    assert_array_equal(found.layers["counts"].toarray(), 2 * G[:, KEPT])
    assert_array_equal(found.raw.X, G)
    assert_array_equal(found.obsm["pca"], np.eye(7))
    assert list(found.var["kind"]) == ["x", "z"]
    assert list(found.var["kind"].cat.categories) == list("xyz")
    assert list(found.uns["kind_colors"]) == ["red", "green", "blue"]
    drop(f"in.{kind}", "out.csv", "--missing=-1", refused="lose var, layers, obsm, uns, raw")
    drop(f"in.{kind}", "out.csv", "--missing=-1", "--key", "X")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([2**63 + 1, 5, ""], [2**63 + 1, 5, None]),
        ([2**53 + 1, -5, "NA"], [2**53 + 1, -5, None]),
        ([2**70 + 1, -5, 1], [2**70 + 1, -5, 1]),
        ([2**53 + 1, 0.5, 1], [2**53 + 1, 0.5, 1]),
        (["0.12345678901234567891", 1, 2], [Decimal("0.12345678901234567891"), 1, 2]),
        ([f"{0.1:.25f}", f"{0.3:.18e}", 2], [0.1, 0.3, 2.0]),
        ([f"{0.1:.20f}", "NA", f"{-2.5:.20f}"], [0.1, None, -2.5]),
        (["007", "010", "123"], ["007", "010", "123"]),
        ([-1, 3, "NA"], [-1, 3, None]),
        (["None", "-", "?"], ["None", "-", "?"]),
        (["2020-01-05"] * 3, [datetime.date(2020, 1, 5)] * 3),
        (["2020-01-05T10:00:00+02:00"] * 3, ["2020-01-05T10:00:00+02:00"] * 3),
        (["x" * 200_000, "y", "z"], ["x" * 200_000, "y", "z"]),
    ],
    ids=range(13),
)
@pytest.mark.parametrize("ending", ["parquet", "feather"])
def test_text_gets_a_type_that_holds_its_cells(drop, cells, expected, ending):
    lines = [f"{a},{b},{cell}\n" for a, b, cell in zip([1, 2, 4], [2, 4, 8], cells, strict=True)]
    Path("in.csv").write_text("a,b,it\n" + "".join(lines))
    drop("in.csv", f"out.{ending}", "--exclude", "it", "--missing=-1")
    assert read_arrow(f"out.{ending}").to_pydict() == {"a": [1, 2, 4], "it": expected}


def test_array_formats_take_only_what_they_can_hold(drop):
    np.savetxt("in.csv", G, "%d", ",")
    drop("in.csv", "out.npy", "--missing=-1")
    assert_array_equal(np.load("out.npy"), G[:, KEPT], strict=True)
    Path("in.csv").write_text(f"{2**53 + 1},0.5\n3,0.1\n{2**54},0.2\n1,0.3\n")
    drop("in.csv", "big.npy", "--header", 0, refused="no one type")
    Path("in.csv").write_text("a,c,c\n1,inf,3\n2,1,1\n4,2,5\n3,9,4\n")
    drop("in.csv", "named.npy", refused="cannot hold the names")
    drop("in.csv", "out.json", "--exclude", "c", refused="several columns are named 'c'")
    Path("in.csv").write_text("a,b,c\n1,inf,3\n2,1,1\n4,2,5\n3,9,4\n")
    drop("in.csv", "out.json", "--exclude", "b", refused="no infinity")


def test_the_names_of_rows_stay_text_where_they_are_the_variables(drop):
    Path("in.csv").write_text("gene,strand,s,t,u\n=1+1,-,1,2,4\nb\x1b[2J,+,5,-1,3\nc;=2,-,0,9,9\n")
    drop("in.csv", "out.csv", "--above", 1, turned=True)
    assert Path("out.csv").read_text().splitlines()[1:] == [
        "'=1+1,-,1,2,4",
        "b\\x1b[2J,+,5,-1,3",
        '"c;=2","-","0","9","9"',
    ]


def test_a_sheet_keeps_its_gaps_and_its_text(drop):
    frame = pd.DataFrame(
        {"zip": ["007", "010", "x", "y"], "a": [1, "-", 4, -3.5], "c": [5, 1, 2, 2]}
    )
    frame.to_excel("in.xlsx", index=False)
    drop("in.xlsx", "out.csv")
    assert Path("out.csv").read_text() == "zip,a,c\n007,1,5\n010,-,1\nx,4,2\ny,-3.5,2\n"


ONE = uuid.UUID(int=1)
TYPES = {
    "view": (pa.array(["v"] * 7, pa.string_view()), "v"),
    "views": (pa.array([["v"]] * 7, pa.list_(pa.string_view())), '["v"]'),
    "uuid": (pa.array([ONE.bytes] * 7, pa.uuid()), str(ONE)),
    "bytes": (pa.array([b"ab"] * 7), "ab"),
    "blob": (pa.array([b"\xff\x00"] * 7), None),
    "span": (pa.array([90] * 7, pa.duration("ms")), "90ms"),
    "when": (pa.array([1] * 7, pa.timestamp("ns")), "1970-01-01 00:00:00.000000001"),
    "money": (pa.array([Decimal("12345678901234567.89")] * 7), "12345678901234567.89"),
    "grade": (pa.array([-3] * 7).dictionary_encode(), "-3"),
    "period": (pa.array(pd.period_range("2020", periods=7).array), None),
    "interval": (pa.array([(1, 2, 3)] * 7, pa.month_day_nano_interval()), None),
}


@pytest.mark.parametrize("name", TYPES)
def test_arrow_types_are_kept_or_refused_by_name(drop, name):
    column, text = TYPES[name]
    table = pa.table(NUMBERS | {name: column}, metadata={"by": "me"})
    feather.write_feather(table, "in.feather")
    options = "--exclude", name, "--missing=-1"
    drop("in.feather", "out.feather", *options)
    assert read_arrow("out.feather").equals(table.drop_columns("b"), check_metadata=True)
    drop("in.feather", "out.parquet", *options, refused="interval" if name == "interval" else None)
    if name != "interval":
        assert read_arrow("out.parquet")[name].to_pylist() == column.to_pylist()
    for ending in ("json", "csv"):
        drop("in.feather", f"out.{ending}", *options, refused=None if text else repr(name))
    if text:
        assert pd.read_csv("out.csv", dtype=str)[name].tolist() == [text] * 7
        assert len(json.loads(Path("out.json").read_text())) == 7


@BOTH_WAYS
@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("kind", ["parquet", "feather"])
def test_polars_frames_come_back_the_same(drop, monkeypatch, kind, large, turned):
    monkeypatch.setattr(stored, "LARGE_BYTES", 0 if large else 10**9)
    frame = pl.from_numpy(laid(G, turned), orient="row")
    letters = pl.Series(list("tuvwxyz")[: len(frame)])
    frame = frame.with_columns(
        id=letters,
        kind=letters.cast(pl.Categorical),
        level=letters.cast(pl.Enum(list("zyxwvut"))),
        tags=letters.reshape((-1, 1)).cast(pl.List(pl.String)),
    )
    if kind == "parquet":
        frame.write_parquet("in.parquet", row_group_size=2)
    else:
        frame.write_ipc("in.feather")
    expected = frame[KEPT] if turned else frame.drop("column_1")
    for ending, read in {"parquet": pl.read_parquet, "feather": pl.read_ipc}.items():
        drop(f"in.{kind}", f"out.{ending}", "--missing=-1", turned=turned)
        found = read(Path(f"out.{ending}").read_bytes())
        assert (found.schema, found.rows()) == (expected.schema, expected.rows())
    drop(f"in.{kind}", "out.csv", "--missing=-1", turned=turned)
    assert pl.read_csv("out.csv")["kind"].to_list() == expected["kind"].to_list()


def test_a_kind_of_input_that_is_not_known_is_refused(tmp_path):
    source = InputFile(tmp_path / "in.npy")
    source.kind = "new"
    with pytest.raises(ValueError, match="new files are only read"):
        Copy(source, tmp_path / "out.csv")


@BOTH_WAYS
@pytest.mark.parametrize("large", [False, True])
def test_an_index_that_pandas_saves_as_a_range(drop, monkeypatch, large, turned):
    monkeypatch.setattr(stored, "LARGE_BYTES", 0 if large else 10**9)
    frame = pd.DataFrame(laid(G + 5, turned)).add_prefix("v")
    frame.index = pd.RangeIndex(1990, 1990 + len(frame), name="year")
    frame.to_parquet("in.parquet")
    expected = frame.iloc[KEPT] if turned else frame.iloc[:, KEPT]
    drop("in.parquet", "out.parquet", turned=turned)
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), expected)
    drop("in.parquet", "out.csv", turned=turned)
    pd.testing.assert_frame_equal(pd.read_csv("out.csv", index_col="year"), expected)


def test_further_header_rows_stay(drop):
    rows = ["1.5,3,9", "2.5,5,1", "4,8,4", "5,10,7"]
    Path("in.csv").write_text("\n".join(["area,twice,rent", "m2,m2,EUR", *rows, ""]))
    drop("in.csv", "out.csv")
    assert Path("out.csv").read_text() == "area,rent\nm2,EUR\n1.5,9\n2.5,1\n4,4\n5,7\n"


def test_gct_keeps_its_form_and_its_descriptions(drop):
    rows = ["id symbol s t u", "dose na 1 1 3", "p a 1 2 4", "q b 2 4 8", "r c 9 1 3"]
    Path("in.gct").write_text("\n".join(["#1.3", "3 3 1 1", *rows, ""]).replace(" ", "\t"))
    drop("in.gct", "out.gct", turned=True)
    found = Path("out.gct").read_text().replace("\t", " ").splitlines()
    assert found == ["#1.3", "2 3 1 1", *rows[:3], rows[4]]
    drop("in.gct", "out.tsv", turned=True, refused="write .gct")


@pytest.mark.parametrize("kind", ["csv", "parquet", "npy"])
def test_observations_that_take_no_part_are_still_written(drop, kind):
    frame = pd.DataFrame(G + 5, columns=list("abc"))
    if kind == "npy":
        np.save("in.npy", frame)
        options = ["--exclude-observations", "0"]
    else:
        labelled = frame.assign(id=list("tuvwxyz"), sort=list("ppqqppq"))
        getattr(labelled, f"to_{kind}")(f"in.{kind}", index=False)
        options = ["--row-labels", "id", "--exclude-observations", "t", "--target", "sort"]
        options += ["--prefer", "target"]
    drop(f"in.{kind}", "out.parquet", *options)
    assert_array_equal(pd.read_parquet("out.parquet").iloc[:, :2], frame[["a", "c"]])


def test_embeddings_in_a_list_column_lose_rows_only(drop):
    table = pa.table({"id": list("abc"), "vector": (G.T + 0.5).tolist()})
    parquet.write_table(table, "in.parquet")
    drop("in.parquet", "out.parquet", refused="give --transpose")
    drop("in.parquet", "out.parquet", turned=True)
    assert read_arrow("out.parquet").to_pydict() == table.take(KEPT).to_pydict()


def test_anndata_under_another_name_and_its_raw(drop):
    data = anndata.AnnData(G + 5.0, obsm={"pca": np.eye(7)})
    data.raw = data.copy()
    with anndata.settings.override(allow_write_nullable_strings=True):
        data[:, :2].copy().write_h5ad("in.h5")
    drop("in.h5", "out.h5ad", "--key", "raw")
    found = anndata.read_h5ad("out.h5ad")
    assert (found.shape, list(found.obsm)) == ((7, 2), ["pca"])
    assert_array_equal(found.raw.X, G[:, KEPT] + 5)


def test_a_10x_folder_keeps_its_names(drop):
    Path("in").mkdir()
    io.mmwrite("in/matrix.mtx", sparse.coo_array(G.T + 1))
    Path("in/genes.tsv").write_text("a\nb\nc\n")
    Path("in/barcodes.tsv").write_text("\n".join("tuvwxyz"))
    drop("in", "out.mtx", refused="cannot hold the names")
    drop("in", "out.h5ad")
    found = anndata.read_h5ad("out.h5ad")
    assert ("".join(found.var_names), "".join(found.obs_names)) == ("ac", "tuvwxyz")
    assert_array_equal(found.X.toarray(), G[:, KEPT] + 1, strict=True)
