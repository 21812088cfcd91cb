"""Windows will not replace or delete a file in use, and reserves some names. Elsewhere these tests play that."""

import errno
import os
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from local_inference import Catalog, FileStore, ModelManager, SnapshotError, StorageError
from local_inference.delivery.store import InstalledFile, InstalledModel
from local_inference.system import files
from local_inference.testing import sample_downloader, sample_manifest, scripted_assistant

PARTS = ["big-00001-of-00002.gguf", "big-00002-of-00002.gguf"]


@pytest.fixture
def denying(monkeypatch):
    """A block in which the named functions of `os` refuse a file, as Windows does."""
    denied = {}

    def guard(name):
        function = getattr(os, name)

        def guarded(*paths, **options):
            for path in paths:
                if name in denied.get(Path(path).name, ()):
                    raise PermissionError(errno.EACCES, "Access is denied", str(path))
            return function(*paths, **options)

        monkeypatch.setattr(os, name, guarded)
        # Python 3.10's pathlib holds on to the functions.
        if hasattr(Path, "_accessor"):
            monkeypatch.setattr(Path._accessor, name, guarded)

    for name in ("replace", "rename", "unlink"):
        guard(name)

    @contextmanager
    def denying(path, *names):
        denied[path.name] = names
        yield
        del denied[path.name]

    return denying


@pytest.fixture
def opened(denying):
    return lambda path: path.open("rb") if sys.platform == "win32" else denying(path, "replace", "rename", "unlink")


@contextmanager
def for_a_moment(use):
    use.__enter__()
    timer = threading.Timer(0.3, use.__exit__, [None, None, None])
    timer.start()
    yield
    timer.join()


@pytest.fixture
def store(tmp_path):
    return FileStore(tmp_path)


@pytest.fixture
def assistant(store):
    with scripted_assistant(["One.", "Two."], store=store) as assistant:
        assistant.send("First")
        yield assistant


def test_a_save_lands_while_another_process_reads(assistant, store, opened):
    [path] = store.folder.glob("*.json")
    with for_a_moment(opened(path)):
        assert assistant.send("Second").error is None
    assert store.load(path.stem)[0] == assistant.snapshot()


def test_a_conversation_is_deleted_once_its_reader_is_done(assistant, store, opened):
    [path] = store.folder.glob("*.json")
    with for_a_moment(opened(path)):
        store.delete(path.stem)
    assert store.list() == ()


def test_a_reader_that_never_leaves_is_reported_and_nothing_is_lost(assistant, store, opened, monkeypatch):
    monkeypatch.setattr(files, "_BUSY_SECONDS", 0.05)
    [path] = store.folder.glob("*.json")
    snapshot, stamp = store.load(path.stem)
    with opened(path), pytest.raises(SnapshotError, match="Nothing can be written"):
        store.save(snapshot, stamp)
    assert store.load(path.stem) == (snapshot, stamp)
    assert not list(store.folder.glob("*.partial"))


def test_a_conversation_opens_though_it_was_just_being_replaced(assistant, store, monkeypatch):
    real_open = Path.open

    def deny_once(*_):
        monkeypatch.setattr(Path, "open", real_open)
        raise PermissionError(errno.EACCES, "Access is denied")

    monkeypatch.setattr(Path, "open", deny_once)
    assert store.load(assistant.state.conversation_id)[0] == assistant.snapshot()


@pytest.fixture
def manager(tmp_path):
    manager = ModelManager(tmp_path)
    folder = manager.store.folder / "big"
    folder.mkdir(parents=True)
    for name in PARTS:
        (folder / name).write_bytes(b"GGUF")
    parts = tuple(InstalledFile(folder / name, 4, "0" * 64) for name in PARTS)
    manager.store.write_record(InstalledModel("big", "https://example.com/big", None, parts))
    return manager


def check_refused_whole(manager, use):
    with use, pytest.raises(StorageError, match=r"big was not removed.*in use"):
        manager.remove("big")
    assert [model.size for model in manager.installed()] == [8]
    assert manager.remove("big")
    assert manager.store.ids() == []


@pytest.mark.parametrize("name", [*PARTS, "installed.json"])
def test_a_model_with_an_open_file_is_not_removed_in_part(manager, opened, name):
    check_refused_whole(manager, opened(manager.store.folder / "big" / name))


def test_a_loaded_model_is_not_removed_in_part(manager, denying):
    check_refused_whole(manager, denying(manager.path("big"), "unlink"))


def test_an_install_ends_well_while_its_progress_is_read(tmp_path, denying):
    manager = ModelManager(tmp_path, Catalog(sample_manifest()), downloader=sample_downloader())
    with for_a_moment(denying(Path("pending.json"), "unlink")):
        assert manager.install("small", check_fit=False) == manager.path("small")
    assert not manager.store.staging("small").exists()


@pytest.mark.parametrize("name", ["con", "nul", "com1"])
def test_a_conversation_cannot_have_the_name_of_a_device(store, monkeypatch, name):
    monkeypatch.setattr("local_inference.assistant.conversation.store._HAS_DEVICE_NAMES", True)
    with pytest.raises(SnapshotError, match="Windows has such a device"):
        store.load(name)
