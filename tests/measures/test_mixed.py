"""Numbers and categories together."""

import tracemalloc
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import corrsieve as cs
from corrsieve.engine.tuning import Tuning

TUNINGS = [
    Tuning(),
    Tuning(tile=3, slab_values=500, shard_width=7, few_links=1, links_per_column=0),
]


def strength(x, y):
    shared = x.notna() & y.notna()
    x, y = sorted([x[shared], y[shared]], key=lambda column: column.dtype.kind == "O")
    n = len(x)
    if min(x.nunique(), y.nunique()) < 2:
        return np.nan
    if y.dtype.kind != "O":
        return np.corrcoef(x, y)[0, 1]
    if x.dtype.kind != "O":
        x = x.astype(float)
        within = ((x - x.groupby(y, observed=True).transform("mean")) ** 2).sum()
        return max(1 - within / (n - y.nunique()) / x.var(), 0) ** 0.5
    seen = pd.crosstab(x.astype(str), y.astype(str)).to_numpy()
    expected, sizes = np.outer(seen.sum(1), seen.sum(0)) / n, np.array(seen.shape) - 1
    excess = ((seen - expected) ** 2 / expected).sum() / n - sizes.prod() / (n - 1)
    return (max(excess, 0) / (sizes - sizes**2 / (n - 1)).min()) ** 0.5


def matrix_of(frame):
    r = np.eye(frame.shape[1])
    for i, j in combinations(range(len(r)), 2):
        r[i, j] = r[j, i] = strength(frame.iloc[:, i], frame.iloc[:, j])
    return r


def labels(codes):
    return pd.Series([f"level {code}" for code in codes])


