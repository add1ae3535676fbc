import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from corrsieve import InputError, read_table
from corrsieve.files.text.cells import read_number

NAN = np.nan
PLAIN = "id,a,b\nr,1.5,2\ns,2.5,1\nt,0.5,7\n"
COLUMNS = {"a": [1.5, 2.5, 0.5], "b": [2, 1, 7]}


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return read


def assert_holds(table, columns):
    assert table.numeric_names() == list(columns)
    assert_array_equal(table.values.T, list(columns.values()))


@pytest.mark.parametrize(
    "name",
    [
        "comment_lines.tsv",
        "excel_unicode.txt",
        "formatted_numbers.csv",
        "r_write_table.txt",
        "semicolon_decimal_comma.csv",
        "title_and_blank_rows.csv",
        "two_header_rows.csv",
        "variables_in_rows.tsv",
    ],
)
def test_one_table_as_people_save_it(shared, name):
    clean = pd.read_csv(shared / "files/clean.csv", index_col=0)
    table = read_table(shared / "files" / name, transpose="in_rows" in name)
    assert_holds(table, clean.to_dict("list"))
    assert list(table.row_labels) == list(clean.index)


@pytest.mark.parametrize("name", ["ames", "credit", "mdrr", "meats", "mice_protein"])
def test_real_files_equal_pandas(shared, name):
    path = shared / "data" / f"{name}.csv"
    frame = pd.read_csv(path, engine="pyarrow").select_dtypes("number")
    assert_holds(read_table(path), frame.to_dict("list"))


@pytest.mark.parametrize(
    "text",
    [
        PLAIN.replace("\n", "\r"),
        PLAIN.rstrip(),
        PLAIN.replace(",", "|"),
        PLAIN.replace(",", " , "),
        PLAIN.replace("\n", ",\n"),
        "id,a,b\nr,1.5,2,\ns,2.5,1,\nt,0.5,7,\n",
        ",id,a,b\n,r,1.5,2\n,s,2.5,1\n,t,0.5,7\n",
        '"id", "a", "b"\n"r, q", "1.5", 2\n"s", 2.5, 1\n"t", 0.5, 7\n',
        "sep=;\nid;a;b\nr;1,5;2\ns;2,5;1\nt;0,5;7\n",
        'id,a,b\nr,"1,5",2\ns,"2,5",1\nt,"0,5",7\n',
        'id,a,b\n"r\nq",1.5,2\ns"x,2.5,1\nt,0.5,7\n',
        "  id     a  b\n   r   1.5  2\n   s   2.5  1\n   t   0.5  7\n",
        "# a b\n1.5 2\n2.5 1\n0.5 7\n",
        "# a,b\n1.5,2\n2.5,1\n0.5,7\n",
        '# "made, by, hand\n' * 300 + PLAIN,
        "Survey of 2024\nAuthor,Kim\n\n" + PLAIN,
        "Rows,3\n\n" + PLAIN,
        "!title,x,y\n!batch,1,1\n" + PLAIN + "!end\n",
        ",Group,Group\n" + PLAIN,
        PLAIN.replace("b\n", "b\n,cm,kg\n"),
        PLAIN.replace("b\n", "b\n--,---,---\n"),
        PLAIN.replace("s,", "\n# checked\nid,a,b\ns,"),
        PLAIN + "Total,4.5,10\nMean,1.5,3.3\n",
        PLAIN + "\nSource: a survey\n",
        "a,b\n1.5,2\n2.5,1\n0.5,7\nSee the notes,\n",
        ",a,b\n0,1.5,2\n1,2.5,1\n2,0.5,7\n",
        "a b\n1 1.5 2\n2 2.5 1\n3 0.5 7\n",
        "a b \nr 1.5 2 \ns 2.5 1 \nt 0.5 7 \n",
    ],
    ids=lambda text: repr(text[-40:]),
)
def test_layouts(read, text):
    assert_holds(read(text), COLUMNS)


