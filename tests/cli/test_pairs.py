import io
import json
import sys
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from corrsieve import pairs_above, significant_pairs

FRAME = pd.DataFrame(np.random.default_rng(0).standard_normal((30, 8)), columns=list("abcdefgh"))


@pytest.fixture
def pairs(command):
    FRAME.assign(site="x", batch=1).rename(index="s{}".format).to_csv("t.csv", index_label="sample")
    return lambda *options: command("pairs", "t.csv", *options)


def assert_strongest(found, candidates, count, method="pearson", strength=abs):
    r = FRAME.corr(method)
    expected = sorted(candidates, key=lambda pair: -strength(round(r.loc[pair], 12)))[:count]
    assert list(zip(found["left"], found["right"], strict=True)) == expected
    assert_allclose(found["r"], [r.loc[pair] for pair in expected], atol=1e-12)


def test_a_pipe_gets_the_top_twenty_as_csv_and_two_notices(pairs):
    result = pairs()
    assert result.out.startswith("left,right,r,n,p_value,p_adjusted\n")
    assert_strongest(result.frame, combinations(FRAME, 2), 20)
    line, paired = result.err.splitlines()
    assert paired == "corrsieve: paired 9 columns (a, b, c, ...) over 30 observations"
    assert "skipped 3 columns: sample (row labels); site (not numeric); batch (constant" in line


def test_method_sign_and_selection(pairs):
    options = [
        "--top",
        "4",
        "--method",
        "spearman",
        "--sign",
        "negative",
        "--columns",
        "[a-f],h",
        "--exclude",
        "b",
        "-j",
        "1",
    ]
    found = pairs(*options).frame
    assert_strongest(found, combinations("acdefh", 2), 4, "spearman", lambda r: -r)


def test_above_and_per_column(pairs):
    count = (FRAME.corr().abs().to_numpy() >= 0.2).sum() // 2 - 4
    assert_strongest(pairs("--above", 0.2).frame, combinations(FRAME, 2), count)
    nothing = pairs("--above", 0.99)
    assert (nothing.status, len(nothing.frame)) == (0, 0)
    found = pairs("--per-column", 2).frame
    assert_strongest(found[found["left"] == "h"], product("h", "abcdefg"), 2)


def test_targets_are_paired_with_the_others(pairs):
    found = pairs("--target", "g", "--target", "h", "--columns", "a,b,c").frame
    assert_strongest(found, product("gh", "abc"), 6)


def test_against_another_file(command):
    FRAME[["a", "b"]].to_csv("left.csv")
    FRAME[["c", "d", "e"]].to_parquet("right.parquet")
    found = command("pairs", "left.csv", "--against", "right.parquet", "--exclude", "d").frame
    assert_strongest(found, product("ab", "ce"), 4)


def test_standard_input_and_unnamed_columns(command, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"1,7,1\n2,1,3\n3,4,2\n4,4,4\n")))
    [best] = json.loads(command("pairs", "-", "--top", 1, "--format", "json").out)
    assert (best["left"], best["right"], best["n"]) == (0, 2, 4)


def test_a_terminal_gets_a_table_without_escape_codes(command, monkeypatch):
    FRAME[["a", "b"]].assign(c="x").set_axis(["a\x1b[2J", "体重", "\x1b]0;x\x07"], axis=1).to_csv(
        "t.csv"
    )
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    result = command("pairs", "t.csv")
    header, _, row = result.out.splitlines()
    assert header.split() == ["left", "right", "r", "n", "p_value", "p_adjusted"]
    assert row.split()[:3] == [r"a\x1b[2J", "体重", f"{FRAME['a'].corr(FRAME['b']):.6f}"]
    assert "\x1b" not in result.out + result.err


