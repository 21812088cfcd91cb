"""The images that wait for the next message of a chat in the terminal."""

import os
import shlex
from collections.abc import Iterable
from contextlib import suppress

from local_inference.core.errors import CannotSeeError
from local_inference.core.image import Image
from local_inference.engine.contract import EngineInfo


class Attachments:
    """Refuses an image as soon as it is given, if it cannot be read or the model cannot see."""

    def __init__(self, model: EngineInfo) -> None:
        self.images: list[Image] = []
        self._model = model

    def add(self, images: Iterable[Image]) -> None:
        added = list(images)
        if added and not self._model.capabilities.images:
            raise CannotSeeError(self._model.name)
        self.images += added

    def command(self, argument: str) -> str:
        """Do what `/image ARGUMENT` asks, and say how things stand."""
        if not argument:
            self.images = []
            return "No image is attached. /image FILE attaches one."
        self.add(map(Image, _paths_in(argument)))
        return f"{len(self.images)} image(s) will go with your next message, which may be empty."


def _paths_in(typed: str) -> list[str]:
    """One path as it stands, or those that a terminal has quoted for files that were dropped on it."""
    whole = os.path.expanduser(typed)
    if not os.path.exists(whole):
        # On Windows a backslash escapes nothing, and only quotes are added.
        with suppress(ValueError):
            words = shlex.split(typed.replace("\\", "/") if os.name == "nt" else typed)
            paths = list(map(os.path.expanduser, words))
            if paths and (len(paths) == 1 or all(map(os.path.exists, paths))):
                return paths
    return [whole]
