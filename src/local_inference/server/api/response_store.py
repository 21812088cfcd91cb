"""Keeps recent responses in memory, so that a client can go on from one without sending its conversation again."""

import threading
from collections import OrderedDict
from typing import NamedTuple

from local_inference.core.image import Image
from local_inference.server.errors import ApiError

MAX_STORED_RESPONSES = 1024
MAX_STORED_BYTES = 64 << 20


class StoredResponse(NamedTuple):
    """A response and all the items that led to it, as JSON, with their `images`.

    Each is whole, so that any other can be forgotten.
    """

    input: bytes
    response: bytes
    images: tuple[Image, ...] = ()

    @property
    def size(self) -> int:
        return len(self.input) + len(self.response) + sum(len(image.data) for image in set(self.images))


class ResponseStore:
    """Responses by their id. Past either bound, the one that was used longest ago is forgotten."""

    def __init__(self, max_entries: int = MAX_STORED_RESPONSES, max_bytes: int = MAX_STORED_BYTES) -> None:
        self._max_entries = max_entries
        self._max_bytes = max_bytes
        self._entries: OrderedDict[str, StoredResponse] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def add(self, response_id: str, stored: StoredResponse) -> None:
        if stored.size > self._max_bytes:
            return
        with self._lock:
            self._entries[response_id] = stored
            self._bytes += stored.size
            while len(self._entries) > self._max_entries or self._bytes > self._max_bytes:
                _, oldest = self._entries.popitem(last=False)
                self._bytes -= oldest.size

    def get(self, response_id: str) -> StoredResponse | None:
        with self._lock:
            if response_id in self._entries:
                self._entries.move_to_end(response_id)
            return self._entries.get(response_id)

    def remove(self, response_id: str) -> StoredResponse | None:
        with self._lock:
            stored = self._entries.pop(response_id, None)
            if stored:
                self._bytes -= stored.size
            return stored


def not_stored(status: int, stored_id: str, *, code: str, param: str | None = None) -> ApiError:
    message = (
        f"The id {stored_id!r:.100} was not found. This server keeps only its recent responses, until it stops, and "
        "none that had store=false. Send the whole conversation in 'input'."
    )
    return ApiError(status, message, code=code, param=param)
