"""Runs the real pip on a stand-in for llama-cpp-python's source release, to see how deep it is unpacked."""

import hashlib
import importlib.util
import io
import tarfile
import tempfile
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "cmake" / "provide_llama.py"
# Measured in the pinned release, from its top folder. Measure it again at each new pin.
MEASURED_PIN = "llama-cpp-python==0.3.38"
LONGEST_PATH = 191
WINDOWS_PATH_LIMIT = 259
LONGEST_HOME = "C:\\Users\\" + "n" * 20
FILES = {
    "pyproject.toml": 'build-system = { requires = [], build-backend = "backend", backend-path = ["."] }',
    "backend.py": """
import os, zipfile

def build_wheel(folder, *_, **__):
    name = "llama_cpp_python-1-py3-none-any.whl"
    with zipfile.ZipFile(os.path.join(folder, name), "w") as wheel:
        wheel.writestr("unpacked_in.txt", os.getcwd())
        metadata = "Metadata-Version: 2.1\\nName: llama-cpp-python\\nVersion: 1\\n"
        wheel.writestr("llama_cpp_python-1.dist-info/METADATA", metadata)
        wheel.writestr("llama_cpp_python-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("llama_cpp_python-1.dist-info/RECORD", "")
    return name
""",
}


@pytest.fixture
def provider(tmp_path, monkeypatch):
    release = tmp_path / "llama_cpp_python-1.tar.gz"
    with tarfile.open(release, "w:gz") as archive:
        for name, text in FILES.items():
            member = tarfile.TarInfo(f"llama_cpp_python-1/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    spec = importlib.util.spec_from_file_location("provide_llama", SCRIPT)
    provider = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(provider)
    assert MEASURED_PIN in provider.REQUIREMENTS.read_text("utf-8")
    provider.REQUIREMENTS = tmp_path / "requirements.txt"
    digest = hashlib.sha256(release.read_bytes()).hexdigest()
    provider.REQUIREMENTS.write_text(f"llama-cpp-python==1 --hash=sha256:{digest}", "utf-8")
    provider.announce = print
    (tmp_path / "constraints.txt").write_text("unrelated<2", "utf-8")
    monkeypatch.setenv("PIP_CONSTRAINT", (tmp_path / "constraints.txt").as_uri())
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", tmp_path.as_uri())
    return provider


def test_the_longest_source_path_fits_on_windows(provider, tmp_path, monkeypatch):
    home = tmp_path.resolve() / "home"
    temporary = home / "AppData" / "Local" / "Temp"
    temporary.mkdir(parents=True)
    monkeypatch.setattr(Path, "home", lambda: home)
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    monkeypatch.setenv("TMPDIR", str(temporary))
    provider.HAS_SHORT_PATHS = True
    provider.build(tmp_path / "built", [])
    source = Path((tmp_path / "built/prefix/unpacked_in.txt").read_text("utf-8"))
    assert len(f"{LONGEST_HOME}\\{source.relative_to(home)}") + LONGEST_PATH <= WINDOWS_PATH_LIMIT
    assert list(home.iterdir()) == [home / "AppData"]
