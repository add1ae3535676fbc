import os
import signal
from unittest import mock

import numpy as np
import pytest
from scipy import sparse

import corrsieve as cs
from corrsieve.engine.shards import Shard
from corrsieve.runtime import cluster
from tests.search.support import assert_searches_agree, forced, make_table

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    settings["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as local,
        distributed.Client(local) as client,
    ):
        yield client


@pytest.mark.parametrize(
    ("screen", "store"),
    [("blas", np.asarray), ("sieve", np.asarray), ("sparse", sparse.csc_array)],
)
def test_workers_find_what_the_oracle_does(client, screen, store):
    table = make_table("signed sparse", (40, 90), gaps=0.02)
    assert_searches_agree(table, store=store, client=client, **forced(screen, shard_width=60))
    assert_searches_agree(
        table[:, :20], table[:, 20:], store=store, client=client, **forced(screen, shard_width=60)
    )


def test_workers_read_their_own_blocks(client, tmp_path):
    zarr = pytest.importorskip("zarr")
    table = make_table("factors", (50, 900))
    stored = zarr.create_array(tmp_path / "table.zarr", shape=table.shape, dtype=table.dtype)
    stored[:] = table
    route = forced("blas", shard_width=600)
    with (
        mock.patch.object(cluster, "_LARGEST_MESSAGE", 50_000),
        mock.patch.object(client, "scatter", side_effect=AssertionError),
    ):
        found = cs.top_pairs(stored, 50, client=client, **route)
    assert list(found) == list(cs.top_pairs(table, 50, **route))


def test_a_task_with_too_many_pairs_is_cut_smaller(client):
    table = make_table("factors", (20, 700))
    batches = list(cs.iter_pairs_above(table, 0.1, client=client, max_memory="20MB"))
    assert max(map(len, batches)) < 100_000
    found = {pair[:2] for batch in batches for pair in batch}
    assert found == {pair[:2] for pair in cs.pairs_above(table, 0.1)}
    assert len(found) == sum(map(len, batches))


def test_a_client_must_be_one():
    with pytest.raises(cs.InputError, match=r"distributed\.Client"):
        cs.top_pairs(np.eye(4), client="somewhere")


@pytest.mark.parametrize("largest_message", [0, 1 << 30], ids=["scattered", "inline"])
def test_killing_a_worker_changes_nothing(client, largest_message):
    table, sent, branch = make_table("factors", (30, 600)), [], Shard.branch
    client.wait_for_workers(2)
    victim = min(client.run(os.getpid).values())

    def kill_midway(shard, collector, sink):
        sent.append(collector.bars[0])
        if len(sent) == 8:
            os.kill(victim, signal.SIGKILL)
        return branch(shard, collector, sink)

    expected = list(cs.top_pairs(table, 40, **forced("blas", shard_width=200)))
    with (
        mock.patch.object(Shard, "branch", kill_midway),
        mock.patch.object(cluster, "_LARGEST_MESSAGE", largest_message),
    ):
        assert (
            list(cs.top_pairs(table, 40, client=client, **forced("blas", shard_width=200)))
            == expected
        )
    assert sent[-1] > sent[0], "later tasks get a higher bar"
