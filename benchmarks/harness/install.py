"""Installs each peer in an environment of its own, under the user's cache folder."""

import functools
import hashlib
import subprocess
import sys
from pathlib import Path

from local_inference.system.files import cache_folder

ROOT = Path(__file__).parents[2]
PROGRAMS = Path(__file__).with_name("programs")
FOLDER = cache_folder() / "benchmarks"
XLLAMACPP = "xllamacpp==2026.10.11549"
IK = "ik-llama-cpp-python==0.1.5"
_BUILD_FLAGS = ("-DGGML_NATIVE=OFF", "-DGGML_BACKEND_DL=ON", "-DGGML_CPU_ALL_VARIANTS=ON", "-DLLAVA_BUILD=ON")


@functools.cache
def llama_prefix() -> Path:
    """The headers and libraries that this package is built on. The first call on a machine compiles them."""
    command = [sys.executable, ROOT / "cmake" / "provide_llama.py", *_BUILD_FLAGS]
    return Path(subprocess.check_output(command, text=True).strip())


def llama_server_python() -> Path:
    return _environment(FOLDER / XLLAMACPP.replace("==", "-"), XLLAMACPP)


def llama_cpp_python() -> Path:
    build = llama_prefix().parent
    return _environment(FOLDER / f"llama-cpp-python-{build.name}", str(next(build.glob("*.whl"))))


def ik_llama(*, avx2: bool) -> tuple[Path, Path]:
    """The package's Python and its library. Its wheel is for AVX2; a build for this CPU takes minutes."""
    folder = FOLDER / f"{IK.replace('==', '-')}-{'avx2' if avx2 else 'native'}"
    if avx2:
        python = _environment(folder, IK, "--only-binary=:all:")
        return python, next(folder.glob("lib/python*/site-packages/ik_llama_cpp/lib/libllama.so"))
    # The source release lacks a file that its quantizer needs, so only the library is built, and left in place.
    settings = {
        "build.targets": "llama",
        "install.components": "none",
        "cmake.define.CMAKE_LIBRARY_OUTPUT_DIRECTORY": folder / "built",
        "cmake.define.GGML_NATIVE": "ON",
        "cmake.define.GGML_IQK_FA_ALL_QUANTS": "OFF",
    }
    options = [f"--config-settings={name}={value}" for name, value in settings.items()]
    python = _environment(folder, IK, "--no-cache-dir", "--no-binary=ik-llama-cpp-python", *options)
    return python, folder / "built" / "libllama.so"


def backends(*, avx2: bool) -> Path:
    """A folder of llama.cpp's back ends. It loads the best that it finds there for the CPU."""
    every = llama_prefix() / "bin"
    return avx2_alone(every) if avx2 else every


def avx2_alone(every: Path) -> Path:
    """A folder that has only the AVX2 back end of those in `every`."""
    folder = FOLDER / f"avx2-{hashlib.sha256(bytes(every)).hexdigest()[:16]}"
    if not folder.exists():
        folder.mkdir(parents=True)
        (folder / "libggml-cpu-haswell.so").symlink_to(every / "libggml-cpu-haswell.so")
    return folder


def bare_loop() -> Path:
    """Compiles the C++ loop against the same libraries."""
    prefix = llama_prefix()
    program = FOLDER / "bare_loop"
    FOLDER.mkdir(parents=True, exist_ok=True)
    libraries = [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lllama", "-lggml", "-lggml-base"]
    source = PROGRAMS / "bare_loop.cpp"
    subprocess.run(["c++", "-std=c++17", "-O2", f"-I{prefix}/include", source, "-o", program, *libraries], check=True)
    return program


def _environment(folder: Path, requirement: str, *pip_options: str) -> Path:
    python = folder / "bin" / "python"
    finished = folder / "installed"
    if not finished.exists():
        print(f"Installing {Path(requirement).name} in {folder}.", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *pip_options, requirement], check=True)
        finished.touch()
    return python
