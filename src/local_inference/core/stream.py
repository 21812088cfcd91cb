"""One object that is both a stream and its result, for sync and async readers alike."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import AsyncIterator, Callable, Generator, Iterable, Iterator
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from local_inference.core.errors import EngineClosedError
from local_inference.core.waiters import Waiters, wake_all

Item = TypeVar("Item")
Result = TypeVar("Result")
NewItem = TypeVar("NewItem")
NewResult = TypeVar("NewResult")


class Feed(Generic[Item, Result]):
    """The writing end of a stream. No call blocks on a reader.

    One that writes to many feeds may add to their `items` itself, and then wake all their `readers` at once.
    """

    def __init__(self) -> None:
        self.items: deque[Item] = deque()
        self.readers = Waiters()
        self.done = False
        self.cancelled = False
        # Runs in any thread, and in finalizers, so it must take no lock.
        self.on_cancel: Callable[[], None] = lambda: None
        self._process = os.getpid()
        self._result: Result
        self._error: BaseException | None = None

    def put(self, item: Item) -> None:
        self.items.append(item)
        wake_all([self.readers])

    def finish(self, result: Result) -> None:
        self._result = result
        self._mark_done()

    def fail(self, error: BaseException) -> None:
        self._error = error
        self._mark_done()

    def cancel(self) -> None:
        if not self.done and not self.cancelled:
            self.cancelled = True
            self.on_cancel()

    def outcome(self) -> Result:
        if self._error is not None:
            raise self._error
        return self._result

    def wait(self, ready: Callable[[], object]) -> None:
        """Block until `ready()`. An interruption cancels the work."""
        try:
            self.readers.wait(lambda: self._is_ready(ready))
        except BaseException:
            self.cancel()
            raise

    async def await_(self, ready: Callable[[], object]) -> None:
        try:
            await self.readers.await_(lambda: self._is_ready(ready))
        except BaseException:
            self.cancel()
            raise

    def _mark_done(self) -> None:
        self.done = True
        # A stream that is kept must not keep the engine's weights.
        self.on_cancel = lambda: None
        wake_all([self.readers])

    def _is_ready(self, ready: Callable[[], object]) -> bool:
        if ready():
            return True
        if os.getpid() != self._process:
            raise EngineClosedError("This stream was started before a fork, and goes on only in the parent.")
        return False


class Stream(Generic[Item, Result]):
    """Iterate it with `for` or `async for`; call `result()`, or await it, for the whole.

    Each item is given once. Leaving a loop early, Ctrl-C and dropping the stream all cancel the work.
    """

    def __init__(self, feed: Feed[Item, Result]) -> None:
        self._feed = feed

    def cancel(self) -> None:
        """Stop the work, from any thread. The result is still there to read."""
        self._feed.cancel()

    @property
    def done(self) -> bool:
        """Whether `result()` would return without waiting."""
        return self._feed.done

    def result(self) -> Result:
        """Wait for the end and return the result, or raise what went wrong."""
        self._feed.wait(lambda: self.done)
        return self._feed.outcome()

    def map(
        self,
        step: Callable[[Item], Iterable[NewItem]],
        end: Callable[[Result], tuple[Iterable[NewItem], NewResult]],
    ) -> Stream[NewItem, NewResult]:
        """A stream of what `step` makes of each item; `end` gives its last items and its result.

        Both run once per input, in order, in the reader's thread.
        """

        def steps() -> Steps[NewItem, NewResult]:
            last_items, result = end((yield Relay(self, step)))
            yield last_items
            return result

        return Chain(steps())

    def __await__(self) -> Generator[Any, None, Result]:
        yield from self._feed.await_(lambda: self.done).__await__()
        return self._feed.outcome()

    def __iter__(self) -> Iterator[Item]:
        return _StreamIterator(self)

    def __aiter__(self) -> AsyncIterator[Item]:
        return _StreamIterator(self)

    def __enter__(self) -> Stream[Item, Result]:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()

    def __del__(self) -> None:
        self.cancel()

    def _unread(self) -> deque[Item]:
        return self._feed.items


class EngineStream(Stream[Item, Result]):
    """A stream that keeps its engine alive. A dropped engine closes, which must wait until its streams are dropped."""

    def __init__(self, feed: Feed[Item, Result], engine: object) -> None:
        super().__init__(feed)
        self._engine = engine


class Relay(NamedTuple):
    """A step of a `Chain`: pass on what `convert` makes of each item of `stream`."""

    stream: Stream[Any, Any]
    convert: Callable[[Any], Iterable[Any]]


Steps: TypeAlias = Generator[Relay | Iterable[Item], Any, Result]
"""Yields a `Relay`, whose stream's result is sent back, or else some items to pass on."""


