"""`--method mixed`."""

import pandas as pd
import pytest

from tests.measures.test_mixed import towns

MIXED = "--method", "mixed"


@pytest.fixture
def frame(command):
    frame = towns()[["size", "county", "district", "copy", "tax"]]
    frame.to_csv("towns.csv", index=False)
    return frame


@pytest.mark.parametrize("name", ["pairs", "redundancy", "groups", "drop"])
def test_a_notice_points_to_it(command, frame, name):
    assert "--method mixed compares" in command(name, "towns.csv").err
    outcome = command(name, "towns.csv", *MIXED)
    assert "--method mixed" not in outcome.err
    assert "county" in outcome.frame.to_numpy()


def test_a_category_can_be_the_target_or_in_the_other_file(command, frame):
    found = command("pairs", "towns.csv", "--target", "copy", "--top", 2, *MIXED).frame
    assert found.to_numpy().tolist() == [["copy", "district", 1, 600], ["copy", "tax", 1, 600]]
    frame[["district"]].to_parquet("other.parquet")
    found = command("pairs", "towns.csv", "--against", "other.parquet", "--above", 1, *MIXED).frame
    assert found.left.tolist() == ["district", "copy", "tax"]


def test_drop_writes_the_kept_labels(command, frame):
    command("drop", "towns.csv", "-o", "fewer.csv", *MIXED)
    assert pd.read_csv("fewer.csv").equals(pd.read_csv("towns.csv")[["size", "district"]])
