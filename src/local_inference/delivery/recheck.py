"""Hashes the files of an installed model again, and those of its projector."""

from contextlib import suppress

from local_inference.delivery.errors import VerificationError, as_storage_error
from local_inference.delivery.names import projector_of
from local_inference.delivery.projector.record import projector_id
from local_inference.delivery.store import InstalledModel, ModelStore
from local_inference.delivery.verify import Expected
from local_inference.system.progress import Progress, ProgressCallback


@as_storage_error()
def recheck(store: ModelStore, model: InstalledModel, name: str, progress: ProgressCallback) -> None:
    """Raises VerificationError for the model or else its projector, and the one that failed is no longer installed."""
    _recheck_record(store, model, name, progress)
    if projector := store.record(projector_id(model.id)):
        try:
            _recheck_record(store, projector, projector_of(name), progress)
        except VerificationError as error:
            remedy = "The model stays installed. Its projector comes again with the next image, or by pull --projector."
            raise VerificationError(f"{error} {remedy}", error.check) from None


def _recheck_record(store: ModelStore, record: InstalledModel, name: str, progress: ProgressCallback) -> None:
    before = 0

    def advance(done: int) -> None:
        progress(Progress(name, "verify", before + done, record.size))

    try:
        for file in record.files:
            if not file.path.is_file():
                raise VerificationError(f"{file.path.name} is missing.", "size")
            Expected(file.path.name, file.size, file.sha256).check_file(file.path, advance)
            before += file.size
    except VerificationError:
        with suppress(OSError):
            store.forget(record.id)
        raise
