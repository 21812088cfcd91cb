import ctypes
import os
import struct
import sys
from types import SimpleNamespace

import psutil
import pytest

from local_inference.system import machine, performance_cores


@pytest.fixture
def pretend(monkeypatch):
    """Plays a system with ten physical cores, whose library has the given functions."""

    def pretend(platform, **functions):
        monkeypatch.delattr(os, "sched_getaffinity", raising=False)
        monkeypatch.setattr(machine, "_cpu_quotas", list)
        monkeypatch.setattr(psutil, "cpu_count", lambda logical: 10)
        monkeypatch.setattr(performance_cores, "sys", SimpleNamespace(platform=platform))
        for loader in ("CDLL", "WinDLL"):
            monkeypatch.setattr(ctypes, loader, lambda _: SimpleNamespace(**functions), raising=False)

    return pretend


@pytest.mark.parametrize(("values", "cores"), [({b"hw.perflevel0.physicalcpu": 4}, 4), ({}, 10)])
def test_macos(pretend, values, cores):
    def sysctlbyname(name, value, *_):
        if name not in values:
            return -1
        value.contents.value = values[name]
        return 0

    pretend("darwin", sysctlbyname=sysctlbyname)
    assert (machine.usable_cores(), machine.usable_cores(with_efficiency_cores=True)) == (cores, 10)


@pytest.mark.parametrize(
    ("maker", "classes", "cores"),
    [
        ("GenuineIntel", [0] * 4 + [1] * 6, 6),
        ("GenuineIntel", [0] * 10, 10),
        ("GenuineIntel", [], 10),
        ("AuthenticAMD", [1] * 4 + [0] * 6, 10),
    ],
)
def test_windows(pretend, monkeypatch, maker, classes, cores):
    records = b"".join(struct.pack("<IIBB38x", 0, 48, 1, each) for each in classes)

    def describe(_, buffer, size):
        size.contents.value = len(records)
        if buffer is None or not records:
            return False
        buffer.raw = records
        return True

    monkeypatch.setenv("PROCESSOR_IDENTIFIER", f"Family 6 Model 154 Stepping 3, {maker}")
    pretend("win32", GetLogicalProcessorInformationEx=describe)
    assert machine.usable_cores() == cores


@pytest.mark.skipif(sys.platform not in ("darwin", "win32"), reason="It calls macOS or Windows.")
def test_this_system_answers(monkeypatch):
    monkeypatch.setenv("PROCESSOR_IDENTIFIER", "GenuineIntel")
    assert 1 <= performance_cores.count() <= psutil.cpu_count(logical=False)
