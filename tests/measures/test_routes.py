"""Stored tables, second tables, windows, shards and workers, with each way of measuring."""

import numpy as np
import pytest
import zarr

import corrsieve as cs
from corrsieve.engine.tuning import Tuning
from tests.measures.agreement import assert_agrees, assert_scores_agree
from tests.oracle import filled
from tests.search.support import forced, make_table

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")

TABLE, OTHER = (make_table("factors", (36, width), width, gaps=0.03) for width in (24, 10))
MEANINGS = [{"control": make_table("counts", (36, 2))}, {"method": "kendall"}]


@pytest.mark.parametrize("meaning", MEANINGS)
@pytest.mark.parametrize("gaps", ["pairwise", "mean"])
def test_stored_tables_against_others_in_a_window(meaning, gaps):
    truth, other = (filled(each) if gaps == "mean" else each for each in (TABLE, OTHER))
    meaning, route = meaning | {"window": 8}, forced("sieve", shard_width=20, task_width=12)
    options = meaning | route | {"gaps": gaps, "against": zarr.array(OTHER)}
    assert_agrees(zarr.array(TABLE), truth, meaning | {"against": other}, **options)


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    settings["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, **settings) as local,
        distributed.Client(local) as client,
    ):
        yield client


@pytest.mark.parametrize("meaning", MEANINGS)
def test_workers(client, meaning):
    options = meaning | {"client": client, "gaps": "mean"}
    tuning = Tuning(shard_width=16, block_width=8)
    assert_agrees(TABLE, filled(TABLE), meaning, **options, tuning=tuning)
    assert_scores_agree(TABLE, filled(TABLE), meaning, **options, tuning=tuning)
    groups = np.arange(36) % 2
    there = cs.differential_pairs(TABLE, groups, **options, tuning=tuning)
    here = cs.differential_pairs(TABLE, groups, **meaning, gaps="mean")
    np.testing.assert_allclose(list(there), list(here))
