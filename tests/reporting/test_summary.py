import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import corrsieve as cs
from corrsieve.measures.methods import METHODS
from corrsieve.reporting.survey import Survey
from tests.oracle import correlation, ranked_pairs

close = pytest.approx


def names(columns):
    return [column.name for column in columns]


def used(frame):
    return frame.iloc[:, :11]


def features(frame):
    return used(frame).drop(columns="a0")


def test_overview_accounts_for_every_column(report, frame):
    overview = report.summary.overview
    assert (overview.n_rows, overview.n_columns, overview.n_used) == (120, 15, 10)
    assert {reason: names(some.shown) for reason, some in overview.skipped.items()} == {
        "fewer than 3 values other than its commonest (min_nonzero)": ["rare"],
        "the target": ["a0"],
        "constant": ["constant"],
        "empty": ["empty"],
        "not numeric": ["kind"],
    }
    assert overview.n_copies == 1
    assert [names(some.shown) for some in overview.copy_sets] == [["b0", "b0 again"]]
    assert overview.effective_columns == close(100 / (features(frame).corr() ** 2).sum().sum())
    assert overview.most_effective is None


def test_a_wide_table_is_told_what_chance_adds():
    data = np.random.default_rng(0).standard_normal((12, 60))
    overview = Survey(data).overview
    assert overview.most_effective == 11
    assert overview.effective_if_independent == close(60 / (1 + 59 / 11))
    assert overview.effective_adjusted == close(cs.effective_columns(data, adjusted=True))


@pytest.mark.parametrize("method", ["pearson", "spearman", "cosine"])
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_pairs_have_both_measures_on_their_shared_rows(frame, method, container):
    data = used(frame).to_numpy(copy=True)
    data[3, 4] = np.inf
    data[:, 5] *= data[:, 5] > 0
    listed = Survey(container(data), method=method).pairs.listed
    expected = ranked_pairs(data, method=method)
    if method == "cosine":  # Opposite columns come last.
        expected.sort(key=lambda row: -row[3])
    assert sorted((p.left.position, p.right.position, p.n) for p in listed) == sorted(
        (left, right, n) for _, left, right, _, n in expected
    )
    assert [abs(pair.r) for pair in listed] == close([row[0] for row in expected], abs=1e-11)
    for pair in listed:
        x, y = data[:, pair.left.position], data[:, pair.right.position]
        pearson, spearman = correlation(x, y)[0], correlation(x, y, "spearman")[0]
        assert (pair.pearson, pair.spearman) == close((pearson, spearman), abs=1e-12)
        assert pair.disagree == (abs(pearson - spearman) >= 0.2)
        assert pair.p_adjusted == close(min(1, 55 * pair.p_value))


def test_a_correlation_made_by_one_row_is_marked_and_ringed(report, frame):
    [pair] = [
        p for p in report.summary.pairs.listed if (p.left.position, p.right.position) == (0, 1)
    ]
    assert pair.r > 0.9
    assert pair.disagree
    outlier, rest = pair.cloud.outlier, frame.drop(index=17)
    assert (outlier.row, outlier.x, outlier.y) == (17, pair.cloud.steps, pair.cloud.steps)
    assert outlier.pearson_without == close(rest.iloc[:, 0].corr(rest.iloc[:, 1]))
    assert report.summary.pairs.listed[0].cloud.outlier is None


def test_an_outlier_goes_by_its_row_label(frame):
    data = frame.iloc[:, :2].set_axis([f"mouse {i}" for i in range(120)])
    assert Survey(data).pairs.listed[0].cloud.outlier.label == "mouse 17"


def test_a_cloud_of_many_rows_is_small_and_loses_none():
    data = np.random.default_rng(0).random((60_000, 2))
    data[::7, 1] = np.nan
    [pair] = Survey(data).pairs.listed
    assert sum(pair.cloud.counts) == pair.n
    assert len(pair.cloud.x) <= 1700
    assert pair.cloud.y_range == [np.nanmin(data[:, 1]), np.nanmax(data[:, 1])]


