import json
import os
import socket
import sys
from pathlib import Path

import pytest

from local_inference.cli.main import main
from local_inference.doctor import checks, probe
from local_inference.doctor.report import Finding

SAMPLE = json.loads(Path(__file__).with_name("report-format-1.json").read_text("utf-8"))
ADDED_IDS = ("litert", "model.runtime")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="Damages ELF libraries.")


def only(monkeypatch, *findings):
    table = {f"check{n}": ("Title", lambda _, finding=finding: finding) for n, finding in enumerate(findings)}
    monkeypatch.setattr(checks, "CHECKS", table)


def test_the_json_keeps_its_shape_and_ids_and_nothing_is_written(capsys, monkeypatch, tmp_path):
    for variable in ("HOME", "XDG_CACHE_HOME", "LOCAL_INFERENCE_HOME", "LOCAL_INFERENCE_CACHE"):
        monkeypatch.setenv(variable, str(tmp_path / variable))
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("The doctor used the network."))
    assert main(["doctor", "--json", "--verify-natives", "--model", "SmolLM2-135M"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert list(report) == list(SAMPLE)
    assert (report["tool"], report["format"]) == (SAMPLE["tool"], 1)
    older = [x for x in report["results"] if x["id"] not in ADDED_IDS]
    assert [(x["id"], list(x)) for x in older] == [(x["id"], list(x)) for x in SAMPLE["results"]]
    assert len(report["results"]) == len(older) + len(ADDED_IDS)
    assert sum(report["summary"].values()) == len(report["results"])
    for result in report["results"]:
        assert result["found"]
        assert bool(result["fix"]) == (result["status"] in ("warning", "error"))
        if result["id"].startswith("native."):
            assert result["status"] == "ok", result
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("status", "plain", "strict"), [("ok", 0, 0), ("skipped", 0, 0), ("warning", 0, 1), ("error", 1, 1)]
)
def test_exit_codes(monkeypatch, status, plain, strict):
    only(monkeypatch, Finding("ok", "Fine"), Finding(status, "Found"))
    assert (main(["doctor"]), main(["doctor", "--strict"])) == (plain, strict)


@pytest.mark.parametrize("arguments", [["--fix"], ["--model"], ["stray"]])
def test_wrong_usage_exits_with_2(arguments):
    assert main(["doctor", *arguments]) == 2


def test_found_text_cannot_drive_the_terminal_or_forge_a_row(monkeypatch, capsys):
    only(monkeypatch, Finding("error", "\x1b[2Ja\nok \udce9", "Do [red]this"))
    main(["doctor"])
    assert capsys.readouterr().out.splitlines()[:2] == [
        r"error    Title  \x1b[2Ja ok \udce9",
        f"{'Fix':>14}: Do [red]this",
    ]


def test_a_check_that_fails_is_a_result(monkeypatch):
    monkeypatch.setattr(
        checks, "CHECKS", {"bad": ("Bad", lambda _: 1 / 0), "good": ("Good", lambda _: Finding("ok", "Fine"))}
    )
    bad, good = checks.examine().results
    assert (bad.status, good.status) == ("error", "ok")
    assert "ZeroDivisionError" in bad.found


def test_a_load_that_hangs_is_given_up(monkeypatch):
    monkeypatch.setattr(probe, "TIMEOUT_SECONDS", 0.001)
    with pytest.raises(probe.ProbeError, match="did not finish"):
        probe.ask(probe.native_facts)


@on_linux
@pytest.mark.parametrize(
    ("damage", "said"),
    [(os.remove, "libllama_local_inference.so"), (lambda path: os.truncate(path, 2**20), "ended the process")],
)
def test_it_reports_a_library_that_is_gone_or_crashes_the_loader(spare_copy, damage, said):
    folder, run = spare_copy
    damage(folder / "libllama_local_inference.so")
    results = run()
    assert said in results["native.load"]["found"]
    assert [results[key]["status"] for key in ("native.load", "native.files", "cpu")] == ["error", "error", "skipped"]
    assert "available" in results["memory"]["found"]


@on_linux
def test_it_reports_a_gpu_back_end_that_does_not_load(spare_copy):
    folder, run = spare_copy
    for library in folder.glob("libggml-vulkan.so"):
        library.unlink()
    (folder / "libggml-vulkan.so").write_bytes(b"not a library")
    results = run()
    assert results["native.load"]["status"] == "ok"
    assert "the vulkan back end did not load" in results["gpu"]["found"]
    assert "libggml-vulkan.so" in results["native.files"]["found"]
