"""Build llama.cpp once per version and set of flags, and print the folder it is installed in.

Usage: provide_llama.py -DFLAG=VALUE...
"""

import hashlib
import os
import platform
import shlex
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

REQUIREMENTS = Path(__file__).with_name("llama-requirements.txt")
PROJECT_SETTINGS = Path(__file__).with_name("llama_libraries_only.cmake")
MEMORY_PER_JOB = 2**30
HAS_SHORT_PATHS = sys.platform == "win32"


def cache_folder(flags: list[str]) -> Path:
    root = os.environ.get("LOCAL_INFERENCE_BUILD_CACHE") or "~/.cache/local-inference-build"
    # Of two values for one flag the last counts, as it does for CMake.
    settings = {flag.partition("=")[0]: flag for flag in flags}
    identity = [REQUIREMENTS.read_text("utf-8"), platform.machine(), *platform.libc_ver(), *sorted(settings.values())]
    return Path(root).expanduser().absolute() / f"llama-{hashlib.sha256(repr(identity).encode()).hexdigest()[:16]}"


def jobs() -> int:
    """Compilers to run at once. A container sees all of its host's cores, and is killed if it acts on that."""
    sys.path.insert(0, str(Path(__file__).parents[1] / "src"))
    from local_inference.system.machine import probe_machine, usable_cores

    cores = usable_cores(with_efficiency_cores=True)
    return max(1, min(cores, (probe_machine().available_memory or 0) // MEMORY_PER_JOB))


def announce(text: str) -> None:
    print(text, file=sys.stderr)
    # pip and uv hide what a build prints unless it fails.
    with suppress(OSError), open("CONOUT$" if os.name == "nt" else "/dev/tty", "w") as terminal:
        print(f"\n{text}", file=terminal)


def build(folder: Path, flags: list[str]) -> None:
    # Settings meant for this package's build would steer the inner one too.
    env = {name: value for name, value in os.environ.items() if not name.startswith("SKBUILD_")}
    env["CMAKE_ARGS"] = shlex.join(
        [*flags, f"-DCMAKE_PROJECT_llama.cpp_INCLUDE={PROJECT_SETTINGS.absolute().as_posix()}"]
    )
    env["CMAKE_BUILD_PARALLEL_LEVEL"] = count = env.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(jobs())
    options = []
    if HAS_SHORT_PATHS:
        # A path has room for 259 characters, and llama.cpp's longest take 191. pip's present resolver unpacks
        # them 69 deep in the temporary folder, and its older one 36, which leaves 32 for that folder.
        options.append("--use-deprecated=legacy-resolver")
        env["TMPDIR"] = min(os.path.realpath(tempfile.gettempdir()), str(Path.home()), key=len)
        # The older one fails on a constraint for any other package. Our one package is pinned by its hash.
        env["PIP_CONSTRAINT"] = os.devnull
    announce(f"Compiling llama.cpp (parallel jobs: {count}). This takes minutes, once: it is kept in {folder}.")

    def pip(*arguments: object) -> None:
        command = [sys.executable, "-m", "pip", *map(str, arguments), "--no-deps", "--disable-pip-version-check"]
        if subprocess.run(command, env=env, stdout=sys.stderr).returncode:
            sys.exit("llama.cpp was not built. The cause is above, and docs/install.md lists what a build needs.")

    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        staged = Path(scratch, "staged")
        # pip's wheel cache ignores CMAKE_ARGS, so it would hand back a build with other flags.
        pip("wheel", *options, "--no-cache-dir", "--no-binary=llama-cpp-python", "-w", staged, "-r", REQUIREMENTS)
        pip("install", "--no-compile", "--no-user", "--target", staged / "prefix", *staged.glob("*.whl"))
        # Another build may have finished first.
        if not folder.exists():
            staged.rename(folder)


def main(flags: list[str]) -> None:
    folder = cache_folder(flags)
    if not folder.exists():
        build(folder, flags)
    print((folder / "prefix").as_posix())


if __name__ == "__main__":
    main(sys.argv[1:])
