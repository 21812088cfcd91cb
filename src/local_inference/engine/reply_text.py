"""The bytes of a reply's tokens, as whole characters with no part of a stop string."""

import codecs
from collections.abc import Callable, Sequence

from local_inference.core.stop_strings import StopFilter


class ReplyText:
    def __init__(self, stops: Sequence[str], chunk_tokens: int, emit: Callable[[str], None]) -> None:
        self.written = ""  # With what the stop filter still holds back.
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._filter = StopFilter(stops)
        self._chunk_tokens = chunk_tokens
        self._emit = emit
        self._chunk: list[str] = []
        self._emitted: list[str] = []

    @property
    def stop_found(self) -> str | None:
        return self._filter.found

    @property
    def inside_character(self) -> bool:
        return bool(self._decoder.getstate()[0])

    def add(self, piece: bytes) -> None:
        text = self._decoder.decode(piece)
        self.written += text
        self._chunk.append(self._filter.push(text))
        if len(self._chunk) >= self._chunk_tokens:
            self._send()

    def finish(self) -> str:
        """The whole text. A character whose last bytes never came is left out."""
        self._chunk.append(self._filter.flush())
        self._send()
        return "".join(self._emitted)

    def _send(self) -> None:
        if text := "".join(self._chunk):
            self._emitted.append(text)
            self._emit(text)
        self._chunk.clear()
