import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import mmwrite
from sklearn.datasets import dump_svmlight_file

import corrsieve as cs


@pytest.fixture
def table(command):
    rng = np.random.default_rng(0)
    values = rng.standard_normal((60, 1)) + rng.standard_normal((60, 8)) * np.geomspace(0.05, 1, 8)
    frame = pd.DataFrame(values, columns=[*"abcdefg", "it's y"])
    frame["w"] = np.arange(60) % 5
    pd.DataFrame({"age": rng.random(60)}).to_csv("about.csv", index=False)
    loci = (f"{name}\t1\t{1 + 400_000 * at}\n" for at, name in enumerate(frame))
    Path("loci.txt").write_text("".join(loci))
    frame.assign(kind=np.where(values[:, 6] > 0, "up", "down")).to_csv("my data.csv", index=False)
    return frame


def summary():
    return json.loads(Path("summary.json").read_text())


def test_it_writes_the_page_and_the_summary(command, table):
    outcome = command("report", "my data.csv", "-o", "page.html", "-o", "summary.json")
    assert (outcome.status, outcome.out) == (0, "")
    assert "9 columns of 60 rows are worth" in outcome.err
    assert "of the overlap between columns is chance" in outcome.err
    assert Path("page.html").read_text("utf-8") == cs.report("my data.csv").to_html()
    assert summary()["overview"]["effective_columns"] == pytest.approx(cs.effective_columns(table))


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--method", "spearman", "--exclude", "a,b", "--missing", "-999", "--row-labels", "none"],
        ["--target", "it's y", "--columns", "[a-f]", "--min-overlap", "10"],
        ["--target", "kind"],
        ["--control", "kind"],
        ["--control", "g", "--weights", "w", "--target", "it's y"],
        ["--control-file", "about.csv", "--gaps", "mean"],
        ["--loci", "loci.txt"],
        ["--window", "2"],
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
        assert {(d["column"]["name"], d["partner"]["name"]) for d in step["dropped"]} == {
            *zip(outcome.frame["column"], outcome.frame["partner"], strict=True)
        }


def test_numbered_batches(command, table):
    command("report", "my data.csv", "-o", "summary.json", "--control-labels", "w")
    step = summary()["dropping"]["steps"][3]
    listed = command(*shlex.split(step["command"])[1:]).frame
    r = sorted(each["r"] for each in step["dropped"])
    assert sorted(listed["r"]) == pytest.approx(r, abs=1e-6)
    assert "with 'w' as categories" in step["python"]
    exec(step["python"], given := {"cs": cs, "control": table[["w"]].astype(str)})
    assert len(given["kept"]) == step["kept"] + 2  # The covariate and the text stay too.


def write_tenx(values):
    Path("in").mkdir()
    mmwrite("in/matrix.mtx", sparse.coo_array(values))
    Path("in/features.tsv").write_text("".join(f"E{i}\tg{i}\tGene Expression\n" for i in range(12)))
    Path("in/barcodes.tsv").write_text("".join(f"c{i}\n" for i in range(6)))


def write_gct(values):
    lines = ["#1.3", "12 6 1 1", "id symbol A B C D E F", "sex na m f m f m f"]
    lines += [f"p{i} g{i} " + " ".join(map(str, row)) for i, row in enumerate(values)]
    Path("in.gct").write_text("\n".join(lines).replace(" ", "\t") + "\n")


def write_libsvm(values):
    dump_svmlight_file(values, np.arange(12) % 2, "in.libsvm")


def write_bed(values):
    codes = np.array([3, 2, 0], np.uint8)[values.T].reshape(6, 3, 4) << np.arange(0, 8, 2)
    Path("in.bed").write_bytes(b"\x6c\x1b\x01" + codes.sum(axis=2).astype(np.uint8).tobytes())
    Path("in.bim").write_text("".join(f"1\trs{i}\t0\t{i + 1}00\tA\tG\n" for i in range(6)))
    Path("in.fam").write_text("".join(f"f{i} p{i} 0 0 0 -9\n" for i in range(12)))


@pytest.mark.parametrize(
    ("write", "arguments"),
    [
        (write_tenx, ["in"]),
        (write_tenx, ["in/matrix.mtx", "--transpose"]),
        (write_gct, ["in.gct"]),
        (write_gct, ["in.gct", "--transpose"]),
        (write_libsvm, ["in.libsvm"]),
        (write_bed, ["in.bed"]),
    ],
)
def test_the_advised_command_suits_the_format(command, write, arguments):
    values = np.random.default_rng(0).integers(0, 3, (12, 6))
    values[:, 1] = values[:, 0]
    values[1] = values[0]
    write(values)
    assert command("report", *arguments, "-o", "summary.json").status == 0
    step = summary()["dropping"]["steps"][2]
    *words, flag, output = shlex.split(step["command"])[1:]
    outcome = command(*words, flag, output)
    assert (outcome.status, flag) == (0, "-o"), outcome.err
    assert Path(output).exists()
    assert (outcome.frame["reason"] == "correlated").sum() == len(step["dropped"]) > 0


def test_the_budget_reaches_the_reader(tmp_path):
    path = tmp_path / "claims.mtx"
    path.write_text("%%MatrixMarket matrix coordinate real general\n3 20000000 1\n1 1 1\n")
    with pytest.raises(cs.TooLargeError, match="reading"):
        cs.report(path, max_memory="70MB")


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
        (["-o", "about.csv", "--control-file", "about.csv"], "would change an input"),
        (["-o", "page.html", "--method", "spearman", "--weights", "w"], "goes with method"),
        (["-o", "page.html", "--target", "w", "--weights", "w"], "options leave it out"),
        (["-o", "page.html", "--target", "w", "--control", "w"], "cannot be used: a covariate"),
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
    assert {path.name for path in Path().iterdir()} == {"my data.csv", "about.csv", "loci.txt"}
