"""The compile cache, with a tiny kernel in a copy of the package."""

import os
import platform
import shutil
import sys
import time
from pathlib import Path

import pytest

import corrsieve
from tests.processes import finish, start

FILES = {
    "probe.py": """
from corrsieve.probe_parts import (
    first,
)
from corrsieve.simd.compiling import compiled

@compiled
def read(values):
    return first(values)
""",
    "probe_parts.py": """
from corrsieve import probe_constants
from corrsieve.simd.compiling import inlined

@inlined
def first(values):
    return values[0] * probe_constants.FACTOR
""",
    "probe_constants.py": "FACTOR = 1\n",
}
PROGRAM = """
import sys
import numpy as np
from corrsieve.probe import read
print(*[int(read(np.full(2, 255, np.uint8).view(kind))) for kind in sys.argv[1:] or ["u1"]])
"""
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")


class Copy:
    def __init__(self, folder):
        self.folder, self.cache = folder, folder / "cache"
        ignore = shutil.ignore_patterns("__pycache__")
        self.package = shutil.copytree(
            Path(corrsieve.__file__).parent, folder / "corrsieve", ignore=ignore
        )
        for name, text in FILES.items():
            (self.package / name).write_text(text)

    def start(self, *kinds, before="", **settings):
        settings = {"NUMBA_CACHE_DIR": self.cache} | settings
        return start(before + PROGRAM, *kinds, cwd=self.folder, **settings)

    def run(self, *kinds, **settings):
        """The values, and how often the notice says that compiling happens."""
        values, notice = finish(self.start(*kinds, **settings))
        return values, next((when for when in ("once", "every run") if when in notice), None)

    def entries(self):
        return sorted(self.cache.iterdir())


@pytest.fixture
def copy(tmp_path):
    return Copy(tmp_path)


def test_a_kernel_is_compiled_again_only_when_what_it_imports_changes(copy):
    assert copy.run() == ("255", "once")
    with (copy.package / "plot.py").open("a") as file:
        file.write("# An upgrade.\n")
    assert copy.run() == ("255", None)
    (copy.package / "probe_constants.py").write_text("FACTOR = 10\n")
    assert copy.run() == ("2550", "once")


def test_an_upgrade_during_a_run_leaves_no_old_code_under_the_new_name(copy):
    upgrade = (
        "import corrsieve.runtime, corrsieve.probe_constants as old, pathlib, time\n"
        "time.sleep(0.05); pathlib.Path(old.__file__).write_text('FACTOR = 10')"
    )
    assert copy.run(before=upgrade)[0] == "255"
    assert copy.run()[0] == "2550"


def test_first_runs_at_once_keep_their_types_apart(copy):
    right = {"u1": "255", "i1": "-1", "u2": "65535"}
    kinds = [*right, "u1"]
    runs = [copy.start(kind) for kind in kinds]
    assert [finish(each)[0] for each in runs] == [right[kind] for kind in kinds]
    assert len(copy.entries()) == 3
    assert copy.run(*right) == ("255 -1 65535", None)


def test_a_damaged_entry_is_a_miss_and_is_replaced(copy):
    kinds, right = ["u1", "i1", "u2", "i2", "?"], "255 -1 65535 -1 1"
    copy.run(*kinds)
    empty, cut, flipped, swapped, source = copy.entries()
    whole = {entry: entry.read_bytes() for entry in copy.entries()}
    empty.write_bytes(b"")
    cut.write_bytes(whole[cut][:1000])
    flipped.write_bytes(whole[flipped][:900] + b"\xff" * 8 + whole[flipped][908:])
    swapped.write_bytes(whole[source])
    damaged = {entry: entry.read_bytes() for entry in (empty, cut, flipped, swapped)}
    assert copy.run(*kinds) == (right, "once")
    assert all(entry.read_bytes() != content for entry, content in damaged.items())
    assert copy.run(*kinds) == (right, None)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 level")
def test_each_cpu_has_its_own_entries(copy):
    copy.run()
    assert copy.run(NUMBA_CPU_NAME="x86-64", NUMBA_CPU_FEATURES="+sse") == ("255", "once")
    assert len(copy.entries()) == 2


@posix
def test_a_full_disk_leaves_nothing_behind(copy):
    full = (
        "import resource, sys; sys.dont_write_bytecode = True\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))"
    )
    assert copy.run(before=full) == ("255", "every run")
    assert not copy.entries()


def test_without_a_writable_folder_the_notice_does_not_say_once(copy):
    assert copy.run(NUMBA_CACHE_DIR=copy.package / "probe.py" / "cache") == ("255", "every run")


@pytest.mark.skipif(sys.platform != "linux", reason="sets the user's cache folder")
def test_the_users_folder_stands_in_for_the_packages(copy):
    (copy.package / "simd" / "__pycache__").touch()
    settings = {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": copy.cache}
    assert [copy.run(**settings), copy.run(**settings)] == [("255", "once"), ("255", None)]


def test_only_our_own_unused_entries_are_removed(copy):
    copy.run("u1")
    [used] = copy.entries()
    copy.run("i1")
    [unused] = set(copy.entries()) - {used}
    foreign = copy.cache / "notes.txt"
    foreign.touch()
    for entry in copy.entries():
        os.utime(entry, (time.time() - 40 * 24 * 3600,) * 2)
    copy.run("u1", "u2")
    assert [entry.exists() for entry in (used, unused, foreign)] == [True, False, True]
