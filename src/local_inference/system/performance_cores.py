"""Asks macOS or Windows how many of an Apple or Intel processor's cores are performance cores."""

import ctypes
import os
import struct
import sys
from collections import Counter

_RELATION_PROCESSOR_CORE = 0
# How a SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX begins: its relation, size, flags and efficiency class.
_CORE_RECORD = struct.Struct("<IIBB")


def count() -> int | None:
    """The number of physical performance cores, or None where the system does not tell them apart."""
    if sys.platform == "darwin":
        return _count_on_macos(ctypes.CDLL(None))
    # AMD's compact cores have a lower class too, but do the same work in a cycle.
    if sys.platform == "win32" and "GenuineIntel" in os.environ.get("PROCESSOR_IDENTIFIER", ""):
        return _count_on_windows(ctypes.WinDLL("kernel32"))
    return None


def _count_on_macos(system: ctypes.CDLL) -> int | None:
    cores = ctypes.c_int32()
    size = ctypes.c_size_t(ctypes.sizeof(cores))
    failed = system.sysctlbyname(
        b"hw.perflevel0.physicalcpu", ctypes.pointer(cores), ctypes.pointer(size), None, ctypes.c_size_t(0)
    )
    return None if failed else cores.value


def _count_on_windows(kernel32: ctypes.CDLL) -> int | None:
    size = ctypes.c_uint32()
    # With no buffer, it only gives the size.
    kernel32.GetLogicalProcessorInformationEx(_RELATION_PROCESSOR_CORE, None, ctypes.pointer(size))
    records = ctypes.create_string_buffer(size.value)
    if not kernel32.GetLogicalProcessorInformationEx(_RELATION_PROCESSOR_CORE, records, ctypes.pointer(size)):
        return None
    cores_by_class: Counter[int] = Counter()
    offset = 0
    while offset < size.value:
        _, length, _, efficiency_class = _CORE_RECORD.unpack_from(records, offset)
        cores_by_class[efficiency_class] += 1
        offset += length
    return cores_by_class[max(cores_by_class)]
