"""Lets one turn, or one change between turns, at the conversation at a time."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING, Literal

from local_inference.assistant.state import Event, Outcome, Rejection
from local_inference.assistant.workers import running_loop
from local_inference.core.stream import Feed

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_inside: ContextVar[tuple[Ticket, ...]] = ContextVar("inside", default=())


class TurnFeed(Feed[Event, Outcome]):
    """Also learns whether its reader's event loop can run async tools: not if the reader blocks it.

    A `blocking` turn runs in its caller's thread. Only a `streamed` one has a reader for its events.
    """

    def __init__(self, kind: Literal["blocking", "awaited", "streamed"] = "blocking") -> None:
        super().__init__()
        self.blocking, self._streamed = kind == "blocking", kind == "streamed"
        self.loop_in_use: AbstractEventLoop | None = None
        self._loop: Future[AbstractEventLoop | None] = Future()
        if loop := None if self.blocking else running_loop():
            loop.call_soon(self.decide, loop)
        else:
            self.decide(None)

    def put(self, item: Event) -> None:
        if self._streamed:
            super().put(item)

    def reader_loop(self) -> AbstractEventLoop | None:
        return self._loop.result()

    def wait(self, ready: Callable[[], object]) -> None:
        self.decide(None)
        super().wait(ready)

    def decide(self, loop: AbstractEventLoop | None) -> None:
        with suppress(InvalidStateError):
            self._loop.set_result(loop)


class Ticket:
    def __init__(self, feed: TurnFeed, behind: Ticket | None) -> None:
        self.feed, self.behind = feed, behind
        self.ended = threading.Event()

    @property
    def queue(self) -> list[Ticket]:
        """This ticket, and those that it waits for."""
        tickets = [self]
        while behind := tickets[-1].behind:
            tickets.append(behind)
        return tickets

    @property
    def is_around_caller(self) -> bool:
        """Whether the caller is a tool, hook or listener of this turn, or of one that it waits for."""
        return any(ticket in _inside.get() for ticket in self.queue)


class Gate:
    """A turn that has been stopped does not make the assistant busy: the next one waits for it to end."""

    def __init__(self, lock: threading.RLock) -> None:
        self.holder: Ticket | None = None
        self._closed = False
        self._lock = lock

    def take(self, feed: TurnFeed) -> Ticket | Rejection:
        with self._lock:
            if self._closed:
                return "closed"
            holder = self.holder
            if holder and (not holder.feed.cancelled or holder.is_around_caller):
                return "busy"
            if holder and feed.blocking and (loop := running_loop()):
                # The caller would block its event loop, so no turn that it waits for may need that loop.
                for ticket in holder.queue:
                    if ticket.feed.loop_in_use is loop:
                        return "busy"
                    ticket.feed.decide(None)
            self.holder = Ticket(feed, holder)
            return self.holder

    def take_briefly(self) -> Ticket | Rejection:
        """For a change between turns. Like a stopped turn, it is waited for."""
        feed = TurnFeed()
        feed.cancel()
        return self.take(feed)

    def stop(self) -> None:
        if holder := self.holder:
            holder.feed.cancel()

    def close(self) -> Ticket | None:
        """Stop the holder, and give out one last ticket."""
        with self._lock:
            if self._closed:
                return None
            self._closed = True
            self.stop()
            self.holder = Ticket(TurnFeed(), self.holder)
            return self.holder

    @contextmanager
    def passing(self, ticket: Ticket, leave: Callable[[], None]) -> Iterator[None]:
        """Wait for the ticket's turn. `leave` runs at its end, before any other can start."""
        token = _inside.set((*_inside.get(), ticket))
        try:
            while ticket.behind:
                ticket.behind.ended.wait()
                ticket.behind = ticket.behind.behind
            yield
        finally:
            _inside.reset(token)
            with self._lock:
                # A ticket that is still behind another was interrupted while it waited.
                if self.holder is ticket:
                    self.holder = ticket.behind
                if not ticket.behind:
                    leave()
                ticket.ended.set()
