"""The cores and the memory that this process may use, whoever sets the limit."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

_ROOT = Path("/")
_UNREADABLE = (OSError, ValueError, KeyError)
_UNLIMITED = 2**62
# Address space that Numba and each thread will reserve, though they fill little of it.
_MAPPED_BY_NUMBA, _MAPPED_BY_THREAD = 300e6, 110e6


def usable_cores(root: Path = _ROOT) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    slurm = _setting("SLURM_CPUS_PER_TASK") or _setting("SLURM_CPUS_ON_NODE")
    # joblib and Dask give each of their worker processes its share through OpenMP's variable.
    return min(filter(None, [cores or 1, slurm, _setting("OMP_NUM_THREADS"), *_quotas(root)]))


def free_memory(root: Path = _ROOT) -> int:
    """The bytes that are left under the tightest limit."""
    import psutil

    used = psutil.Process().memory_info()
    rooms = [psutil.virtual_memory().available, *_room_in_groups(root)]
    cores = _setting("SLURM_CPUS_ON_NODE") or 1
    if megabytes := _setting("SLURM_MEM_PER_NODE") or _setting("SLURM_MEM_PER_CPU") * cores:
        rooms.append(megabytes * 2**20 - used.rss)
    if sys.platform == "linux":
        import resource

        later = _MAPPED_BY_THREAD * usable_cores() + _MAPPED_BY_NUMBA * ("numba" not in sys.modules)
        for kind, mapped in (resource.RLIMIT_AS, used.vms), (resource.RLIMIT_DATA, used.data):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                rooms.append(max(limit - mapped - later, (limit - mapped) / 4))
    return max(0, int(min(rooms)))


def _setting(name: str) -> int:
    """A count from the environment, or 0. Of a list, as OpenMP allows, the first."""
    value = os.environ.get(name, "").split(",")[0].strip()
    return int(value) if value.isdecimal() else 0


@cache
def _quotas(root: Path) -> list[int]:
    quotas = []
    for group in _control_groups(root, "cpu"):
        for names in ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]:
            with suppress(*_UNREADABLE):
                quota, period = " ".join((group / name).read_text() for name in names).split()
                quotas.append(max(0, -(-int(quota) // int(period))))
    return quotas


def _room_in_groups(root: Path) -> Iterator[int]:
    """Cached files count as free, since the kernel drops them before it ends a process."""
    for group in _control_groups(root, "memory"):
        for name in "memory.max", "memory.high", "memory.limit_in_bytes":
            with suppress(*_UNREADABLE):
                if (limit := int((group / name).read_text())) > _UNLIMITED:
                    continue
                usage = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                kept = "anon", "shmem", "total_rss", "total_shmem"
                yield limit - sum(int(usage.get(kind, 0)) for kind in kept)


@cache
def _control_groups(root: Path, controller: str) -> list[Path]:
    """The folders of this process's cgroup and of its ancestors, in version 1 and version 2."""
    try:
        memberships = (root / "proc/self/cgroup").read_text(errors="replace").splitlines()
        mounts = (root / "proc/self/mountinfo").read_text(errors="replace").splitlines()
    except OSError:
        return []
    paths = {}
    for _, controllers, path in (line.split(":", 2) for line in memberships):
        if not controllers or controller in controllers.split(","):
            paths["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    groups = []
    for _, _, _, top, place, *_, kind, _, options in (line.split(" ") for line in mounts):
        if kind in paths and (kind == "cgroup2" or controller in options.split(",")):
            # A container is shown only the part of the tree from `top` down.
            own = paths[kind].relative_to(top) if paths[kind].is_relative_to(top) else Path()
            groups += [root / place.lstrip("/") / each for each in (own, *own.parents)]
    return groups
