import sys
from pathlib import Path

import pytest

from local_inference.doctor import installation
from local_inference.doctor.probe import ProbeError
from local_inference.doctor.report import Skip

LIBRARIES = {"ours/lib/libggml-cpu-x64.so": b"kernels", "ours.libs/libgomp-1a2b.so.1.0.0": b"openmp", "ours/a.py": b""}


@pytest.fixture
def installed(subject, write_distribution, tmp_path, monkeypatch):
    def install(files=LIBRARIES, headers="", **facts):
        made = subject(**facts)
        made.distribution = write_distribution(tmp_path, "local-inference", files, headers)
        monkeypatch.setattr(installation.metadata, "distributions", lambda: find(path=[str(tmp_path)]))
        return made

    find = installation.metadata.distributions
    return install


@pytest.mark.parametrize(("needed", "status"), [(">=3.10", "ok"), (">=4", "error")])
def test_python_version(installed, needed, status):
    assert installation.python(installed(headers=f"Requires-Python: {needed}\n")).status == status


def test_dependencies_that_are_missing_or_out_of_range_are_named_but_extras_are_not(installed):
    needs = ["pytest>=1", "jinja2<1", "absent-package>=2", "absent-extra; extra == 'server'"]
    finding = installation.dependencies(installed(headers="".join(f"Requires-Dist: {need}\n" for need in needs)))
    assert finding.status == "error"
    assert "absent-package is missing" in finding.found
    assert finding.fix == 'Run: pip install "jinja2<1" "absent-package>=2"'


def test_a_missing_openmp_library_has_its_own_fix(subject):
    broken = subject()
    broken.native_or_error = ProbeError("libgomp.so.1: cannot open shared object file")
    assert "libgomp1" in installation.native_load(broken).fix


@pytest.mark.parametrize(("commit", "status"), [("f5e6915c2", "ok"), ("0123abc", "warning"), ("", "warning")])
def test_pin(subject, commit, status):
    assert installation.pin(subject(commit=commit)).status == status


def test_the_pin_is_the_one_that_the_build_uses():
    requirements = Path(__file__).parents[2] / "cmake/llama-requirements.txt"
    if not requirements.exists():
        pytest.skip("The tests were copied out of the source tree.")
    assert installation.LLAMA_COMMIT in requirements.read_text("utf-8")


@pytest.mark.parametrize(
    ("file", "content", "files", "hashes"),
    [
        ("ours/a.py", b"edited", "ok", "ok"),
        ("ours/lib/libggml-cpu-x64.so", b"kernelz", "ok", "error"),
        ("ours/lib/libggml-cpu-x64.so", b"", "error", "error"),
        ("ours.libs/libgomp-1a2b.so.1.0.0", None, "error", "error"),
        ("ours/lib/libggml-cpu-old.so", b"left behind", "warning", "ok"),
    ],
)
def test_libraries_against_the_record(installed, tmp_path, file, content, files, hashes):
    ours = installed()
    if content is None:
        (tmp_path / file).unlink()
    else:
        (tmp_path / file).write_bytes(content)
    for check, status in ((installation.native_files, files), (installation.native_hashes, hashes)):
        finding = check(ours)
        assert finding.status == status
        assert (Path(file).name in finding.found) == (status != "ok")


def test_with_no_record_nothing_is_called_verified(installed):
    with pytest.raises(Skip, match="no record"):
        installation.native_hashes(installed({"ours/a.py": b""}))


@pytest.mark.parametrize(("library", "status"), [("llama.dll", "warning"), ("llama_local_inference.dll", "ok")])
def test_another_llama_cpp_clashes_only_by_name(installed, write_distribution, tmp_path, library, status):
    write_distribution(tmp_path, "peer", {"peer/lib/llama.dll": b""})
    write_distribution(tmp_path, "bystander", {"bystander/ollama.dll": b""})
    finding = installation.clash(installed({f"ours/lib/{library}": b""}))
    assert finding.status == status
    assert "peer" in finding.found
    assert "bystander" not in finding.found


def test_a_back_end_from_the_environment_is_a_warning(installed, monkeypatch):
    monkeypatch.setenv("GGML_BACKEND_PATH", "other.so")
    assert installation.clash(installed()).status == "warning"


@pytest.mark.skipif(sys.platform != "linux", reason="Uses LD_PRELOAD.")
def test_a_preloaded_ggml_is_an_error(spare_copy, monkeypatch, tmp_path):
    folder, run = spare_copy
    # LD_PRELOAD cannot hold a space.
    (tmp_path / "lib").symlink_to(folder)
    monkeypatch.setenv("LD_PRELOAD", str(tmp_path / "lib/libggml-base_local_inference.so"))
    assert run()["native.clash"]["status"] == "error"


@pytest.mark.parametrize("files", [{"RECORD": b"libllama.so,,"}, {"RECORD": b"\xff"}, {"METADATA": b"Name: \xff"}])
def test_another_packages_damaged_record_is_passed_over(subject, tmp_path, monkeypatch, files):
    (tmp_path / "other-1.dist-info").mkdir()
    for name, data in files.items():
        (tmp_path / "other-1.dist-info" / name).write_bytes(data)
    monkeypatch.syspath_prepend(tmp_path)
    assert installation.clash(subject()).status == "ok"
