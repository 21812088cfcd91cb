"""The images of saved conversations."""

import shutil
from pathlib import Path

import pytest

from local_inference import ENGLISH, ChatModel, FileStore, ImageError, Snapshot, SnapshotError
from local_inference.assistant.conversation import image_files
from local_inference.testing import ScriptedEngine

SAMPLES = Path(__file__).parent / "samples"


@pytest.fixture
def store(tmp_path):
    return FileStore(tmp_path / "le mie [chat] è")


@pytest.fixture
def saved(make, store, picture):
    """An assistant that has saved a red and a blue image."""
    assistant = make("Red.", "Blue.", store=store)
    assistant.send("One", images=picture("red"))
    assistant.send("Two", images=picture("blue"))
    return assistant


def files(store):
    return {path.stem: path for path in store.folder.rglob("*.png")}


def test_each_image_is_written_once(saved, store, picture):
    stamps = {path: path.stat().st_ino for path in files(store).values()}
    saved.model.add("Red again.")
    saved.send("Three", images=picture("red"))
    assert {path: path.stat().st_ino for path in files(store).values()} == stamps
    assert files(store)[picture("red").digest].read_bytes() == picture("red").data
    assert b"base64" not in (store.folder / f"{saved.state.conversation_id}.json").read_bytes()
    assert FileStore(store.folder).load(saved.state.conversation_id)[0] == saved.snapshot()


def test_json_by_itself_is_whole(saved, picture):
    data = saved.snapshot().to_json()
    assert Snapshot.parse(data) == saved.snapshot()
    assert data.count(picture("red").to_data_url().encode()) == 1
    assert isinstance(Snapshot.parse(data.replace(b"base64,", b"base64,AAAA")), SnapshotError)


def test_the_sample_with_images_opens():
    snapshot, _ = FileStore(SAMPLES).load("conversation-v1-images")
    assert [item.images[0].to_pillow().getpixel((0, 0)) for item in snapshot.items[:2]] == [(255, 0, 0), (0, 0, 255)]
    assert [len(message.images) for message in snapshot.history[0].messages] == [1, 0, 1, 0]


def test_the_sample_whose_history_holds_a_data_url_opens():
    snapshot, _ = FileStore(SAMPLES).load("conversation-v1-inline-image")
    assert [item.kind for item in snapshot.items] == ["user", "call", "reply"]
    assert snapshot.history[0].messages[0].images[0].to_pillow().getpixel((0, 0)) == (255, 0, 0)
    assert Snapshot.parse(snapshot.to_json()) == snapshot


def test_an_edit_and_a_deletion_take_the_files_along(saved, store, picture):
    saved.model.add("Fine.")
    saved.edit(saved.state.items[0], "Only this")
    assert list(files(store)) == [picture("red").digest]
    store.delete(saved.state.conversation_id)
    assert [path.name for path in store.folder.iterdir() if path.name != ".lock"] == []


def test_no_file_names_an_image_that_was_not_written(saved, store, picture, monkeypatch):
    def full(path):
        raise OSError(28, "No space left on device")

    before = saved.snapshot()
    saved.model.add("Green.", "Hello.")
    with monkeypatch.context() as patch:
        patch.setattr(image_files, "atomic_write", full)
        assert saved.send(images=picture("green")).error.code == "not_saved"
    assert store.load(before.id)[0] == before
    assert saved.send("Hi").ok
    assert picture("green").digest in files(store)


@pytest.mark.parametrize("harm", ["gone", "cut", "same size", "another"])
def test_a_lost_image_is_told_and_comes_back_with_its_file(saved, make, store, picture, harm):
    red = picture("red")
    path = files(store)[red.digest]
    damaged = {"cut": red.data[:50], "same size": bytes(len(red.data)), "another": picture("green").data}
    path.unlink()
    if harm != "gone":
        path.write_bytes(damaged[harm])
    assistant = make("Blue.", "Red.", store=store)
    assert [entry.error for entry in store.list()] == [None]
    for _ in range(2):
        assistant.resume(saved.state.conversation_id)
    assert [item.text for item in assistant.state.items[4:]] == [ENGLISH.images_missing.format(count=1)]
    assert assistant.state.items[0].images[0].is_missing
    assert assistant.send("What is left?").ok
    assert [image for _, image in assistant.engine.requests[-1].prompt.images] == [picture("blue")]
    assert ENGLISH.image_hidden in assistant.engine.prompts[-1]
    assert Snapshot.parse(assistant.snapshot().to_json()) == assistant.snapshot()
    with pytest.raises(ImageError, match="missing or damaged"):
        ChatModel(ScriptedEngine(sees=True)).chat(assistant.snapshot().history[0].messages[:1])

    assistant.send("Here it is", images=red)
    assert store.load(saved.state.conversation_id)[0].items[0].images == (red,)


def test_a_copied_file_gets_its_own_images(saved, make, store):
    original = saved.state.conversation_id
    shutil.copy(store.folder / f"{original}.json", store.folder / "copy.json")
    assistant = make("Hello.", store=store)
    assistant.resume("copy")
    assistant.send("Hi")
    store.delete(original)
    assert store.load("copy")[0].images == saved.snapshot().images


def test_a_conversation_that_moves_takes_its_images(saved, store):
    original = saved.state.conversation_id
    (store.folder / f"{original}.json").write_text("damaged")
    saved.model.add("Hello.")
    saved.send("Hi")
    store.delete(original)
    assert store.load(saved.state.conversation_id)[0].images == saved.snapshot().images
