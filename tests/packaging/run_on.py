"""Builds this checkout's wheel for another platform or compiler, installs it there, and runs tests on it.

Usage: python tests/packaging/run_on.py windows|arm64|clang [PYTEST ARGUMENTS]

It runs on x86-64 Linux; docs/install.md lists what it needs. Builds and interpreters are kept in the build cache.
"""

import os
import shlex
import subprocess
import sys
from abc import ABC, abstractmethod
from pathlib import Path

from local_inference.system.files import data_folder

ROOT = Path(__file__).resolve().parents[2]
TOOLCHAINS = ROOT / "tests/packaging/toolchains"
CACHE = Path(os.environ.get("LOCAL_INFERENCE_BUILD_CACHE") or "~/.cache/local-inference-build").expanduser().absolute()
PYTHON_VERSION = "3.11"
TOOL_CALL = "tests/packaging/test_tool_call.py"
# One set of CPU kernels each, where a release has them all.
HASWELL = [f"GGML_{feature}=ON" for feature in ("SSE42", "AVX", "AVX2", "BMI2", "F16C", "FMA")]
ARMV8_2 = ["GGML_CPU_ARM_ARCH=armv8.2-a+dotprod+fp16"]


def run(*command, **env):
    """Returns the command's output, and ends this script if it fails."""
    words = [str(word) for word in command]
    print(f"$ {shlex.join(words)}", flush=True)
    env["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    done = subprocess.run(words, cwd=ROOT, env=os.environ | env, input="", stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout}\nThat command failed.")
    return done.stdout.strip()


def write_launcher(path, command):
    path.write_text(f"#!/bin/sh\n{command}\n", "utf-8")
    path.chmod(0o755)


class Platform(ABC):
    """A Python from conda-forge that `launcher` starts, and the way to build for it."""

    conda_platform: str
    uv_platform: str
    wheel_platform: str
    extension_suffix: str
    llama_flags: list[str]
    tests = ("tests/engine", TOOL_CALL)

    def __init__(self, name):
        self.toolchain = TOOLCHAINS / f"{name}.cmake"
        self.folder = CACHE / name
        self.prefix = self.folder / "python"
        self.launcher = self.prefix / "bin/launch"
        self.site_packages = self.prefix / f"lib/python{PYTHON_VERSION}/site-packages"

    @abstractmethod
    def make_launcher(self): ...

    def python_for_cmake(self):
        return {"Python_INCLUDE_DIR": self.prefix / f"include/python{PYTHON_VERSION}"}

    def repair(self, wheel):
        return wheel

    def make_python(self):
        if not self.launcher.exists():
            source = ["--platform", self.conda_platform, "--override-channels", "-c", "conda-forge"]
            run("micromamba", "create", "-y", "-p", self.prefix, *source, f"python={PYTHON_VERSION}")
            self.launcher.parent.mkdir(exist_ok=True)
            self.make_launcher()
        extras = [f"--extra={name}" for name in ("server", "mcp", "litert")]
        self.install("-r", "pyproject.toml", *extras, "--group", "test", "cython", "pip")

    def install(self, *requirements):
        target = ["--python-platform", self.uv_platform, "--python-version", PYTHON_VERSION]
        run(sys.executable, "-m", "uv", "pip", "install", *target, "--target", self.site_packages, *requirements)

    def build_llama(self):
        flags = [
            "GGML_NATIVE=OFF",
            "GGML_BACKEND_DL=ON",
            "LLAVA_BUILD=ON",
            f"CMAKE_TOOLCHAIN_FILE={self.toolchain}",
            "CMAKE_CXX_FLAGS_RELEASE=-O1 -DNDEBUG",
            f"CMAKE_PROJECT_ggml_INCLUDE={TOOLCHAINS / 'optimized_ggml.cmake'}",
            *self.llama_flags,
        ]
        return run(sys.executable, "cmake/provide_llama.py", *(f"-D{flag}" for flag in flags))

    def build_wheel(self):
        settings = {"CMAKE_TOOLCHAIN_FILE": self.toolchain, **self.python_for_cmake()}
        run(
            *(
                sys.executable,
                "-m",
                "pip",
                "wheel",
                "--no-deps",
                "--no-build-isolation",
                "-w",
                self.folder / "built",
                ".",
            ),
            LOCAL_INFERENCE_LLAMA_PREFIX=self.build_llama(),
            LOCAL_INFERENCE_VULKAN="OFF",
            CMAKE_ARGS=shlex.join(f"-D{name}={value}" for name, value in settings.items()),
            SKBUILD_BUILD_DIR=str(self.folder / "build"),
            SETUPTOOLS_EXT_SUFFIX=self.extension_suffix,
            SKBUILD_WHEEL_TAGS=f"cp311-cp311-{self.wheel_platform}",
        )
        return self.repair(newest_wheel(self.folder / "built"))

    def test(self, arguments):
        # The models that `make test` installed.
        env = os.environ | {"LOCAL_INFERENCE_HOME": str(data_folder())}
        command = [self.launcher, "-m", "pytest", "-p", "no:cacheprovider", *(arguments or self.tests)]
        # Python under Wine takes only pipes as its standard streams.
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, cwd=ROOT, env=env, bufsize=0, **pipes) as pytest:
            pytest.stdin.close()
            while output := pytest.stdout.read(4096):
                os.write(sys.stdout.fileno(), output)
        return pytest.returncode


