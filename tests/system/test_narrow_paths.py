import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from local_inference import ModelLoadError
from local_inference.system import narrow_paths
from local_inference.system.narrow_paths import narrow_path


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(narrow_paths, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(narrow_paths, "_short_name", lambda path: {"José": "JOS~1"}.get(path.name, path.name))


def test_only_the_parts_that_need_it_are_shortened(windows):
    assert Path(narrow_path("Users/José/My models/a.litertlm")) == Path("Users/JOS~1/My models/a.litertlm")


def test_a_disk_without_short_names_is_explained(windows):
    with pytest.raises(ModelLoadError, match=r"modèles.*ASCII.*LOCAL_INFERENCE_HOME"):
        narrow_path("modèles/a.gguf")


def test_it_leads_to_the_same_file_on_this_system(tmp_path):
    folder = tmp_path / "José 模型"
    folder.mkdir()
    path = narrow_path(folder / "new.gguf")
    Path(path).write_bytes(b"GGUF")
    assert (folder / "new.gguf").read_bytes() == b"GGUF"
    assert path.isascii() == (sys.platform == "win32")
