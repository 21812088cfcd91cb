"""Checks of Python, the dependencies and the bundled libraries."""

import base64
import csv
import hashlib
import os
import platform
import re
import sys
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from local_inference.doctor.probe import FROZEN, ProbeError
from local_inference.doctor.report import DISTRIBUTION, REINSTALL, Finding, Skip, installed_version
from local_inference.doctor.subject import Subject

LLAMA_COMMIT = "f5e6915c28f10330885fcb9243a93ae98d3115ab"
_LIBRARY = re.compile(r"\.(so(\.[\d.]+)?|dylib|dll|pyd)$")
_LLAMA_LIBRARY = re.compile(r"\b(?:lib)?(?:llama|ggml|ggml-base)(?:\.\d+)*\.(?:so|dylib|dll)\b")
# These link llama.cpp into their extension, so no file's name gives it away.
_STATIC_PEERS = {"xllamacpp", "xllamacpp-cuda12x"}
_SYSTEM_PACKAGES = {
    "libgomp": "Install the OpenMP library (Debian: apt install libgomp1), or a wheel repaired by auditwheel.",
    "GLIBC": "It was built on a newer system than this one. Build it here from source.",
}


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def python(subject: Subject) -> Finding:
    from packaging.specifiers import SpecifierSet

    found = f"{platform.python_implementation()} {platform.python_version()} at {sys.executable}"
    needed = subject.distribution.metadata["Requires-Python"]
    if not SpecifierSet(needed).contains(".".join(map(str, sys.version_info[:3]))):
        return Finding("error", found, f"Use Python {needed}.")
    if sys.maxsize < 2**32:
        return Finding("error", f"{found} is a 32-bit program", "Use a 64-bit Python.")
    return Finding("ok", found)


def dependencies(subject: Subject) -> Finding:
    from packaging.requirements import Requirement

    declared = map(Requirement, subject.distribution.requires or ())
    required = [each for each in declared if not each.marker or each.marker.evaluate({"extra": ""})]
    faults: dict[str, str] = {}
    for requirement in required:
        version = installed_version(requirement.name)
        wanted = f"{requirement.name}{requirement.specifier}"
        if version is None or not requirement.specifier.contains(version, prereleases=True):
            faults[wanted] = f"{requirement.name} is {version or 'missing'}"
    if faults:
        return Finding("error", "; ".join(faults.values()), "Run: pip install " + " ".join(f'"{x}"' for x in faults))
    return Finding("ok", f"All {len(required)} are at supported versions.")


def native_load(subject: Subject) -> Finding:
    native = subject.native_or_error
    if isinstance(native, ProbeError):
        fix = next((fix for clue, fix in _SYSTEM_PACKAGES.items() if clue in str(native)), REINSTALL)
        return Finding("error", str(native), fix)
    return Finding("ok", f"Loaded from {native['folder']}")


def litert(subject: Subject) -> Finding:
    if not (installed_version("litert-lm-api") or subject.runs_on_litert):
        raise Skip("The litert extra, which only .litertlm models need, is not installed.")
    version = subject.litert_or_error
    if isinstance(version, ProbeError):
        from local_inference.engine.open import LITERT_INSTALL

        return Finding("error" if subject.runs_on_litert else "warning", str(version), f"Run: {LITERT_INSTALL}")
    return Finding("ok", f"Version {version} loads.")


def pin(subject: Subject) -> Finding:
    commit = subject.native["commit"]
    if len(commit) >= 7 and LLAMA_COMMIT.startswith(commit):
        return Finding("ok", f"Commit {commit}")
    return Finding(
        "warning",
        f"Commit {commit}, but the bindings were written for {LLAMA_COMMIT[:7]}.",
        "Build without LOCAL_INFERENCE_LLAMA_PREFIX, and with vendor/llama.cpp empty or at its pinned commit.",
    )


