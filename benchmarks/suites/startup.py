"""The command in a new process: small jobs, help, and a large job before and after compiling."""

import io
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks import datasets
from benchmarks.harness import Figure, Race, best_time, format_seconds

_COMMAND = ("-m", "corrsieve.cli")
_ONE_LINER = """
import sys, pandas as pd
r = pd.read_csv(sys.argv[1]).corr(numeric_only=True).unstack()
r[r.index.codes[0] < r.index.codes[1]].abs().nlargest(20).to_csv(sys.stdout)
"""


def cases() -> Iterator[Race | Figure]:
    with TemporaryDirectory() as folder:
        run = partial(_python, Path(folder))
        for name in ("credit.csv", "mice_protein.csv"):
            ours = partial(run, *_COMMAND, "pairs", datasets.FOLDER / name)
            theirs = partial(run, "-c", _ONE_LINER, datasets.FOLDER / name)
            yield Race(
                f"`corrsieve pairs {name}`, new process",
                "a pandas one-liner",
                ours,
                theirs,
                _same_strengths,
                goal=1 / 1.25,
                prepare=lambda jobs=(ours, theirs): [job() for job in jobs],
            )
        yield Figure("`corrsieve --help`", partial(_shortest, run, *_COMMAND, "--help"))

        large = (*_COMMAND, "pairs", datasets.FOLDER / "bladder.npy")

        @cache
        def first_call() -> str:
            run(
                "-c",
                "import corrsieve.cli, corrsieve.queries.searching.searches, numba, scipy.special",
            )
            began = time.perf_counter()
            assert b"compiling" in run(*large).stderr
            return format_seconds(time.perf_counter() - began)

        def later_calls() -> str:
            first_call()
            assert b"compiling" not in run(*large).stderr
            return _shortest(run, *large)

        yield Figure("`corrsieve pairs bladder.npy`, the first time, compiling", first_call)
        yield Figure("`corrsieve pairs bladder.npy`, from then on", later_calls)


def _python(folder: Path, *arguments: object) -> subprocess.CompletedProcess[bytes]:
    """Both sides keep their bytecode, as they do once installed, and Numba's cache starts empty."""
    caches = {"PYTHONPYCACHEPREFIX": folder / "bytecode", "NUMBA_CACHE_DIR": folder / "numba"}
    environment = os.environ | caches | {"PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, check=True)


def _shortest(run: partial, *arguments: object) -> str:
    return format_seconds(best_time(partial(run, *arguments), at_least=3)[0])


def _same_strengths(*results: subprocess.CompletedProcess[bytes]) -> None:
    ours, theirs = (pd.read_csv(io.BytesIO(result.stdout)) for result in results)
    np.testing.assert_allclose(ours["r"].abs(), theirs.iloc[:, 2])
