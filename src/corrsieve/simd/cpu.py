"""What the CPU that Numba compiles for can do."""

import ctypes
import re
import sys
from pathlib import Path

from numba import config
from numba.core.registry import cpu_target

_AT_HWCAP, _HWCAP_ASIMDDP = 16, 1 << 20


def has_arm_dot(triple: str, name: str, cpuinfo: str = "", capabilities: int = 0) -> bool:
    """Whether this is an ARM CPU with dot products, which LLVM's list of its features leaves out.

    Every ARM Mac has them. Linux says so in /proc/cpuinfo and in a process's capability bits.
    """
    if not triple.startswith(("aarch64", "arm64")):
        return False
    cores = [line.split() for line in re.findall(r"^Features\s*:(.*)", cpuinfo, re.MULTILINE)]
    listed = bool(cores) and all("asimddp" in features for features in cores)
    is_mac = "-apple-" in triple or name.startswith("apple-m")
    return is_mac or listed or bool(capabilities & _HWCAP_ASIMDDP)


def _ask_linux() -> tuple[str, int]:
    cpuinfo = Path("/proc/cpuinfo")
    return cpuinfo.read_text() if cpuinfo.exists() else "", ctypes.CDLL(None).getauxval(_AT_HWCAP)


def _describe() -> tuple[str, str, frozenset[str]]:
    # An instruction that the target lacks aborts the process, so ask Numba and not the host.
    triple, name, listed = cpu_target.target_context.codegen().magic_tuple()
    features = set(listed.split(","))
    if config.CPU_FEATURES is None:
        answers = _ask_linux() if sys.platform == "linux" and "aarch64" in triple else ("", 0)
        if has_arm_dot(triple, name, *answers):
            features.add("+dotprod")
    return triple, name, frozenset(features)


TRIPLE, NAME, FEATURES = _describe()