def newest_wheel(folder):
    return max(folder.glob("*.whl"), key=os.path.getmtime)


class Windows(Platform):
    """Windows Python under Wine, and a wheel from MinGW that is repaired as the released one is."""

    conda_platform = "win-64"
    uv_platform = "x86_64-pc-windows-msvc"
    wheel_platform = "win_amd64"
    extension_suffix = ".cp311-win_amd64.pyd"
    llama_flags = HASWELL
    compiler = "x86_64-w64-mingw32-g++-posix"
    # Wine 8 runs no browser, and lacks a socket option that Anthropic's client sets.
    tests = ("--ignore=tests/server/ui/test_browser.py", "--deselect=tests/server/test_clients.py::test_anthropic")

    def __init__(self, name):
        super().__init__(name)
        self.site_packages = self.prefix / "Lib/site-packages"

    def make_launcher(self):
        source = TOOLCHAINS / "bcryptprimitives.c"
        run(self.compiler, "-x", "c", "-shared", source, "-o", self.prefix / "bcryptprimitives.dll")
        wine = f"env WINEDEBUG=-all WINEPREFIX={shlex.quote(str(self.folder / 'wine'))} wine"
        run(*shlex.split(wine), "winecfg", "-v", "win10")
        # Microsoft's own C library comes with this Python. Wine's lacks functions that NumPy calls.
        wine = f"env WINEDLLOVERRIDES=ucrtbase=n,b {wine}"
        write_launcher(self.launcher, f'exec {wine} {shlex.quote(str(self.prefix / "python.exe"))} "$@"')

    def python_for_cmake(self):
        return {
            "Python_EXECUTABLE": self.launcher,
            "Python_INCLUDE_DIR": self.prefix / "include",
            "Python_LIBRARY": self.prefix / "libs/python311.lib",
        }

    def repair(self, wheel):
        import tomllib

        settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["cibuildwheel"]["windows"]
        names = {"wheel": wheel, "dest_dir": self.folder / "repaired"}
        command = [word.format(**names) for word in settings["repair-wheel-command"].split()]
        runtimes = [
            run(self.compiler, f"-print-file-name={name}") for name in ("libstdc++-6.dll", "libwinpthread-1.dll")
        ]
        run(sys.executable, "-m", *command, "--add-path", os.pathsep.join(map(os.path.dirname, runtimes)))
        return newest_wheel(self.folder / "repaired")


class Arm64(Platform):
    """Linux arm64 under qemu."""

    conda_platform = "linux-aarch64"
    uv_platform = "aarch64-manylinux_2_36"
    wheel_platform = "linux_aarch64"
    extension_suffix = ".cpython-311-aarch64-linux-gnu.so"
    llama_flags = ARMV8_2

    def make_launcher(self):
        # With -0 the launcher is `sys.executable`, so the tests' child processes are emulated too.
        qemu = 'qemu-aarch64-static -cpu neoverse-n1 -L /usr/aarch64-linux-gnu -0 "$0"'
        write_launcher(self.launcher, f'exec {qemu} {shlex.quote(str(self.prefix / "bin/python3"))} "$@"')


class Clang(Platform):
    """This machine, with our own native code compiled by Clang, on the usual build of llama.cpp."""

    conda_platform = "linux-64"
    uv_platform = "x86_64-manylinux_2_36"
    wheel_platform = "linux_x86_64"
    extension_suffix = ".cpython-311-x86_64-linux-gnu.so"

    def make_launcher(self):
        self.launcher.symlink_to("python3")

    def build_llama(self):
        """No folder is named, so the wheel's build provides it as ever."""
        return ""


PLATFORMS = {"windows": Windows, "arm64": Arm64, "clang": Clang}


def main(name="", *arguments):
    if name not in PLATFORMS:
        return __doc__
    platform = PLATFORMS[name](name)
    platform.make_python()
    platform.install("--no-deps", "--reinstall", platform.build_wheel())
    return platform.test(arguments)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
