"""Partial correlation."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats

import corrsieve as cs
from corrsieve.measures.chords import refit_move
from corrsieve.measures.design import Design
from tests.measures.agreement import assert_agrees, assert_same_pairs, assert_scores_agree
from tests.oracle import ranked_pairs
from tests.search.support import forced, make_table


def covariates(n_rows, seed=1):
    """Numbers with a gap, a common label and a rare one, a repeat and a constant."""
    rng = np.random.default_rng(seed)
    age, rare = rng.normal(1e4, 3, n_rows), np.arange(n_rows) < 2
    age[5] = np.nan
    return np.column_stack([age, rng.random(n_rows) < 0.4, rare, 2 * age, np.ones(n_rows)])


@pytest.mark.parametrize("screen", ["blas", "sieve"])
@pytest.mark.parametrize("gaps", [0, 0.02, 0.2])
@pytest.mark.parametrize(
    ("method", "kind", "weighted"),
    [
        ("pearson", "factors", False),
        ("pearson", "heavy tails", True),
        ("pearson", "counts", False),
        ("spearman", "counts", False),
        ("bicor", "factors", False),
    ],
)
def test_searches_equal_the_brute_force(screen, gaps, method, kind, weighted):
    table = make_table(kind, (60, 24), gaps=gaps)
    meaning = {"method": method, "control": covariates(60), "min_overlap": 12}
    if weighted:
        meaning["sample_weight"] = np.random.default_rng(0).integers(0, 5, 60) * 1.0
    data = sparse.csc_array(table) if kind == "counts" else table
    assert_agrees(data, table, meaning, **meaning, **forced(screen))


@pytest.mark.parametrize("shape", [(80, 9), (20, 70)])
@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])
def test_scores_equal_the_brute_force(shape, gaps, store):
    table = make_table("factors", shape, gaps=gaps)
    meaning = {"control": covariates(shape[0]), "min_overlap": 8}
    assert_scores_agree(store(table), table, meaning, **meaning)


def test_it_equals_a_linear_model_in_r(shared):
    genes = np.load(shared / "data" / "bladder.npy")[:, :10]
    batch = pd.read_csv(shared / "data" / "bladder.rows.csv")["batch"].astype("category")
    expected = pd.read_csv(shared / "reference" / "partial_batch.csv")
    found = cs.top_pairs(genes, 45, control=batch)
    order = np.lexsort([found.right, found.left])
    np.testing.assert_allclose(found.r[order], expected["r"], atol=1e-6)
    assert cs.redundancy(genes, control=batch).most_effective == 51 + 1


@pytest.fixture
def frame():
    frame = pd.DataFrame(make_table("factors", (30, 5)), columns=list("abcde"))
    return frame.assign(site=["x", "y", "z", "y", None] * 6, age=np.arange(30) % 7)


def expected_of(frame):
    site = np.where(frame["site"].isna().to_numpy()[:, None], np.nan, pd.get_dummies(frame["site"]))
    control = np.column_stack([site, frame["age"]])
    return ranked_pairs(frame[list("abcde")].to_numpy(), control=control)


@pytest.mark.parametrize("kind", ["pandas", "polars", "arrow", "mapping", "csv", "parquet"])
def test_covariates_by_name_or_in_a_table_of_any_kind(frame, kind, tmp_path):
    def stored(frame, name):
        if kind in ("csv", "parquet"):
            getattr(frame, f"to_{kind}")(path := tmp_path / f"{name}.{kind}", index=False)
            return path
        makers = {"pandas": pd.DataFrame, "polars": pl.from_pandas, "mapping": dict}
        return makers.get(kind, pa.Table.from_pandas)(frame)

    named = cs.top_pairs(stored(frame, "all"), 99, control=["site", "age"])
    apart = cs.top_pairs(frame[list("abcde")], 99, control=stored(frame[["site", "age"]], "some"))
    for found in named, apart:
        assert len(found) == 10
        assert_same_pairs(found, expected_of(frame))
    assert named.skipped == {5: "a covariate", 6: "a covariate"}


def test_covariates_of_an_anndata_come_from_obs(frame, tmp_path):
    anndata = pytest.importorskip("anndata")
    notes = frame[["site", "age"]].astype({"site": "category"}).rename(index=str)
    cells = anndata.AnnData(frame[list("abcde")].to_numpy(), obs=notes)
    cells.write_h5ad(tmp_path / "cells.h5ad")
    for data in cells, tmp_path / "cells.h5ad":
        assert_same_pairs(cs.top_pairs(data, control=["site", "age"]), expected_of(frame))


def test_a_column_that_the_covariates_explain_is_skipped(frame):
    frame = frame.assign(months=12 * frame["age"] + 3, one=1.0).drop(columns="site")
    skipped = cs.top_pairs(frame, control="age").skipped
    assert skipped == {5: "a covariate", 6: "explained by the covariates", 7: "constant"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"control": np.ones(29)}, "`control` must have the same rows"),
        ({"control": pd.Series(range(30), range(29, -1, -1))}, "`control` has other row labels"),
        ({"control": np.eye(30)[:, :28]}, "no degrees of freedom: with the constant .* rank 29"),
        ({"control": [f"s{row}" for row in range(30)]}, "no degrees of freedom: 0 has 30 labels"),
        ({"control": np.full(30, np.nan)}, "has no values"),
        ({"control": "Age"}, "did you mean 'age'"),
        ({"control": "age", "method": "cosine"}, "control goes with method 'pearson' or"),
    ],
)
def test_bad_covariates_are_refused(frame, options, cause):
    with pytest.raises(cs.InputError, match=cause):
        cs.top_pairs(frame, **options)


@pytest.mark.parametrize("method", ["pearson", "bicor"])
@pytest.mark.parametrize("kind", ["factors", "counts", "heavy tails", "extreme scales"])
def test_compiled_checks_of_pairs_with_gaps_equal_the_brute_force(method, kind):
    table = make_table(kind, (41, 30), gaps=0.15)
    meaning = {"method": method, "min_overlap": 9}
    meaning["control"] = covariates(41) if method == "pearson" else None
    assert_scores_agree(table, table, meaning, **meaning, **forced(None, few_checks=0))


def test_degrees_of_freedom_are_those_of_the_shared_rows():
    table, control = make_table("gaussian", (20, 3)), covariates(20)
    table[:2, 0] = np.nan  # The rare label is lost with these rows.
    found = cs.top_pairs(table, control=control, test="t")
    degrees = np.where(found.left == 0, 17 - 1 - 3, 19 - 1 - 4)
    t = found.r * np.sqrt(degrees / (1 - found.r**2))
    np.testing.assert_allclose(found.p_value, 2 * stats.t.sf(abs(t), degrees))


@settings(max_examples=200)
@given(
    n_rows=st.integers(12, 80),
    count=st.integers(0, 4),
    skew=st.sampled_from([0, 1, 3]),
    gaps=st.sampled_from([0.03, 0.2]),
    seed=st.integers(0, 999),
)
def test_leverage_bounds_what_a_new_fit_takes(n_rows, count, skew, gaps, seed):
    rng = np.random.default_rng(seed)
    weights = rng.exponential(size=n_rows) ** skew
    design = Design(np.sqrt(weights / weights.mean()), rng.standard_t(2, (count, n_rows)))
    present = rng.random((2, n_rows)) > gaps
    column = np.where(present[:1], rng.standard_t(2, n_rows), np.nan)
    [residual], shared = np.nan_to_num(design.residuals(column, True)), present.all(axis=0)
    basis = design.basis.T[shared]
    moved = np.linalg.norm(basis @ np.linalg.lstsq(basis, residual[shared])[0])
    bound = refit_move(np.sum(residual[~shared] ** 2), *design.leverage(present))
    assert moved <= bound + 1e-9 * np.linalg.norm(residual)


@pytest.mark.parametrize(
    "make", [pd.Categorical, pd.CategoricalIndex, lambda labels: pl.LazyFrame(labels.astype(str))]
)
def test_numbered_categories_stay_categories(make):
    table, labels = make_table("factors", (30, 5)), np.arange(30) % 3
    expected = ranked_pairs(table, control=np.eye(3)[labels])
    assert_same_pairs(cs.top_pairs(table, control=make(labels)), expected)
