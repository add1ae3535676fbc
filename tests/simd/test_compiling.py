import os
import shutil
import subprocess
import sys
from pathlib import Path

import corrsieve

PROGRAM = """
import numpy as np
from corrsieve.measures.kernels.ranks import write_keys
write_keys(np.ones((1, 1)), np.ones((1, 1), int), 1, np.ones((1, 1), int))
"""


def test_the_cache_serves_only_the_kernels_that_made_it(tmp_path):
    package = shutil.copytree(Path(corrsieve.__file__).parent, tmp_path / "corrsieve")

    def compiles():
        settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-c", PROGRAM]
        done = subprocess.run(command, cwd=tmp_path, env=settings, capture_output=True, check=True)
        return b"compiling" in done.stderr

    assert [compiles(), compiles()] == [True, False]
    with (package / "simd" / "vectors.py").open("a") as file:
        file.write("# An upgrade.\n")
    assert compiles()