@pytest.mark.parametrize(
    ("text", "decimal", "number"),
    [
        ("1.234,5", ",", 1234.5),
        ("1\u202f234,5 €", ",", 1234.5),
        ("1'234.5", ".", 1234.5),
        ("12,34,567.5", ".", 1234567.5),
        ("-$1,200", ".", -1200),
        ("$-3", ".", -3),
        ("12-", ".", -12),
        ("1.1%", ".", 0.011),
        ("１７.５", ".", 17.5),
        ('="007"', ".", 7),
        ("2,5E−3", ",", 0.0025),
        ("−Inf", ".", -np.inf),
        *[(text, ".", None) for text in ["1,23", "0,123", "1.2.3", "--1", "(1", "1_0", "e5", "%"]],
    ],
)
def test_spellings_of_numbers(text, decimal, number):
    assert read_number(text, decimal) == number


@pytest.mark.parametrize("shape", [(50, 3), (4, 2500)])
@pytest.mark.parametrize("labelled", [False, True])
def test_floats_are_correctly_rounded(read, shape, labelled):
    values = np.random.default_rng(0).lognormal(0, 30 if shape[0] > 4 else 3, shape)
    values[1, shape[1] // 2] = NAN
    frame = pd.DataFrame(values).add_prefix("c")
    if labelled:
        frame = frame.rename(index="row{}".format).assign(group="x")
    assert_array_equal(read(frame.to_csv(index=labelled)).values, values)


def test_a_wide_file_is_as_strict_as_a_narrow_one(read):
    frame = pd.DataFrame(np.ones((30, 2500), dtype=object)).add_prefix("c")
    frame.iloc[20, 1000] = 2**53 + 1
    frame.iloc[0, 5] = 0.5
    assert read(frame.to_csv(index=False)).large_integers[1000][20] == 2**53 + 1
    frame.iloc[25, 1200] = "oops"
    with pytest.raises(InputError, match="line 27, column 'c1200': 'oops'"):
        read(frame.to_csv(index=False))


def test_late_surprises_are_not_misread(read):
    rows = "a,b\n" + "1,2\n" * 300_000
    assert read(rows + "1.5,2\n").values[-1, 0] == 1.5
    with pytest.raises(InputError, match="line 3002, column 'b': 'x'"):
        read(rows[: 4 * 3001] + "1,x\n1,2\n")


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("0,1,2", ["0", "1", "2"]),
        ("2019,2020,2021", ["2019", "2020", "2021"]),
        ("400.5,401.0,401.5", ["400.5", "401.0", "401.5"]),
        ("2019,2020,total", ["2019", "2020", "total"]),
        ("1,2,3", None),
        ("0.5,1.5,2.5", None),
        ("0.5,,2.5", None),
    ],
)
def test_a_first_row_of_numbers(read, header, names):
    table = read(header + "\n" + "0.5,1.5,2.5\n1.5,0.1,3.5\n2.5,2.5,0.5\n" * 2)
    assert (table.names, table.n_rows) == (names, 6 + (names is None))


@pytest.mark.parametrize(
    "text",
    [
        "0,1,2,3\n5,0,2,2\n1,1,0,7\n",
        "land,2019,2020\nA,2500,1800\nB,900,3000\n",
        "who,17,5\ns1,20,4\ns2,9,30\n",
        "a,NA,None\n1,2,3\n3,4,1\n",
        "grade,a\nGood,1\nGood,2\nAverage,5\n",
    ],
)
def test_headers_and_rows_that_look_like_something_else(read, text):
    header, *rows = text.splitlines()
    assert (read(text).names, read(text).n_rows) == (header.split(","), len(rows))


def test_what_was_detected_can_be_overridden(read):
    assert read("1,2\n3,4\n5,6\n", header=1).names == ["1", "2"]
    assert read("0,1\n0.5,4.5\n5,6\n", header=0).n_rows == 3
    assert_holds(read("x,y,z\n" + PLAIN + "u,1,1\n", header=2, footer=1), COLUMNS)
    assert_holds(read(PLAIN.replace(",", ":"), separator=":"), COLUMNS)
    assert read(PLAIN + "total,1,1\n", footer=0).n_rows == 4
    assert "line 5, 'total'" in read(PLAIN + "total,1,1\n").notes[0]
    assert read(PLAIN, row_labels="b").row_labels == ["2", "1", "7"]
    assert read(",a\n5,1\n6,2\n", row_labels=False).values.shape == (2, 2)
    assert read("вес,b\n1,2\n".encode("cp1251"), encoding="cp1251").names == ["вес", "b"]


