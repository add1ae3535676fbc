import os
import sys

import psutil
import pytest

from corrsieve.runtime.limits import free_memory, usable_cores
from tests.processes import run

MB = 2**20
V2 = "30 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
V1 = (
    "37 36 0:33 {0} /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
    "38 36 0:34 {0} /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
)
# Each has three cores, and 60 MB left.
MACHINES = {
    "a Slurm step, limited by its job": {
        "cgroup": "0::/slurm/job_7/step_0\n",
        "mountinfo": V2,
        "slurm/job_7/step_0/cpu.max": "max 100000\n",
        "slurm/job_7/step_0/memory.max": "max\n",
        "slurm/job_7/cpu.max": "250000 100000\n",
        "slurm/job_7/memory.max": f"{100 * MB}\n",
        "slurm/job_7/memory.stat": f"anon {30 * MB}\nfile {50 * MB}\nshmem {10 * MB}\n",
        "slurm/job_8/cpu.max": "100000 100000\n",
        "slurm/cpu.max": "900000 100000\n",
    },
    "a container": {
        "cgroup": "0::/\n",
        "mountinfo": V2,
        "cpu.max": "300000 100000\n",
        "memory.max": f"{900 * MB}\n",
        "memory.high": f"{70 * MB}\n",
        "memory.stat": f"anon {10 * MB}\n",
    },
    "version 1": {
        "cgroup": "4:memory:/slurm/job_7/step_0\n3:cpuset:/\n2:cpu,cpuacct:/user\n0::/\n",
        "mountinfo": V1.format("/"),
        "cpu,cpuacct/cpu.cfs_quota_us": "-1\n",
        "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
        "cpu,cpuacct/user/cpu.cfs_quota_us": "150000\n",
        "cpu,cpuacct/user/cpu.cfs_period_us": "50000\n",
        "memory/slurm/job_7/memory.limit_in_bytes": f"{100 * MB}\n",
        "memory/slurm/job_7/memory.stat": f"rss 0\ntotal_rss {40 * MB}\n",
    },
    "a container under version 1": {
        "cgroup": "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n",
        "mountinfo": V1.format("/docker/abc"),
        "cpu,cpuacct/cpu.cfs_quota_us": "300000\n",
        "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
        "memory/memory.limit_in_bytes": f"{60 * MB}\n",
        "memory/memory.stat": "total_rss 0\n",
    },
}


@pytest.fixture(autouse=True)
def _large_node(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    for name in list(os.environ):
        if name.startswith(("SLURM_", "OMP_")):
            monkeypatch.delenv(name)


@pytest.mark.parametrize("machine", MACHINES)
def test_control_groups(machine, tmp_path):
    for name, text in MACHINES[machine].items():
        file = tmp_path / ("sys/fs/cgroup" if "." in name else "proc/self") / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    assert (usable_cores(tmp_path), free_memory(tmp_path)) == (3, 60 * MB)


@pytest.mark.parametrize(
    ("settings", "cores"),
    [
        ({}, 64),
        ({"SLURM_CPUS_PER_TASK": "2", "SLURM_CPUS_ON_NODE": "8"}, 2),
        ({"SLURM_CPUS_ON_NODE": "8"}, 8),
        ({"OMP_NUM_THREADS": "4,2"}, 4),
        ({"OMP_NUM_THREADS": "", "SLURM_CPUS_PER_TASK": "many"}, 64),
    ],
)
def test_cores_from_the_environment(settings, cores, monkeypatch, tmp_path):
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    assert usable_cores(tmp_path) == cores


@pytest.mark.parametrize(("name", "shares"), [("SLURM_MEM_PER_NODE", 1), ("SLURM_MEM_PER_CPU", 4)])
def test_slurm_memory_without_control_groups(name, shares, monkeypatch, tmp_path):
    megabytes = psutil.Process().memory_info().rss // MB + 200
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "4")
    monkeypatch.setenv(name, str(megabytes // shares))
    assert free_memory(tmp_path) == pytest.approx(200 * MB, rel=0.1)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these limits")
@pytest.mark.parametrize(("limit", "used"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_the_default_budget_can_be_allocated_under_a_ulimit(limit, used):
    program = f"""
import resource, psutil
from corrsieve.runtime.memory import memory_budget
resource.setrlimit(resource.{limit}, (psutil.Process().memory_info().{used} + 200_000_000,) * 2)
print(len(bytes(memory_budget(None))))
"""
    assert 20e6 < int(run(program)[0]) < 200e6
