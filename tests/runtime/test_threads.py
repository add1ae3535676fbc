import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy  # noqa: F401  (loads BLAS)
import pytest
import threadpoolctl
from threadpoolctl import threadpool_info, threadpool_limits

from corrsieve.runtime.threads import Team, single_threaded_blas
from tests.processes import run


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


@pytest.fixture
def three_blas_threads():
    """Set from a thread that then ends, so that no live one controls BLAS."""
    before = max(blas_threads(), default=0) or pytest.skip("this BLAS cannot be limited")
    with ThreadPoolExecutor(1) as setter:
        setter.submit(threadpool_limits, 3, "blas").result()
    if blas_threads() != {3}:
        pytest.skip("this BLAS has no process-wide limit")
    yield
    with ThreadPoolExecutor(1) as setter:
        setter.submit(threadpool_limits, before, "blas").result()


@pytest.mark.usefixtures("three_blas_threads")
@pytest.mark.parametrize("leaving", [(0, 1), (1, 0)])
def test_overlapping_searches_restore_blas_and_leave_it_to_the_user(leaving):
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        threads, stacks = [first, second], [ExitStack(), ExitStack()]
        for thread, stack in zip(threads, stacks, strict=True):
            thread.submit(stack.enter_context, single_threaded_blas()).result()
        for place in leaving:
            assert blas_threads() == {1}
            threads[place].submit(stacks[place].close).result()
        assert blas_threads() == {3}
        with threadpool_limits(2, "blas"):
            with single_threaded_blas():
                assert blas_threads() == {1}
            assert blas_threads() == {2}
        assert blas_threads() == {3}


@pytest.mark.usefixtures("three_blas_threads")
def test_a_users_limit_that_ends_during_a_search_does_not_come_back():
    with ThreadPoolExecutor(1) as thread, ExitStack() as search:
        with threadpool_limits(2, "blas"):
            thread.submit(search.enter_context, single_threaded_blas()).result()
        thread.submit(search.close).result()
    assert blas_threads() == {3}


class PerThreadBlas(threading.local):
    """Behaves as MKL does."""

    user_api, internal_api, prefix, filepath, num_threads = "blas", "mkl", "mkl_rt", "mkl_rt", 8

    def set_num_threads(self, count):
        self.num_threads = count

    def info(self, **_):
        names = "user_api", "internal_api", "prefix", "filepath", "num_threads"
        return {name: getattr(self, name) for name in names}


def test_a_limit_for_each_thread_reaches_the_whole_team(monkeypatch):
    controller, library = threadpoolctl.ThreadpoolController(), PerThreadBlas()
    controller.lib_controllers = [library]
    monkeypatch.setattr(threadpoolctl, "get_cached_controller", lambda: controller)
    together = threading.Barrier(3, timeout=60)

    def look(_):
        together.wait()
        return library.num_threads

    with single_threaded_blas():
        assert Team(3).map(look, range(3)) == [1, 1, 1]
    assert Team(3).map(look, range(3)) == [8, 8, 8]


def test_a_helpers_error_reaches_the_caller():
    together, caller = threading.Barrier(2, timeout=60), threading.get_ident()

    def work(_):
        together.wait()
        return 1 / (threading.get_ident() == caller)

    with pytest.raises(ZeroDivisionError):
        Team(2).map(work, range(2))


def test_many_brief_jobs_share_a_few_threads():
    before = threading.active_count()
    for _ in range(5000):
        Team(3).map(abs, [1, 2, 3])
    assert threading.active_count() < before + 20


def test_a_team_works_alone_where_no_thread_can_start(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert Team(500).map(abs, range(-9, 0)) == list(range(9, 0, -1))


SEARCH = """
import os, signal, sys, threading, time
import numpy as np, corrsieve as cs
table = np.random.default_rng(0).standard_normal((100, 2000))
table[:, 7] = table[:, 3]
def search():
    return int(cs.top_pairs(table, 1, n_jobs=2).right[0])
"""


def test_a_first_search_in_a_thread_that_outlives_the_main_one():
    program = """
def later():
    threading.main_thread().join()
    print(search(), sum(map(len, cs.iter_pairs_above(table, 0.9, n_jobs=2))))
threading.Thread(target=later).start()
"""
    assert run(SEARCH + program)[0] == "7 1"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize(
    "moment", ["'threadpoolctl' in sys.modules", "'numba' in sys.modules", "is_compiling()"]
)
def test_a_fork_while_another_thread_starts_a_search(moment):
    program = f"""
def is_compiling():
    frame = sys._current_frames().get(thread.ident)
    while frame and frame.f_code.co_name != "load_overload":
        frame = frame.f_back
    return frame
thread = threading.Thread(target=search)
thread.start()
while thread.is_alive() and not {moment}:
    time.sleep(0.001)
if not (child := os.fork()):
    signal.alarm(200)
    found = search()
    import threadpoolctl
    blas = [each for each in threadpoolctl.threadpool_info() if each["user_api"] == "blas"]
    print(found, all(each["num_threads"] > 1 for each in blas) or os.cpu_count() == 1, flush=True)
    os._exit(0)
print(os.waitpid(child, 0)[1])
"""
    assert run(SEARCH + program, OPENBLAS_NUM_THREADS=2)[0].split() == ["7", "True", "0"]
