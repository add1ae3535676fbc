"""Each instruction set that this CPU has, other than the one that all other tests use."""

import platform

import numba
import numpy as np
import pytest
from llvmlite import binding

import corrsieve as cs
from corrsieve.simd import tiles
from corrsieve.simd.tiles import TARGET, multiply, store_tile
from tests.oracle import correlations
from tests.processes import run

_AVX2 = "+avx,+avx2,+fma,+bmi,+bmi2"
LEVELS = {
    "avx512-vnni": f"{_AVX2},+avx512f,+avx512bw,+avx512vl,+avx512dq,+avx512vnni",
    "avx-vnni": f"{_AVX2},+avxvnni",
    "avx2": _AVX2,
    "ssse3": "+ssse3",
    "portable": "",
}
PROGRAM = """
from tests.simd.test_instruction_sets import check_searches, check_tiles
check_tiles()
print(check_searches())
"""


def check_tiles():
    """The tile against NumPy, with sketches as long and as peaked as they may be."""

    @numba.njit
    def product(sketches, starts, rows, panel, out):
        store_tile(out, multiply(sketches, starts, rows, panel, len(panel)))

    rng, run_length = np.random.default_rng(0), tiles.RUN or 192
    for depth in 4, 64, 148:
        values = np.zeros((tiles.COLUMNS, 192))
        values[:, :depth] = rng.choice([-1, 1], (tiles.COLUMNS, 1)) * rng.random(depth) ** 9
        values[1::3] *= rng.choice([-1, 1], 192)
        values[2::3, :depth] = 1
        values *= tiles.AMPLITUDE / abs(values).max(axis=1, keepdims=True)
        halves = values.reshape(tiles.COLUMNS, -1, run_length // 4, 2, 2)
        if tiles.RUN:
            lengths = np.sqrt((halves**2).sum(axis=(2, 4), keepdims=True))
            halves *= tiles.LONGEST_HALF / np.maximum(lengths, tiles.LONGEST_HALF)
        sums = -tiles.BIAS * halves.astype(int).sum(axis=(2, 4))
        starts = (sums[..., 0] & 0xFFFF) + (sums[..., 1] << 16) if tiles.RUN else sums.sum(axis=2)
        values = values[:, :depth].astype(int)
        panel = (values + tiles.BIAS).astype(np.uint8).view(np.uint32).T.copy()
        rows = np.outer([depth, starts.shape[1]], np.arange(tiles.ROWS))
        out = np.empty((tiles.ROWS, tiles.COLUMNS), np.int32)
        product(values.astype(np.int8), starts.astype(np.int32), rows, panel, out)
        np.testing.assert_array_equal(out, values[: tiles.ROWS] @ values.T)


def check_searches():
    """Returns the kernels that ran."""
    rng, shape, kernels = np.random.default_rng(0), (150, 1300), set()
    noise = rng.standard_normal(shape)
    factors = rng.standard_normal((shape[0], 3)) @ rng.standard_normal((3, shape[1])) + noise / 5
    gappy = np.where(rng.random(shape) < 0.1, np.nan, noise)
    for table in noise, rng.standard_cauchy(shape), factors, gappy:
        found = cs.neighbors(table, 3)
        kernels.add(found.stats["kernel"])
        for column in range(0, shape[1], 65):
            r = correlations(table[:, column], table)[0]
            r[column] = 0
            best, own = np.argsort(-abs(r))[:3], found.left == column
            np.testing.assert_array_equal(found.right[own], best)
            np.testing.assert_allclose(found.r[own], r[best], rtol=0, atol=1e-12)
    return " ".join(kernels)


def test_tiles_of_this_cpu():
    check_tiles()


@pytest.mark.parametrize("name", [name for name in LEVELS if name != TARGET.name])
def test_level(name):
    features = LEVELS[name]
    if features and platform.machine().lower() not in ("x86_64", "amd64"):
        pytest.skip(f"{name} is for x86")
    if features and not all(binding.get_host_cpu_features()[f[1:]] for f in features.split(",")):
        pytest.skip(f"this CPU cannot run {name}")
    assert run(PROGRAM, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES=features)[0] == name
