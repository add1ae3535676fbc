"""Each instruction set that this CPU has, other than the one that all other tests use."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from llvmlite import binding

from corrsieve.simd.tiles import TARGET

_AVX2 = "+avx,+avx2,+fma,+bmi,+bmi2"
LEVELS = {
    "avx512-vnni": f"{_AVX2},+avx512f,+avx512bw,+avx512vl,+avx512dq,+avx512vnni",
    "avx-vnni": f"{_AVX2},+avxvnni",
    "avx2": _AVX2,
    "blas": "+sse2",
}
PROGRAM = """
import corrsieve as cs
from tests.search.support import *
for kind, gaps, choice in [
    ("near copies", 0, "whole"), ("one-hot", 0, "whole"), ("heavy tails", 0, "80 folded"),
    ("factors", 0, "4 principal"), ("counts", 0.1, "whole"),
]:
    with on_bridges(choice):
        assert_searches_agree(make_table(kind, (150, 70), gaps=gaps))
with forced("sieve"):
    print(cs.top_pairs(make_table("gaussian", (9, 9))).stats["kernel"])
"""


@pytest.mark.parametrize("name", [name for name in LEVELS if not TARGET or name != TARGET.name])
def test_level(name, tmp_path):
    host = binding.get_host_cpu_features()
    if not all(host.get(feature[1:]) for feature in LEVELS[name].split(",")):
        pytest.skip(f"this CPU cannot run {name}")
    level = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": LEVELS[name]}
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM],
        cwd=Path(__file__).parents[2],
        env=os.environ | level | {"NUMBA_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.stdout.strip() == name, done.stderr
