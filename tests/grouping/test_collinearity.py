"""VIFs, dependent sets and pruning, against regressions."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import rankdata

import corrsieve as cs
from corrsieve.engine.tuning import Tuning


def related(n_rows=90, width=40, seed=0):
    g = np.random.default_rng(seed)
    noise = g.normal(size=(n_rows, width)) * g.uniform(0.1, 2, width)
    return g.normal(size=(n_rows, 4)) @ g.normal(size=(4, width)) + noise + g.normal(size=width)


def brute_vif(X, weights=None, control=None):
    roots = np.ones((len(X), 1)) if weights is None else np.sqrt(weights)[:, None]
    fixed = np.c_[np.ones(len(X)), X[:, :0] if control is None else control] * roots

    def left(column, others):
        return np.sum((column - others @ np.linalg.lstsq(others, column)[0]) ** 2)

    X = X * roots
    return np.array(
        [left(x, fixed) / left(x, np.c_[fixed, np.delete(X, at, 1)]) for at, x in enumerate(X.T)]
    )


def one_hot(n_rows=200):
    g = np.random.default_rng(0)
    frame = pd.DataFrame(g.normal(5, 2, (n_rows, 3)), columns=["a", "b", "free"])
    frame.insert(0, "total", frame.a + frame.b)
    frame["fahrenheit"] = 1.8 * frame.b + 32
    return frame.join(pd.get_dummies(g.choice(["x", "y", "z"], n_rows)))


@pytest.mark.parametrize("noise", [1, 1e-2, 1e-5])
@pytest.mark.filterwarnings("ignore:The design matrix is poorly conditioned")
def test_equals_statsmodels(noise):
    influence = pytest.importorskip("statsmodels.stats.outliers_influence")
    X = related()
    X[:, 7] = X[:, 1] - X[:, 35] + noise * X[::-1, 0]
    design = np.c_[X, np.ones(len(X))]
    expected = [influence.variance_inflation_factor(design, at) for at in range(40)]
    found = cs.collinearity(X)
    np.testing.assert_allclose(found.vif, expected, rtol=1e-4 if noise < 1e-2 else 1e-8)
    assert (found.rank, found.dependencies, found.saturated) == (40, [], False)


@pytest.mark.parametrize("gappy", [False, True])
@pytest.mark.parametrize("option", ["none", "sparse", "weights", "control", "spearman", "slabs"])
def test_vifs_are_those_of_the_complete_rows(option, gappy):
    X, weights, control = related(width=9), np.arange(90) % 4 + 0.5, related(90, 2, seed=1)
    X[[3, 8, 50], [0, 0, 5]] = np.nan if gappy else 0
    rows = np.isfinite(X).all(axis=1)
    options, expected = {
        "weights": ({"sample_weight": weights}, brute_vif(X[rows], weights[rows])),
        "control": ({"control": control}, brute_vif(X[rows], control=control[rows])),
        "spearman": ({"method": "spearman"}, brute_vif(rankdata(X[rows], axis=0))),
        "slabs": ({"tuning": Tuning(slab_values=100)}, brute_vif(X[rows])),
    }.get(option, ({}, brute_vif(X[rows])))
    found = cs.collinearity(sparse.csr_array(X) if option == "sparse" else X, **options)
    np.testing.assert_allclose(found.vif, expected, rtol=1e-9)
    assert (found.n_rows, found.n_left_out) == (rows.sum(), 3 * gappy)


def test_too_few_complete_rows_are_refused_unless_gaps_are_filled():
    frame = pd.DataFrame(related(width=8)).add_prefix("c")
    frame.loc[:44, "c2"] = frame.loc[48:, "c5"] = np.nan
    with pytest.raises(cs.InputError, match=r"only 3 of 90 rows.*'c2', 'c5'"):
        cs.collinearity(frame)
    filled = frame.fillna(frame.mean()).to_numpy()
    np.testing.assert_allclose(cs.collinearity(frame, gaps="mean").vif, brute_vif(filled))


def test_a_column_that_varies_only_beside_gaps_is_kept():
    X = related(width=3)
    X[:10, 0], X[10:, 1] = np.nan, 0
    assert cs.collinearity(X).skipped == {1: "constant on the rows without gaps"}
    assert cs.drop_collinear(X).support[1]


@pytest.mark.parametrize("options", [{}, {"sample_weight": np.arange(200) % 7}])
def test_totals_conversions_and_blocks_are_named(options):
    frame = one_hot()
    found = pickle.loads(pickle.dumps(cs.collinearity(frame, **options)))
    named = ["total = a + b", "fahrenheit = 32 + 1.8 * b", "z = 1 - x - y"]
    assert [str(each) for each in found.dependencies] == named
    assert found.dependencies[0].members.tolist() == [0, 1, 2]
    assert np.isinf(found.vif).tolist() == [name != "free" for name in frame]
    assert found.rank == 5
    assert "z = 1 - x - y" in repr(found)


def test_dependencies_are_true_minimal_and_complete():
    g = np.random.default_rng(0)
    X = related(width=30)
    for _ in range(15):
        terms = g.choice(X.shape[1], g.integers(1, 5), replace=False)
        X = np.c_[X, X[:, terms] @ g.choice([-2, 1, 0.5], len(terms)) + g.integers(2)]
    X = X[:, g.permutation(45)] * 10.0 ** g.integers(-4, 5, 45)
    found, Z = cs.collinearity(X), (X - X.mean(axis=0)) / X.std(axis=0)
    assert (found.rank, len(found.dependencies)) == (30, 15)
    for each in found.dependencies:
        fitted = each.constant + X[:, each.others] @ each.coefficients
        np.testing.assert_allclose(fitted, X[:, each.column], atol=1e-8 * X[:, each.column].std())
        for at in range(len(each.members)):
            assert np.linalg.matrix_rank(Z[:, np.delete(each.members, at)], 1e-8) == len(
                each.others
            )
    expected = brute_vif(Z)
    np.testing.assert_allclose(found.vif, np.where(expected > 1e15, np.inf, expected), rtol=1e-7)


def test_a_total_in_float32_is_exact_enough():
    assert str(cs.collinearity(one_hot().astype("f4")).dependencies[0]) == "total = a + b"


@pytest.mark.parametrize("width", [20, 300])
def test_too_few_rows_are_said_to_be_the_cause(width):
    X = related(20, width)
    found = cs.collinearity(X)
    assert (found.saturated, found.rank, found.dependencies) == (True, 19, [])
    assert np.isinf(found.vif).all()
    assert "the most that 20 rows allow, so every VIF is infinite" in found.summary()


@pytest.mark.parametrize("shape", [(90, 45), (15, 80)])
@pytest.mark.parametrize("limit", [2, 10, 1000])
def test_columns_take_turns(shape, limit):
    X, kept = related(*shape), []
    priorities = np.random.default_rng(0).random(shape[1])
    for column in np.argsort(-priorities):
        if len(kept) < len(X) - 1 and brute_vif(X[:, [*kept, column]]).max() <= limit:
            kept.append(column)
    found = cs.drop_collinear(X, limit, prefer=priorities)
    assert found.kept.tolist() == sorted(kept)
    np.testing.assert_allclose(found.vif[found.kept], brute_vif(X[:, found.kept]))
    assert (found.vif[found.dropped] > limit).all()
    r = np.corrcoef(X.T)[np.ix_(found.dropped, found.kept)]
    np.testing.assert_array_equal(found.partner, found.kept[abs(r).argmax(axis=1)])
    np.testing.assert_allclose(abs(found.r), abs(r).max(axis=1))


@pytest.mark.parametrize("shape", [(90, 45), (15, 80)])
def test_by_default_the_limit_holds_and_nothing_more_fits(shape):
    X = related(*shape)
    found = cs.drop_collinear(X, 5)
    assert brute_vif(X[:, found.kept]).max() <= 5
    assert all(brute_vif(X[:, [*found.kept, at]]).max() > 5 for at in found.dropped)


def test_related_columns_do_not_shut_out_unrelated_ones():
    g = np.random.default_rng(0)
    X = g.normal(size=(300, 60))
    X[:, :2] = np.linalg.qr(X[:, :2] - X[:, :2].mean(axis=0))[0] @ [[1, 2.999], [0, 1]]
    assert cs.drop_collinear(X, 10, prefer="most_redundant").support.sum() < 10
    assert cs.drop_collinear(X, 10).support.sum() == 59


def test_kept_columns_stay_and_void_ones_go():
    frame = one_hot().assign(flat=1.0, text="t")
    found = cs.drop_collinear(frame, keep=["total", "a", "b"], prefer="first")
    listed = found.to_pandas().set_index("column")
    assert listed.reason.to_dict() == {
        "fahrenheit": "collinear",
        "z": "collinear",
        "flat": "constant",
    }
    assert listed.partner["fahrenheit"] == "b"


def test_the_target_chooses_among_the_dependent():
    frame = one_hot()[["total", "a", "b"]]
    for at, name in enumerate(frame):
        assert cs.drop_collinear(frame, y=frame[name]).support[at]


def test_one_hot_ames_is_pruned_to_full_rank(shared):
    frame = pd.get_dummies(pd.read_csv(shared / "data" / "ames.csv").drop(columns="Sale_Price"))
    found = cs.collinearity(frame)
    equations = [str(each) for each in found.dependencies]
    assert "Bldg_Type_TwoFmCon = 1 - Bldg_Type_Duplex - Bldg_Type_OneFam" in "".join(equations)
    kept = frame.iloc[:, cs.drop_collinear(frame, np.inf).kept].to_numpy(float)
    assert np.linalg.matrix_rank(np.corrcoef(kept.T)) == kept.shape[1] == found.rank == 270
    assert cs.drop_collinear(frame).support.sum() > 200


@pytest.mark.parametrize(
    "options", [{"window": 3}, {"min_overlap": 5}, {"max_vif": 0.5}, {"method": "kendall"}]
)
def test_options_without_a_meaning_are_refused(options):
    with pytest.raises(cs.InputError, match=next(iter(options))):
        cs.drop_collinear(related(), **options)


def test_a_table_that_is_long_both_ways_is_refused():
    with pytest.raises(cs.TooLargeError, match="at most 10,000"):
        cs.collinearity(sparse.eye_array(20_000))


@pytest.mark.parametrize("varying", [0, 1])
def test_too_few_columns_to_compare(varying):
    X = np.c_[related(width=1)[:, :varying], np.ones((90, 2))]
    found = cs.collinearity(X)
    np.testing.assert_allclose(found.vif, [1] * varying + [np.nan] * 2)
    assert f"rank {varying}" in repr(found)
    assert cs.drop_collinear(X).kept.tolist() == [0] * varying
