"""Annotation, observations and gap codes: numbers in a file that are not its data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from corrsieve import InputError, read_table
from corrsieve.tables import stored

VALUES = np.random.default_rng(0).integers(10, 500, (12, 4))
SAMPLES = pd.DataFrame(VALUES, columns=["s1", "s2", "s3", "s4"])
GENES = [f"g{row}" for row in range(12)]
PLACES = np.arange(12) * 1000 + 17
CHROMOSOMES = [*map(str, range(1, 12)), "X"]


def save(folder, before, after=(), name="t.tsv"):
    frame = pd.concat([pd.DataFrame(before), SAMPLES, pd.DataFrame(after, SAMPLES.index)], axis=1)
    if name.endswith("parquet"):
        frame.to_parquet(folder / name)
    else:
        frame.to_csv(folder / name, sep="\t", index=False)
    return folder / name


@pytest.mark.parametrize("name", ["t.bed", "t.parquet"])
@pytest.mark.parametrize(
    "before",
    [
        {"Geneid": GENES, "Chr": CHROMOSOMES, "Start": PLACES, "End": PLACES, "Length": PLACES},
        {"Geneid": GENES, "Length": PLACES},
        {"#chr": CHROMOSOMES, "start": PLACES, "end": PLACES, "phenotype_id": GENES},
        {"#Chr": 1, "start": PLACES, "end": PLACES, "pid": GENES, "gid": PLACES, "strand": "+"},
        {"CHR": CHROMOSOMES, "SNP": GENES, "(C)M": 0.5, "POS": PLACES, "COUNTED": "A", "ALT": "G"},
        {"FID": PLACES, "IID": GENES, "PAT": 0, "MAT": 0},
    ],
)
def test_named_formats_either_way_round(tmp_path, before, name):
    path = save(tmp_path, before, name=name)
    table, turned = read_table(path), read_table(path, transpose=True)
    assert table.numeric_names() == list(turned.row_labels) == list(SAMPLES)
    assert list(table.row_labels) == turned.numeric_names() == GENES
    assert_array_equal(turned.values, VALUES.T)


@pytest.mark.parametrize("name", ["t.tsv", "t.parquet"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"gene": GENES, "size": PLACES, "kind": "coding"}, {}),
        ({"number": PLACES, "gene": GENES}, {}),
        ({"gene": GENES, "Length": PLACES}, {}),
        ({"gene": GENES}, {"note": "x"}),
        ({"gene": GENES}, {"note": "x", "size": PLACES}),
        ({"gene": GENES}, {"chrom": "c1", "start": PLACES, "end": PLACES, "width": 5}),
    ],
)
def test_annotation_beside_variables_in_rows(tmp_path, before, after, name):
    turned = read_table(save(tmp_path, before, after, name), transpose=True)
    assert (turned.names, turned.row_labels) == (GENES, list(SAMPLES))


@pytest.mark.parametrize("corner", ["GeneID", "ProbeSetId", "locus"])
def test_identifiers_that_are_numbers(tmp_path, corner):
    turned = read_table(save(tmp_path, {corner: PLACES}), transpose=True)
    assert (turned.names, turned.n_rows) == ([*map(str, PLACES)], 4)


def test_variables_are_named_by_a_column_that_tells_them_apart(tmp_path):
    assert read_table(save(tmp_path, {"arm": "p", "gene": GENES}), transpose=True).names == GENES


def test_annotation_that_is_asked_for_by_name_is_a_column(tmp_path):
    path = save(tmp_path, {"Geneid": GENES, "Length": PLACES})
    assert read_table(path, columns=["Length", "s1"]).numeric_names() == ["Length", "s1"]


def test_observations_that_only_look_like_annotation(tmp_path):
    flagged = SAMPLES.assign(f1="P", f2="A", f3="P")[["s1", "f1", "s2", "f2", "s3", "f3", "s4"]]
    flagged.set_axis(GENES).to_csv(tmp_path / "t.csv")
    assert read_table(tmp_path / "t.csv", transpose=True).row_labels == list(SAMPLES)
    path = save(tmp_path, {"gene": GENES, "start": PLACES}, {"end": PLACES})
    assert read_table(path, transpose=True).n_rows == 6
    path = save(tmp_path, {"gene": GENES, "s0": PLACES, "note": "x"})
    assert read_table(path, transpose=True, observations="s*").n_rows == 5
    path = save(tmp_path, {"Geneid": GENES, "Length": PLACES})
    assert read_table(path, transpose=True, observations="*").n_rows == 4
    assert read_table(path, transpose=True, exclude_observations="Length").n_rows == 4


@pytest.mark.parametrize(
    "text",
    [
        "g\t1\t2\nh\t3\t5\n__no_feature\t90\t80\n__too_low_aQual\t0\t0\n",
        "N_unmapped\t90\t80\nN_ambiguous\t7\t7\ng\t1\t2\nh\t3\t5\n",
        "#1.2\t\t\t\r\n2\t2\t\t\r\nNAME\tDescription\ts\tt\r\n7\t1\t1\t2\r\n8\t2\t3\t5\r\n",
        "#1.3\n2\t2\t0\t1\nid\ts\tt\nage\t30\t40\n7\t1\t2\n8\t3\t5\n",
    ],
)
def test_rows_that_are_annotation(tmp_path, text):
    (tmp_path / "t.txt").write_bytes(text.encode())
    assert_array_equal(read_table(tmp_path / "t.txt").values, [[1, 2], [3, 5]])


@pytest.mark.parametrize("form", ["dense", "sparse", "stored"])
def test_picking_observations_by_position(tmp_path, monkeypatch, form):
    if form == "sparse":
        sparse.save_npz(path := tmp_path / "t.npz", sparse.csr_array(VALUES))
    else:
        np.save(path := tmp_path / "t.npy", VALUES)
        monkeypatch.setattr(stored, "LARGE_BYTES", 0 if form == "stored" else 10**6)
    table = read_table(path, observations=["[0-5]", 11], exclude_observations="2,3")
    assert (table.is_sparse, table.is_stored) == (form == "sparse", form == "stored")
    assert_array_equal(table.to_pandas(), VALUES[[0, 1, 4, 5, 11]])


def test_picking_observations_by_label_passes_over_their_bad_cells(tmp_path):
    frame = SAMPLES.set_axis(GENES).astype(object)
    frame.loc["g3", "s2"] = "oops"
    frame.to_csv(path := tmp_path / "t.csv")
    table = read_table(path, exclude_observations="g3")
    assert_array_equal(table.values, np.delete(VALUES, 3, axis=0))
    assert "g3" not in table.row_labels
    with pytest.raises(InputError, match="--exclude-observations s2"):
        read_table(path, transpose=True)
    turned = read_table(path, transpose=True, exclude_observations="s2")
    assert_array_equal(turned.values, VALUES.T[[0, 2, 3]])
    with pytest.raises(InputError, match="no observation is named 'G1'; did you mean 'g1'"):
        read_table(path, observations="G1")


GENOTYPES = np.random.default_rng(0).integers(3, size=(100, 300))


@pytest.mark.parametrize("code", [-1, -9, -127, 9, 255])
@pytest.mark.parametrize("form", ["npy", "stored", "sparse", "csv"])
def test_one_stray_code_among_genotypes_stops_the_reading(tmp_path, monkeypatch, form, code):
    values = GENOTYPES.copy()
    values[-1, -1] = code
    if form == "csv":
        pd.DataFrame(values).add_prefix("rs").assign(age=np.arange(100) / 7).to_csv(
            path := tmp_path / "t.csv"
        )
    elif form == "sparse":
        sparse.save_npz(path := tmp_path / "t.npz", sparse.csr_array(values))
    else:
        np.save(path := tmp_path / "t.npy", values)
        monkeypatch.setattr(stored, "LARGE_BYTES", 0 if form == "stored" else 10**6)
    with pytest.raises(InputError, match=f"--missing {code}, .* --missing none"):
        read_table(path)
    assert read_table(path, missing="none").to_pandas().iloc[-1, 299] == code
    assert np.isnan(read_table(path, missing=code).to_pandas().iloc[-1, 299])


@pytest.mark.parametrize(
    "values",
    [
        GENOTYPES,
        GENOTYPES - 1,
        np.c_[GENOTYPES, GENOTYPES - 1],
        np.random.default_rng(0).integers(-2, 3, (100, 30)),
        np.random.default_rng(0).integers(4, size=(100, 30)),
        np.r_[np.random.default_rng(0).poisson(0.25, (100, 300)), [[1] * 299 + [9]]],
    ],
)
def test_small_whole_numbers_are_ordinary(tmp_path, values):
    np.save(tmp_path / "t.npy", values)
    assert_array_equal(read_table(tmp_path / "t.npy").values, values)