def _recorded_libraries(subject: Subject) -> dict[Path, tuple[str, int]]:
    """Each library's hash and size in the wheel's RECORD, which auditwheel and its kin rewrite after a change."""
    if FROZEN:
        raise Skip("Freezing an app may change its libraries.")
    # `Distribution.files` leaves out missing files from Python 3.12 on.
    rows = filter(None, csv.reader((subject.distribution.read_text("RECORD") or "").splitlines()))
    libraries = {
        Path(str(subject.distribution.locate_file(name))): (digest, int(size))
        for name, digest, size in rows
        if _LIBRARY.search(name) and digest and size
    }
    if not libraries:
        raise Skip("The installer kept no record of the libraries.")
    return libraries


def native_files(subject: Subject) -> Finding:
    libraries = _recorded_libraries(subject)
    faults = [
        f"{path.name} {'has another size' if path.exists() else 'is missing'}"
        for path, (_, size) in libraries.items()
        if not path.is_file() or path.stat().st_size != size
    ]
    if faults:
        return Finding("error", _some(faults), REINSTALL)
    # ggml opens whatever it finds there under a back end's name.
    folders = {path.parent for path in libraries if "ggml" in path.name}
    strays = sorted(str(path) for folder in folders for path in folder.glob("*ggml-*") if path not in libraries)
    if strays:
        return Finding("warning", f"Not from this package: {_some(strays)}", "Delete what you did not put there.")
    return Finding("ok", f"All {len(libraries)} are there, at their recorded sizes.")


def _is_intact(path: Path, recorded_hash: str) -> bool:
    if not path.is_file():
        return False
    algorithm, _, expected = recorded_hash.partition("=")
    digest = hashlib.new(algorithm, path.read_bytes()).digest()
    return base64.urlsafe_b64encode(digest).decode().rstrip("=") == expected


def native_hashes(subject: Subject) -> Finding:
    if not subject.verify_natives:
        raise Skip("Not asked for with --verify-natives.")
    libraries = _recorded_libraries(subject)
    if changed := [path.name for path, (digest, _) in libraries.items() if not _is_intact(path, digest)]:
        return Finding("error", f"Changed since the wheel was built: {_some(changed)}", REINSTALL)
    return Finding("ok", f"All {len(libraries)} match the wheel's record.")


def _llama_libraries(distribution: metadata.Distribution) -> set[str]:
    record = distribution.read_text("RECORD") or ""
    return set(_LLAMA_LIBRARY.findall(record)) if "llama" in record or "ggml" in record else set()


def _other_llamas() -> dict[str, set[str]]:
    """Each other package that has a llama.cpp, with the names of its libraries."""
    others = {}
    for other in metadata.distributions():
        # Another package's damaged record is no fault of this one.
        with suppress(OSError, ValueError):
            name = other.name
            libraries = _llama_libraries(other)
            if name and name != DISTRIBUTION and (libraries or name in _STATIC_PEERS):
                others[name] = libraries
    return others


def clash(subject: Subject) -> Finding:
    if backend := os.environ.get("GGML_BACKEND_PATH"):
        return Finding("warning", f"GGML_BACKEND_PATH loads {backend} into this llama.cpp too.", "Unset it.")
    if not isinstance(subject.native_or_error, ProbeError) and subject.native["foreign_symbols"]:
        return Finding(
            "error",
            "Another llama.cpp is loaded into every Python process here, and its functions would be called.",
            "Take it out of LD_PRELOAD, DYLD_INSERT_LIBRARIES or sitecustomize.",
        )
    ours = _llama_libraries(subject.distribution)
    others = _other_llamas()
    if shared := sorted(name for name, libraries in others.items() if libraries & ours):
        return Finding(
            "warning",
            f"{_some(shared)} has libraries with the same names, and a process loads only the first of each.",
            "Do not import both in one process, or build this package with vendor/llama.cpp checked out.",
        )
    if others:
        return Finding("ok", f"The llama.cpp in {_some(sorted(others))} does not clash: the names differ.")
    return Finding("ok", "No other package here has one.")
