from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import corrsieve as cs
from tests.search.support import make_table

FRAME = pd.DataFrame(make_table("factors", (12, 6)), columns=list("abcdef"))


@pytest.fixture
def treelets(command):
    FRAME.assign(site=["north", "south"] * 6)[["a", "site", *"bcdef"]].to_csv("in.csv", index=False)
    return lambda *arguments: command("treelets", *arguments)


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ([], {}),
        (["--components", 2, "--standardize"], {"n_components": 2, "standardize": True}),
        (["--levels", 3, "--sign", "positive"], {"n_levels": 3, "sign": "positive"}),
    ],
)
def test_it_writes_what_the_estimator_gives(treelets, options, settings):
    outcome = treelets("in.csv", "-o", "out.csv", "--merges", "tree.csv", *options)
    assert (outcome.status, outcome.out) == (0, "")
    assert "site (not numeric)" in outcome.err
    fitted = cs.Treelets(**settings).set_output(transform="pandas").fit(FRAME)
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), fitted.transform(FRAME))
    tree = pd.read_csv("tree.csv", index_col="level")
    np.testing.assert_array_equal(tree[["stays", "retires"]], np.array([*"abcdef"])[fitted.merges_])
    np.testing.assert_allclose(tree[["r", "angle"]].T, [fitted.correlations_, fitted.angles_])


def test_a_file_of_genes_by_samples_keeps_its_sample_names(treelets):
    samples = [f"s{number}" for number in range(12)]
    FRAME.set_axis(samples).T.to_csv("genes.tsv", sep="\t", index_label="gene")
    assert treelets("genes.tsv", "--transpose", "-o", "out.parquet").status == 0
    written = pd.read_parquet("out.parquet").set_index("row")
    assert list(written.index) == samples
    np.testing.assert_allclose(written, cs.Treelets().fit_transform(FRAME), atol=1e-12)


def test_sparse_and_array_files(treelets):
    counts = make_table("counts", (20, 9))
    sparse.save_npz("counts.npz", sparse.csr_array(counts))
    np.save("stamps.npy", counts.astype(np.int64) + 17 * 10**17)
    for name in ("counts.npz", "stamps.npy"):
        assert treelets(name, "-o", "out.npy").status == 0
        np.testing.assert_allclose(
            np.load("out.npy"), cs.Treelets().fit_transform(counts), atol=1e-12
        )


def test_a_tree_of_no_levels_has_only_a_header(treelets):
    assert treelets("in.csv", "-o", "out.csv", "--levels", 0, "--merges", "tree.csv").status == 0
    assert Path("tree.csv").read_text() == "level,stays,retires,r,angle\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gaps.csv", "-o", "out.csv"], "column 'b': impute"),
        (["in.csv", "-o", "out.csv", "--components", 7], "only 6 column"),
        (["in.csv", "-o", "out.csv", "--columns", "site"], "no numeric column"),
        (["in.csv", "-o", "out.csv", "--max-memory", "500"], "keep fewer components"),
        (["in.csv", "-o", "in.csv"], "would change an input"),
        (["in.csv", "-o", "out.csv", "--merges", "in.csv"], "would change an input"),
        (["in.csv", "-o", "out.csv", "--merges", "./out.csv"], "different files"),
        (["in.csv", "-o", "out.csv", "--merges", "tree.npy"], "cannot write"),
        (["in.csv", "-o", "out.png", "--merges", "tree.csv"], "cannot write"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(treelets, arguments, cause):
    Path("gaps.csv").write_text("a,b\n1,2\n2,\n4,1\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    outcome = treelets(*arguments)
    assert outcome.status == 1
    assert cause in outcome.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
