"""An engine that plays back a script."""

from __future__ import annotations

import os
import threading
import zlib
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from queue import SimpleQueue
from typing import TypeAlias

from local_inference.core.checks import encode_text
from local_inference.core.errors import (
    CannotSeeError,
    EmptyPromptError,
    EngineClosedError,
    GenerationError,
    PromptTooLongError,
)
from local_inference.core.prompt import IMAGE_TOKEN, Prompt
from local_inference.core.result import Certainty, FinishReason, GenerationResult, Stats
from local_inference.core.stop_strings import StopFilter
from local_inference.core.stream import Feed, Stream
from local_inference.engine.contract import BaseEngine, Capabilities, EngineInfo, Generation, SpecialTokens, StateStore
from local_inference.engine.request import Request
from local_inference.testing.template import SPECIAL_TOKENS, TEMPLATE

TOKEN_CHARACTERS = 7
TOKENS_PER_IMAGE = 64
WAIT_SECONDS = 30


class ScriptError(AssertionError):
    """The code under test did not follow the script. Nothing in this package catches it, so the test fails."""


@dataclass(frozen=True)
class Output:
    """One scripted generation.

    It ends with `finish_reason` once `text` is written; `"error"` fails it there, in mid-stream.
    With `pause_after`, it waits after that many pieces until it is resumed or cancelled.
    `odds` are the log odds for a call that it reports to a request that weighs them.
    """

    text: str
    finish_reason: FinishReason = "stop_token"
    pause_after: int | None = None
    odds: float | None = None


ScriptEntry: TypeAlias = str | Output | Callable[[Request], str | Output]


class MemoryPrefixStore:
    """A prefix store that keeps its states in `states`, for a real engine or a scripted one."""

    def __init__(self) -> None:
        self.states: dict[str, bytes] = {}

    def __contains__(self, key: str) -> bool:
        return key in self.states

    def load(self, key: str) -> memoryview | None:
        return memoryview(self.states[key]) if key in self.states else None

    def save(self, key: str, state: memoryview) -> None:
        self.states[key] = bytes(state)


