"""How a manifest's or a repository's projector arrives."""

import hashlib
import json
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from gguf import GGUFWriter

from local_inference import (
    Catalog,
    DownloadError,
    DownloadNotAllowedError,
    InstallStoppedError,
    Manifest,
    ManifestError,
    ModelFitError,
    ModelManager,
    ModelNotFoundError,
    VerificationError,
    resolve_model,
)
from local_inference.cli.main import main
from local_inference.delivery.projector import SEEING_MODELS, find_projector
from local_inference.delivery.projector.choice import choose_projector
from local_inference.testing import FakeProbe, sample_downloader, sample_manifest

REVISION = "a" * 40
MODEL_URL = "https://models.example/medium.gguf"
PROJECTOR_URL = "https://models.example/mmproj-medium.gguf"
PROJECTOR = sample_downloader().files[PROJECTOR_URL]
REPO = {f"{name}.gguf": b"GGUF" + name.encode() * 200 for name in ("m-Q4_0", "m-Q8_0", "mmproj-F16", "mmproj-F32")}


def manifest_with(**medium):
    fields = json.loads(sample_manifest().to_json())
    fields["models"][1] |= medium
    return Manifest.parse(fields)


def write_gguf(path, architecture, name, **values):
    writer = GGUFWriter(path, architecture)
    writer.add_name(name)
    for key, value in values.items():
        getattr(writer, f"add_{key}")(value)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.write_padding(writer.fout[0], writer.fout[0].tell())
    writer.close()
    return path


def write_model(path, name="Seer", width=64, template="{{ image }}"):
    return write_gguf(path, "llama", name, embedding_length=width, chat_template=template)


def write_projector(path, name="Seer", width=64):
    return write_gguf(path, "clip", name, vision_projection_dim=width)


def as_installed_by_0_2_0(path):
    (path.parent / "projector.json").unlink()
    assert {file.name for file in path.parent.iterdir()} == {path.name, "installed.json"}


def files_asked_of(hub):
    return [request.path.rpartition("/")[2] for request in hub.seen if "/resolve/" in request.path]


@pytest.fixture
def downloader():
    return sample_downloader()


@pytest.fixture
def manager(manager_for, downloader):
    return manager_for(sample_manifest(), downloader=downloader)


def test_a_projector_is_fetched_once_and_only_when_asked_for(manager, downloader):
    path = manager.install("medium")
    projector = find_projector(path)
    assert (projector.path, projector.size) == (None, len(PROJECTOR))
    assert downloader.requests == [(MODEL_URL, 0)]
    assert manager.projector_status("medium").state == "absent"
    seen = []
    file = projector.fetch(progress=seen.append)
    assert file.read_bytes() == PROJECTOR
    assert seen[-1] == ("the projector of medium", "download", len(PROJECTOR), len(PROJECTOR))
    assert projector.fetch() == find_projector(path).path == find_projector("medium").path == file
    assert manager.projector_status("medium").path == file
    assert downloader.requests == [(MODEL_URL, 0), (PROJECTOR_URL, 0)]
    assert manager.path("medium") == path


def test_a_model_without_one_says_so(manager):
    assert manager.projector_status("small") is None
    assert find_projector(manager.install("small")) is None
    with pytest.raises(ModelNotFoundError, match="small cannot see images"):
        manager.install_projector("small")


def test_a_model_installed_before_its_manifest_named_a_projector_gains_it(manager_for, manager, downloader):
    path = manager_for(manifest_with(projector=None), downloader=downloader).install("medium")
    record = (path.parent / "installed.json").read_bytes()
    assert find_projector(path) is None
    assert find_projector(manager.path("medium")).fetch().read_bytes() == PROJECTOR
    assert downloader.requests == [(MODEL_URL, 0), (PROJECTOR_URL, 0)]
    assert (path.parent / "installed.json").read_bytes() == record


def test_the_projector_of_other_weights_is_not_taken(manager_for, downloader):
    manager_for(manifest_with(projector=None), downloader=downloader).install("medium")
    changed = manifest_with(file={"url": MODEL_URL, "sizeBytes": 9, "sha256": "1" * 64})
    assert find_projector(manager_for(changed, downloader=downloader).path("medium")) is None


