"""A .litertlm file comes from the hub or a manifest as any model does, and then runs on its own runtime."""

import json

import pytest
import tiny_litertlm

from local_inference import (
    Catalog,
    ChatModel,
    InvalidArgumentError,
    ModelEntry,
    ModelManager,
    ModelNotFoundError,
    VerificationError,
    resolve_model,
)
from local_inference.cli.main import main
from local_inference.testing import FakeDownloader


@pytest.fixture
def tiny(tmp_path, root):
    return tiny_litertlm.write(tmp_path / "tiny.litertlm", ["\n", "Hello.", tiny_litertlm.END])


def test_a_file_on_the_hub_is_named_in_full(hub, tiny):
    files = {"cpu/m.LiteRTLM": tiny.read_bytes(), "bad.litertlm": b"GGUF" * 9, "mmproj-F16.gguf": b"GGUF" * 9}
    hub.add_repo("owner/repo", files)
    with ChatModel("hf:owner/repo/cpu/m.LiteRTLM", threads=1) as model:
        assert model.chat("Hi").text == "Hello."
    assert ModelManager().projector_status("hf:owner/repo/cpu/m.LiteRTLM") is None
    for name in ("hf:owner/repo", "hf:owner/repo/absent.litertlm"):
        with pytest.raises(ModelNotFoundError, match=r"has .*bad\.litertlm, cpu/m\.LiteRTLM"):
            resolve_model(name)
    with pytest.raises(VerificationError, match="not a LiteRT-LM file"):
        resolve_model("hf:owner/repo/bad.litertlm")
    with pytest.raises(InvalidArgumentError, match="no quantizations"):
        resolve_model("hf:owner/repo/bad.litertlm:Q4_0")


def test_a_manifests_model_is_loaded_by_its_id(tiny, capsys):
    url = "https://models.example/tiny.litertlm"
    assert main(["manifest", str(tiny), "--url", url]) == 0
    entry = ModelEntry.model_validate(json.loads(capsys.readouterr().out))
    assert entry.format == "litertlm"
    ModelManager(catalog=Catalog(entry), downloader=FakeDownloader({url: tiny.read_bytes()})).install("tiny")
    with ChatModel("tiny", threads=1) as model:
        assert model.chat("Hi").text == "Hello."


def test_an_absent_file_is_not_taken_for_an_id():
    with pytest.raises(ModelNotFoundError, match=r"There is no file absent\.LITERTLM"):
        resolve_model("absent.LITERTLM")