def test_numbers_that_read_two_ways(read):
    text = "a\tb\n1,234\t1\n987\t2\n"
    with pytest.raises(InputError, match=r"line 2, column 'a': '1,234' reads two ways.*--decimal"):
        read(text)
    assert read(text, decimal=".").values[0, 0] == 1234
    assert read(text, decimal=",").values[0, 0] == 1.234
    assert read("a;b\n1.234;0,5\n987;2\n").values[0, 0] == 1234
    assert_holds(read("y\n1,5\n2,5\n\n3,5\n"), {"y": [1.5, 2.5, NAN, 3.5]})


def test_a_bad_cell_is_named_and_can_be_got_round(read):
    text = PLAIN.replace("2.5", "2.S")
    with pytest.raises(InputError, match=r"line 3, column 'a': '2\.S' .* --missing '2\.S'"):
        read(text)
    assert_holds(read(text, missing="2.S"), COLUMNS | {"a": [1.5, NAN, 0.5]})
    assert_holds(read(text, exclude="a"), {"b": COLUMNS["b"]})
    assert_holds(read(PLAIN, missing=[1.50, "7.0"]), {"a": [NAN, 2.5, 0.5], "b": [2, 1, NAN]})


def test_rows_without_values_keep_their_place(read):
    assert_holds(read("a,b\n1,2\n,\n3\n4,5\n,\n"), {"a": [1, NAN, 3, 4], "b": [2, NAN, NAN, 5]})


def test_variables_in_rows(read):
    text = "gene,note,s1,s2,s3\na,x,1.5,2.5,0.5\nsex,x,m,f,m\nb,y,2,1,7\nc,z,1,2,oops\nd,z,1,2,3\n"
    table = read(text, transpose=True, exclude=["c", "d"])
    assert_holds(table, COLUMNS)
    assert (table.row_labels, table.skipped) == (["s1", "s2", "s3"], {1: "not numeric"})
    with pytest.raises(InputError, match="line 5, column 'c': 'oops'"):
        read(text, transpose=True)
    totalled = "gene,s1,s2,s3,Total\n a ,1.5,2.5,0.5,4.5\nb,2,1,7,10\n"
    assert_holds(read(totalled, transpose=True), COLUMNS)
    assert read("gene_id,s,t\n101,1.5,2\n57,2,4\n", transpose=True).names == ["101", "57"]


def zipped(content):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("table.csv", content)
    return file.getvalue()


@pytest.mark.parametrize(
    ("ending", "compress"),
    [
        ("gz", gzip.compress),
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zip", zipped),
        ("zst", lambda content: pa.compress(content, "zstd", asbytes=True)),
    ],
)
def test_compressed_text(read, ending, compress):
    content = compress(PLAIN.encode())
    assert_holds(read(content, f"table.csv.{ending}"), COLUMNS)
    with pytest.raises(InputError, match="cut short"):
        read(content[:-9], f"table.csv.{ending}")


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", {}, "empty"),
        ("a,b\n", {}, "no rows"),
        (bytes(range(256)) * 9, {}, "not text"),
        (PLAIN[:-4], {}, "line 4 has 2 of 3 cells.* cut short"),
        (PLAIN + "u,1,2,3\nv,1,2\n", {}, "line 5 has 4 cells"),
        ('a,b,c\n1,2,x\n3,4,"y\n5,6,z\n', {}, "line 3 .* quotation"),
        (PLAIN.replace("1.5,2", "<0.1,<1"), {}, "line 2, column 'a': '<0.1'"),
        (PLAIN, {"columns": ["c"]}, "no column is named 'c'"),
        (PLAIN, {"names": ["x"]}, "1 names for 3 columns"),
        (PLAIN, {"encoding": "klingon"}, "--encoding"),
        (PLAIN, {"separator": "::"}, "one character"),
        (PLAIN, {"header": 40}, "--header"),
    ],
)
def test_bad_files(read, content, options, cause):
    with pytest.raises(InputError, match=cause):
        read(content, **options)


