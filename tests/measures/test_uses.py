"""Covariates and filled gaps in scores, dropping and the selectors."""

import numpy as np
import pandas as pd
import pytest

import corrsieve as cs


@pytest.fixture
def frame():
    """`a` and `b` share only their site, and `c` repeats what else there is in `a`."""
    own, other = np.random.default_rng(0).normal(size=(2, 60))
    shift = 20.0 * (np.arange(60) % 3)
    columns = {"a": shift + own, "b": shift + other, "c": own, "level": shift}
    return pd.DataFrame(columns | {"site": list("xyz") * 20})


def test_scores_say_what_the_covariates_explain(frame):
    scores = cs.redundancy(frame, control="site")
    assert scores.skipped == {3: "explained by the covariates", 4: "a covariate"}
    found = cs.effective_columns(frame, {"same": ["a", "c"]}, control="site")
    assert found["same"] == pytest.approx(1)


def test_selectors_compare_residuals(frame):
    dropping = cs.DropCorrelated(prefer="first", control="site").fit(frame)
    assert list(dropping.get_feature_names_out()) == ["a", "b", "level", "site"]
    choosing = cs.SelectByCorrelation(2, control="site").fit(frame, frame["a"] + frame["level"])
    assert choosing.selected_.tolist() == [[0, 2]]
    np.testing.assert_allclose(choosing.r_, 1)


def test_selectors_fill_gaps(frame):
    table = frame[["a", "b"]].mask(np.arange(120).reshape(60, 2) % 7 == 0)
    found = cs.SelectByCorrelation(2, gaps="mean").fit(table, frame["level"]).r_[0]
    expected = table.fillna(table.mean()).corrwith(frame["level"]).sort_values(ascending=False)
    np.testing.assert_allclose(found, expected)