def test_the_apps_rule_governs_a_fetch_by_the_engine(manager_for, downloader, root, tmp_path):
    allowed = {"medium"}
    path = manager_for(sample_manifest(), downloader=downloader, allow_download=allowed.__contains__).install("medium")
    allowed.clear()
    (tmp_path / "link").symlink_to(root)
    for name in (path, "medium", tmp_path / "link" / path.relative_to(root)):
        with pytest.raises(DownloadNotAllowedError):
            find_projector(name).fetch()
    assert downloader.requests == [(MODEL_URL, 0)]


def test_a_signature_is_sent_but_never_stored(manager_for, downloader, root):
    signed = json.loads(sample_manifest().models[1].projector.to_json()) | {"url": f"{PROJECTOR_URL}?key=s3cret"}
    downloader.files[signed["url"]] = downloader.files.pop(PROJECTOR_URL)
    path = manager_for(manifest_with(projector=signed), downloader=downloader).install("medium")
    assert find_projector(path).fetch().read_bytes() == PROJECTOR
    assert not any(b"s3cret" in file.read_bytes() for file in root.rglob("*.json"))


def test_wrong_bytes_are_refused_and_the_model_stays(manager, downloader):
    downloader.files[PROJECTOR_URL] = PROJECTOR[:-1] + b"?"
    with pytest.raises(VerificationError, match="checksum"):
        manager.install_projector("medium")
    assert find_projector(manager.path("medium")).path is None


def test_a_stopped_download_resumes_or_is_discarded(manager, downloader):
    def stop_with(stop):
        with pytest.raises(InstallStoppedError):
            manager.install_projector("medium", progress=lambda progress: progress.done >= 2048 and stop("medium"))
        return manager.projector_status("medium")

    manager.install("medium")
    assert stop_with(manager.cancel).state == "absent"
    assert stop_with(manager.pause)[1:5] == ("paused", None, 2048, len(PROJECTOR))
    manager.cancel("medium")
    assert manager.projector_status("medium").state == "absent"
    stop_with(manager.pause)
    assert manager.install_projector("medium").read_bytes() == PROJECTOR
    assert downloader.requests[-1] == (PROJECTOR_URL, 2048)


def test_callers_share_one_download(manager, downloader):
    projector = find_projector(manager.install("medium"))
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: projector.fetch(), range(4)))) == 1
    assert downloader.requests.count((PROJECTOR_URL, 0)) == 1


def test_a_full_disk_is_found_before_the_download(manager_for, downloader):
    probe = FakeProbe()
    path = manager_for(sample_manifest(), downloader=downloader, probe=probe).install("medium")
    probe.disk_mb = 0
    with pytest.raises(ModelFitError, match="the projector of medium"):
        find_projector(path).fetch()
    assert downloader.requests == [(MODEL_URL, 0)]


def test_verify_and_remove_cover_the_projector(manager, downloader, capsys):
    file = manager.install_projector("medium")
    file.write_bytes(PROJECTOR[:-1] + b"?")
    assert main(["verify"]) == 1
    printed = capsys.readouterr().out
    assert "mmproj-medium.gguf fails its checksum" in printed
    assert "Pull it again" not in printed
    assert find_projector(manager.path("medium")).fetch().read_bytes() == PROJECTOR
    assert downloader.requests.count((MODEL_URL, 0)) == 1
    manager.verify("medium")
    assert manager.remove("medium")
    assert not file.exists()


@pytest.mark.parametrize("own", ["a note", 7, ["x"], {"room": "B2"}])
def test_a_manifest_may_still_use_the_name_for_a_field_of_its_own(own):
    assert manifest_with(projector=own).models[1].projector is None


@pytest.mark.parametrize(
    ("field", "value"), [("sha256", "12"), ("url", "http://a.example/p.gguf"), ("sizeBytes", None)]
)
def test_a_bad_projector_rejects_the_manifest(field, value):
    with pytest.raises(ManifestError) as caught:
        manifest_with(projector={"url": PROJECTOR_URL, "sizeBytes": 9, "sha256": "1" * 64, field: value})
    assert caught.value.path == f"models[1].projector.{field}"


