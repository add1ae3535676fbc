"""The integer route against brute force."""

import numpy as np
import pandas as pd
import pytest

import corrsieve as cs
from corrsieve.runtime.threads import Team
from corrsieve.tables.genotypes.arrays import pack_array
from corrsieve.tables.storage import held
from tests.genetics.panels import genotypes, loci, matrix_of, packed, within
from tests.scores.brute import assert_scores, greedy
from tests.search.support import SIGNS, assert_searches_agree, forced


def awkward(n_people, width, gaps):
    calls = genotypes(n_people, width, gaps)
    calls[:, 3], calls[:, 4], calls[:, 5] = 0, 1, 2
    calls[0, 5] = 0
    if gaps:
        calls[:, 8], calls[2:, 9], calls[1, 4], calls[0, 10] = np.nan, np.nan, np.nan, np.nan
    return calls


@pytest.mark.parametrize("sign", SIGNS)
@pytest.mark.parametrize("gaps", [0, 0.05])
def test_searches_find_what_the_oracle_does(sign, gaps):
    calls, options = awkward(61, 70, gaps), {"store": packed, "sign": sign}
    assert_searches_agree(calls, **options, **forced("integers"))
    assert_searches_agree(calls, window=9, **options, **forced("integers", shard_width=30))
    assert_searches_agree(
        calls[:, :50], calls[:, 50:], **options, **forced("integers", task_width=7)
    )


@pytest.mark.parametrize(("n_people", "width"), [(32, 700), (130, 600), (8300, 270)])
@pytest.mark.parametrize("gaps", [0, 0.03])
def test_every_pair_is_right_across_strips_and_blocks(n_people, width, gaps):
    calls = awkward(n_people, width, gaps)
    calls[: n_people // 2, 11:13], calls[n_people // 2 :, 11:13] = 2, 0
    r, n = matrix_of(calls)
    found = cs.pairs_above(packed(calls), 0, min_overlap=3, min_nonzero=1, **forced("integers"))
    assert found.stats["kernel"] == "integers"
    assert len(found) == np.isfinite(r[np.triu_indices(width, 1)]).sum()
    np.testing.assert_allclose(found.r, r[found.left, found.right], rtol=0, atol=1e-14)
    np.testing.assert_array_equal(found.n, n[found.left, found.right])


@pytest.mark.parametrize("options", [{}, {"gaps": "mean"}, {"min_overlap": 100, "min_nonzero": 9}])
def test_the_same_columns_are_skipped_as_on_other_routes(options):
    calls = awkward(120, 60, 0.05)
    calls[:, 12:14] = 1
    calls[:2, 12], calls[2:9, 12], calls[:2, 13], calls[2:4, 13] = [0, 2], np.nan, 0, np.nan
    ours = cs.pairs_above(packed(calls), 0.1, **options, **forced("integers"))
    theirs = cs.pairs_above(calls, 0.1, **options, **forced("blas"))
    assert ours.skipped == theirs.skipped
    assert ours.to_pandas()[["left", "right", "n"]].equals(
        theirs.to_pandas()[["left", "right", "n"]]
    )
    np.testing.assert_allclose(ours.r, theirs.r, rtol=0, atol=1e-13)


@pytest.mark.parametrize("adjusted", [False, True])
@pytest.mark.parametrize("gaps", [None, "pairwise", "mean"])
@pytest.mark.parametrize("window", ["all", "40kb"])
def test_scores_follow_their_definition(window, gaps, adjusted):
    calls, places = awkward(90, 700, 0.03 * bool(gaps)), loci(700, shuffled=adjusted)
    options = {"min_overlap": 3}
    r, n = matrix_of(calls)
    if gaps == "mean":
        options, varies = {"gaps": gaps}, r.diagonal() > 0
        r, n = np.full_like(r, np.nan), np.full_like(n, 90)
        some = calls[:, varies]
        r[np.ix_(varies, varies)] = np.corrcoef(np.where(some == some, some, np.nanmean(some, 0)).T)
    if window != "all":
        r[~within(places, 40_000)] = np.nan
    options |= forced("integers", block_width=400, summer="pairs", shard_width=500)
    scores = cs.redundancy(packed(calls), adjusted=adjusted, window=window, loci=places, **options)
    assert_scores(scores, r, n, adjusted)


@pytest.mark.parametrize(
    "links", [{}, {"shard_width": 450}, {"few_links": 10, "links_per_column": 0}]
)
@pytest.mark.parametrize("shuffled", [False, True])
def test_pruning_keeps_the_commoner_and_names_the_strongest_partner(shuffled, links):
    calls, places = genotypes(150, 600, 0.01), loci(600, shuffled)
    strengths = np.where(within(places, 30_000), abs(matrix_of(calls)[0]), 0)
    copies, present = np.nansum(calls, axis=0), 2 * (calls == calls).sum(axis=0)
    order = np.argsort(-np.minimum(copies, present - copies) / present, kind="stable")
    options = {"window": "30kb", "loci": places, "min_overlap": 3}
    chosen = cs.drop_correlated(packed(calls), 0.2, **options, **forced("integers", **links))
    assert chosen.kept.tolist() == sorted(greedy(strengths, 0.2, order))
    best = np.nanmax(strengths[np.ix_(chosen.dropped, chosen.kept)], axis=1)
    np.testing.assert_allclose(abs(chosen.r), best, atol=1e-12)
    unpacked = cs.drop_correlated(calls, 0.2, prefer="common", **options)
    np.testing.assert_array_equal(unpacked.kept, chosen.kept)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint64, np.float32])
