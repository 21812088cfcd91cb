"""Where the app's functions run: a thread for plain tools, one for turns, and an event loop for anything async."""

from __future__ import annotations

import contextvars
import sys
import threading
import weakref
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from local_inference.assistant.effects import Raised

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop


def running_loop() -> AbstractEventLoop | None:
    asyncio = sys.modules.get("asyncio")
    try:
        return asyncio.get_running_loop() if asyncio else None
    except RuntimeError:
        return None


def caught(function: Callable[[], Any]) -> Any:
    """What `function` returns, or `Raised`. Even `sys.exit()` in a tool must not end its thread unseen."""
    try:
        return function()
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        return Raised(error)


class LoopThread:
    """An event loop in a thread of its own. When stopped or dropped, it cancels what still runs."""

    def __init__(self) -> None:
        import asyncio

        started: Future[tuple[AbstractEventLoop, asyncio.Event]] = Future()

        async def serve() -> None:
            stop = asyncio.Event()
            started.set_result((asyncio.get_running_loop(), stop))
            await stop.wait()

        threading.Thread(target=asyncio.run, args=(serve(),), name="assistant-loop", daemon=True).start()
        self.loop, stop = started.result()
        self.stop = weakref.finalize(self, self.loop.call_soon_threadsafe, stop.set)
        self.stop.atexit = False


class _CallThread:
    """A daemon, unlike an executor's threads, so that a tool that hangs cannot keep the process alive."""

    def __init__(self, name: str) -> None:
        self.calls: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self.stop = weakref.finalize(self, self.calls.put, None)
        self.thread = threading.Thread(target=self._serve, args=(self.calls,), name=name, daemon=True)
        self.thread.start()

    def call(self, function: Callable[[], Any]) -> Future[Any]:
        future: Future[Any] = Future()
        self.calls.put((partial(contextvars.copy_context().run, function), future))
        return future

    @staticmethod
    def _serve(calls: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]) -> None:
        for function, future in iter(calls.get, None):
            try:
                future.set_result(caught(function))
            except KeyboardInterrupt as error:
                future.set_result(Raised(error))
            del function, future


def _living(thread: _CallThread | None, name: str) -> _CallThread:
    """A fork leaves the threads behind."""
    return thread if thread and thread.thread.is_alive() else _CallThread(name)


class Workers:
    """Each starts on first use, and lasts, so that what a tool opens (a connection, a session) serves its next call."""

    def __init__(self) -> None:
        self._thread: _CallThread | None = None
        self._loop: LoopThread | None = None
        self._idle: deque[_CallThread] = deque(maxlen=2)

    def call(self, function: Callable[[], Any]) -> Future[Any]:
        self._thread = _living(self._thread, "assistant-tools")
        return self._thread.call(function)

    def start_turn(self, play: Callable[[], None]) -> None:
        """In an idle thread, since a new one adds up to a third to a turn's own cost."""
        idle, thread = self._idle, None
        with suppress(IndexError):
            thread = idle.pop()
        thread = _living(thread, "assistant-turn")

        def run() -> None:
            play()
            idle.append(thread)

        thread.call(run)

    def await_(self, awaitable: Awaitable[Any], loop: AbstractEventLoop | None) -> Future[Any]:
        """Run on the caller's `loop`, or on a private one if there is none."""
        import asyncio

        async def run() -> Any:
            try:
                return await awaitable
            except (Exception, SystemExit) as error:
                return Raised(error)

        if loop is None:
            self._loop = self._loop or LoopThread()
            loop = self._loop.loop
        return asyncio.run_coroutine_threadsafe(run(), loop)

    def abandon_thread(self) -> None:
        """Leave the thread to the call that it is stuck in."""
        if self._thread:
            self._thread.stop()
        self._thread = None

    def close(self) -> None:
        self._idle = deque(maxlen=0)  # A thread ends when it is dropped.
        self.abandon_thread()
        if self._loop:
            self._loop.stop()
        self._loop = None