class Chain(Stream[Item, Result]):
    """One stream made of several, where the result of each decides what comes next.

    The `steps` run at once as far as their first `Relay`, and may raise there. The rest runs in the reader's thread.
    """

    def __init__(self, steps: Steps[Item, Result]) -> None:
        self._output = _ChainFeed()
        super().__init__(self._output)
        self._steps = steps
        self._relay: Relay
        self._lock = threading.Lock()
        self._advance(None)

    @property
    def done(self) -> bool:
        self._unread()
        return self._output.done

    def _unread(self) -> deque[Item]:
        with self._lock:
            try:
                while not self._output.done and self._pass_items_on():
                    self._advance(self._relay.stream._feed.outcome())
            except Exception as error:
                self.cancel()
                self._output.fail(error)
        return self._output.items

    def _pass_items_on(self) -> bool:
        """Convert the items that have arrived, and tell whether they were the current stream's last."""
        stream, convert = self._relay
        ended = stream.done
        unread = stream._unread()
        while unread:
            self._output.items.extend(convert(unread.popleft()))
        return ended

    def _advance(self, result: object) -> None:
        try:
            step = self._steps.send(result)
            while not isinstance(step, Relay):
                self._output.items.extend(step)
                step = next(self._steps)
        except StopIteration as end:
            self._output.finish(end.value)
        else:
            self._relay = step
            self._output.follow(step.stream._feed)


class _ChainFeed(Feed[Any, Any]):
    """A chain's output. Nothing writes to it unless it is read, so a reader waits on the feed that is at work."""

    def __init__(self) -> None:
        super().__init__()
        self._source: Feed[Any, Any] = Feed()

    def follow(self, source: Feed[Any, Any]) -> None:
        self._source = source
        if self.cancelled:
            source.cancel()

    def cancel(self) -> None:
        self.cancelled = True
        self._source.cancel()

    def wait(self, ready: Callable[[], object]) -> None:
        source = None
        while source is not self._source:
            source = self._source
            source.wait(self._or_has_left(source, ready))

    async def await_(self, ready: Callable[[], object]) -> None:
        source = None
        while source is not self._source:
            source = self._source
            await source.await_(self._or_has_left(source, ready))

    def _or_has_left(self, source: Feed[Any, Any], ready: Callable[[], object]) -> Callable[[], object]:
        return lambda: ready() or self._source is not source


class _StreamIterator(Generic[Item]):
    """Iterates over a stream. It is no generator, since an abandoned async one is closed only later, by its loop."""

    def __init__(self, stream: Stream[Item, Any]) -> None:
        self._stream = stream

    def __iter__(self) -> _StreamIterator[Item]:
        return self

    def __aiter__(self) -> _StreamIterator[Item]:
        return self

    def __next__(self) -> Item:
        self._stream._feed.wait(self._ready)
        return self._take(StopIteration)

    async def __anext__(self) -> Item:
        await self._stream._feed.await_(self._ready)
        return self._take(StopAsyncIteration)

    def __del__(self) -> None:
        self._stream.cancel()

    def _ready(self) -> bool:
        return bool(self._stream._unread()) or self._stream._feed.done

    def _take(self, end: type[Exception]) -> Item:
        if unread := self._stream._unread():
            return unread.popleft()
        self._stream._feed.outcome()
        raise end
