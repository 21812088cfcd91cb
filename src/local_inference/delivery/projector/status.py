"""How much of a model's projector is on disk."""

from pathlib import Path

from local_inference.delivery.install import pending_bytes
from local_inference.delivery.job import InstallStatus
from local_inference.delivery.projector import projector_in
from local_inference.delivery.projector.record import projector_id
from local_inference.delivery.store import ModelStore


def status_in(store: ModelStore, name: str | Path, key: str) -> InstallStatus | None:
    """The status of the projector of the model `name`, whose id is `key`. None if it has none."""
    projector = projector_in(store, name)
    if projector is None:
        return None
    if projector.path:
        return InstallStatus(key, "installed", done=projector.size, total=projector.size, path=projector.path)
    done, _ = pending_bytes(store.staging(projector_id(key)))
    return InstallStatus(key, "paused" if done else "absent", done=done, total=projector.size, can_resume=done > 0)