@pytest.mark.parametrize("sign", ["both", "negative"])
def test_many_batches_are_sorted_while_they_are_few_and_else_streamed(command, sign):
    values = np.random.default_rng(0).integers(3, size=(12, 1500))
    np.save("t.npy", values)
    whole = pairs_above(values, 0.5, sign=sign).to_pandas()
    arguments = ["pairs", "t.npy", "--above", 0.5, "--sign", sign, "-o", "out.parquet"]
    assert "as they are found" not in command(*arguments, "--max-memory", "80MB").err
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), whole)

    assert "as they are found" in command(*arguments, "--max-memory", "20MB").err
    streamed, whole = (
        frame.sort_values(["left", "right"], ignore_index=True)
        for frame in (pd.read_parquet("out.parquet"), whole)
    )
    pd.testing.assert_frame_equal(streamed, whole)


@pytest.mark.parametrize("test", ["tails", "t"])
@pytest.mark.parametrize(("flag", "rule"), [("--fdr", "fdr"), ("--max-p", "max_p")])
def test_significant_pairs(command, flag, rule, test):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.standard_t(3, (60, 30)) + rng.normal(size=(60, 1))).add_prefix("g")
    frame.to_parquet("t.parquet")
    arguments = ["pairs", "t.parquet", flag, 0.02, "--test", test, "--control", "g0"]
    expected = significant_pairs(frame, **{rule: 0.02}, test=test, control=["g0"]).to_pandas()
    assert list(expected)[5:] == ["p_adjusted", "q_value", "slope", "slope_error"]
    pd.testing.assert_frame_equal(command(*arguments).frame, expected, atol=0)
    assert command(*arguments, "--format", "table").out.count("\n") == 2 + len(expected) > 20


@pytest.mark.parametrize("by", ["z", "difference"])
def test_differences_between_two_groups(command, by):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 6))).add_prefix("g")
    frame.assign(arm=["drug", "control"] * 20).to_csv("t.csv", index=False)
    result = command("pairs", "t.csv", "--between", "arm", "--top", 1, "--by", by)
    first, second = frame[1::2].corr(), frame[::2].corr()
    scale = np.arctanh if by == "z" else np.asarray
    left, right = max(
        combinations(frame, 2), key=lambda at: abs(scale(first.loc[at]) - scale(second.loc[at]))
    )
    expected = [left, right, first.loc[left, right], second.loc[left, right]]
    assert result.frame.iloc[0, :4].tolist() == pytest.approx(expected)
    assert "r_first is that of 'control'" in result.err


def test_a_scheduler_gives_the_same_pairs(pairs):
    from distributed import LocalCluster

    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **local) as cluster:
        remote = pairs("--scheduler", cluster.scheduler_address)
    assert (remote.status, remote.out) == (0, pairs().out)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--top 1 --above 0.5", "only one of"),
        ("--fdr 0.1 --max-p 0.5", "only one of --fdr and --max-p"),
        ("--between site --fdr 0.1", "only one of --fdr and --between"),
        ("--between site --test t", "only one of"),
        ("--by z", "goes with --between"),
        ("--fdr 5", "--fdr must be above 0 and below 1"),
        ("--above 7", "threshold"),
        ("--target z", "no column is named 'z'"),
        ("--target site", "'site' cannot be used: not numeric"),
        ("--exclude z", "no column is named 'z'"),
        ("--against nothing.csv", "No such file"),
        ("--max-memory lots", "300MB"),
        ("--jobs 0", "other than 0"),
        ("-o t.csv", "would change an input"),
        ("-o out.docx", "end its name in"),
        ("-o out.parquet --format csv", "does not fit"),
    ],
)
def test_bad_input_gets_one_line(pairs, options, cause):
    result = pairs(*options.split())
    [line] = result.err.splitlines()
    assert (result.status, result.out) == (1, "")
    assert line.startswith("corrsieve: error: ")
    assert cause in line


def test_the_sample_files(command, shared):
    found = command("pairs", shared / "files/formatted_numbers.csv").frame
    assert found.iloc[[0, -1], :4].round(9).to_numpy().tolist() == [
        ["height", "größe_zoll", 0.999952759, 12],
        ["weight", "income", 0.160051673, 11],
    ]
    refused = command("pairs", shared / "files/one_bad_cell.csv")
    assert all(part in refused.err for part in ("line 8", "'weight'", "'7O.5'", "--missing"))


def test_demo(command):
    best = command("demo").frame.iloc[0]
    assert (best["left"], best["right"]) == ("mean radius", "mean perimeter")
