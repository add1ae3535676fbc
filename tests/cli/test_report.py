import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import corrsieve as cs


@pytest.fixture
def table(command):
    rng = np.random.default_rng(0)
    values = rng.standard_normal((60, 1)) + rng.standard_normal((60, 8)) * np.geomspace(0.05, 1, 8)
    frame = pd.DataFrame(values, columns=[*"abcdefg", "it's y"])
    frame.assign(kind=np.where(values[:, 6] > 0, "up", "down")).to_csv("my data.csv", index=False)
    return frame


def summary():
    return json.loads(Path("summary.json").read_text())


def test_it_writes_the_page_and_the_summary(command, table):
    outcome = command("report", "my data.csv", "-o", "page.html", "-o", "summary.json")
    assert (outcome.status, outcome.out) == (0, "")
    assert "8 columns of 60 rows are worth" in outcome.err
    assert Path("page.html").read_text("utf-8") == cs.report("my data.csv").to_html()
    assert summary()["overview"]["effective_columns"] == pytest.approx(cs.effective_columns(table))


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--method", "spearman", "--exclude", "a,b", "--missing", "-999", "--row-labels", "none"],
        ["--target", "it's y", "--columns", "[a-f]", "--min-overlap", "10"],
        ["--target", "kind"],
    ],
)
def test_the_printed_recipes_keep_what_was_counted(command, table, options):
    assert command("report", "my data.csv", "-o", "summary.json", *options).status == 0
    dropping = summary()["dropping"]
    assert len({step["kept"] for step in dropping["steps"]}) > 2
    for step in dropping["steps"]:
        outcome = command(*shlex.split(step["command"])[1:])
        assert len(outcome.frame) == dropping["n_columns"] - step["kept"]
        given = {"cs": cs, "X": table, "y": pd.read_csv("my data.csv")["kind"]}
        exec(step["python"], given)
        left_out = [name for at, name in enumerate(table) if at not in given["kept"]]
        assert left_out == outcome.frame["column"].tolist()


def test_a_text_target_is_read_as_classes(command, table):
    command("report", "my data.csv", "--target", "kind", "--top", 3, "-o", "summary.json")
    [target] = summary()["targets"]
    assert target["column"]["name"] == "kind = up"
    assert target["features"]["listed"][0]["right"]["name"] == "g"
    assert len(summary()["pairs"]["listed"]) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "my data.csv"], "would change an input"),
        (["-o", "page.pdf"], "end the name with .html or .json"),
        (["-o", "page.html", "--target", "z"], "no column is named 'z'"),
        (["-o", "page.html", "--columns", "a"], "at least two usable columns"),
    ],
)
def test_a_refusal_is_one_line_and_leaves_no_file(command, table, options, message):
    outcome = command("report", "my data.csv", *options)
    assert outcome.status == 1
    assert message in outcome.err
    assert outcome.err.count("\n") == 1
    assert [path.name for path in Path().iterdir()] == ["my data.csv"]
