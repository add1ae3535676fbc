"""Run tasks on the caller's Dask cluster, a bounded number at a time."""

import pickle
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from inspect import signature
from typing import Any, TypeVar

from corrsieve.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

# Larger arguments go straight to a worker, so that the scheduler need not hold them.
_LARGEST_MESSAGE = 1 << 21
_ATTEMPTS = 4
_SECONDS_FOR_A_WORKER = 60
_SHARE_OF_WORKER = 0.5


class Cluster:
    """A Dask client, seen as `slots` threads that may each use `memory` bytes."""

    def __init__(self, client: Any) -> None:
        if not hasattr(client, "scheduler_info"):
            raise InputError(f"client must be a distributed.Client, not {type(client).__name__}")
        self._client = client
        try:
            client.wait_for_workers(1, _SECONDS_FOR_A_WORKER)
        except TimeoutError:
            raise InputError("the cluster has no workers: start one with `dask worker`") from None
        self.slots = max(1, sum(client.nthreads().values()))
        # Some versions of Dask list only five workers by default, and older ones cannot be told.
        asks = "n_workers" in signature(client.scheduler_info).parameters
        workers = client.scheduler_info(**{"n_workers": -1} if asks else {})["workers"].values()
        limits = [each["memory_limit"] / each["nthreads"] for each in workers]
        self.memory = int(_SHARE_OF_WORKER * min(filter(None, limits), default=2**62))

    def run(
        self,
        work: Callable[..., Result],
        waiting: deque[Item],
        arguments: Callable[[Item], tuple[Any, ...]] = lambda item: (item,),
    ) -> Iterator[tuple[Item, Result]]:
        """Yield each item with `work(*arguments(item))`, as they finish.

        Arguments are made just before they are sent, so they can reflect earlier results. The
        caller may add to `waiting`. A task whose arguments were lost with a worker is sent again.
        """
        from distributed import as_completed

        flying: dict[Any, tuple[Item, int]] = {}
        finished = as_completed(loop=self._client.loop)

        def send(item: Item, attempt: int) -> None:
            message = pickle.dumps((work, arguments(item)), pickle.HIGHEST_PROTOCOL)
            if len(message) > _LARGEST_MESSAGE:
                try:
                    [message] = self._client.scatter([message], hash=False)
                except OSError:  # The chosen worker has just died.
                    if attempt == _ATTEMPTS:
                        raise
                    return send(item, attempt + 1)
            future = self._client.submit(_corrsieve_task, message, pure=False)
            flying[future] = item, attempt
            return finished.add(future)

        try:
            while waiting or flying:
                while waiting and len(flying) < self.slots + max(1, self.slots // 4):
                    send(waiting.popleft(), 1)
                future = next(finished)
                item, attempt = flying.pop(future)
                try:
                    result = future.result()
                except CancelledError:
                    if attempt == _ATTEMPTS:
                        raise
                    send(item, attempt + 1)
                else:
                    future.release()
                    yield item, result
        finally:
            if flying:
                self._client.cancel(list(flying))


def _corrsieve_task(message: bytes) -> Any:
    work, arguments = pickle.loads(message)
    return work(*arguments)
