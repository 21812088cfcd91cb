import hashlib
import json
import re
from functools import reduce
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from local_inference import Catalog, InvalidArgumentError, Manifest, ManifestError, ModelEntry, ModelManager
from local_inference.delivery.manifest import Requirements
from local_inference.testing import FakeProbe, sample_downloader, sample_manifest

SAMPLE = Path(__file__).with_name("samples") / "manifest.json"
TEXT = SAMPLE.read_text("utf-8")
PUBLISHED = "https://models.example/manifest.json"
MISSING = object()


def changed(path, value):
    document = json.loads(TEXT)
    *parents, last = [int(part) if part.isdigit() else part for part in re.findall(r"\w+", path)]
    parent = reduce(lambda node, key: node[key], parents, document)
    if value is MISSING:
        del parent[last]
    else:
        parent[last] = value
    return json.dumps(document)


def test_the_committed_sample_loads_with_its_defaults():
    manifest = Manifest.load(SAMPLE)
    first, second = manifest.models
    assert (first.status, first.recommended, second.status, second.recommended) == ("active", False, "deprecated", True)
    assert (second.file.name, second.file.sha256) == ("Modèle B.gguf", "ab" * 32)
    assert Manifest.parse(manifest.to_json()) == manifest


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_windows_saves_it(tmp_path, encoding):
    path = tmp_path / "modèles à moi.json"
    path.write_text(f"\n{TEXT}\n", encoding, newline="\r\n")
    assert Manifest.load(path) == Manifest.load(SAMPLE)


BAD = {
    "schemaVersion": [2, "1", True, MISSING],
    "manifestVersion": ["", " ", 1, MISSING],
    "models": [[], {}, MISSING],
    "models[1].id": ["..", ".", "a/b", "a\\b", "", "é", "a\n", "a" * 129, "model-a", "MODEL-A", MISSING],
    "models[0].version": [1.5, "1", True],
    "models[0].displayName": [None, "\ud800", MISSING],
    "models[0].format": ["onnx", MISSING],
    "models[0].status": ["gone"],
    "models[0].recommended": ["yes", 1],
    "models[0].file.url": [
        "http://a.example/m.gguf",
        "https:///m.gguf",
        "https://a.example/m.bin",
        "https://a.example/?m.gguf",
        "https://a.example/..%2Fm.gguf",
        "https://a.example/a%5C..%5Cm.gguf",
        "https://a.example/m%00.gguf",
        "https://[/m.gguf",
    ],
    "models[0].file.sizeBytes": [0, -1, "5", 2**63],
    "models[0].file.sha256": ["ab", "g" * 64, "a" * 64 + "\n"],
    "models[0].requirements.minFreeDiskMB": [-1, MISSING],
}


@pytest.mark.parametrize(("path", "value"), [(path, value) for path, values in BAD.items() for value in values])
def test_one_bad_field_rejects_the_whole_with_its_path(path, value):
    with pytest.raises(ManifestError, match=re.escape(path)) as caught:
        Manifest.parse(changed(path, value))
    assert caught.value.path == path


@pytest.mark.parametrize(
    "text", ["", "<html>", "[]", "[" * 100_000, "1" * 5000, " " * 9 * 2**20, b"\xff\xfe\xfd"], ids=len
)
def test_what_is_no_manifest(text):
    with pytest.raises(ManifestError):
        Manifest.parse(text)


JSON = st.recursive(st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=3)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.sampled_from(list(BAD)), JSON | st.text().map("https://a.example/{}.gguf".format))
def test_any_value_is_refused_at_its_path_or_stays_inside_the_folder(path, value):
    try:
        manifest = Manifest.parse(changed(path, value))
    except ManifestError as error:
        assert error.path.startswith(path)
    else:
        for model in manifest.models:
            assert Path("/models", model.id, model.file.name).resolve().parents[1] == Path("/models").resolve()


def test_an_entry_for_a_local_file(tmp_path):
    path = tmp_path / "My Model.gguf"
    path.write_bytes(b"GGUF1234")
    entry = ModelEntry.for_file(path, "https://a.example/m.gguf", params="1B", quant="Q4_0")
    assert (entry.id, entry.file.size_bytes) == ("my-model", 8)
    assert entry.file.sha256 == hashlib.sha256(b"GGUF1234").hexdigest()
    assert Requirements.for_size(1000 * 2**20).min_free_disk_mb == 1600


def test_the_built_in_catalog():
    entries = Catalog().entries()
    assert [entry.id for entry in entries if entry.recommended] == ["qwen3.5-2b"]
    assert all(entry.license and bool(entry.revision) == bool(entry.files) for entry in entries)


@pytest.fixture
def downloader():
    downloader = sample_downloader()
    downloader.files[PUBLISHED] = sample_manifest().to_json().encode()
    yield downloader
    downloader.release()


def ids(catalog, **options):
    return [entry.id for entry in catalog.entries(**options)]


def test_only_an_install_waits_for_the_published_manifest(downloader, root):
    downloader.hold()
    catalog = Catalog(SAMPLE, url=PUBLISHED, downloader=downloader)
    manager = ModelManager(root, catalog, downloader=downloader, probe=FakeProbe())
    assert [entry.id for entry in manager.offers()] == ["model-a"]
    manager.start("small")
    downloader.release()
    manager.wait("small")
    manager.install("medium")
    assert [url for url, _ in downloader.requests].count(PUBLISHED) == 1
    downloader.hold()
    relaunched = ModelManager(root, Catalog(SAMPLE, url=PUBLISHED, downloader=downloader, clock=NeverClock()))
    assert relaunched.install("small").exists()


class NeverClock:
    """With this clock the 5 seconds never end, so a call that waits for them hangs."""

    def monotonic(self):
        return 0.0


def test_a_late_manifest_is_ignored_and_can_be_asked_for_again(downloader, clock):
    downloader.hold(100)
    catalog = Catalog(SAMPLE, url=PUBLISHED, downloader=downloader, clock=clock)
    catalog.start()
    clock.sleep(5.1)
    assert ids(catalog, wait=True) == ["model-a", "Model_B.2"]
    assert "5 seconds" in str(catalog.error)
    downloader.release()
    assert ids(catalog, wait=True) == ["model-a", "Model_B.2"]
    catalog.start()
    assert "small" in ids(catalog, wait=True)
    assert catalog.error is None


def test_an_invalid_published_manifest_leaves_the_bundled_one(server):
    server.files["/manifest.json"] = changed("models[1].file.sha256", "x").encode()
    catalog = Catalog(sample_manifest().models[0], url=f"{server.url}/manifest.json")
    assert ids(catalog, wait=True) == ["small"]
    assert catalog.error is not None


def test_an_apps_own_downloader_may_raise_anything_and_be_asked_again(downloader):
    downloader.fail(error=TimeoutError("No answer"))
    catalog = Catalog(SAMPLE, url=PUBLISHED, downloader=downloader)
    assert "small" not in ids(catalog, wait=True)
    catalog.start()
    assert "small" in ids(catalog, wait=True)


def test_a_failed_start_can_be_retried(tmp_path):
    catalog = Catalog(tmp_path / "manifest.json")
    with pytest.raises(ManifestError, match="cannot be read"):
        catalog.start()
    (tmp_path / "manifest.json").write_text(TEXT, "utf-8")
    assert len(catalog.entries()) == 2


def test_a_published_manifest_must_be_https():
    with pytest.raises(InvalidArgumentError):
        Catalog(SAMPLE, url="http://models.example/manifest.json")
