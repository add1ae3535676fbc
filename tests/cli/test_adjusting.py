"""Covariates, filled gaps and differences, from the command."""

import numpy as np
import pandas as pd
import pytest

import corrsieve as cs
from tests.search.support import make_table


@pytest.fixture
def frame(command):
    frame = pd.DataFrame(make_table("factors", (24, 4), gaps=0.05), columns=list("abcd"))
    frame = frame.assign(arm=["x", "y"] * 12, age=np.arange(24) % 7)
    frame.index = pd.Index([f"s{row}" for row in range(24)], name="id")
    frame.to_csv("all.csv")
    frame[list("abcd")].T.to_csv("genes.csv")
    frame[["arm", "age"]].to_csv("samples.csv")
    return frame


@pytest.mark.parametrize(
    "arguments",
    [
        "all.csv --control arm,age",
        "all.csv --control arm --control age --columns a,b,c,d",
        "genes.csv --transpose --control-file samples.csv",
        "genes.csv --transpose --control-file all.csv --control arm,age",
    ],
)
@pytest.mark.parametrize("first", [0, 1])
def test_covariates(command, frame, arguments, first):
    more = ["--exclude-observations", "s0"] * first
    found = command("pairs", *arguments.split(), *more, "--gaps", "mean", "--format", "csv").frame
    expected = cs.top_pairs(frame[first:], control=["arm", "age"], gaps="mean").to_pandas()
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)


@pytest.mark.parametrize("table", ["all.csv", "genes.csv --transpose --control-file samples.csv"])
@pytest.mark.parametrize("others", ["arm", "arm,age"])
def test_numbers_as_labels(command, frame, table, others):
    outcome = command("pairs", *table.split(), "--control", others, "--control-labels", "age")
    expected = cs.top_pairs(frame.astype({"age": "category"}), control=["arm", "age"])
    np.testing.assert_allclose(outcome.frame.r, expected.r)
    assert "quantities" not in outcome.err


def test_a_notice_names_covariates_that_may_be_codes(frame, caplog):
    cs.top_pairs(frame, control=["arm", "age", "a"])
    assert "taken as quantities: age." in caplog.text


def test_dropping_keeps_the_covariates(command, frame):
    assert command("drop", "all.csv", "--control", "age", "--above", 0, "-o", "few.csv").status == 0
    assert list(pd.read_csv("few.csv"))[2:] == ["arm", "age"]


@pytest.mark.parametrize(
    "arguments",
    ["all.csv --exclude age", "genes.csv --transpose --between-file samples.csv"],
)
def test_differences(command, frame, arguments):
    options = "--between", "arm", "--by", "difference", "--top", 4, "--format", "csv"
    outcome = command("pairs", *arguments.split(), *options)
    expected = cs.differential_pairs(frame.drop(columns="age"), "arm", 4, "difference")
    pd.testing.assert_frame_equal(outcome.frame, expected.to_pandas(), check_dtype=False)
    assert "r_first is that of 'x'" in outcome.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--between arm --above 0.5", "only one of --above and --between"),
        ("--between arm --test t", "only one of --between and --test"),
        ("--between age", "two labels"),
        ("--between-file samples.csv", "goes with --between"),
        ("--control-file samples.csv -o samples.csv", "samples.csv"),
        ("--control id", "no degrees of freedom"),
    ],
)
def test_what_cannot_be_done_is_refused(command, frame, arguments, cause):
    outcome = command("pairs", "all.csv", *arguments.split())
    assert outcome.status
    assert cause in outcome.err
