"""Installs the last commit in each way that users do, outside the checkout, and runs the demo from each.

It takes minutes, so pytest runs it only when it is named: `pytest tests/packaging/check_installs.py`.
It needs x86-64 Linux, the dependency group `packaging`, bubblewrap and qemu-user-static.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.timeout(3600)

ROOT = Path(__file__).parents[2]
DEMO_MODEL = "granite-4.0-350m"
SMALL_MODEL = "smollm2-135m"
SEEING_MODEL = "smolvlm-256m"
OLDEST_PYTHON = os.environ.get("OLDEST_PYTHON", "python3.10")
NEWEST_PYTHON = os.environ.get("NEWEST_PYTHON", "python3.13")
BUILD_TOOLS = [
    "make",
    "cc",
    "c++",
    "gcc",
    "g++",
    "as",
    "ld",
    "ar",
    "ranlib",
    "strip",
    "uname",
    "git",
    "sed",
    "basename",
]
CPU_FLAGS = ["-DGGML_NATIVE=OFF", "-DGGML_BACKEND_DL=ON", "-DGGML_CPU_ALL_VARIANTS=ON", "-DLLAVA_BUILD=ON"]
GENERATE = f"""
from local_inference import Engine
with Engine({SMALL_MODEL!r}, context_tokens=64, threads=1, prefix_store=False) as engine:
    print(engine.info.backend, *engine.info.cpu_features)
    print(engine.generate("The capital of France is", max_tokens=1).result().text)
"""
SEE = f"""
import io, PIL.Image, PIL.ImageDraw
from local_inference import ChatModel, Image, Message
picture = PIL.Image.new("RGB", (800, 200), "white")
PIL.ImageDraw.Draw(picture).text((400, 100), "Room 4217", fill="black", font_size=100, anchor="mm")
picture.save(photo := io.BytesIO(), "JPEG")
with ChatModel({SEEING_MODEL!r}, context_tokens=2048, threads=1, prefix_store=False) as model:
    print(model.chat([Message.user("What is the room number?", Image(photo.getvalue()))], max_tokens=12).text)
"""
APP = """
import sys
from local_inference.cli.main import main
if sys.argv[1:] == ["see"]:
    import see
else:
    raise SystemExit(main())
"""
# Each peer loads `path` and defines complete().
PEERS = {
    "llama_cpp": """
import ctypes, pathlib, llama_cpp
package = pathlib.Path(llama_cpp.__file__).parent
ctypes.CDLL(package / "lib/libggml.so.1").ggml_backend_load_all_from_path(bytes(package.parent / "bin"))
model = llama_cpp.Llama(path, n_ctx=64, verbose=False)
def complete():
    return model("The capital of France is", max_tokens=1, temperature=0)["choices"][0]["text"]
""",
    "xllamacpp": """
import xllamacpp
params = xllamacpp.CommonParams()
params.model.path, params.n_ctx, params.hostnames = path, 256, ["127.0.0.1"]
server = xllamacpp.Server(params)
def complete():
    request = {"prompt": "The capital of France is", "max_tokens": 1, "temperature": 0}
    return server.handle_completions(request)["choices"][0]["text"]
""",
}


def tool(name):
    return shutil.which(name) or pytest.fail(f"{name} is not on PATH.")


def run(*command, cwd="/", **env):
    inherited = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}
    done = subprocess.run(
        [str(part) for part in command],
        cwd=cwd,
        env=inherited | {name: str(value) for name, value in env.items()},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, f"{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
    return done.stdout


def environment(folder, *packages, python=sys.executable):
    run(tool("uv"), "venv", "--python", tool(python), folder)
    if packages:
        run(tool("uv"), "pip", "install", "--python", folder, *packages)
    return folder / "bin"


def check_demo(*command, **env):
    output = run(*command, "demo", DEMO_MODEL, **env)
    assert "free_disk_space" in output.partition(">")[2]
    assert re.search(r"\d+ tokens written", output)
    return output


def doctor(*command):
    report = json.loads(run(*command, "doctor", "--json", "--verify-natives"))
    return {result["id"]: result for result in report["results"]}


def without(*libraries):
    """A command's prefix that hides system libraries, every program on PATH, and the network."""
    paths = [path for name in libraries for path in Path("/usr/lib").glob(f"**/{name}.so*") if not path.is_symlink()]
    hidden = [word for path in paths for word in ("--ro-bind", "/dev/null", path)]
    return [tool("bwrap"), "--dev-bind", "/", "/", *hidden, "--unshare-net", "--setenv", "PATH", "/nonexistent"]


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installs") / "però così"
    folder.mkdir()
    return folder


