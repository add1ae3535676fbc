from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(autouse=True)
def table(command):
    Path("t.csv").write_text("site,u,w,v,k\na,1,2,1,5\na,1,0,-1,5\nb,-1,0,1,5\nb,-1,-2,-1,5\n")


def test_columns_come_most_redundant_first(command):
    outcome = command("redundancy", "t.csv")
    assert list(outcome.frame) == ["column", "c2", "noise_floor", "weight", "copies"]
    assert outcome.frame.column.tolist() == ["w", "u", "v"]
    np.testing.assert_allclose(outcome.frame.c2, [2, 1.5, 1.5])
    np.testing.assert_allclose(outcome.frame.noise_floor, 5 / 3)
    assert "site (not numeric); k (constant)" in outcome.err
    assert "3 columns are worth 1.80" in outcome.err


def test_adjusted_scores_go_to_a_file(command):
    assert command("redundancy", "t.csv", "--adjusted", "--top", 1, "-o", "s.parquet").out == ""
    assert pd.read_parquet("s.parquet").c2.tolist() == pytest.approx([1.5])


def test_groups(command):
    groups = ["--group", "apart=u,v", "--group", "all=[uv]", "--group", "all=w", "--group", "k"]
    frame = command("redundancy", "t.csv", *groups).frame
    assert frame.group.tolist() == ["apart", "all", "k"]
    assert frame["columns"].tolist() == [2, 3, 0]
    np.testing.assert_allclose(frame.effective_columns, [2, 1.8, 0])
    np.testing.assert_allclose(frame.mean_c2, [1, 5 / 3, np.nan])


def test_a_person_sees_the_top_of_a_long_list(command):
    np.save("wide.npy", np.random.default_rng(0).random((5, 80)))
    outcome = command("redundancy", "wide.npy", "--format", "table")
    assert len(outcome.out.splitlines()) == 52
    assert "50 most redundant" in outcome.err
    assert "at most 4 effective columns" in outcome.err
    assert len(command("redundancy", "wide.npy").frame) == 80


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--group", "a=z*"], "no column is named 'z*'"),
        (["--group", "a="], "NAME=COLUMNS"),
        (["--group", "a=site"], "'a' has no numeric column"),
        (["--group", "a=u", "--top", 1], "only one of"),
        (["-o", "t.csv"], "t.csv"),
    ],
)
def test_mistakes_get_one_line(command, arguments, cause):
    outcome = command("redundancy", "t.csv", *arguments)
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (1, "", 1)
    assert cause in outcome.err
