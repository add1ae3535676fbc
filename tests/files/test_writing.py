import json
import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from corrsieve import InputError
from corrsieve.files.writers import lines, writing
from corrsieve.files.writers.output import replacing
from corrsieve.files.writers.writing import Named, write_table

NAMES = ["plain", 'a,"b"\n\tc', "größe", 7]
R = np.random.default_rng(0).standard_normal(1000)
LEFT = np.arange(1000) % 4
READERS = {
    "csv": lambda path: pd.read_csv(path, engine="pyarrow"),
    "tsv": lambda path: pd.read_csv(path, sep="\t", engine="pyarrow"),
    "json": lambda path: pd.DataFrame(json.loads(path.read_text())),
    "parquet": pd.read_parquet,
    "feather": pd.read_feather,
}


def batch(rows):
    return {"left": Named(LEFT[rows], NAMES), "right": Named(LEFT[rows], None), "r": R[rows]}


@pytest.mark.parametrize("ending", [*READERS, "csv.gz", "csv.zip"])
def test_batches_come_back_exactly(tmp_path, monkeypatch, ending):
    monkeypatch.setattr(writing, "_GROUP_CELLS", 900)
    monkeypatch.setattr(lines, "_CELLS_AT_ONCE", 900)
    parts = [slice(0, 0), slice(0, 10), slice(10, 700), slice(700, 700), slice(700, 1000)]
    path = tmp_path / f"out.{ending}"
    assert write_table(map(batch, parts), path) == 1000
    frame = READERS[ending.split(".")[0]](path)
    names = [str(NAMES[left]) for left in LEFT]
    assert frame.to_dict("list") == {"left": names, "right": list(LEFT), "r": list(R)}
    assert frame["left"].dtype != "category"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("ending", READERS)
def test_batches_that_use_few_or_most_of_many_repeated_names(tmp_path, ending):
    names = [f"n{place // 2}" for place in range(2000)]
    parts = [np.array([1999, 3, 2]), np.array([40, 7]), np.arange(1500), np.array([1700])]
    write_table(({"left": Named(part, names)} for part in parts), path := tmp_path / f"o.{ending}")
    assert READERS[ending](path)["left"].tolist() == [names[at] for at in np.concatenate(parts)]


@pytest.mark.parametrize("ending", READERS)
def test_no_rows_and_gaps(tmp_path, ending):
    write_table([batch(slice(0, 0))], path := tmp_path / f"out.{ending}")
    assert len(READERS[ending](path)) == 0
    write_table([{"name": ["a", "b"], "x": np.array([np.nan, 1])}], path)
    assert READERS[ending](path)["x"].isna().tolist() == [True, False]


def test_names_stay_text(tmp_path):
    names = ["=SUM(A1)", "@x", "-1.5", "a\x1b[2J", "b;=1+1"]
    write_table([{"=h": Named(np.arange(5), names)}], path := tmp_path / "out.csv")
    assert path.read_text() == "'=h\n'=SUM(A1)\n'@x\n-1.5\na\\x1b[2J\n\"b;=1+1\"\n"


@pytest.mark.parametrize("ending", READERS)
@pytest.mark.parametrize(
    ("failure", "seen"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space left"), InputError)],
)
def test_a_failure_leaves_the_old_file(tmp_path, ending, failure, seen):
    def batches():
        yield batch(slice(None))
        raise failure

    (path := tmp_path / f"out.{ending}").write_text("old")
    with pytest.raises(seen):
        write_table(batches(), path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_kill_leaves_nothing_under_the_name(tmp_path):
    code = """
import os
from corrsieve.files.writers.output import replacing
with replacing("out.csv") as file:
    file.write(bytes(100_000))
    os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == -signal.SIGKILL
    assert not (tmp_path / "out.csv").exists()


def test_an_input_is_never_replaced(tmp_path):
    (data := tmp_path / "data.csv").write_text("kept")
    (tmp_path / "link.csv").symlink_to(data)
    for name, source in [("data.csv", data), ("link.csv", data), ("new.csv", tmp_path)]:
        with pytest.raises(InputError, match="would change an input"):
            write_table([batch(slice(None))], tmp_path / name, inputs=[source])
    assert data.read_text() == "kept"


def test_a_replaced_file_keeps_its_permissions(tmp_path):
    (path := tmp_path / "out.csv").touch(mode=0o600)
    with replacing(path) as file:
        file.write(b"new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


@pytest.mark.parametrize(("name", "cause"), [("out.doc", "one of .csv"), ("no/out.csv", "folder")])
def test_bad_output_names(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        write_table([batch(slice(None))], tmp_path / name)