def test_arrays_are_packed_if_they_hold_nothing_else(dtype, order):
    calls = genotypes(2051, 70, 0.01 * (dtype == np.float32)).astype(dtype, order=order)
    np.testing.assert_array_equal(held(pack_array(calls, Team(2))), calls)
    strays = {bool: [], np.int8: [-1, 3], np.uint64: [256], np.float32: [0.5, 3, -1, np.inf]}
    for stray in strays[dtype]:
        calls[-1, -1] = stray
        assert pack_array(calls, Team(2)) is None


def test_arrays_give_the_same_scores_and_choice_once_packed():
    calls, options = awkward(90, 300, 0.03), {"window": 40}
    for function, field in (cs.redundancy, "c2"), (cs.drop_correlated, "kept"):
        ours, theirs = (function(calls, **options, **forced(s)) for s in ("integers", "blas"))
        np.testing.assert_allclose(getattr(ours, field), getattr(theirs, field), rtol=1e-11)


@pytest.mark.parametrize("options", [{}, {"gaps": "mean"}, {"against": slice(1000, None)}])
def test_p_values_and_slopes_from_counts_equal_those_from_values(options):
    calls = genotypes(1000, 1300, 0.03)
    calls[:, 20:60] *= np.random.default_rng(0).random((1000, 1)) < 0.01
    frames = []
    for store in packed, np.asarray:
        given = {k: store(calls[:, v]) if k == "against" else v for k, v in options.items()}
        data = store(calls[:, :1000] if "against" in given else calls)
        frames.append(cs.neighbors(data, 3, **given, **forced("blas")).to_pandas())
    pd.testing.assert_frame_equal(*frames, rtol=0.02, atol=1e-60)


def test_a_large_array_takes_the_route_only_if_it_holds_nothing_else():
    calls = genotypes(1000, 2100).astype(np.int8)
    found = cs.pairs_above(calls, 0.5, window=20, test="t")
    calls[-1, -1] = 3
    other = cs.pairs_above(calls, 0.5, window=20, test="t")
    assert found.stats["kernel"] == "integers" != other.stats["kernel"]
    np.testing.assert_allclose(found.r[found.right < 2099], other.r[other.right < 2099], atol=1e-12)
