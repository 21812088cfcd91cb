"""Writing one reply. We end it ourselves and so know why; if the runtime stops first, the reason is unknown."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from local_inference.core.errors import GenerationError
from local_inference.core.result import FinishReason, GenerationResult, Stats
from local_inference.core.stream import Feed
from local_inference.engine.contract import EngineInfo
from local_inference.engine.litert.checkpoints import Checkpoints
from local_inference.engine.litert.tokenizer import CutPrompt, PromptTokenizer
from local_inference.engine.reply_text import ReplyText
from local_inference.engine.request import Request


class LiteRTReply:
    """One request, from its place in the queue to its result in `feed`."""

    def __init__(self, request: Request, prompt: CutPrompt, tokenizer: PromptTokenizer, info: EngineInfo) -> None:
        self.feed: Feed[str, GenerationResult] = Feed()
        self._created = time.perf_counter()
        self._request = request
        self._prompt = prompt
        self._tokenizer = tokenizer
        self._known_ends = info.capabilities.known_ends
        kept = set(request.keep_special)
        self._ends = (tokenizer.special.end - kept) | set(request.end_tokens)
        self._hidden = tokenizer.special.control.keys() - kept
        self._text = ReplyText([*request.stop, *tokenizer.end_texts], request.chunk_tokens, self.feed.put)
        room = info.context_tokens - len(prompt.tokens)
        self._limit = room
        self._reason_at_limit: FinishReason = "context_full"
        if request.max_tokens is not None and request.max_tokens <= room:
            self._limit = request.max_tokens
            self._reason_at_limit = "max_tokens"
        self._stats = Stats(len(prompt.tokens))
        self._count = 0
        self._first_token_at: float | None = None
        self._stop: str | None = None

    def write(self, checkpoints: Checkpoints, between_tokens: Callable[[], None]) -> None:
        started = time.perf_counter()
        reused = checkpoints.evaluate(self._prompt, self._request.sampling)
        self._stats = Stats(len(self._prompt.tokens), reused, "checkpoint" if reused else "nothing")
        if self.feed.cancelled or not self._limit:
            self.finish(self._reason_at_limit)
            return
        with checkpoints.branch() as session:
            pieces = session.run_decode_async()
            try:
                self.finish(self._read(pieces, started, between_tokens))
            finally:
                session.cancel_process()
            # The runtime is a step ahead, and calls back until it has seen the cancel.
            for _ in pieces:
                pass

    def finish(self, reason: FinishReason) -> None:
        if self.feed.cancelled:
            reason = "cancelled"
            self._stop = None
        self.feed.finish(self._result(reason))

    def fail(self, error: Exception) -> None:
        if self.feed.done:
            return
        if self.feed.cancelled:
            self.finish("cancelled")
            return
        failure = GenerationError(f"LiteRT-LM failed: {error}", self._result("error"))
        failure.__cause__ = error
        self.feed.fail(failure)

    def _read(self, pieces: Iterator[Any], started: float, between_tokens: Callable[[], None]) -> FinishReason:
        for piece in pieces:
            if self._first_token_at is None:
                self._first_token_at = time.perf_counter()
                self._stats = replace(
                    self._stats,
                    time_to_first_token=self._first_token_at - self._created,
                    prefill_seconds=self._first_token_at - started,
                )
            between_tokens()
            if self.feed.cancelled:
                return "cancelled"
            if reason := self._add(piece.texts[0]):
                return reason
        return "unknown"

    def _add(self, piece: str) -> FinishReason | None:
        count = self._count + self._tokens_in(piece)
        self._count = min(count, self._limit)
        if count > self._limit:
            return self._reason_at_limit
        # A special token comes as a piece of its own, after any bytes of a character that was never finished.
        spelling = piece.lstrip("\ufffd")
        if spelling in self._ends:
            self._stop = spelling
            return "stop_token"
        self._text.add(b"" if spelling in self._hidden else piece.encode())
        if self._text.stop_found is not None:
            self._stop = self._text.stop_found
            return "stop_string" if self._stop in self._request.stop else "stop_token"
        return self._reason_at_limit if count == self._limit else None

    def _tokens_in(self, piece: str) -> int:
        """The runtime joins the tokens of one character, and those that it held back as the start of a stop."""
        if self._known_ends and piece.isascii():
            return 1
        return max(len(self._tokenizer.vocabulary.encode(piece)), 1)

    def _result(self, reason: FinishReason) -> GenerationResult:
        seconds = 0.0 if self._first_token_at is None else time.perf_counter() - self._first_token_at
        stats = replace(self._stats, new_tokens=self._count, decode_seconds=seconds)
        return GenerationResult(self._text.finish(), reason, stats, stop=self._stop)
