import pytest

from corrsieve.runtime.cluster import Cluster

WORKERS = [{"nthreads": 2, "memory_limit": limit} for limit in [8000] * 6 + [400, 0]]


class OldClient:
    def wait_for_workers(self, *_):
        """They are there."""

    def nthreads(self):
        return dict.fromkeys(range(len(WORKERS)), 2)

    def scheduler_info(self, **options):
        assert not options
        return {"workers": dict(enumerate(WORKERS))}


class ClientThatListsFive(OldClient):
    def scheduler_info(self, n_workers=5):
        return {"workers": dict(enumerate(WORKERS if n_workers == -1 else WORKERS[:n_workers]))}


@pytest.mark.parametrize("client", [OldClient, ClientThatListsFive])
def test_the_smallest_worker_sets_the_budget(client):
    cluster = Cluster(client())
    assert (cluster.slots, cluster.memory) == (16, 100)