@pytest.mark.parametrize(
    "x",
    [
        1_700_000_000_000_000_000 + np.arange(5),
        1e-200 * np.arange(5),
        8e307 * np.arange(-2, 3),
        1 + 2.0**-52 * np.arange(5),
    ],
)
def test_extreme_scales_keep_their_shape(x):
    made = cs.report(pd.DataFrame({"x": x, "y": [1.0, 3, 2, 5, 4]}))
    [pair] = made.summary.pairs.listed
    assert (pair.pearson, pair.spearman) == close((0.8, 0.8))
    assert (pair.cloud.x, pair.cloud.y) == ([0, 50, 100, 150, 200], [0, 100, 50, 200, 150])
    assert "0.800" in made.to_html()


def test_groups_and_their_map(report, frame):
    groups = report.summary.groups
    members = [set(names(group.columns)) for group in groups.listed]
    assert members == [
        {"a1", "a2", "a3", "gappy"},
        {"b0", "b1", "b0 again"},
        {*frame.columns[:2]},
    ]
    for group, columns in zip(groups.listed, members, strict=True):
        assert group.effective_columns == close(cs.effective_columns(frame[list(columns)]))
        strengths = frame[list(columns)].corr().abs().to_numpy()
        assert group.mean_strength == close(strengths[np.triu_indices(group.size, 1)].mean())
    assert groups.heat_map.groups == [*"AAAABBBCC", None]
    np.testing.assert_allclose(groups.heat_map.r, frame[names(groups.heat_map.columns)].corr())


def test_one_large_group_does_not_hide_a_small_one():
    rng = np.random.default_rng(0)
    data = rng.standard_normal((80, 1)) + 0.3 * rng.standard_normal((80, 600))
    data[:, :3] = rng.standard_normal((80, 1)) + 0.01 * rng.standard_normal((80, 3))
    groups = Survey(data).groups
    assert [group.size for group in groups.listed] == [597, 3]
    assert groups.heat_map.groups == ["A"] * 37 + ["B"] * 3


def test_a_wide_table_has_the_groups_of_all_its_columns():
    rng = np.random.default_rng(0)
    data = rng.standard_normal((90, 2100))
    data[:, :600] = np.tile(data[:, :60], 10) + 0.6 * rng.standard_normal((90, 600))
    summary = cs.report(data).summary
    assert summary.groups.cut == 0.7
    expected = [each.tolist() for each in cs.groups(data, 0.7).members if len(each) > 1]
    assert [*map(sorted, summary.index.groups)] == expected
    assert summary.groups.n_groups == len(expected) >= 60


def test_chance_makes_no_groups():
    groups = Survey(np.random.default_rng(1).standard_normal((15, 500))).groups
    assert groups.cut > 0.9
    assert groups.listed == []


def test_ranking_and_its_histogram(report, frame):
    ranking, c2 = report.summary.ranking, (features(frame).corr() ** 2).sum()
    assert {score.column.name: score.c2 for score in ranking.listed} == close(c2.to_dict())
    assert [score.c2 for score in ranking.listed] == close(sorted(c2, reverse=True))
    assert sum(ranking.counts) == 10
    assert ranking.median == close(c2.median())


@pytest.mark.parametrize("options", [{}, {"method": "spearman", "min_overlap": 100}])
@pytest.mark.parametrize("target", [None, "a0", "kind", ["a1", "b1"]])
def test_the_python_line_keeps_what_was_counted(frame, options, target):
    dropping = Survey(frame, target=target, **options).dropping
    given = {"cs": cs, "data": frame}
    if target:
        given |= {"X": frame.drop(columns=target), "y": frame[target]}
    for step in dropping.steps:
        exec(step.python, given)
        assert len(given["kept"]) == step.kept + (target != "kind")
        kept = {*(given["X"] if target else frame).columns[given["kept"]]}
        assert all(e.column.name not in kept and e.partner.name in kept for e in step.dropped)
        assert len(step.dropped) == dropping.n_columns - step.kept
    assert dropping.n_constant == 2


