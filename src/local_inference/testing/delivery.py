"""Doubles for testing an app's model setup with no network, no real model and no waiting."""

import hashlib
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from local_inference.core.errors import ModelNotFoundError
from local_inference.delivery.errors import TransientError
from local_inference.delivery.manifest import MEGABYTE, Manifest
from local_inference.delivery.transport import Piece
from local_inference.system.machine import Machine

_PIECE_BYTES = 1024
# Id: (kilobytes, RAM floor in MB, fields of its own).
_SAMPLES: dict[str, tuple[int, int, dict[str, Any]]] = {
    "small": (16, 2048, {}),
    "medium": (32, 4096, {"recommended": True}),
    "large": (64, 16384, {}),
    "old": (16, 2048, {"status": "deprecated"}),
    "withdrawn": (16, 2048, {"status": "revoked"}),
}
_SEEING_SAMPLE = "medium"
_PROJECTOR = f"mmproj-{_SEEING_SAMPLE}"
_KILOBYTES = {model_id: sample[0] for model_id, sample in _SAMPLES.items()} | {_PROJECTOR: 8}


class FakeClock:
    """A clock that sleeping moves on at once, so that retries take no time."""

    def __init__(self) -> None:
        self.now = 0.0

    def monotonic(self) -> float:
        return self.now

    def sleep(self, seconds: float) -> None:
        self.now += seconds


@dataclass(eq=False)
class FakeProbe:
    """A machine of any size, in megabytes. None is a value that it does not report. Change them at any time."""

    ram_mb: int | None = 8192
    available_mb: int | None = 6144
    disk_mb: int | None = 65536
    container_mb: int | None = None

    def __call__(self, folder: Path) -> Machine:
        sizes = (self.ram_mb, self.available_mb, self.container_mb, self.disk_mb)
        return Machine(*(None if size is None else size * MEGABYTE for size in sizes))


class FakeDownloader:
    """Serves `files`, a mapping from URL to bytes. `requests` lists the URL and offset of each request."""

    def __init__(self, files: Mapping[str, bytes] | None = None) -> None:
        self.files = dict(files or {})
        self.requests: list[tuple[str, int]] = []
        self._failures: list[tuple[int, Exception]] = []
        self._held_at: int | None = None
        self._changed = threading.Condition()

    def fail(self, *, at: int = 0, error: Exception | None = None, times: int = 1) -> None:
        """Ends the next `times` requests at byte `at`, with a dropped connection unless `error` is given."""
        self._failures += [(at, error or TransientError("The connection dropped."))] * times

    def hold(self, at: int | None = 0) -> None:
        """Stalls transfers at byte `at` until `release`, to look at a download that is under way."""
        with self._changed:
            self._held_at = at
            self._changed.notify_all()

    def release(self) -> None:
        self.hold(None)

    def get(self, url: str, offset: int) -> Iterator[Piece]:
        self.requests.append((url, offset))
        fail_at, error = self._failures.pop(0) if self._failures else (None, None)
        if url not in self.files:
            raise error or ModelNotFoundError(f"{url} answered 404 (Not Found).")
        data = self.files[url]
        position = offset
        while position < len(data):
            if error and fail_at is not None and position >= fail_at:
                raise error
            with self._changed:
                while self._held_at is not None and position >= self._held_at:
                    self._changed.wait()
                end = min(stop for stop in (position + _PIECE_BYTES, fail_at, self._held_at) if stop is not None)
            yield Piece(position, data[position:end], len(data))
            position = end


def _sample_url(name: str) -> str:
    return f"https://models.example/{name}.gguf"


def _sample_bytes(name: str) -> bytes:
    return b"GGUF" + hashlib.shake_128(name.encode()).digest(_KILOBYTES[name] * 1024 - 4)


def _sample_file(name: str) -> dict[str, object]:
    data = _sample_bytes(name)
    return {"url": _sample_url(name), "sizeBytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}


def sample_manifest() -> Manifest:
    """A manifest of `small`, `medium`, `large` (too large for a FakeProbe), `old` and `withdrawn`.

    `medium` is recommended, and has a projector.
    """
    models = [
        {
            "id": model_id,
            "version": 1,
            "displayName": f"{model_id.title()} sample",
            "params": "1B",
            "quant": "Q4_0",
            "format": "gguf",
            "file": _sample_file(model_id),
            "projector": _sample_file(_PROJECTOR) if model_id == _SEEING_SAMPLE else None,
            "requirements": {"minPhysicalRamMB": ram, "minAvailableMemoryMB": ram // 2, "minFreeDiskMB": 501},
            **fields,
        }
        for model_id, (_, ram, fields) in _SAMPLES.items()
    ]
    return Manifest.parse({"schemaVersion": 1, "manifestVersion": "sample", "models": models})


def sample_downloader() -> FakeDownloader:
    """Serves the files of `sample_manifest`. They pass every check of an install, but cannot be loaded."""
    return FakeDownloader({_sample_url(name): _sample_bytes(name) for name in _KILOBYTES})
