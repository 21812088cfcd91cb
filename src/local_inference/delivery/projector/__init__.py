"""A model's name in, its projector out: the second file, with which it reads images.

Every load asks, so this is quick to import and uses no network.
"""

import os
from pathlib import Path
from typing import NamedTuple

from local_inference.core.checks import check_function
from local_inference.delivery.importer.files import sees_images
from local_inference.delivery.names import model_id
from local_inference.delivery.projector.beside import projector_beside, takes_images
from local_inference.delivery.projector.record import NO_PROJECTOR, installed_projector, is_from_listing, read_promise
from local_inference.delivery.resolve import classify
from local_inference.delivery.store import InstalledModel, ModelStore
from local_inference.system.progress import ProgressCallback

# The built-in models that read images. The catalog itself is too slow to import at every load.
SEEING_MODELS = ("qwen3.5-0.8b", "qwen3.5-2b", "qwen3.5-4b", "gemma-4-e2b", "smolvlm-256m")


class Projector(NamedTuple):
    """The projector of `model`. `path` is None unless it was on disk when it was found, and `size` 0 if unknown."""

    model: str | Path
    store: ModelStore
    path: Path | None = None
    size: int = 0

    def fetch(self, *, progress: ProgressCallback | None = None) -> Path:
        """Returns the projector's file, after downloading and verifying it if need be.

        Raises what an install raises, or ModelNotFoundError if the model's repository turns out to have none.
        """
        check_function("progress", progress)
        if self.path and self.path.is_file():
            return self.path
        from local_inference.delivery.manager import manager_of

        return manager_of(self.store, self.model).install_projector(self.model, progress=progress, check_fit=False)


def find_projector(model: str | os.PathLike[str]) -> Projector | None:
    """The projector for a catalog id, a path, a safetensors folder or an `hf:` name, or None if the model has none.

    Never downloads, imports or writes. What an `hf:` name brings is known only once its model is installed.
    """
    name = classify(model)
    if isinstance(name, str) or not name.is_file():
        return projector_in(ModelStore(), name)
    # An app passes the path that its ModelManager returned.
    folder = name.absolute().parent
    store = ModelStore(folder.parent.parent)
    installed = store.find(folder.name) if store.folder == folder.parent else None
    if installed and installed.path.name == name.name and (projector := _of_installed(store, installed)):
        return projector
    beside = projector_beside(name.absolute())
    return Projector(name, store, beside, beside.stat().st_size) if beside else None


def projector_in(store: ModelStore, name: str | Path) -> Projector | None:
    """The projector of a model that is in `store`, or would be installed there."""
    key = store.spelling(model_id(name))
    if installed := store.find(key):
        projector = _of_installed(store, installed)
        return projector and projector._replace(model=name)
    sees = sees_images(name) if isinstance(name, Path) else key.lower() in SEEING_MODELS
    return Projector(name, store) if sees else None


def _of_installed(store: ModelStore, model: InstalledModel) -> Projector | None:
    if file := installed_projector(store, model):
        return Projector(model.id, store, file.path, file.size)
    if promise := read_promise(store, model.id):
        return None if promise == NO_PROJECTOR else Projector(model.id, store, None, promise.size)
    if not is_from_listing(model):
        return None
    # Nobody has looked for one in its repository yet. The first fetch does, and records the answer.
    is_likely = takes_images(model.path) if model.id.startswith("hf-") else model.id.lower() in SEEING_MODELS
    return Projector(model.id, store) if is_likely else None
