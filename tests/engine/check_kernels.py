"""Builds our kernels with the sanitizers and with Clang, and runs check_kernels.cpp on each build.

It takes minutes, so pytest runs it only when it is named: `pytest tests/engine/check_kernels.py`.
It needs x86-64 Linux, g++ and clang++.
"""

import subprocess
from pathlib import Path

import pytest
from harness.install import ROOT, llama_prefix

from local_inference._native.kernels import usable_sets

pytestmark = pytest.mark.timeout(1800)

AVX2 = ["-mavx2", "-mfma", "-mf16c"]
SOURCES = {
    ROOT / "csrc/kernels/avx2.cpp": AVX2,
    ROOT / "csrc/kernels/avx_vnni.cpp": [*AVX2, "-mavxvnni"],
    ROOT / "csrc/kernels/avx512_vnni.cpp": [*AVX2, *(f"-mavx512{part}" for part in ("f", "bw", "dq", "vl", "vnni"))],
    ROOT / "csrc/kernels/packed_weights.cpp": [],
    ROOT / "csrc/kernels/takeover.cpp": [],
    ROOT / "csrc/kernels/takeover_recurrent.cpp": [],
    Path(__file__).with_suffix(".cpp"): [],
}
COMPILERS = {
    "sanitized": ["g++", "-O0", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"],
    "clang": ["clang++", "-O2"],
}


@pytest.mark.parametrize("build", COMPILERS)
def test_every_format_and_kernel_set(build, tmp_path):
    prefix = llama_prefix()
    compiler = [*COMPILERS[build], "-std=c++17", "-DHAS_X86_KERNELS", f"-I{ROOT}/csrc", f"-I{prefix}/include"]
    for source, flags in SOURCES.items():
        subprocess.run([*compiler, *flags, "-c", source], cwd=tmp_path, check=True)
    libraries = [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lggml", "-lggml-base", "-pthread"]
    subprocess.run([*compiler, *tmp_path.glob("*.o"), *libraries, "-o", tmp_path / "check"], check=True)
    printed = subprocess.check_output([tmp_path / "check", prefix / "bin"], text=True)
    assert printed.split() == usable_sets() != []
