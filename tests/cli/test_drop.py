from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROWS = [
    ["kind", "a", "b", "c", "k", "y"],
    ["low", "1.00", "1", "5e0", "7", "1"],
    ["low", "2.00", "1", "1e0", "7", "1"],
    ['"h, i"', "3.00", "4", "4e0", "7", "5"],
    ['"h, i"', "4.00", "4", "2e0", "7", "5"],
]


def text_of(*names):
    places = [ROWS[0].index(name) for name in names]
    return "".join(",".join(row[place] for place in places) + "\n" for row in ROWS)


@pytest.fixture(autouse=True)
def table(command):
    Path("t.csv").write_text(text_of(*ROWS[0]))


@pytest.mark.parametrize(
    ("arguments", "kept"),
    [
        ([], "kind b c"),
        (["--above", 1], "kind a b c"),
        (["--keep", "b", "--prefer", "fewest-gaps"], "kind b c"),
        (["--keep", "y,k"], "kind c k y"),
        (["--target", "k"], "kind b c k"),
        (["--target", "y"], "kind b c y"),
        (["--target", "y", "--prefer", "first"], "kind a c y"),
        (["--target", "kind", "--target", "a"], "kind a b c"),
        (["--exclude", "b,k", "--prefer", "first"], "kind a b c k"),
    ],
)
def test_kept_cells_pass_through_unchanged(command, arguments, kept):
    outcome = command("drop", "t.csv", "--above", 0.8, *arguments, "-o", "out.csv")
    assert Path("out.csv").read_text() == text_of(*kept.split())
    assert outcome.frame.column.tolist() == [name for name in ROWS[0] if name not in kept.split()]


def test_each_dropped_column_is_explained(command):
    outcome = command("drop", "t.csv", "--above", 0.8)
    assert outcome.frame.reason.tolist() == ["correlated", "constant", "correlated"]
    assert outcome.frame.partner.fillna("").tolist() == ["b", "", "b"]
    np.testing.assert_allclose(outcome.frame.r, [0.8**0.5, np.nan, 1])
    assert "kept 3 of 6 columns" in outcome.err
    assert "wrote nothing" in outcome.err
    lines = command("drop", "t.csv", "--format", "table").out.splitlines()
    assert [line.split() for line in lines[2:]] == [
        ["k", "constant"],
        ["y", "correlated", "b", "1.000000"],
    ]


def test_nothing_to_drop_still_gives_a_header_and_a_file(command):
    outcome = command("drop", "t.csv", "--columns", "a,c", "-o", "out.parquet")
    assert outcome.out == "column,reason,partner,r\n"
    assert pd.read_parquet("out.parquet").shape == (4, 6)


def test_unnamed_and_transposed_columns(command):
    np.save("t.npy", np.array([[1, 2, 4], [2, 4, 8], [3, 1, 2]], np.int16))
    outcome = command("drop", "t.npy", "--transpose", "-o", "out.npy")
    assert outcome.frame.iloc[0, :3].tolist() == [1, "correlated", 0]
    np.testing.assert_array_equal(np.load("out.npy"), np.load("t.npy")[[0, 2]], strict=True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--above", 2], "from 0 to 1"),
        (["--prefer", "target"], "needs --target"),
        (["--target", "Y"], "did you mean 'y'"),
        (["--target", "k", "--prefer", "target"], "constant"),
        (["-o", "t.csv"], "t.csv"),
        (["-o", "out.pdf"], "end its name in"),
        (["-o", "out.npy"], "cannot hold the text columns"),
    ],
)
def test_mistakes_get_one_line_and_write_nothing(command, arguments, cause):
    outcome = command("drop", "t.csv", "-o", "out.csv", *arguments)
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (1, "", 1)
    assert cause in outcome.err
    assert [path.name for path in Path().iterdir()] == ["t.csv"]
