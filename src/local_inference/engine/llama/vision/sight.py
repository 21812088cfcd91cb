"""An engine's way to its projector, which is fetched and loaded only when the first image comes."""

from __future__ import annotations

import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from local_inference.core.checks import as_path
from local_inference.core.errors import CannotSeeError, EngineClosedError, ModelNotFoundError
from local_inference.core.image import Image
from local_inference.delivery.projector import find_projector
from local_inference.engine.llama.loading.load import Loaded
from local_inference.engine.load_options import PathLike
from local_inference.system.progress import Progress, ProgressCallback

if TYPE_CHECKING:
    from local_inference.engine.llama.vision.encoder import ImageEncoder


def existing_projector(projector: PathLike) -> Path:
    path = as_path("projector", projector).absolute()
    if not path.is_file():
        raise ModelNotFoundError(f"There is no projector at {path}.")
    return path


def projector_finder(model: PathLike, own: Path | None, progress: ProgressCallback | None) -> Callable[[], Path] | None:
    """What gives the user's `own` projector, or else installs the one that the model's name brings, if any."""
    if own is not None:
        return lambda: own
    projector = find_projector(model)
    if projector is None:
        return None

    def fetch() -> Path:
        path = projector.fetch(progress=progress)
        if progress:  # As for a model, this stage tells that any download is over.
            progress(Progress(path.name, "load", 0, 0))
        return path

    return fetch


class Sight:
    """`find` gives the projector's file, and may download it. It is None for a model that cannot see."""

    def __init__(
        self, find: Callable[[], Path] | None, loaded: Loaded, *, image_tokens: int, checks_memory: bool
    ) -> None:
        self.encoder: ImageEncoder | None = None
        self.encoded_tokens = 0
        self._find = find
        self._loaded: Loaded | None = loaded
        self._name = loaded.info.name
        self._image_tokens = image_tokens
        self._checks_memory = checks_memory
        self._loading = threading.Lock()

    def tokens(self, image: Image) -> list[int]:
        """Runs in the caller's thread, so that a download holds up no other reply and Ctrl-C stops it."""
        return (self.encoder or self._load()).tokens(image)

    def set_abort(self, aborting: bool) -> None:
        if encoder := self.encoder:
            encoder.projector.set_abort(aborting)

    def close(self) -> None:
        self._loaded = None
        self.encoder = None

    def _load(self) -> ImageEncoder:
        if self._find is None:
            raise CannotSeeError(self._name)
        # Imported here, so that a program with no images never loads mtmd.
        from local_inference.engine.llama.vision.encoder import ImageEncoder

        with self._loading:
            if encoder := self.encoder:
                return encoder
            path = self._find()
            if loaded := self._loaded:
                encoder = ImageEncoder(path, loaded, image_tokens=self._image_tokens, checks_memory=self._checks_memory)
            self.encoder = encoder
            if encoder is None or self._loaded is None:
                self.encoder = None
                raise EngineClosedError("The engine is closed.")
            return encoder