def test_a_target_gets_its_best_features(report, frame):
    [target] = report.summary.targets
    r = (
        used(frame)
        .corr()["a0"]
        .drop("a0")
        .round(12)
        .sort_values(key=lambda r: -abs(r), kind="stable")
    )
    listed = target.features.listed
    assert [(pair.right.name, pair.r) for pair in listed] == [(n, close(v)) for n, v in r.items()]
    spearman = used(frame).corr("spearman")["a0"][r.index]
    assert [pair.spearman for pair in listed] == close(spearman.tolist())


def test_targets_may_be_labels_or_come_from_outside(frame):
    def best(data, target):
        found = Survey(data, target=target).targets
        return [(each.column.name, each.features.listed[0].right.name) for each in found]

    assert best(frame, "kind") == [("kind = up", "b0")]
    assert best(pl.from_pandas(frame).lazy(), "kind") == [("kind = up", "b0")]
    assert best(used(frame), frame["kind"].to_numpy()) == [("target = up", "b0")]
    assert best(frame.drop(columns="a1"), frame["a1"]) == [("a1", "a0")]
    thirds = pd.cut(frame["a0"], 3, labels=[*"xyz"]).astype(str).rename("size")
    assert [name for name, _ in best(frame, thirds)] == ["size = x", "size = y", "size = z"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "a9"}, "no column is named 'a9'"),
        ({"target": "constant"}, "'constant' cannot be used: constant"),
        ({"target": "rare"}, "'rare' cannot be used: fewer than 3"),
        ({"target": ["a0", "rare"]}, "'rare' cannot be used: fewer than 3"),
        ({"target": "*"}, "no other numeric column"),
        ({"target": np.arange(120).astype(str)}, "at most 12 targets or classes"),
        ({"target": np.ones(7)}, "120 rows"),
        ({"k": 5000}, "at most 1,000 pairs"),
        ({"method": "other"}, "method must be one of"),
        ({"method": "kendall", "control": "b1"}, "control goes with method"),
        ({"window": "1Mb"}, "give loci"),
    ],
)
def test_bad_options_are_named(frame, options, message):
    with pytest.raises(cs.InputError, match=message):
        cs.report(frame, **options)


def test_storage_threads_and_memory_change_nothing(tmp_path):
    rng = np.random.default_rng(0)
    data = rng.standard_normal((40_000, 1)) + rng.standard_normal((40_000, 9))
    data[:500, 2] = np.nan
    stored = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", data.dtype, data.shape)
    stored[:] = data
    stored.flush()

    def numbers(pairs):
        return [(p.r, p.spearman, p.cloud and p.cloud.counts) for p in pairs.listed]

    expected = [(close(r), close(s), c) for r, s, c in numbers(Survey(data, n_jobs=2).pairs)]
    assert numbers(Survey(np.load(tmp_path / "x.npy", "r"), max_memory="16MB").pairs) == expected


def test_the_summary_is_strict_json_and_pickles(report):
    summary = json.loads(report.to_json(), parse_constant=pytest.fail)
    assert summary == report.to_dict()
    assert summary["ranking"]["listed"][-1]["column"] == {"position": 2, "name": "名前"}
    assert pickle.loads(pickle.dumps(report)) == report


