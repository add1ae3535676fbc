"""The report's section on text columns."""

import pickle

import numpy as np
import pandas as pd
import pytest

import corrsieve as cs


@pytest.fixture
def homes():
    rng = np.random.default_rng(0)
    district = rng.integers(9, size=300)
    frame = pd.DataFrame(rng.normal(size=(300, 3)), columns=["area", "age", "price"])
    frame["<b>district"] = [f"d{each}" for each in district]
    frame["tax"] = rng.random(9)[district]
    frame["colour"] = rng.choice(["red", "blue"], 300)
    return frame.assign(id=[f"h{row}" for row in range(300)])


@pytest.mark.parametrize("as_file", [False, True])
def test_each_text_column_has_its_closest_partner(homes, tmp_path, as_file):
    homes.to_csv(tmp_path / "homes.csv", index=False)
    report = cs.report(tmp_path / "homes.csv" if as_file else homes)
    found = pickle.loads(pickle.dumps(report)).summary.categories
    best = cs.neighbors(homes, 1, method="mixed")
    best = best[np.isin(best.left, [3, 5])]
    listed = [(each.column.position, each.partner.position, each.r) for each in found.listed]
    np.testing.assert_allclose(listed, list(best))
    assert (found.count, found.n_close, found.listed[0].levels) == (2, 1, 9)
    assert "&lt;b&gt;district" in report.to_html().partition('id="categories"')[2]


def test_a_target_is_no_partner(homes):
    found = cs.report(homes, target="tax").summary.categories
    assert found.n_close == 0 and "tax" not in [each.partner.name for each in found.listed]
    assert cs.report(homes, target="colour").summary.categories.count == 1


def test_the_section_is_left_out_where_it_does_not_apply(homes):
    assert cs.report(homes[["area", "age"]]).summary.categories is None
    assert cs.report(homes, control="age").summary.categories is None