def test_the_manifest_command_lists_a_projector(tmp_path, capsys):
    model = str(write_model(tmp_path / "m.gguf"))
    projector = write_projector(tmp_path / "mmproj.gguf")
    command = ["manifest", model, "--url", MODEL_URL, "--projector-url", PROJECTOR_URL]
    assert main([*command, "--projector", str(projector)]) == 0
    data = projector.read_bytes()
    expected = {"url": PROJECTOR_URL, "sizeBytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}
    assert json.loads(capsys.readouterr().out)["projector"] == expected
    for arguments, problem in (([], "needs both"), (["--projector", model], "is not a projector")):
        assert main([*command, *arguments]) != 0
        assert problem in capsys.readouterr().err


@pytest.mark.parametrize(
    ("model", "others", "expected"),
    [
        ("Qwen3.5-2B-Q4_0", "mmproj-BF16 mmproj-F32 mmproj-F16", "mmproj-F16"),
        ("s-256M-Q8_0", "mmproj-s-256M-f16 mmproj-s-256M-Q8_0", "mmproj-s-256M-Q8_0"),
        ("g.Q4_K_M", "g.mmproj-f16 g.mmproj-Q8_0", "g.mmproj-Q8_0"),
        ("ggml-model-q4_k", "mmproj-model-f16", "mmproj-model-f16"),
        ("Q8_0/m-Q8_0-00001-of-00002", "mmproj-F16 old/mmproj-Q8_0", "mmproj-F16"),
        ("big/m-Q4_0", "big/mmproj-F32 small/mmproj-F16 mmproj-F16", "big/mmproj-F32"),
        ("m-Q4_0", "vision/mmproj-F16", "vision/mmproj-F16"),
        ("tuned-Q4_0", "mmproj-base-F16", "mmproj-base-F16"),
        ("g-4b-Q4_0", "g-12b-Q4_0 mmproj-g-12b-F16 mmproj-g-4b-F16", "mmproj-g-4b-F16"),
        ("g-1b-Q4_0", "g-4b-Q4_0 mmproj-g-4b-F16", None),
        ("text/m-Q4_0", "seeing/m-Q4_0 seeing/mmproj-F16", None),
        ("m-Q4_0", "mmproj-audio-F16 mmproj-vision-F16", None),
        ("mmproj-F16", "m-Q4_0 mmproj-F32", None),
        ("m-Q4_0", "m-Q8_0", None),
    ],
)
def test_the_choice_among_files_in_any_order(model, others, expected):
    paths = [f"{name}.gguf" for name in (model, *others.split())] + ["mmproj.md"]
    chance = random.Random(0)
    for _ in range(5):
        chance.shuffle(paths)
        assert choose_projector(f"{model}.gguf", paths) == (expected and f"{expected}.gguf")


def test_a_repositorys_projector_comes_from_the_models_commit(hub):
    hub.add_repo("owner/repo", REPO)
    assert find_projector("hf:owner/repo") is None
    resolve_model("hf:owner/repo")
    hub.seen.clear()
    projector = find_projector("hf:owner/repo")
    assert hub.seen == []
    assert projector.fetch().read_bytes() == REPO["mmproj-F16.gguf"]
    assert [request.path for request in hub.seen] == [f"/owner/repo/resolve/{REVISION}/mmproj-F16.gguf"]


@pytest.mark.parametrize("name", ["mmproj-Q4_0", "m.mmproj-Q4_0", "m_MMPROJ_Q4_0", "mmproj/m-Q4_0", "mmprojF16"])
def test_a_projector_is_never_taken_for_the_model(hub, name):
    hub.add_repo("owner/repo", {"m-Q5_0.gguf": b"GGUF model", f"{name}.gguf": b"GGUF projector"})
    assert resolve_model("hf:owner/repo").name == "m-Q5_0.gguf"
    assert find_projector("hf:owner/repo").fetch().read_bytes() == b"GGUF projector"


def test_the_default_model_installed_by_0_2_0_gains_its_projector(hub):
    hub.add_repo("unsloth/Qwen3.5-2B-GGUF", REPO)
    assert find_projector("qwen3.5-2b")
    as_installed_by_0_2_0(resolve_model("qwen3.5-2b"))
    del hub.files["/api/models/unsloth/Qwen3.5-2B-GGUF/revision/main"]
    assert find_projector("qwen3.5-2b").fetch().read_bytes() == REPO["mmproj-F16.gguf"]
    assert files_asked_of(hub) == ["m-Q4_0.gguf", "mmproj-F16.gguf"]


def test_an_earlier_install_is_expected_to_see_by_its_template_until_the_hub_is_asked(hub, tmp_path):
    for repo, template in (("seeing", "{{ image }}"), ("text", "{{ text }}")):
        hub.add_repo(f"owner/{repo}", {"m.gguf": write_model(tmp_path / "m.gguf", template=template).read_bytes()})
        as_installed_by_0_2_0(resolve_model(f"hf:owner/{repo}"))
    assert find_projector("hf:owner/text") is None
    with pytest.raises(ModelNotFoundError, match="hf:owner/seeing cannot see images"):
        find_projector("hf:owner/seeing").fetch()
    assert find_projector("hf:owner/seeing") is None


@pytest.mark.parametrize("changed", [[], ["m-Q4_0.gguf"], ["mmproj-F16.gguf"], ["m-Q4_0.gguf", "mmproj-F16.gguf"]])
def test_after_a_squashed_history_main_serves_only_if_one_of_the_two_is_the_same(hub, changed):
    hub.add_repo("owner/repo", REPO)
    resolve_model("hf:owner/repo")
    newer = REPO | {name: REPO[name] + b"2" for name in changed}
    hub.files.clear()
    hub.add_repo("owner/repo", newer, revision="b" * 40)
    if len(changed) == 2:
        with pytest.raises(ModelNotFoundError, match="Remove the model and install it again"):
            find_projector("hf:owner/repo").fetch()
    else:
        assert find_projector("hf:owner/repo").fetch().read_bytes() == newer["mmproj-F16.gguf"]


def test_pull_readies_it_for_use_offline(hub, set_hub_variable, capsys):
    def listed():
        capsys.readouterr()
        main(["models", "--json"])
        return next(row for row in json.loads(capsys.readouterr().out) if row["id"].startswith("hf-"))["projector"]

    hub.add_repo("owner/repo", REPO)
    assert main(["pull", "hf:owner/repo"]) == 0
    assert listed() == {"state": "absent", "bytes": len(REPO["mmproj-F16.gguf"]), "done": 0, "path": None}
    set_hub_variable("HF_HUB_OFFLINE", "1")
    with pytest.raises(DownloadError, match=r"HF_HUB_OFFLINE.*mmproj-F16"):
        find_projector("hf:owner/repo").fetch()
    set_hub_variable("HF_HUB_OFFLINE", None)
    assert main(["pull", "hf:owner/repo", "--projector"]) == 0
    set_hub_variable("HF_HUB_OFFLINE", "1")
    assert str(find_projector("hf:owner/repo").fetch()) == listed()["path"]


def test_the_hubs_cache_serves_offline_but_does_not_prove_that_there_is_none(hub, tmp_path, set_hub_variable):
    def cache(name):
        blob = tmp_path / "hub/models--owner--repo/blobs" / hashlib.sha256(files[name]).hexdigest()
        link = blob.parent.parent / "snapshots" / REVISION / name
        main_branch = blob.parent.parent / "refs/main"
        for path in (blob, link, main_branch):
            path.parent.mkdir(parents=True, exist_ok=True)
        blob.write_bytes(files[name])
        link.symlink_to(blob)
        main_branch.write_text(REVISION)

    files = REPO | {"m-Q4_0.gguf": write_model(tmp_path / "m.gguf").read_bytes()}
    cache("m-Q4_0.gguf")
    set_hub_variable("HF_HUB_OFFLINE", "1")
    projector = find_projector(resolve_model("hf:owner/repo"))
    with pytest.raises(DownloadError, match="no copy of the projector"):
        projector.fetch()
    cache("mmproj-F16.gguf")
    assert projector.fetch().read_bytes() == files["mmproj-F16.gguf"]
    assert hub.seen == []


@pytest.mark.parametrize("changed", [False, True])
def test_a_mended_model_keeps_its_projector_only_if_the_repository_does(hub, changed):
    hub.add_repo("owner/repo", REPO)
    ModelManager().install_projector("hf:owner/repo")
    resolve_model("hf:owner/repo").unlink()
    newer = REPO | {"mmproj-F16.gguf": b"GGUF newer"} if changed else REPO
    hub.add_repo("owner/repo", newer, revision="b" * 40)
    hub.seen.clear()
    assert find_projector(resolve_model("hf:owner/repo")).fetch().read_bytes() == newer["mmproj-F16.gguf"]
    assert ("mmproj-F16.gguf" in files_asked_of(hub)) == changed


@pytest.mark.parametrize("damage", [b"", b"[]", b'{"format": 1, "url": "https://a/p.gguf", "size": 1, "digest": ".."}'])
def test_a_damaged_promise_is_made_again(manager, damage):
    path = manager.install("medium")
    (path.parent / "projector.json").write_bytes(damage)
    assert find_projector(path) is None
    assert find_projector(manager.path("medium")).fetch().read_bytes() == PROJECTOR


def test_a_promise_of_format_1_opens_without_the_heavy_modules(root):
    folder = root / "models/small"
    folder.mkdir(parents=True)
    for name in ("installed.json", "projector.json"):
        shutil.copy(Path(__file__).parent / "samples" / name, folder)
    (folder / "small.gguf").write_bytes(bytes(16384))
    code = (
        "import sys; from local_inference.delivery.projector import find_projector;"
        "print(find_projector('small').size, bool(find_projector('qwen3.5-2b')), find_projector('smollm2-135m'),"
        " sorted({'pydantic', 'requests', 'huggingface_hub', 'numpy'} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "8192 True None []"


def test_every_seeing_model_is_in_the_catalog():
    assert all(Catalog().get(model_id) for model_id in SEEING_MODELS)


@pytest.mark.parametrize(
    ("model", "projectors", "rival", "expected"),
    [
        ({}, {"mmproj": {}}, None, "mmproj"),
        ({"template": "text"}, {"mmproj": {}}, "Other", "mmproj"),
        ({}, {"mmproj-F32": {}, "mmproj-F16": {}}, None, "mmproj-F16"),
        ({}, {"mmproj-a": {"width": 32}, "mmproj-b": {}}, None, "mmproj-b"),
        ({}, {"mmproj-F16": {"name": "Other"}, "mmproj-F32": {}}, "Other", "mmproj-F32"),
        ({}, {"mmproj": {"name": "Base"}}, None, "mmproj"),
        ({}, {"mmproj": {"name": "Base"}}, "Seer", "mmproj"),
        ({}, {"mmproj": {"name": "Base"}}, "Other", None),
        ({"template": "text"}, {"mmproj": {"name": "Base"}}, None, None),
        ({}, {"mmproj": {"width": 32}}, None, None),
        ({}, {"mmproj-a": {}, "mmproj-b": {}}, None, None),
        ({}, {"mmproj-F16": {"name": "One"}, "mmproj-F32": {"name": "Two"}}, None, None),
        ({}, {}, None, None),
    ],
)
def test_a_file_takes_the_projector_beside_it_only_if_nothing_is_in_doubt(tmp_path, model, projectors, rival, expected):
    path = write_model(tmp_path / "m.gguf", **model)
    (tmp_path / "mmproj-damaged.gguf").write_bytes(b"GGUF")
    for name, fields in projectors.items():
        write_projector(tmp_path / f"{name}.gguf", **fields)
    if rival:
        write_model(tmp_path / "rival.gguf", rival)
    found = find_projector(path)
    assert (found and found.fetch().stem) == expected
