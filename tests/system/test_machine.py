import os
from types import SimpleNamespace

import psutil
import pytest

from local_inference import ModelFitError
from local_inference.system import machine

GB = 2**30
LINUX = {"proc/meminfo": ""}
VERSION_2 = {
    "proc/self/cgroup": "0::/pod/app\n",
    "sys/fs/cgroup/pod/app/memory.max": "max",
    "sys/fs/cgroup/pod/app/cpu.max": "max 100000",
    "sys/fs/cgroup/pod/memory.max": 4 * GB,
    "sys/fs/cgroup/pod/memory.current": 3 * GB,
    "sys/fs/cgroup/pod/memory.stat": f"active_file {GB}\ninactive_file {GB}\n",
    "sys/fs/cgroup/pod/cpu.max": "250000 100000",
}
# Docker names the host's group, but mounts it as the root.
VERSION_1 = {
    "proc/self/cgroup": "5:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n1:name=systemd:/docker/abc\n",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": 4 * GB,
    "sys/fs/cgroup/memory/memory.usage_in_bytes": 3 * GB,
    "sys/fs/cgroup/memory/memory.stat": f"inactive_file 0\ntotal_inactive_file {2 * GB}\n",
    "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": 250000,
    "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": 100000,
}


@pytest.fixture
def system(tmp_path, monkeypatch):
    """Eight hardware threads on four cores, and 12 of 16 GB free."""

    def lay_out(files, allowed=range(8)):
        siblings = "sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
        topology = {siblings.format(cpu): f"{cpu % 4},{cpu % 4 + 4}" for cpu in range(8)}
        for name, text in (LINUX | topology | files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(str(text))
        monkeypatch.setattr(machine, "_SYSTEM", tmp_path)
        monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=16 * GB, available=12 * GB))
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(allowed), raising=False)

    return lay_out


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2])
def test_container_limits(system, files):
    system(files)
    assert machine.probe_machine() == (16 * GB, 3 * GB, 4 * GB, None)
    assert machine.usable_cores() == 2


def test_no_limit(system):
    unlimited = {"sys/fs/cgroup/memory/memory.limit_in_bytes": 2**63 - 4096}
    system(VERSION_1 | unlimited | {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": -1})
    assert machine.probe_machine() == (16 * GB, 12 * GB, None, None)
    assert machine.usable_cores() == 4


def test_affinity_counts_cores_not_threads(system):
    system({}, allowed=[0, 4, 1])
    assert machine.usable_cores() == 2


def test_half_a_cpu_is_one_thread(system):
    system(VERSION_2 | {"sys/fs/cgroup/pod/cpu.max": "50000 100000"})
    assert machine.usable_cores() == 1


@pytest.mark.parametrize(("needed", "code"), [(17, "ram"), (5, "container_limit"), (4, "available_memory")])
def test_a_model_that_cannot_fit_is_refused_with_numbers(system, needed, code):
    system(VERSION_2)
    machine.check_memory(3 * GB, "big.gguf")
    with pytest.raises(ModelFitError, match=rf"big.gguf.*{needed * 1024:,} MB.*check_memory=False") as caught:
        machine.check_memory(needed * GB, "big.gguf")
    assert caught.value.shortfalls[0].code == code


def test_this_machine(tmp_path):
    found = machine.probe_machine(tmp_path / "not" / "made")
    assert 0 < found.available_memory <= found.physical_memory
    assert found.free_disk > 0


@pytest.mark.parametrize(
    ("efficient", "allowed", "cores"),
    [("2-3,6-7", range(8), 2), ("3,7", range(8), 3), ("2-3,6-7", [1, 2, 3], 1), ("2-3,6-7", [2, 3], 2)],
)
def test_efficiency_cores_count_only_where_there_are_no_others(system, efficient, allowed, cores):
    system({"sys/devices/cpu_atom/cpus": efficient}, allowed)
    assert machine.usable_cores() == cores
    assert machine.usable_cores(with_efficiency_cores=True) == len({cpu % 4 for cpu in allowed})