@pytest.fixture(scope="module")
def bare_path(work):
    """A PATH with a compiler, make and git, and no CMake, Ninja or patchelf."""
    (work / "tools").mkdir()
    for name in BUILD_TOOLS:
        (work / "tools" / name).symlink_to(tool(name))
    return work / "tools"


@pytest.fixture(scope="module")
def clone(work):
    run("git", "clone", ROOT, work / "clone")
    return work / "clone"


@pytest.fixture(scope="module")
def sdist(work, clone):
    run(tool("uv"), "build", "--sdist", "--python", sys.executable, "-o", work / "sdist", clone)
    return next((work / "sdist").glob("*.tar.gz"))


@pytest.fixture(scope="module")
def wheel(work, sdist):
    run(tool("uv"), "build", "--wheel", "--python", sys.executable, "-o", work / "raw", sdist)
    run(tool("auditwheel"), "repair", "--exclude", "libvulkan.so.1", "-w", work / "wheel", *work.glob("raw/*.whl"))
    return next(work.glob("wheel/*.whl"))


@pytest.fixture(scope="module")
def installed(work, wheel):
    scripts = environment(work / "from wheel", f"{wheel}[images]")
    for model in (DEMO_MODEL, SMALL_MODEL):
        run(scripts / "local-inference", "pull", model)
    run(scripts / "local-inference", "pull", "--projector", SEEING_MODEL)
    return scripts


@pytest.fixture(scope="module")
def provided(clone):
    """The build cache's folder for the CPU build: llama-cpp-python's wheel, and its files in `prefix`."""
    return Path(run(sys.executable, clone / "cmake/provide_llama.py", *CPU_FLAGS).strip()).parent


@pytest.fixture(scope="module")
def with_peers(work, wheel, provided):
    return environment(work / "with peers", wheel, *provided.glob("*.whl"), "xllamacpp")