class ScriptedEngine(BaseEngine):
    """Gives each `generate` the next entry of `script`, in pieces of 7 characters, each counted as a token.

    An entry is a text, an `Output`, or a function from the request to either. Budgets, stop strings and
    the context size apply as on a real engine. `requests`, `prefixes` and `anticipated` record the calls.
    With `fail_restore`, every state in `prefix_store` is taken for damaged, so its prefix is evaluated again.
    One that `sees` takes images, at 64 tokens each, and a request's `prompt.images` has them.
    """

    def __init__(
        self,
        script: Iterable[ScriptEntry] = (),
        *,
        template: str | None = TEMPLATE,
        special_tokens: SpecialTokens = SPECIAL_TOKENS,
        context_tokens: int = 8192,
        name: str = "scripted",
        prefix_store: StateStore | None = None,
        fail_restore: bool = False,
        sees: bool = False,
    ) -> None:
        self.info = EngineInfo(name, "scripted", "none", (), "scripted", True, context_tokens, chat_template=template)
        self.info = replace(self.info, capabilities=Capabilities(images=sees))
        self.special_tokens = special_tokens
        self.script: deque[ScriptEntry] = deque([script] if isinstance(script, str | Output) else script)
        self.requests: list[Request] = []
        self.prefixes: list[str] = []
        self.anticipated: list[str] = []
        self.fail_restore = fail_restore
        self.closed = False
        self._store = prefix_store
        self._context = ""
        self._paused: list[_Playback] = []
        self._pausing = threading.Condition()

    @property
    def prompts(self) -> list[str]:
        """The text of each prompt so far."""
        return [str(request.prompt) for request in self.requests]

    def tokenize(self, text: str | Prompt, *, add_bos: bool = True) -> list[int]:
        self._check_open()
        encode_text("The prompt", str(text))
        images = text.images if isinstance(text, Prompt) else ()
        if images and not self.info.capabilities.images:
            raise CannotSeeError(self.info.name)
        return [_token(piece) for piece in _pieces(str(text))] + [IMAGE_TOKEN] * TOKENS_PER_IMAGE * len(images)

    def prepare_prefix(self, prefix: str | Prompt) -> Stats:
        count = len(self.tokenize(prefix))
        self._check_length(count)
        self._context = str(prefix)
        self.prefixes.append(self._context)
        state = self._context.encode()
        key = f"{zlib.crc32(state):08x}"
        if self._store is not None:
            if not self.fail_restore and self._store.load(key) == memoryview(state):
                return Stats(count, count, "disk")
            self._store.save(key, memoryview(state))
        return Stats(count)

    def anticipate(self, start: str | Prompt) -> None:
        self.anticipated.append(str(start))

    def wait_until_paused(self) -> None:
        """Block until an output has reached its pause."""
        with self._pausing:
            if not self._pausing.wait_for(self._waiting, WAIT_SECONDS):
                raise ScriptError("No output reached a pause.")

    def resume(self) -> None:
        """Let the oldest paused output go on, once there is one."""
        self.wait_until_paused()
        playback = self._waiting()[0]
        self._paused.remove(playback)
        playback.wake()

    def close(self) -> None:
        self.closed = True
        for playback in self._waiting():
            playback.cancel()

    def _start(self, request: Request) -> Generation:
        self._check_open()
        text = request.prompt.text if isinstance(request.prompt, Prompt) else ""
        count = len(self.tokenize(request.prompt) if isinstance(request.prompt, Prompt) else request.prompt)
        self._check_length(count)
        self.requests.append(request)
        output = self._next_output(request)
        kept = len(os.path.commonprefix([text, self._context]))  # noqa: RUF071 (these are not paths)
        reused = min(kept // TOKEN_CHARACTERS, count - 1)
        self._context = text + output.text
        stats = Stats(count, reused, "context" if reused else "nothing")
        playback = _Playback(request, output, stats, self.info.context_tokens - count)
        if playback.play(output.pause_after):
            threading.Thread(target=playback.play_after_pause, daemon=True).start()
            with self._pausing:
                self._paused = [*self._waiting(), playback]
                self._pausing.notify_all()
        return Stream(playback)

    def _next_output(self, request: Request) -> Output:
        if not self.script:
            ending = str(request.prompt)[-300:]
            raise ScriptError(
                f"The script ran out at generation {len(self.requests)}. Each reply takes a line, "
                f"the answer after a tool's result too. The prompt ends:\n{ending}"
            )
        entry = self.script.popleft()
        output = entry(request) if callable(entry) else entry
        return Output(output) if isinstance(output, str) else output

    def _waiting(self) -> list[_Playback]:
        return [playback for playback in self._paused if not playback.cancelled]

    def _check_open(self) -> None:
        if self.closed:
            raise EngineClosedError("The engine is closed.")

    def _check_length(self, count: int) -> None:
        if not count:
            raise EmptyPromptError("The prompt has no tokens.")
        if count > self.info.context_tokens:
            raise PromptTooLongError(count, self.info.context_tokens)


class _Playback(Feed[str, GenerationResult]):
    """Writes one scripted output, of which the context has `room` for so many tokens."""

    def __init__(self, request: Request, output: Output, stats: Stats, room: int) -> None:
        super().__init__()
        self.on_cancel = self.wake
        self._request = request
        self._output = output
        self._stats = stats
        self._room = room
        self._wakeups: SimpleQueue[None] = SimpleQueue()
        self._unwritten = deque(_pieces(output.text))
        self._stops = StopFilter(request.stop)
        self._tokens: list[int] = []
        self._text = ""
        self._chunk = ""

    def wake(self) -> None:
        self._wakeups.put(None)

    def play_after_pause(self) -> None:
        self._wakeups.get()
        self.play(None)

    def play(self, pause_after: int | None) -> bool:
        """Write until the end, or until the pause, for which it returns True."""
        while True:
            reason = self._finish_reason()
            if pause_after is not None and (reason or len(self._tokens) >= pause_after):
                return True
            if reason:
                self._end(reason)
                return False
            piece = self._unwritten.popleft()
            self._tokens.append(_token(piece))
            self._chunk += self._stops.push(piece)
            if len(self._tokens) % self._request.chunk_tokens == 0:
                self._flush()

    def _finish_reason(self) -> FinishReason | None:
        if self.cancelled:
            return "cancelled"
        if self._stops.found:
            return "stop_string"
        if not self._unwritten:
            return self._output.finish_reason
        if len(self._tokens) == self._request.max_tokens:
            return "max_tokens"
        return "context_full" if len(self._tokens) >= self._room else None

    def _flush(self) -> None:
        if self._chunk:
            self._text += self._chunk
            self.put(self._chunk)
            self._chunk = ""

    def _end(self, reason: FinishReason) -> None:
        self._chunk += self._stops.flush()
        self._flush()
        stats = replace(self._stats, new_tokens=len(self._tokens))
        result = GenerationResult(self._text, reason, stats, tuple(self._tokens), stop=self._stops.found)
        if self._request.fork and self._output.odds is not None:
            result = replace(result, certainty=Certainty(self._output.odds))
        if reason == "error":
            self.fail(GenerationError("The script fails this generation.", result))
        else:
            self.finish(result)


def _pieces(text: str) -> list[str]:
    return [text[start : start + TOKEN_CHARACTERS] for start in range(0, len(text), TOKEN_CHARACTERS)]


def _token(piece: str) -> int:
    return zlib.crc32(piece.encode()) >> 1