@pytest.mark.parametrize("method", ["pearson", "spearman"])
@pytest.mark.parametrize("container", [np.array, sparse.csc_array])
def test_every_pair_that_rests_on_a_few_rows_is_marked(method, container):
    rng, data = np.random.default_rng(0), np.zeros((300, 62))
    for at in range(30):  # Both columns have some rows, and each has one of its own.
        rows = 10 * at + np.arange(at % 8 + 1)
        data[rows, 2 * at] = data[rows, 2 * at + 1] = 9
        data[10 * at + 8, 2 * at] = data[10 * at + 9, 2 * at + 1] = 9
    data[:, 60:] = rng.standard_normal((300, 1)) + 0.3 * rng.standard_normal((300, 2))
    listed = Survey(container(data), method=method, min_nonzero=1, k=31).pairs.listed
    for pair in listed:
        both = data[:, [pair.left.position, pair.right.position]]
        heaviest = np.argsort(-both.prod(axis=1))
        rests = [correlation(*both[heaviest[n:]].T, method)[0] for n in range(1, 6)]
        falls = [pair.r - r >= max(0.2, pair.r / 2 * (n > 0)) for n, r in enumerate(rests)]
        assert pair.rests_on == (falls.index(True) + 1 if any(falls) else None)
        assert pair.r_without == (pair.rests_on and close(rests[pair.rests_on - 1]))
    marks = {pair.left.position // 2: pair.rests_on for pair in listed}
    assert (marks[0], marks[3], marks[7], marks[30]) == (1, 4, None, None)


def test_sums_and_high_vifs():
    a, b, c, d, noise = np.random.default_rng(0).standard_normal((5, 90))
    data = pd.DataFrame({"a": a, "b": b, "total": a + b, "c": c, "d": d})
    data["near"] = c + d + 0.1 * noise
    sums = cs.report(data).summary.sums
    assert (sums.equations, sums.n_infinite) == (["total = a + b"], 3)
    vif = np.diag(np.linalg.inv(data.drop(columns="total").corr()))
    expected = dict(zip(["c", "d", "near"], vif[2:], strict=True))
    assert {each.column.name: each.vif for each in sums.high} == close(expected)
    assert cs.report(data[:6]).summary.sums is None


WEIGHTS, LOCI = np.arange(120) % 4, (["1"] * 7 + ["2"] * 8, np.arange(15) * 300_000)


@pytest.mark.parametrize(
    "options",
    [
        *({"method": method} for method in METHODS),
        {"control": ["b1", "kind"]},
        {"control": "gappy", "method": "spearman"},
        {"sample_weight": WEIGHTS, "control": "b1"},
        {"sample_weight": WEIGHTS},
        {"gaps": "mean"},
        {"window": 2},
        {"loci": LOCI, "window": "1Mb"},
    ],
    ids=lambda options: " ".join([options.get("method", ""), *options]),
)
def test_each_section_follows_the_options(frame, options):
    frame = frame.assign(rare=np.arange(120) % 7)
    frame = frame.drop(columns="kind") if "method" in options else frame
    made = cs.report(frame, **options)
    summary, found = made.summary, cs.top_pairs(frame, 200, **options)
    assert [p.r for p in summary.pairs.listed] == close(found.r)
    assert [p.p_value for p in summary.pairs.listed] == close(found.p_value)
    assert summary.overview.effective_columns == close(cs.effective_columns(frame, **options))
    members = cs.groups(frame, summary.groups.cut, **options).members
    assert [*map(sorted, summary.index.groups)] == [m.tolist() for m in members if len(m) > 1]
    for step in summary.dropping.steps:
        expected = cs.drop_correlated(frame, step.threshold, **options)
        assert sorted((each.column.position, each.partner.position) for each in step.dropped) == [
            each for each in zip(expected.dropped, expected.partner, strict=True) if each[1] >= 0
        ]
        exec(step.python, given := {"cs": cs, "data": frame, **options})
        np.testing.assert_array_equal(given["kept"], expected.kept)
    pair = next(p for p in summary.pairs.listed[3:] if p.right.name != "constant")
    if "sample_weight" in options:
        assert pair.spearman is None
    for method in ("pearson", "spearman")[: 1 if "sample_weight" in options else 2]:
        other = cs.pairs_above(frame, 0, **options | {"method": method})
        at = (other.left == pair.left.position) & (other.right == pair.right.position)
        assert [getattr(pair, method)] == close(other.r[at])
    assert sum(pair.cloud.counts) == pair.n
    assert json.loads(made.to_json(), parse_constant=pytest.fail)
    assert "Which columns could go?" in made.to_html()
    [target] = cs.report(frame, target="a0", **options).summary.targets
    assert target.features.listed[0].right.name in ("a1", "a2", "gappy")


def test_a_notice_on_covariates_is_given_once(frame, caplog):
    cs.report(frame.assign(batch=np.arange(120) % 4), control="batch")
    assert caplog.text.count("taken as quantities") == 1


def test_credit_has_the_articles_groups(shared):
    groups = Survey(shared / "data" / "credit.csv").groups.listed
    assert sorted(round(group.effective_columns, 2) for group in groups) == [1.21, 1.87]
