"""Conversations as files in a folder."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

from filelock import FileLock

from local_inference.assistant.conversation.image_files import ImageFiles
from local_inference.assistant.conversation.snapshot import (
    MAX_SNAPSHOT_BYTES,
    SAFE_ID,
    ImageFinder,
    Snapshot,
    SnapshotEncoder,
    find_no_image,
    parse_snapshot,
)
from local_inference.assistant.errors import SnapshotError, StoreConflictError
from local_inference.core.checks import as_path
from local_inference.delivery.names import is_file_name
from local_inference.system.files import TEMPORARY_SUFFIX, atomic_write, data_folder, when_free

Stamp: TypeAlias = tuple[int, int, int]
"""Tells one write of a file from another."""
_LOCK_SECONDS = 30
# Long enough to outlast a save's rename, and short enough to list a folder with files that may not be read.
_OPEN_SECONDS = 0.2
# There, `con.json` is the keyboard.
_HAS_DEVICE_NAMES = os.name == "nt"


@dataclass(frozen=True)
class Saved:
    """A conversation in a store. A damaged one has an `error`. `modified` is in seconds since the epoch."""

    id: str
    title: str
    modified: float
    error: str | None = None


class FileStore:
    """Keeps each conversation in `folder/<id>.json`, and its images in `folder/<id>.images/`.

    Several assistants and processes may share a folder.
    """

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self.folder = (
            data_folder() / "conversations" if folder is None else as_path("A store's folder", folder).absolute()
        )
        self._answered = self.folder / ".answered"
        self._images = ImageFiles(self.folder)
        self._swept = False
        self._listed: dict[tuple[str, Stamp], Saved] = {}

    def list(self) -> tuple[Saved, ...]:
        """Every conversation, the newest first."""
        stamps = [(path.stem, _stamp(path)) for path in self.folder.glob("*.json") if SAFE_ID.fullmatch(path.stem)]
        self._listed = {
            (name, stamp): self._listed.get((name, stamp)) or self._describe(name, stamp)
            for name, stamp in stamps
            if stamp
        }
        return tuple(sorted(self._listed.values(), key=lambda saved: -saved.modified))

    def load(self, conversation_id: str) -> tuple[Snapshot, Stamp]:
        """Raises `SnapshotError` if the conversation is missing or damaged. A lost image only `is_missing`."""
        return self._read(conversation_id, partial(self._images.read, conversation_id))

    def save(
        self, snapshot: Snapshot, replaces: Stamp | None = None, encode: Callable[[Snapshot], bytes] | None = None
    ) -> Stamp | None:
        """Write atomically. Raises `StoreConflictError` if a file is there and is not the one stamped `replaces`."""
        path = self._path(snapshot.id)
        data = (encode or SnapshotEncoder().encode)(snapshot)
        images = snapshot.images
        if len(data) > MAX_SNAPSHOT_BYTES:
            raise SnapshotError(f"The conversation is larger than {MAX_SNAPSHOT_BYTES >> 20} MB. Start a new one.")
        with self._writing():
            if _stamp(path) not in (None, replaces):
                raise StoreConflictError(f"{path} was changed by something else.")
            if not self._swept:
                self._sweep()
            # In this order, a file never names an image that is not there.
            self._images.write(snapshot.id, images.values())
            with atomic_write(path) as file:
                file.write(data)
            self._images.keep_only(snapshot.id, images)
            return _stamp(path)

    def delete(self, conversation_id: str) -> None:
        path = self._path(conversation_id)
        with self._writing():
            # The images go first, so that none is left behind where no list would show it.
            self._images.remove(conversation_id)
            when_free(lambda: path.unlink(missing_ok=True))

    def claim(self, question_id: str) -> bool:
        """Take the one right to run a confirmed call. False if any process has taken it before."""
        with self._writing():
            self._answered.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                with (self._answered / question_id).open("xb") as file:
                    os.fsync(file.fileno())
            except FileExistsError:
                return False
        return True

    def is_claimed(self, question_id: str) -> bool:
        return os.path.exists(self._answered / question_id)

    def _read(self, conversation_id: str, find_image: ImageFinder) -> tuple[Snapshot, Stamp]:
        path = self._path(conversation_id)
        try:
            with when_free(lambda: path.open("rb"), _OPEN_SECONDS) as file:
                status = os.fstat(file.fileno())
                data = file.read(min(status.st_size, MAX_SNAPSHOT_BYTES + 1))
        except OSError as error:
            raise SnapshotError(f"The conversation {path} cannot be opened: {error.strerror}.") from None
        snapshot = parse_snapshot(data, find_image)
        if isinstance(snapshot, SnapshotError):
            raise SnapshotError(f"{path} was left as it is. {snapshot}")
        # A copy of a file is a conversation of its own.
        return replace(snapshot, id=conversation_id), _stamp_of(status)

    def _sweep(self) -> None:
        """Remove what killed writers left. Under the lock, no other write is under way."""
        for leftover in self.folder.glob(f".*{TEMPORARY_SUFFIX}"):
            with suppress(PermissionError):  # A virus scanner may have it open.
                leftover.unlink()
        self._swept = True

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(self.folder / ".lock", timeout=_LOCK_SECONDS):
                yield
        except OSError as error:
            raise SnapshotError(f"Nothing can be written in {self.folder}: {error}") from error

    def _path(self, conversation_id: str) -> Path:
        if not isinstance(conversation_id, str) or not SAFE_ID.fullmatch(conversation_id):
            raise SnapshotError(f"{conversation_id!r:.80} is not the id of a conversation.")
        if _HAS_DEVICE_NAMES and not is_file_name(conversation_id):
            raise SnapshotError(f"{conversation_id!r} cannot be the id of a conversation: Windows has such a device.")
        return self.folder / f"{conversation_id}.json"

    def _describe(self, conversation_id: str, stamp: Stamp) -> Saved:
        try:
            return Saved(conversation_id, self._read(conversation_id, find_no_image)[0].title, stamp[0] / 1e9)
        except SnapshotError as error:
            return Saved(conversation_id, "", stamp[0] / 1e9, str(error))


def _stamp(path: Path) -> Stamp | None:
    try:
        return _stamp_of(when_free(path.stat, _OPEN_SECONDS))
    except FileNotFoundError:
        return None


def _stamp_of(status: os.stat_result) -> Stamp:
    return status.st_mtime_ns, status.st_size, status.st_ino
