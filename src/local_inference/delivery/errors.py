"""Why a model did not arrive. Each is a ModelLoadError, since loading by name may download."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from local_inference.core.errors import InvalidModelError, LocalInferenceError, ModelLoadError, ModelNotFoundError


class ManifestError(LocalInferenceError, ValueError):
    """A manifest is not valid. `path` names the field, such as `models[0].file.sha256`."""

    def __init__(self, message: str, path: str = "") -> None:
        super().__init__(message)
        self.path = path


class ModelNotOfferedError(ModelNotFoundError):
    """The catalog has deprecated or revoked the model."""


def no_projector(model: object) -> ModelNotFoundError:
    return ModelNotFoundError(f"{model} cannot see images: it has no projector.")


class CheckpointError(InvalidModelError):
    """A safetensors checkpoint is damaged, or uses something that cannot be imported exactly."""


class StorageError(ModelLoadError):
    """The models folder cannot be read or written, or its disk is full."""


@contextmanager
def as_storage_error() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise StorageError("The disk is full. Free some space and try again; a download will resume.") from error
        raise StorageError(f"A model's file cannot be read or written: {error}") from error


class DownloadError(ModelLoadError):
    """A download failed. What has arrived is kept for the next try."""


class TransientError(DownloadError):
    """A failure that may pass. A downloader raises it to ask for a retry, `retry_after` seconds later if given."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class DownloadRefusedError(DownloadError):
    """The server refuses the model (HTTP 401, 403 or 451): it is gated, private or blocked on this network."""


class DownloadNotAllowedError(DownloadError):
    """The host's `allow_download` rule forbids downloading now."""


class InstallStoppedError(DownloadError):
    """The install was paused or cancelled."""


class VerificationError(InvalidModelError):
    """A file is not the one that was promised. `check` names the test that it failed."""

    def __init__(self, message: str, check: Literal["web_page", "magic", "size", "checksum"] = "checksum") -> None:
        super().__init__(message)
        self.check = check
