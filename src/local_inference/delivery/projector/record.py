"""What a model's folder says about its projector. Quick to import.

A downloaded projector is installed like a model, in the folder `projector` within its model's, and `projector.json`
promises it beforehand. An imported one is made together with its model, and is among the files of the model's record.
"""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from local_inference.delivery.errors import as_storage_error
from local_inference.delivery.names import DIGEST
from local_inference.delivery.store import InstalledFile, InstalledModel, ModelStore
from local_inference.system.files import atomic_write

IMPORTED_NAME = "mmproj.gguf"
_PROMISE_FORMAT = 1


class Promise(NamedTuple):
    """Where a model's projector can be had, and the size and hash that it must have."""

    url: str
    size: int
    digest: str


NO_PROJECTOR = Promise("", 0, "")


def projector_id(model_id: str) -> str:
    """What the store knows a model's downloaded projector by."""
    return f"{model_id}/projector"


def is_from_listing(model: InstalledModel) -> bool:
    """Whether the model was chosen among the GGUF files of a repository, which may have a projector too."""
    is_imported = model.path.name == f"{model.id}.gguf"
    return model.source.startswith("hf:") and not is_imported


def installed_projector(store: ModelStore, model: InstalledModel) -> InstalledFile | None:
    if downloaded := store.find(projector_id(model.id)):
        return downloaded.files[0]
    return next((file for file in model.files[1:] if file.path.name == IMPORTED_NAME), None)


def _promise_path(store: ModelStore, model_id: str) -> Path:
    return store.folder / model_id / "projector.json"


@as_storage_error()
def read_promise(store: ModelStore, model_id: str) -> Promise | None:
    """The projector that was named for a model, or NO_PROJECTOR. None if nothing, or nothing readable, is recorded."""
    with suppress(FileNotFoundError, ValueError, TypeError, KeyError, OverflowError, RecursionError):
        record = json.loads(_promise_path(store, model_id).read_bytes())
        promise = Promise(str(record["url"]), int(record["size"]), str(record["digest"]))
        is_whole = promise.url.startswith("https://") and promise.size > 0 and re.fullmatch(DIGEST, promise.digest)
        if record["format"] == _PROMISE_FORMAT and (is_whole or promise == NO_PROJECTOR):
            return promise
    return None


def write_promise(store: ModelStore, model_id: str, promise: Promise | None) -> None:
    path = _promise_path(store, model_id)
    if promise is None:
        path.unlink(missing_ok=True)
        return
    with atomic_write(path) as file:
        file.write(json.dumps({"format": _PROMISE_FORMAT, **promise._asdict()}, indent=2).encode())
    # Whoever may list the model's folder may read this.
    path.chmod(path.parent.stat().st_mode & 0o644)