def towns(n=600, gaps=0.0):
    rng = np.random.default_rng(0)
    district, size = rng.integers(12, size=n), rng.standard_normal(n)
    frame = pd.DataFrame(
        {
            "county": labels(district // 4),
            "size": size,
            "tax": rng.random(12)[district] + 1e6,
            "district": labels(district).astype("category"),
            "large": size > 0.3,
            "copy": labels(11 - district),
            "street": labels(rng.integers(n // 4, size=n)),
            "price": district / 4 - size,
            "owner": labels(rng.integers(n // 5, size=n)),
            "side": labels(size + rng.standard_normal(n) > 0),
        }
    )
    lost = rng.random(frame.shape) < gaps
    lost[:, 4] = False
    return frame.mask(lost) if gaps else frame


def assert_equal_to(found, r):
    np.testing.assert_allclose(found.r, r[found.left, found.right], atol=1e-9)


@pytest.mark.parametrize("tuning", TUNINGS)
@pytest.mark.parametrize("gaps", [0, 0.15])
def test_every_query_equals_the_contingency_tables(gaps, tuning):
    frame, options = towns(gaps=gaps), {"method": "mixed", "tuning": tuning}
    r, present = matrix_of(frame), frame.notna().to_numpy(int)
    found = cs.top_pairs(frame, 100, **options)
    assert len(found) == 45
    assert_equal_to(found, r)
    assert (found.n == (present.T @ present)[found.left, found.right]).all()
    assert len(cs.pairs_above(frame, 0.4, **options)) == (np.triu(abs(r), 1) >= 0.4).sum()
    nearest = cs.neighbors(frame, 1, **options).to_arrays()[1][:, 0]
    np.testing.assert_allclose(abs(nearest), abs(r - np.eye(10)).max(axis=1), atol=1e-9)
    for width in 1, 6:
        against = cs.top_pairs(frame.iloc[:, :width], 99, against=frame.iloc[:, 7:8], **options)
        assert len(against) == width
        assert_equal_to(against, r[:, 7:])
    assert_equal_to(cs.top_pairs(frame[["size"]], against=frame, **options), r[1:])
    np.testing.assert_allclose(cs.redundancy(frame, **options).c2, (r * r).sum(axis=1))
    assert cs.groups(frame, 0.97, "single", **options).members[0].tolist() == [0, 2, 3, 5]


def test_tall_columns_are_counted_several_at_a_time():
    rng = np.random.default_rng(1)
    codes = rng.integers(6, size=(6000, 1)) + rng.integers(3, size=(6000, 7))
    frame = pd.DataFrame(codes % [2, 2, 3, 3, 4, 5, 8]).astype(str)
    frame = frame.mask(rng.random(frame.shape) < 0.1)
    assert_equal_to(cs.top_pairs(frame, 99, method="mixed"), matrix_of(frame))


def test_a_pair_is_fitted_to_the_rows_that_it_shares():
    frame = towns()[["county", "size", "price"]].assign(flat=1.0)
    frame.loc[:9, ["county", "size", "flat"]] = None, 1e12, 2.0
    found = cs.top_pairs(frame, 99, method="mixed")
    assert (0, 3) not in zip(found.left, found.right, strict=True)
    assert_equal_to(found, matrix_of(frame))


CONTAINERS = {
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": pa.table,
    "stream": lambda frame: pa.table(pl.from_pandas(frame)).to_reader(),
    "dict": dict,
}


@pytest.mark.parametrize("form", [*CONTAINERS, "csv", "parquet", "feather"])
def test_every_container_gives_the_same(form, tmp_path):
    frame = towns(gaps=0.1).assign(day=pd.Timestamp("2020-01-01"))
    frame["key"] = labels(range(len(frame)))
    if form in ("csv", "parquet", "feather"):
        data = tmp_path / f"towns.{form}"
        getattr(frame, f"to_{form}")(data, **{"index": False} if form == "csv" else {})
    else:
        data = CONTAINERS[form](frame)
    found, expected = (cs.top_pairs(each, 99, method="mixed") for each in (data, frame))
    assert found.skipped == {10: "neither numbers nor labels", 11: "an identifier"}
    np.testing.assert_allclose(found.to_sparse().toarray(), expected.to_sparse().toarray())


@pytest.mark.parametrize("tuning", TUNINGS)
def test_a_column_goes_only_for_one_that_explains_it(tuning):
    def dropped(frame, **options):
        found = cs.drop_correlated(frame, 0.95, method="mixed", tuning=tuning, **options)
        return dict(found.to_pandas()[["column", "partner"]].to_numpy())

    frame = towns()
    assert dropped(frame) == dict.fromkeys(["county", "tax", "copy"], "district")
    for options in {"prefer": "first"}, {"keep": ["county", "tax"]}:
        assert dropped(frame, **options) == {"copy": "district"}
    # The county has more levels in all, but fewer where the district is known.
    rows = np.arange(900)
    frame = pd.DataFrame({"county": labels(rows % 9), "district": labels(rows % 18)})
    frame.loc[rows % 9 > 1, "district"] = None
    assert dropped(frame) == {}


def test_the_selectors_take_categories():
    frame = towns()
    kept = cs.DropCorrelated(0.95, method="mixed").set_output(transform="pandas")
    assert {*frame} - {*kept.fit_transform(frame)} == {"county", "tax", "copy"}
    chosen = cs.SelectByCorrelation(2, max_correlation=0.95, method="mixed")
    chosen.fit(frame.drop(columns="tax"), frame["tax"])
    assert chosen.selected_[0, 0] == 2
    assert not {0, 4} & {*chosen.selected_[0]}


def test_many_levels_take_no_more_memory_than_their_rows():
    codes = np.arange(60_000) // 3
    frame = pd.DataFrame({"a": codes, "b": codes[::-1]}).astype("category").assign(c=codes % 7)
    cs.top_pairs(frame[:99], method="mixed")
    tracemalloc.start()
    found = cs.top_pairs(frame, method="mixed", max_memory="40MB")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.r.tolist() == [1, 1, 1]
    assert peak < 40e6


def test_nothing_is_said_of_chance():
    found = cs.top_pairs(towns(), against=towns(), method="mixed")
    assert list(found.to_pandas()) == ["left", "right", "r", "n"]
    assert np.isnan(found.p_value).all()
    assert found.slope is None
    assert np.isnan(cs.redundancy(towns(), method="mixed").noise_floor).all()


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (cs.top_pairs, {"sign": "negative"}),
        (cs.top_pairs, {"gaps": "mean"}),
        (cs.top_pairs, {"device": "cuda"}),
        (cs.top_pairs, {"test": "t"}),
        (cs.top_pairs, {"control": "size"}),
        (cs.top_pairs, {"sample_weight": np.ones(600)}),
        (cs.significant_pairs, {"fdr": 0.1}),
        (cs.redundancy, {"adjusted": True}),
        (cs.differential_pairs, {"between": "large"}),
        (cs.collinearity, {}),
        (cs.report, {}),
    ],
)
def test_what_has_no_meaning_is_refused_by_name(function, options):
    with pytest.raises(cs.InputError, match=next(iter(options.keys() - {"between"}), "mixed")):
        function(towns(), method="mixed", **options)


def test_a_table_that_was_read_has_no_labels(tmp_path):
    towns().to_csv(tmp_path / "towns.csv", index=False)
    with pytest.raises(cs.InputError, match="labels of 'county'"):
        cs.top_pairs(cs.read_table(tmp_path / "towns.csv"), method="mixed")


def test_ames(shared):
    frame = pd.read_csv(shared / "data/ames.csv")
    frame["again"] = frame["Neighborhood"]
    found = cs.drop_correlated(frame, 0.99, method="mixed").to_pandas().set_index("column")
    assert found.loc["BsmtFin_SF_1", "partner"] == "BsmtFin_Type_1"
    assert found.loc["again", "partner"] == "Neighborhood"
