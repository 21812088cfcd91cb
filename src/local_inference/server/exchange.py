"""Carries a request from the event loop to a thread, and its answer back.

Reading a body, rendering a prompt, compiling a grammar and checking a reply can each take long, so all of a
request's work runs in one thread. The loop only moves bytes and notices when a client leaves.
"""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar

from pydantic_core import to_json
from starlette.types import Message, Receive, Scope, Send

from local_inference.chat.errors import MessageError, TemplateError, ToolDefinitionError
from local_inference.core.errors import (
    EngineClosedError,
    GenerationError,
    InvalidArgumentError,
    LocalInferenceError,
    PromptTooLongError,
)
from local_inference.core.stream import Stream
from local_inference.server.errors import ApiError
from local_inference.server.guard import json_messages, send_error

Json: TypeAlias = dict[str, Any]
Answer: TypeAlias = Json | Iterator[Json]
"""A whole body, or the events of a stream."""
_Stream = TypeVar("_Stream", bound=Stream[Any, Any])

_log = logging.getLogger("local_inference.server")
_PARAMS = {MessageError: "messages", TemplateError: "messages", ToolDefinitionError: "tools"}
_EVENT_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]


class _Abandoned(Exception):
    """The client left."""


class Work:
    """What one request has asked of an engine, so that it can be cancelled from another thread."""

    def __init__(self) -> None:
        self._streams: list[Stream[Any, Any]] = []
        self._cancelled = False

    def add(self, stream: _Stream) -> _Stream:
        self._streams = [*(other for other in self._streams if not other.done), stream]
        self.check()
        return stream

    def check(self) -> None:
        """Ends the request's thread if nobody waits for it."""
        if self._cancelled:
            raise _Abandoned

    def cancel(self) -> None:
        self._cancelled = True
        for stream in self._streams:
            stream.cancel()


Handler: TypeAlias = Callable[[bytes, Work], Answer]


class Queue:
    """Admits `size` requests at a time, running or waiting for a slot, and gives each a thread."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.open = 0
        self.threads = ThreadPoolExecutor(size, "local-inference-request")


class Endpoint:
    """An ASGI app around a handler. `prompt_param` is the field to blame for a prompt that is too long."""

    def __init__(self, handler: Handler, queue: Queue, prompt_param: str) -> None:
        self._handler, self._queue, self._prompt_param = handler, queue, prompt_param

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        queue = self._queue
        if queue.open >= queue.size:
            message = f"The server already has {queue.size} open requests. Try again shortly."
            await send_error(ApiError(429, message, code="rate_limit_exceeded"), send)
            return
        queue.open += 1
        try:
            if (body := await _read_body(receive)) is not None:
                await self._exchange(body, receive, send)
        finally:
            queue.open -= 1

    async def _exchange(self, body: bytes, receive: Receive, send: Send) -> None:
        loop, work = asyncio.get_running_loop(), Work()
        outbox: asyncio.Queue[list[Message] | None] = asyncio.Queue()

        def post(messages: list[Message] | None) -> None:
            with suppress(RuntimeError):  # A server that gave up draining has closed its loop.
                loop.call_soon_threadsafe(outbox.put_nowait, messages)

        async def cancel_on_disconnect() -> None:
            await receive()
            work.cancel()

        self._queue.threads.submit(self._answer, body, work, post)
        watcher = asyncio.create_task(cancel_on_disconnect())
        streaming = False
        try:
            # Even when the client has left, the request keeps its place in the queue until its thread is free.
            while (messages := await outbox.get()) is not None:
                for message in messages:
                    await send(message)
                if not (streaming := messages[-1].get("more_body", False)):
                    break
        except asyncio.CancelledError:
            error = ApiError(503, "The server stopped before the reply was done.", code="shutting_down")
            await (send(_event(error.body, more=False)) if streaming else send_error(error, send))
            raise
        finally:
            watcher.cancel()
            work.cancel()

    def _answer(self, body: bytes, work: Work, post: Callable[[list[Message] | None], None]) -> None:
        streaming = False
        try:
            answer = self._handler(body, work)
            if isinstance(answer, dict):
                post(json_messages(200, to_json(answer)))
                return
            for event in answer:
                # The status waits for the first event, so that a request which cannot start gets a real error.
                start = [] if streaming else [{"type": "http.response.start", "status": 200, "headers": _EVENT_HEADERS}]
                post([*start, _event(to_json(event), more=True)])
                streaming = True
            post([_event(b"[DONE]", more=False)])
        except _Abandoned:
            post(None)
        except BaseException as cause:  # A panic in a Rust library is no Exception, and still needs an answer.
            error = as_api_error(cause, self._prompt_param)
            post([_event(error.body, more=False)] if streaming else json_messages(error.status, error.body))
        finally:
            work.cancel()


def as_api_error(error: BaseException, prompt_param: str | None = None) -> ApiError:
    if isinstance(error, ApiError):
        return error
    if isinstance(error, PromptTooLongError):
        # Clients look for OpenAI's first words to learn that they should shorten the conversation.
        subject = "the request" if prompt_param == "messages" else f"a text in '{prompt_param}'"
        message = (
            f"This model's maximum context length is {error.context_tokens} tokens, "
            f"and {subject} has {'' if error.counted else 'at least '}{error.prompt_tokens} tokens."
        )
        return ApiError(400, message, code="context_length_exceeded", param=prompt_param)
    if isinstance(error, InvalidArgumentError):
        return ApiError(400, str(error), code="invalid_value", param=_PARAMS.get(type(error)))
    if isinstance(error, EngineClosedError) or isinstance(error.__cause__, EngineClosedError):
        return ApiError(503, "The model is closed.", code="model_closed")
    if isinstance(error, GenerationError):
        _log.warning("A generation failed: %s", error)
        return ApiError(500, str(error), code="generation_failed")
    _log.error("A request failed.", exc_info=error)
    return ApiError(500, str(error) if isinstance(error, LocalInferenceError) else "The server failed; see its log.")


async def _read_body(receive: Receive) -> bytes | None:
    body = bytearray()
    while (message := await receive())["type"] == "http.request":
        body += message.get("body", b"")
        if not message.get("more_body"):
            return bytes(body)
    return None


def _event(data: bytes, *, more: bool) -> Message:
    # Some clients split lines at these characters too, as Python's splitlines does.
    for character in "\x85\u2028\u2029":
        data = data.replace(character.encode(), b"\\u%04x" % ord(character))
    return {"type": "http.response.body", "body": b"data: " + data + b"\n\n", "more_body": more}
