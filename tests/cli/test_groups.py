"""`corrsieve groups`, and the options of other commands that go by VIFs."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def houses(command):
    a, b, c, e = np.random.default_rng(0).integers(100, size=(4, 80))
    frame = pd.DataFrame({"a": a, "b": b, "total": a + b, "c": c, "near": c + e / 9, "town": "x"})
    frame.to_csv("houses.csv", index=False)
    return frame


def test_groups_lists_every_column(command, houses):
    outcome = command("groups", "houses.csv", "--above", 0.9, "--linkage", "complete")
    found = outcome.frame.set_index("column")
    assert found.group.to_dict() == {"c": 0, "near": 0, "a": 1, "b": 2, "total": 3}
    assert found.representative["near"] == "c"
    assert "town (not numeric)" in outcome.err
    assert "2 columns form 1 group at 0.9 (complete linkage, pearson)" in outcome.err


def test_a_terminal_gets_a_line_for_each_group(command, houses, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    [_, _, line] = command("groups", "houses.csv", "--above", 0.9).out.splitlines()
    assert line.split()[-2:] == ["c", "near"]


def test_vifs_come_with_their_equations(command, houses):
    outcome = command("redundancy", "houses.csv", "--vif")
    found = outcome.frame.set_index("column")
    assert np.isinf(found.vif).tolist() == [True, True, True, False, False]
    assert found.dependency["total"] == "total = a + b"
    assert "total = a + b" in outcome.err
    assert command("redundancy", "houses.csv", "--vif", "-o", "vif.json").status == 0
    assert len(json.loads(Path("vif.json").read_text(), parse_constant=pytest.fail)) == 5


def test_drop_goes_by_vifs(command, houses):
    outcome = command("drop", "houses.csv", "--max-vif", 10, "--prefer", "first", "-o", "out.csv")
    assert outcome.frame.column.tolist() == ["total", "near"]
    assert outcome.frame.vif[0] == np.inf
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), houses[["a", "b", "c", "town"]])


@pytest.mark.parametrize(
    "arguments",
    [
        "drop --max-vif 5 --above 0.9",
        "drop --max-vif 5 --sign positive",
        "drop --max-vif 5 --window 2",
        "redundancy --vif --adjusted",
    ],
)
def test_options_that_do_not_go_with_vifs(command, houses, arguments):
    outcome = command(*arguments.split(), "houses.csv")
    assert outcome.status != 0
    assert "does not go with" in outcome.err


def test_groups_keep_to_the_window(command, houses):
    Path("loci.txt").write_text("a 1 100\nb 1 200\ntotal 1 300\nc 1 400\nnear 2 400\n")
    assert command("groups", "houses.csv", "--r2", 0.8).frame["size"].max() == 2
    outcome = command("groups", "houses.csv", "--r2", 0.8, "--loci", "loci.txt")
    assert outcome.frame["size"].max() == 1
    assert "within 1Mb" in outcome.err
