"""What this process may use: memory, cores and disk, container limits included. Quick to import."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from local_inference.core.errors import ModelLoadError
from local_inference.system import performance_cores
from local_inference.system.progress import size_text

_SYSTEM = Path("/")


class Machine(NamedTuple):
    """What a machine has, in bytes. None is a value that the system does not report, or a container with no limit."""

    physical_memory: int | None = None
    available_memory: int | None = None
    container_limit: int | None = None
    free_disk: int | None = None


class Shortfall(NamedTuple):
    """One reason why a model does not fit. Sizes are in bytes."""

    code: Literal["ram", "available_memory", "container_limit", "disk", "host"]
    needed: int | None = None
    found: int | None = None
    reason: str = ""

    def __str__(self) -> str:
        if self.needed is None or self.found is None:
            return self.reason
        what, has = {
            "ram": ("RAM", "the machine has"),
            "available_memory": ("free memory", "there is"),
            "container_limit": ("RAM", "the container allows"),
            "disk": ("free disk space", "there is"),
        }[self.code]
        return f"it needs {size_text(self.needed)} of {what} and {has} {size_text(self.found)}"


class ModelFitError(ModelLoadError):
    """The model needs more than this machine has. `shortfalls` holds the codes and numbers."""

    def __init__(self, message: str, shortfalls: Sequence[Shortfall] = ()) -> None:
        super().__init__(message)
        self.shortfalls = tuple(shortfalls)


def _read(path: Path) -> str:
    try:
        return path.read_text("utf-8", "surrogateescape").strip()
    except OSError:
        return ""


def _number(text: str) -> int | None:
    return int(text) if text.isdecimal() else None


def _control_groups(controller: str) -> Iterator[Path]:
    """This process's cgroup and those above it, since a limit on any of them binds. Versions 1 and 2."""
    for line in _read(_SYSTEM / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = PurePosixPath(name.lstrip("/"))
            for level in (group, *group.parents):
                yield _SYSTEM / "sys/fs/cgroup" / controllers / level


def _container_memory() -> Iterator[tuple[int, int]]:
    """Each memory limit, with what is left of it."""
    for group in _control_groups("memory"):
        limit = _number(_read(group / "memory.max") or _read(group / "memory.limit_in_bytes"))
        # Version 1 writes "no limit" as a number near 2**63.
        if limit is not None and limit < 2**60:
            used = _number(_read(group / "memory.current") or _read(group / "memory.usage_in_bytes")) or 0
            stat = {key: int(size) for key, size in re.findall(r"(\w+) (\d+)", _read(group / "memory.stat"))}
            # The kernel gives cached files back when memory is asked for.
            cached = sum(stat.get(f"total_{key}", stat.get(key, 0)) for key in ("active_file", "inactive_file"))
            yield limit, max(0, limit - max(0, used - cached))


def free_disk(folder: Path) -> int | None:
    """Free bytes on the disk that holds `folder`, which need not exist yet."""
    import shutil

    for candidate in (folder, *folder.absolute().parents):
        try:
            usage = shutil.disk_usage(candidate)
        except OSError:
            continue
        # Some network and FUSE file systems report zero for everything.
        return usage.free if usage.total else None
    return None


def probe_machine(folder: Path | None = None) -> Machine:
    """This machine now, with the free space of `folder`'s disk if one is given."""
    import psutil

    memory = psutil.virtual_memory()
    limits = list(_container_memory())
    return Machine(
        physical_memory=memory.total,
        available_memory=min([memory.available, *(left for _, left in limits)]),
        container_limit=min((limit for limit, _ in limits), default=None),
        free_disk=free_disk(folder) if folder else None,
    )


def _cpu_quotas() -> Iterator[int]:
    for group in _control_groups("cpu"):
        words = _read(group / "cpu.max").split() or [
            _read(group / f"cpu.cfs_{name}_us") for name in ("quota", "period")
        ]
        quota = _number(words[0])
        period = _number(words[-1])
        if quota and period:
            # Rounded down: one throttled thread holds up all the others at each barrier.
            yield quota // period


def _efficiency_cpus() -> set[int]:
    """The CPUs of an Intel processor's efficiency cores, which Linux lists as in `4-11,14`."""
    spans = re.findall(r"(\d+)(?:-(\d+))?", _read(_SYSTEM / "sys/devices/cpu_atom/cpus"))
    return {cpu for first, last in spans for cpu in range(int(first), int(last or first) + 1)}


def _physical_cores(with_efficiency_cores: bool) -> int:
    if hasattr(os, "sched_getaffinity"):
        cpus = _SYSTEM / "sys/devices/system/cpu"
        allowed = os.sched_getaffinity(0)
        if not with_efficiency_cores:
            allowed = (allowed - _efficiency_cpus()) or allowed
        return len({_read(cpus / f"cpu{cpu}/topology/thread_siblings_list") or str(cpu) for cpu in allowed})
    import psutil

    every_core = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    return every_core if with_efficiency_cores else performance_cores.count() or every_core


def usable_cores(*, with_efficiency_cores: bool = False) -> int:
    """Physical cores that this process may use, within its affinity and its container's CPU quota.

    Efficiency cores are left out, since a model's threads work in step and would all wait for those.
    """
    return max(1, min([_physical_cores(with_efficiency_cores), *_cpu_quotas()]))


def shortfalls(machine: Machine, *, ram: int = 0, available_memory: int = 0, disk: int = 0) -> list[Shortfall]:
    """The needs that `machine` does not meet. A value that it does not report passes."""
    candidates = [
        Shortfall("ram", ram, machine.physical_memory),
        Shortfall("container_limit", ram, machine.container_limit),
        Shortfall("available_memory", available_memory, machine.available_memory),
        Shortfall("disk", disk, machine.free_disk),
    ]
    return [each for each in candidates if each.needed and each.found is not None and each.found < each.needed]


def require_fit(name: str, missing: list[Shortfall], advice: str) -> None:
    if missing:
        raise ModelFitError(f"{name} does not fit: {'; '.join(map(str, missing))}. {advice}", missing)


def check_memory(needed_bytes: int, name: str) -> None:
    """Raises ModelFitError if `needed_bytes` cannot be had."""
    # macOS and Windows compress and page out other programs on demand, so their "available" is no ceiling.
    now = needed_bytes if (_SYSTEM / "proc/meminfo").exists() else 0
    missing = shortfalls(probe_machine(), ram=needed_bytes, available_memory=now)
    require_fit(name, missing[:1], "Use a smaller model or context, or pass check_memory=False to load it anyway.")
