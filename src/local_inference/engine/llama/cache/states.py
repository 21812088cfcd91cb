"""Moving a slot's whole state to and from files and the prefix store."""

import hashlib
import logging
import struct
import threading
from array import array
from pathlib import Path

from local_inference.core.errors import StateError
from local_inference.engine.contract import StateStore
from local_inference.engine.llama.cache.sealed import read_sealed, write_sealed
from local_inference.engine.llama.cache.slot import Slot
from local_inference.engine.llama.loading.load import Loaded

# Below this a prefill is as quick as a file, and the store has few places.
MIN_STORED_TOKENS = 32
_HEADER = struct.Struct("<32sI")  # The model's identity and the number of tokens, which follow.
logger = logging.getLogger("local_inference")


class States:
    def __init__(self, loaded: Loaded, store: StateStore | None) -> None:
        self._context = loaded.context
        self._context_tokens = loaded.info.context_tokens
        self._identity = hashlib.sha256(loaded.state_identity.encode()).digest()
        self._cache_identity = loaded.cache_identity.encode()
        self._store = store
        self._writer: threading.Thread | None = None
        self._being_written = ""

    def save_file(self, slot: Slot, path: Path) -> None:
        try:
            write_sealed(path, self._pack(slot), durable=True)
        except OSError as error:
            raise StateError(f"The state could not be written to {path}: {error.strerror}.") from None

    def load_file(self, slot: Slot, path: Path) -> None:
        try:
            data = read_sealed(path)
        except OSError as error:
            raise StateError(f"The state file {path} cannot be read: {error.strerror}.") from None
        if data is None:
            raise StateError(f"{path} is not a state file, or is damaged.")
        try:
            slot.restore(*self._unpack(data, str(path)))
        except StateError as error:
            # The frames would keep the file mapped, and Windows would then let nobody write it.
            del data
            raise error.with_traceback(None) from None

    def lacks(self, prefix: list[int]) -> bool:
        """Whether `prefix` belongs in the store and is not there."""
        if self._store is None or len(prefix) < MIN_STORED_TOKENS:
            return False
        key = self._key(prefix)
        writing = self._writer is not None and self._writer.is_alive() and key == self._being_written
        return not writing and key not in self._store

    def keep(self, slot: Slot) -> None:
        """Store what the slot holds. The disk is waited for in another thread."""
        assert self._store is not None
        self.flush()
        self._being_written = self._key(slot.tokens)
        arguments = (self._being_written, memoryview(self._pack(slot)))
        self._writer = threading.Thread(target=self._store.save, args=arguments, name="prefix-store", daemon=True)
        self._writer.start()

    def recall(self, slot: Slot, prefix: list[int]) -> bool:
        """Put the stored state of `prefix` in the slot, if there is a sound one."""
        if self._store is None or len(prefix) < MIN_STORED_TOKENS:
            return False
        key = self._key(prefix)
        if key == self._being_written:
            self.flush()
        if (data := self._store.load(key)) is None:
            return False
        try:
            tokens, state = self._unpack(data, "A stored prefix")
            if tokens == prefix:
                slot.restore(tokens, state)
                return True
        except StateError as error:
            logger.info("%s", error)
        return False

    def flush(self) -> None:
        if self._writer is not None:
            self._writer.join()

    def _key(self, prefix: list[int]) -> str:
        return hashlib.sha256(self._cache_identity + array("i", prefix).tobytes()).hexdigest()[:40]

    def _pack(self, slot: Slot) -> bytes:
        header = _HEADER.pack(self._identity, len(slot.tokens)) + array("i", slot.tokens).tobytes()
        return self._context.get_state(slot.number, header=header)

    def _unpack(self, data: memoryview, name: str) -> tuple[list[int], memoryview]:
        identity, count = _HEADER.unpack_from(data) if len(data) >= _HEADER.size else (b"", 0)
        if identity != self._identity:
            raise StateError(
                f"{name} was saved with another model, adapter, llama.cpp version, cache type or attention setting. "
                "Load the engine as it was then (with flash_attention=False, say), or save the state again."
            )
        if count > self._context_tokens:
            raise StateError(f"{name} holds {count} tokens, but the context holds {self._context_tokens}.")
        tokens = array("i")
        end = _HEADER.size + count * tokens.itemsize
        if not count or len(data) <= end:
            raise StateError(f"{name} is damaged.")
        tokens.frombytes(data[_HEADER.size : end])
        return tokens.tolist(), data[end:]
