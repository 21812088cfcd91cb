"""The projector that a manifest names for an installed model, which it may do long after the install."""

from contextlib import suppress

from local_inference.delivery.manifest import ModelEntry, ModelFile, ModelInfo
from local_inference.delivery.plan import promise_of
from local_inference.delivery.projector.record import read_promise, write_promise
from local_inference.delivery.store import InstalledModel, ModelStore


def named_projector(model: InstalledModel, entry: ModelInfo | None) -> ModelFile | None:
    """The projector in a manifest's entry, unless the entry has since changed to other weights."""
    return entry.projector if isinstance(entry, ModelEntry) and model.files[0].sha256 == entry.file.sha256 else None


def record_named_projector(store: ModelStore, model: InstalledModel, entry: ModelInfo | None) -> None:
    """Records it beside the model, since the engine is given a path and never sees the manifest."""
    projector = named_projector(model, entry)
    if projector and read_promise(store, model.id) != promise_of(projector):
        # A folder that cannot be written could not take the projector either.
        with suppress(OSError):
            write_promise(store, model.id, promise_of(projector))
