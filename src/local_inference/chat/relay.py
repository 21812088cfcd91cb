"""A stream that goes on with a second one if the first ends without an answer."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from local_inference.chat.result import ChatEvent, ChatResult, ChatStream
from local_inference.core.result import Stats
from local_inference.core.stream import Feed, Stream


class _Handover(Feed[Any, Any]):
    """Waits on whichever feed is at work."""

    def __init__(self, current: Feed[Any, Any]) -> None:
        super().__init__()
        self.current = current

    def cancel(self) -> None:
        self.cancelled = True
        self.current.cancel()

    def wait(self, ready: Callable[[], object]) -> None:
        while not ready():
            self.current.wait(self._or_handed_over(ready))

    async def await_(self, ready: Callable[[], object]) -> None:
        while not ready():
            await self.current.await_(self._or_handed_over(ready))

    def _or_handed_over(self, ready: Callable[[], object]) -> Callable[[], object]:
        feed = self.current
        return lambda: ready() or self.current is not feed


class Relay(Stream[ChatEvent, ChatResult]):
    """`follow` gets the first result, in the reader's thread, and returns the stream to go on with or None."""

    def __init__(self, first: ChatStream, follow: Callable[[ChatResult], ChatStream | None]) -> None:
        self._handover = _Handover(first._feed)
        super().__init__(self._handover)
        self._current = first
        self._follow: Callable[[ChatResult], ChatStream | None] | None = follow
        self._events: deque[ChatEvent] = deque()
        self._error: Exception | None = None
        self._spent: Stats | None = None
        self._lock = threading.Lock()

    @property
    def done(self) -> bool:
        self._unread()
        return self._follow is None and self._current.done

    def _unread(self) -> deque[ChatEvent]:
        with self._lock:
            ended = self._current.done
            self._collect()
            if ended and self._follow:
                try:
                    first = self._current._outcome()
                    if second := self._follow(first):
                        self._spent = first.stats
                        self._current, self._handover.current = second, second._feed
                        if self._handover.cancelled:
                            second.cancel()
                except Exception as error:
                    self._error = error
                self._follow = None
                self._collect()
        return self._events

    def _collect(self) -> None:
        unread = self._current._unread()
        while unread:
            self._events.append(unread.popleft())

    def _outcome(self) -> ChatResult:
        if self._error:
            raise self._error
        result = self._current._outcome()
        return result if self._spent is None else replace(result, stats=_after(self._spent, result.stats))


def _after(first: Stats, second: Stats) -> Stats:
    """The second reply's figures, with all of the first counted as its prefill."""
    seconds = first.prefill_seconds + first.decode_seconds
    return replace(
        second,
        reused_tokens=first.reused_tokens,
        reused_from=first.reused_from,
        forward_passes=first.forward_passes + second.forward_passes,
        time_to_first_token=first.time_to_first_token + first.decode_seconds + second.time_to_first_token,
        prefill_seconds=seconds + second.prefill_seconds,
    )
