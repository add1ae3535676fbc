"""What shows only in a process of its own: imports, signals and pipes."""

import errno
import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from corrsieve.cli import COMMANDS, main

COMMAND = [sys.executable, "-m", "corrsieve.cli"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
on_posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and named pipes")


@pytest.fixture
def table(tmp_path):
    values = np.random.default_rng(0).standard_normal((20, 150))
    pd.DataFrame(values).add_prefix("größe").to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "t.csv"


def imports_of(*arguments):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments]
    log = subprocess.run(command, check=True, text=True, **PIPES).stderr
    return {line.split("|")[-1].strip().split(".")[0] for line in log.splitlines()}


def test_help_imports_nothing_heavy():
    assert {"click", "pydantic", "numpy", "pyarrow"} & imports_of("pairs", "--help") == {"click"}


def test_a_small_job_imports_neither_numba_nor_pandas(table):
    assert {"numpy", "numba", "pandas"} & imports_of("pairs", table) == {"numpy"}


@pytest.mark.parametrize("format", ["csv", "table"])
def test_a_closed_pipe_ends_it_quietly(table, format):
    arguments = ["pairs", table, "--above", "0", "--format", format]
    with subprocess.Popen([*COMMAND, *arguments], **PIPES) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@on_posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_quietly(tmp_path, number):
    os.mkfifo(pipe := tmp_path / "slow.csv")

    def heed_ctrl_c():  # A test run in the background inherits an ignored SIGINT.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = [*COMMAND, "pairs", pipe, "-o", tmp_path / "out.csv"]
    with subprocess.Popen(command, preexec_fn=heed_ctrl_c, **PIPES) as process, pipe.open("w"):
        process.send_signal(number)
        assert (process.communicate(timeout=60), process.returncode) == ((b"", b""), 128 + number)
    assert list(tmp_path.iterdir()) == [pipe]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_gets_one_line(table):
    with Path("/dev/full").open("wb") as full:
        done = subprocess.run([*COMMAND, "pairs", table], stdout=full, stderr=subprocess.PIPE)
    [line] = done.stderr.splitlines()
    assert (done.returncode, b"No space left" in line) == (1, True)


def test_a_terminal_that_knows_only_ascii(table):
    command = [*COMMAND, "pairs", table, "--format", "table"]
    done = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, **PIPES)
    assert rb"gr\xf6\xdfe" in done.stdout


@pytest.mark.parametrize("words", [[], *([command.__name__] for command in COMMANDS)])
def test_help_in_a_narrow_encoding(monkeypatch, words):
    monkeypatch.setattr(sys, "stdout", out := io.TextIOWrapper(io.BytesIO(), "cp1251"))
    with pytest.raises(SystemExit, match=r"^0$"):
        main([*words, "--help"])
    assert b"--help" in out.buffer.getvalue()


def test_windows_leaves_patterns_to_us(table):
    (table.parent / "größe1.txt").touch()
    code = (
        "import os, types, click.core, corrsieve.cli;"
        "click.core.os = types.SimpleNamespace(**vars(os) | {'name': 'nt'});"
        "corrsieve.cli.main()"
    )
    command = [sys.executable, "-c", code, "pairs", table, "--columns", "größe1*"]
    done = subprocess.run(command, cwd=table.parent, **PIPES)
    assert (done.returncode, done.stdout.count("größe1".encode())) == (0, 40)


@pytest.mark.parametrize(("platform", "status"), [("win32", 0), ("linux", 1)])
def test_a_closed_pipe_as_windows_reports_it(table, monkeypatch, platform, status):
    class Closed(io.FileIO):
        def write(self, data):
            monkeypatch.setattr(sys, "platform", platform)
            raise OSError(errno.EINVAL, "Invalid argument")

    reading, writing = os.pipe()
    os.close(reading)
    with io.TextIOWrapper(Closed(writing, "w")) as closed:
        monkeypatch.setattr(sys, "stdout", closed)
        with pytest.raises(SystemExit, match=f"^{status}$"):
            main(["pairs", str(table)])


@pytest.mark.parametrize(
    ("name", "start"), [("report", "<!doctype html"), ("drop", "größe0,größe1,")]
)
def test_a_dash_is_standard_output(command, table, name, start):
    assert command(name, table, "-o", "-").out.lower().startswith(start)


@pytest.mark.parametrize(
    ("step", "advice"),
    [
        ("pyarrow.csv.read_csv", "is read in blocks"),
        ("corrsieve.queries.searching.searches.top_pairs", "set --max-memory"),
        ("pyarrow.parquet.ParquetWriter", "while writing"),
    ],
)
def test_the_advice_fits_the_step_that_ran_out_of_memory(command, table, monkeypatch, step, advice):
    monkeypatch.setattr(step, lambda *_, **__: bytearray(1 << 62))
    outcome = command("pairs", table, "-o", "out.parquet")
    assert (outcome.status, advice in outcome.err) == (1, True)
