"""The user's folders, and writes that a crash cannot leave half done."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TypeVar

import platformdirs

_APP = "local-inference"
TEMPORARY_SUFFIX = ".partial"
_BUSY_SECONDS = 5.0
_RETRY_SECONDS = 0.005
_Outcome = TypeVar("_Outcome")


def data_folder() -> Path:
    """The folder for what users would miss: models and conversations."""
    home = os.environ.get("LOCAL_INFERENCE_HOME")
    return Path(home) if home else platformdirs.user_data_path(_APP, appauthor=False)


def cache_folder() -> Path:
    """The folder for what can be rebuilt."""
    cache = os.environ.get("LOCAL_INFERENCE_CACHE")
    return Path(cache) if cache else platformdirs.user_cache_path(_APP, appauthor=False)


def when_free(action: Callable[[], _Outcome], seconds: float | None = None) -> _Outcome:
    """Does `action` to a file, and tries again for some seconds while that is denied.

    Windows, and the folders that it shares, will not replace or delete a file that a reader or a virus scanner has
    open, nor open one that is being replaced.
    """
    deadline = time.monotonic() + (seconds or _BUSY_SECONDS)
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            return action()
        time.sleep(_RETRY_SECONDS)
    return action()


def sync_to_disk(path: Path) -> None:
    # Windows syncs only a file that is open for writing.
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def atomic_write(path: Path, *, durable: bool = True) -> Iterator[IO[bytes]]:
    """Opens a file, private to the user, that replaces `path` only once it is whole.

    `durable` also waits for the disk, so that the file survives a power cut.
    """
    import tempfile  # A launch that only reads is spared its 5 ms.

    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=TEMPORARY_SUFFIX)
    try:
        with open(descriptor, "wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(descriptor)
        when_free(lambda: os.replace(temporary, path))
    finally:
        Path(temporary).unlink(missing_ok=True)
