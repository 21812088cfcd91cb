"""The images of saved conversations. Each is written once, and named by its digest, in `<id>.images/`."""

import logging
import shutil
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from local_inference.assistant.conversation.snapshot import SAFE_ID
from local_inference.core.errors import ImageError
from local_inference.core.image import DIGEST, Image
from local_inference.system.files import TEMPORARY_SUFFIX, atomic_write, when_free

_log = logging.getLogger(__name__)


class ImageFiles:
    """For the conversations in `folder`. Whoever writes or removes holds the store's lock."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # The files that were written or read here, so that a save need not compare them again.
        self._intact: set[Path] = set()

    def read(self, conversation_id: str, written_id: str, digest: str) -> Image:
        """The image, or else a missing one. A file that was copied or renamed has them under its `written_id`."""
        names = filter(SAFE_ID.fullmatch, dict.fromkeys([conversation_id, written_id]))
        cause = "There is no such file."
        for path in (path for name in names for path in self._folder_of(name).glob(f"{digest}.*")):
            self._intact.discard(path)
            try:
                image = Image(path)
            except ImageError as error:
                cause = str(error)
                continue
            if image.digest == digest:
                self._intact.add(path)
                return image
            cause = f"{path} was changed."
        _log.warning("The image %s of the conversation %s cannot be used. %s", digest, conversation_id, cause)
        return Image.missing(digest)

    def write(self, conversation_id: str, images: Iterable[Image]) -> None:
        """Write those that are not there yet."""
        folder = self._folder_of(conversation_id)
        for image in images:
            path = folder / f"{image.digest}.{image.media_type.removeprefix('image/')}"
            if image.is_missing or self._holds(path, image):
                continue
            folder.mkdir(mode=0o700, exist_ok=True)
            with atomic_write(path) as file:
                file.write(image.data)
            self._intact.add(path)

    def keep_only(self, conversation_id: str, digests: Collection[str]) -> None:
        """Remove the images that an edit has dropped, and what killed writers left."""
        for path in self._folder_of(conversation_id).glob("*"):
            if path.suffix == TEMPORARY_SUFFIX or (DIGEST.fullmatch(path.stem) and path.stem not in digests):
                with suppress(OSError):  # The conversation is saved, and the next save tries again.
                    path.unlink()

    def remove(self, conversation_id: str) -> None:
        with suppress(FileNotFoundError):
            when_free(lambda: shutil.rmtree(self._folder_of(conversation_id)))

    def _holds(self, path: Path, image: Image) -> bool:
        if not path.is_file() or path.stat().st_size != len(image.data):
            return False
        if path not in self._intact and path.read_bytes() != image.data:
            return False
        self._intact.add(path)
        return True

    def _folder_of(self, conversation_id: str) -> Path:
        return self._folder / f"{conversation_id}.images"
