"""Lets one turn, or one change between turns, at the conversation at a time."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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
        self._loop = None if self.blocking else running_loop()
        self._lent = False
        self._lending = threading.Lock()
        # Set once the loop has run again, or is known to be blocked.
        self._decided = threading.Event()
        if self._loop:
            self._loop.call_soon(self._decided.set)
        else:
            self._decided.set()

    def put(self, item: Event) -> None:
        if self._streamed:
            super().put(item)

    @contextmanager
    def lent_loop(self) -> Iterator[AbstractEventLoop | None]:
        """The reader's loop, if an async function can run on it."""
        self._decided.wait()
        with self._lending:
            loop, self._lent = self._loop, True
        try:
            yield loop if loop and loop.is_running() else None
        finally:
            self._lent = False

    def free_caller(self) -> bool:
        """Go on without the caller's event loop, which is about to block. False if a function runs on it now."""
        with self._lending:
            if self._loop and self._loop is running_loop():
                if self._lent:
                    return False
                self._loop = None
                self._decided.set()
        return True

    def wait(self, ready: Callable[[], object]) -> None:
        if not self._decided.is_set():  # The loop may be waiting for this reader, even in another thread.
            self._loop = None
            self._decided.set()
        self.free_caller()
        super().wait(ready)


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
            if holder and feed.blocking and not all(ticket.feed.free_caller() for ticket in holder.queue):
                return "busy"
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
