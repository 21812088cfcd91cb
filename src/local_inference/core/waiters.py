"""Threads and coroutines that wait for news, and waking many of them at once."""

from __future__ import annotations

import queue
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

# Windows delivers Ctrl-C only between waits.
_WAIT_SECONDS = 0.2

_Wake = Callable[[], None]


class Waiters:
    """Those who wait for one source of news. Each checks its own condition whenever it is woken."""

    def __init__(self) -> None:
        self._loops: dict[_Wake, AbstractEventLoop | None] = {}

    def wait(self, ready: Callable[[], object]) -> None:
        # This does an Event's job, but in C.
        news: queue.SimpleQueue[None] = queue.SimpleQueue()
        wake = partial(news.put, None)
        self._loops[wake] = None
        try:
            while not ready():
                with suppress(queue.Empty):
                    news.get(timeout=_WAIT_SECONDS)
        finally:
            del self._loops[wake]

    async def await_(self, ready: Callable[[], object]) -> None:
        import asyncio

        event = asyncio.Event()
        self._loops[event.set] = asyncio.get_running_loop()
        try:
            while not ready():
                await event.wait()
                event.clear()
        finally:
            del self._loops[event.set]


def wake_all(groups: Iterable[Waiters]) -> None:
    """Wake every waiter. An event loop is called once for all of its own, since each call hands it the GIL."""
    by_loop: dict[AbstractEventLoop, list[_Wake]] = {}
    for group in groups:
        for wake, loop in group._loops.copy().items():
            if loop is None:
                wake()
            else:
                by_loop.setdefault(loop, []).append(wake)
    for loop, wakes in by_loop.items():
        with suppress(RuntimeError):  # The reader's loop may have closed.
            loop.call_soon_threadsafe(_call_each, wakes)


def _call_each(wakes: list[_Wake]) -> None:
    for wake in wakes:
        wake()