@pytest.mark.parametrize("name", ["IL-1β", "µg", "é", "CO₂", "−x", "°C", "体重", "€"])
def test_names_in_any_usual_encoding(read, name):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252"):
        content = PLAIN.replace("a", name).encode(encoding, "ignore")
        if encoding != "cp1252" or name in ("µg", "é", "°C", "€"):
            assert read(content).names[1] == name


@pytest.mark.parametrize(
    "second",
    [
        "\nBy year\nid,a,b\nu,9,9\nv,8,8\n",
        "By year,,\nid,a,b\nu,9,9\nv,8,8\n",
        "\nid,c,d\nu,9,9\nv,8,8\n",
        ",,\nBy year, all sites,\nid,c,d\n,kg,m\nu,9,9\n",
        "\nid,c,d,e\n" + "u,9,9,1\n" * 10,
    ],
)
def test_the_first_of_stacked_tables(read, second):
    table = read(PLAIN + second)
    assert_holds(table, COLUMNS)
    line = int(table.notes[-1].split()[-1].strip(")"))
    assert read(PLAIN + second, header=line, exclude="id", missing=["kg", "m"]).n_rows >= 2


@pytest.mark.parametrize("between", ["\nGroup 2\n", "\nTitle\nid,a,b\n", "\nu,NA,NA\n"])
def test_a_break_without_a_new_table(read, between):
    frame = read("Title\n" + PLAIN.replace("t,", between + "t,")).to_pandas()
    assert frame.dropna().to_dict("list") == COLUMNS


@pytest.mark.parametrize(
    ("top", "names"),
    [
        (",x,x,y,y\n,p,q,p,q\n", ["x p", "x q", "y p", "y q"]),
        (",x,,y,\nid,p,q,p,q\n", ["x p", "x q", "y p", "y q"]),
        ("Price,x,x,y,y\nTicker,p,q,p,q\nDate,,,,\n", ["x p", "x q", "y p", "y q"]),
        ("id,x,x,y,y\n,2020,2021,2020,2021\n", ["x 2020", "x 2021", "y 2020", "y 2021"]),
        ("id,x,t,t,y\n,kg,C,F,m\n", ["x", "t C", "t F", "y"]),
        ("id,w,x,y,z\n,-,-,-,$\n", list("wxyz")),
        ("id,w,x,y,z\n,,,%,\n", list("wxyz")),
        ("id,w,x,y,z\n,-,-,-,-\n", list("wxyz")),
        ("Price,x,x,y,y\nTicker,p,q,p,q\n \nDate, , , ,\n", ["x p", "x q", "y p", "y q"]),
    ],
)
def test_headers_of_several_rows(read, top, names):
    values = np.arange(24).reshape(6, 4) / 4
    body = pd.DataFrame(values).rename(index="r{}".format).to_csv(header=False)
    assert_holds(read(top + body), dict(zip(names, values.T, strict=True)))


def test_every_column_with_bad_cells_is_named_at_once(read):
    text = "a,b (all),c,d\n" + "1,2,3,4\n" * 5 + "1;2,3;4,5,x\n"
    with pytest.raises(InputError, match=r"all 3 columns .* --exclude 'a,b \(all\),d'$"):
        read(text)


def test_a_very_long_cell(read):
    assert_holds(read(PLAIN.replace("r,", f'"{"r" * 200_000}",') + "\nSource: x\n"), COLUMNS)


def test_names_in_rows_lose_their_guard_against_formulas(read):
    assert read(PLAIN.replace("r,", "'=1+1,"), transpose=True).names == ["=1+1", "s", "t"]
