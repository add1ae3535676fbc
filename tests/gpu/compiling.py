"""Build the kernels for a card that is not there, from the arguments that a search gives them."""

import re
import subprocess
from tempfile import NamedTemporaryFile
from types import SimpleNamespace

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget

from corrsieve.engine.collectors import Above
from corrsieve.engine.job import unseen
from corrsieve.engine.screens.gpu import kernels
from corrsieve.engine.screens.gpu.card import Card
from corrsieve.engine.screens.gpu.sweep import Sweep
from corrsieve.engine.screens.gpu.units import Units
from corrsieve.queries.searching.search import Search


class AbsentCard(Card):
    device = "cpu"


def build_for(capability, sign):
    """What each kernel is built to."""
    target, built = GPUTarget("cuda", capability, 32), {}
    driver = SimpleNamespace(
        get_current_device=lambda: capability,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: target,
    )
    triton.runtime.driver.set_active(driver)

    def build(kernel, programs, *arguments, **constants):
        built[kernel.__name__] = kernel.warmup(*arguments, grid=(programs,), **constants)

    kernels.launch = build
    search = Search(np.random.default_rng(0).standard_normal((500, 20)), {})
    units = Units(search.sources, np.arange(20), search.job, AbsentCard("cuda:0", False), 20)
    Sweep(units, search.scope, Above(sign, search.open_bars(), 0.5), search.job, 1e7).run(unseen)
    units.check(torch.arange(5), torch.arange(5))
    return {name: _describe(kernel) for name, kernel in built.items()}


def _describe(kernel):
    with NamedTemporaryFile(suffix=".cubin") as file:
        file.write(kernel.asm["cubin"])
        file.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", file.name]
        usage = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return {
        "products": sorted(set(re.findall(r"\b(?:wg)?mma\.\S*aligned\.m\S+", kernel.asm["ptx"]))),
        "floats": sorted(set(re.findall(r"\b(?:add|mul|fma)\.\S*?(b?f\d+)", kernel.asm["ptx"]))),
        "shared": kernel.metadata.shared,
        **{name.lower(): int(count) for name, count in re.findall(r"(REG|STACK):(\d+)", usage)},
    }