def test_the_wheel_holds_its_licences_and_openmp_but_no_vulkan_loader(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    licences = {Path(name).name for name in names if "/licenses/" in name}
    assert "manylinux" in wheel.name
    assert licences >= {"LICENSE", "NOTICE", *(path.name for path in ROOT.glob("licenses/*"))}
    assert any("libgomp" in name for name in names if name.startswith("local_inference.libs/"))
    assert not any("libvulkan" in name or "llama_cpp" in name or name.endswith(".h") for name in names)


def test_the_wheel_runs_with_no_compiler_openmp_vulkan_loader_or_network(installed):
    command = [*without("libgomp", "libvulkan"), installed / "local-inference"]
    assert "on CPU" in check_demo(*command)
    assert doctor(*command)["native.hashes"]["status"] == "ok"


def test_the_wheel_reads_an_image(installed):
    assert "4217" in run(*without("libgomp", "libvulkan"), installed / "python", "-c", SEE)


@pytest.mark.parametrize(("processor", "has_avx"), [("IvyBridge", True), ("Nehalem", False)])
def test_the_wheel_runs_with_no_avx2(installed, processor, has_avx):
    features, text = run(
        tool("qemu-x86_64-static"), "-cpu", processor, installed / "python", "-c", GENERATE
    ).splitlines()
    assert "AVX2" not in features.split()
    assert ("AVX" in features.split()) == has_avx
    assert text == " Paris"


def test_vulkan_leaves_the_cpu_in_use_unless_the_software_device_is_named(wheel, installed):
    """For a machine whose only Vulkan device is Mesa's lavapipe."""
    if "local_inference/_native/lib/libggml-vulkan.so" not in zipfile.ZipFile(wheel).namelist():
        pytest.skip("This wheel has no Vulkan back end.")

    def device(*prefix, **env):
        features, text = run(*prefix, installed / "python", "-c", GENERATE, **env).splitlines()
        assert text == " Paris"
        return features.split()[0]

    assert device() == device(*without("libvulkan")) == device(VK_ICD_FILENAMES="/no/driver.json") == "CPU"
    assert device(GGML_VK_VISIBLE_DEVICES=0) == "Vulkan0"


def test_pip_installs_from_a_git_url_on_the_oldest_python(work, clone, bare_path):
    scripts = work / "from git" / "bin"
    run(tool(OLDEST_PYTHON), "-m", "venv", scripts.parent)
    run(scripts / "python", "-m", "pip", "install", "--no-compile", f"git+{clone.as_uri()}", PATH=bare_path)
    check_demo(scripts / "local-inference")
    assert doctor(scripts / "local-inference")["native.hashes"]["status"] == "ok"


def test_uv_installs_the_sdist_on_the_newest_python(work, sdist, bare_path):
    scripts = environment(work / "from sdist", python=NEWEST_PYTHON)
    run(tool("uv"), "pip", "install", "--python", scripts.parent, sdist, PATH=bare_path)
    check_demo(scripts / "local-inference")
    assert doctor(scripts / "local-inference")["native.hashes"]["status"] == "ok"


def test_a_frozen_app_runs_once_its_environment_is_gone(work, wheel, installed):
    scripts = environment(work / "freezer", f"{wheel}[server,images]", "pyinstaller")
    (work / "app.py").write_text(APP)
    (work / "see.py").write_text(SEE)
    run(scripts / "python", "-m", "PyInstaller", "app.py", cwd=work)
    shutil.rmtree(scripts.parent)
    command = [*without("libgomp", "libvulkan"), work / "dist/app/app"]
    check_demo(*command)
    assert "4217" in run(*command, "see")
    assert doctor(*command)["native.load"]["status"] == "ok"
    assert list(work.glob("dist/app/**/server/ui/static/*.html"))
    assert list(work.glob("dist/app/**/licenses/llama.cpp.txt"))


@pytest.mark.parametrize("peer", PEERS)
@pytest.mark.parametrize("peer_first", [True, False])
def test_another_llama_cpp_works_in_the_same_process(installed, with_peers, peer, peer_first):
    path = run(installed / "local-inference", "pull", SMALL_MODEL).strip()
    ours = "import local_inference.engine.llama.engine"
    lines = [
        f"path = {path!r}",
        *([PEERS[peer], ours] if peer_first else [ours, PEERS[peer]]),
        "from local_inference.cli.main import main",
        "assert complete() == ' Paris'",
        "assert main() == 0",
        "assert complete() == ' Paris'",
    ]
    check_demo(with_peers / "python", "-c", "\n".join(lines))


def test_the_doctor_names_the_peers(with_peers):
    result = doctor(with_peers / "local-inference")["native.clash"]
    assert result["status"] == "ok"
    assert "llama_cpp_python, xllamacpp" in result["found"]


@pytest.mark.parametrize(("installer", "python"), [("pip", OLDEST_PYTHON), ("uv", NEWEST_PYTHON)])
def test_a_first_build_says_that_it_takes_minutes_and_fills_the_cache(work, provided, bare_path, installer, python):
    """llama-cpp-python's stand-in checks its flags and installs the libraries that were built before."""
    folder = work / f"first build by {installer}"
    project, stand_in, cache = folder / "project", folder / "stand-in", folder / "cache"
    run("git", "clone", ROOT, project)
    stand_in.mkdir()
    (stand_in / "pyproject.toml").write_text(
        'build-system = { requires = ["scikit-build-core"], build-backend = "scikit_build_core.build" }\n'
        'project = { name = "llama-cpp-python", version = "0" }\n'
    )
    header = "cmake_minimum_required(VERSION 3.21)\nproject(check C CXX)\n"
    (stand_in / "CMakeLists.txt").write_text(
        f'{header}if(NOT GGML_CPU_ALL_VARIANTS OR NOT "$ENV{{CMAKE_BUILD_PARALLEL_LEVEL}}" EQUAL 1)\n'
        'message(FATAL_ERROR "Wrong flags")\nendif()\n'
        f'install(DIRECTORY "{provided}/prefix/" DESTINATION . PATTERN "*.dist-info" EXCLUDE)\n'
    )
    (project / "cmake/llama-requirements.txt").write_text(f"llama-cpp-python @ {stand_in.as_uri()}\n")
    (project / "CMakeLists.txt").write_text(f"{header}find_package(Python REQUIRED)\ninclude(cmake/llama.cmake)\n")
    run(tool(python), "-m", "venv", folder / "env")
    python = folder / "env/bin/python"
    command = {"pip": [python, "-m", "pip", "install"], "uv": [tool("uv"), "pip", "install", "--python", python]}
    on_one_core = [tool("taskset"), "-c", min(os.sched_getaffinity(0)), *command[installer], "--no-deps", project]
    in_a_terminal = [tool("script"), "-qec", shlex.join(map(str, on_one_core)), "/dev/null"]
    shown = run(*in_a_terminal, PATH=bare_path, LOCAL_INFERENCE_BUILD_CACHE=cache)
    assert "This takes minutes, once" in shown
    assert [path.name[:6] for path in cache.iterdir()] == ["llama-"]
    assert list(cache.glob("*/prefix/bin/libggml-cpu-haswell.so"))
