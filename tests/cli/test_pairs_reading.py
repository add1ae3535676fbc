"""The right values for files whose formats hold more than their data."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

SAMPLES = Path(__file__).parents[1] / "files/samples"


@pytest.mark.parametrize(
    ("arguments", "left", "right", "r", "n"),
    [
        ("utf8-names.csv", "IL-1β", "weight", 0.993542, 8),
        ("unicode-minus.csv", "east", "longitude", 0.991855, 8),
        ("featurecounts.txt --transpose", "geneA", "geneB", 0.997047, 8),
        ("genotypes.traw --transpose", "snp0", "snp1", 0.794393, 12),
        ("annotated.gct --transpose", "p3_at", "p4_at", -0.469408, 8),
        ("text-annotation.gct --transpose", "p3_at", "p4_at", -0.469408, 8),
        ("entrez.csv --transpose", "4000", "4917", 0.997047, 8),
        ("annotated.gct", "s2", "s4", 0.207727, 5),
        ("htseq.tsv", "s2", "s3", -0.231961, 12),
        ("geo_numeric_ids.txt", "GSM2", "GSM5", 0.446547, 40),
        ("factors.csv", "Mkt", "Size", -0.085593, 12),
        ("factors.csv --exclude 0", "Mkt", "Size", -0.085593, 12),
        ("tickers.csv", "Close BBB", "High BBB", 0.981228, 10),
        ("levels.arff", "area", "rent", 0.992336, 30),
        ("plain.arff", "area", "rent", 0.992336, 30),
        ("units-row.csv", "area", "rent", 0.991431, 8),
        ("table.dta", "a", "b", 0.993542, 8),
        ("table.zarr.zip", "0", "1", 0.993542, 8),
    ],
)
def test_right_values(command, arguments, left, right, r, n):
    name, *options = arguments.split()
    found = command("pairs", SAMPLES / name, "--above", 0, *options).frame
    found = found.astype({"left": str, "right": str}).set_index(["left", "right"])
    assert found.loc[(left, right), ["r", "n"]].tolist() == pytest.approx([r, n], abs=1e-6)
    assert {"entrez", "ID_REF", "0"}.isdisjoint(found.index.levels[0]) or "zarr" in name


@pytest.mark.parametrize(
    ("name", "hinted"),
    [("tenx/matrix.mtx", True), ("htseq.tsv", True), ("tenx", False), ("tickers.csv", False)],
)
def test_one_line_says_what_was_paired_and_how_to_turn_it(command, name, hinted):
    [line] = [x for x in command("pairs", SAMPLES / name).err.splitlines() if ": paired" in x]
    assert ("genes, which --transpose compares" in line) == hinted
    assert ("--transpose" in command("redundancy", SAMPLES / name).err) == hinted


def test_a_long_table_with_names_for_rows_gets_the_hint(command):
    frame = pd.DataFrame(np.random.default_rng(0).random((1000, 4))).add_prefix("s")
    frame.rename(index="ABC{}".format).to_csv("genes.csv")
    frame.set_axis(pd.date_range("2020", periods=1000)).to_csv("days.csv")
    assert "--transpose" in command("pairs", "genes.csv").err
    assert "--transpose" not in command("pairs", "days.csv").err


@pytest.mark.parametrize("query", ["--top 20", "--above 0.9", "--per-column 1", "--target g0"])
def test_an_observation_that_alone_makes_the_pairs_is_named(command, query):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.poisson(50, (30, 8))).add_prefix("s").rename(index="g{}".format)
    frame.assign(size=rng.integers(2000, 9000, 30)).to_csv("t.csv")
    arguments = ["pairs", "t.csv", "--transpose", *query.split()]
    assert "observation 'size' alone makes" in command(*arguments).err
    mended = command(*arguments, "--exclude-observations", "size")
    assert (mended.status, "alone" in mended.err, set(mended.frame["n"]) <= {8}) == (0, False, True)


def test_genotypes_with_a_gap_code(command, shared):
    arguments = ["pairs", shared / "data/snps_t1d.npz", "--above", 0.8944]
    refused = command(*arguments)
    assert (refused.status, "--missing -1" in refused.err) == (1, True)
    found = command(*arguments, "--missing", -1, "--min-nonzero", 1).frame
    genotypes = np.load(arguments[1])["X"]
    carried = (genotypes > 0).sum(axis=0) >= 3
    assert (carried[found["left"]] & carried[found["right"]]).sum() == 1955


@pytest.mark.parametrize(("head", "hinted"), [("name", True), ("IID", False), ("sample_id", False)])
def test_a_long_table_of_people_needs_no_turning(command, head, hinted):
    lines = [f"{head},a,b", *(f"p{row},{row % 7},{row % 11}" for row in range(1200))]
    Path("long.csv").write_text("\n".join(lines))
    assert ("--transpose" in command("pairs", "long.csv").err) == hinted
