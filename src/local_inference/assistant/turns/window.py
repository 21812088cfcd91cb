"""Keeping the history inside the context, while changing its tokens as seldom as possible."""

from collections.abc import Callable
from dataclasses import replace

from local_inference.assistant.conversation.events import TurnFailed
from local_inference.assistant.conversation.shortening import joined, latest_notes, shorten
from local_inference.assistant.conversation.snapshot import Exchange, History
from local_inference.assistant.settings import Settings
from local_inference.chat.messages import Message
from local_inference.core.image import Image
from local_inference.core.prompt import MAX_IMAGES

# More than any template writes around one message.
_FRAME_TOKENS = 64
_SHORTEST_RESULT = 100
# About the text that takes as many tokens as an image. It only decides where half of a history ends.
_IMAGE_CHARACTERS = 3000


class ContextWindow:
    """Fits a history to one model and one set of settings and tools.

    When exchanges must go, half of them go at once: every drop makes the engine read the rest again.
    Unless it `shows_images`, the model reads a label in the place of each.
    """

    def __init__(
        self,
        settings: Settings,
        context_tokens: int,
        count_tokens: Callable[[list[Message]], int],
        *,
        shows_images: bool = False,
    ) -> None:
        self.shows_images = shows_images
        self._settings = settings
        self._count_tokens = count_tokens
        self._system = [Message.system(settings.system)] if settings.system else []
        self._budget = settings.prompt_budget(context_tokens)
        self._measured: tuple[list[Message], int] | None = None

    def messages(self, history: History) -> list[Message]:
        return [*self._system, *(self._shown(message) for exchange in history for message in exchange.messages)]

    def remember_length(self, messages: list[Message], tokens: int) -> None:
        """Remember a prompt's length, so that those that extend it need no counting until they near the limit."""
        self._measured = messages, tokens

    def forget_length(self) -> None:
        """The tools have changed, and so has the length of every prompt."""
        self._measured = None

    def fit(self, history: History) -> History:
        """The history, whose last exchange is open, with room left for a reply."""
        line = context_line_in(history)
        history = self._drop(history, self._budget)
        if line and not context_line_in(history):
            history = (*history[:-1], _with_context_line(history[-1], line))
        while len(history) == 1 and self._exceeds(history, self._budget):
            history = (self._shrunk(history[0]),)
        return history

    def fit_notes(self, notes: tuple[str, ...], message: str, images: tuple[Image, ...]) -> tuple[str, ...]:
        """As much of `notes` as leaves room for `message`. They wait for a turn that succeeds, and must not bar it."""
        kept = notes
        length = sum(map(len, notes))
        while length > 2 * _SHORTEST_RESULT:
            exchange = Exchange((Message.user(joined(*kept, message), images),))
            if not self._exceeds((exchange,), self._budget * 7 // 8):
                break
            length //= 2
            kept = latest_notes(notes, length, self._settings.texts)
        return kept

    def trim(self, history: History) -> History:
        """Make room between turns, so that the engine reads what is left while the user types."""
        return self._drop(history, self._budget * 7 // 8)

    def limit(self, history: History) -> History:
        """Apply the app's own limits, which count exchanges and characters."""
        exchanges = self._settings.history_exchanges
        if exchanges is not None and len(history) > exchanges:
            history = history[len(history) - (exchanges + 1) // 2 :]
        length = self._settings.history_characters
        if length is not None and sum(map(_characters, history)) > length:
            history = _newest(history, length // 2, _characters) or _newest(history[-1:], length, _characters)
        return history

    def _shown(self, message: Message) -> Message:
        seen = tuple(image for image in message.images if self.shows_images and not image.is_missing)
        if len(seen) == len(message.images):
            return message
        content = joined(self._settings.texts.image_hidden, message.content)
        return replace(message, content=content, images=seen, image_offsets=())

    def _drop(self, history: History, limit: int) -> History:
        while len(history) > 1 and self._exceeds(history, limit):
            history = _newest(history[1:], sum(map(_weight, history)) // 2, _weight) or history[-1:]
        return history

    def _exceeds(self, history: History, limit: int) -> bool:
        messages = self.messages(history)
        if sum(len(message.images) for message in messages) > MAX_IMAGES:
            return True
        if self._measured:
            known, tokens = self._measured
            added = messages[len(known) :]
            # A token has at least one byte, but only the model can tell how many an image takes.
            is_bounded = messages[: len(known)] == known and not any(message.images for message in added)
            if is_bounded and tokens + sum(map(_most_tokens, added)) <= limit:
                return False
        count = self._count_tokens(messages)
        self.remember_length(messages, count)
        return count > limit

    def _shrunk(self, exchange: Exchange) -> Exchange:
        """The exchange with less of its results. Their last image goes only once their texts cannot be cut."""
        results = (message for message in exchange.messages if message.role == "tool")
        images = sum(len(self._shown(message).images) for message in results)
        if images <= 1 and (halved := self._halve_results(exchange)):
            return halved
        if not images:
            raise TurnFailed("too_long")
        return self._halve_images(exchange)

    def _halve_images(self, exchange: Exchange) -> Exchange:
        fullest = max((message for message in exchange.messages if message.role == "tool"), key=lambda m: len(m.images))
        mark = self._settings.texts.result_images_cut
        content = fullest.content if mark in fullest.content else joined(fullest.content, mark)
        halved = replace(fullest, content=content, images=fullest.images[: len(fullest.images) // 2], image_offsets=())
        return replace(exchange, messages=tuple(halved if each is fullest else each for each in exchange.messages))

    def _halve_results(self, exchange: Exchange) -> Exchange | None:
        longest = max((len(message.content) for message in exchange.messages if message.role == "tool"), default=0)
        halved = tuple(
            replace(message, content=shorten(message.content, longest // 2, self._settings.texts))
            if message.role == "tool"
            else message
            for message in exchange.messages
        )
        if longest < 2 * _SHORTEST_RESULT or _characters(Exchange(halved)) >= _characters(exchange):
            return None
        return replace(exchange, messages=halved)


def context_line_in(history: History) -> str:
    """The newest context line that the model can read."""
    return next((exchange.context_line for exchange in reversed(history) if exchange.context_line), "")


def _with_context_line(exchange: Exchange, line: str) -> Exchange:
    first, *rest = exchange.messages
    return Exchange((replace(first, content=joined(line, first.content)), *rest), line)


def _characters(exchange: Exchange) -> int:
    return sum(
        len(message.content) + sum(len(str(call.arguments)) for call in message.tool_calls)
        for message in exchange.messages
    )


def _weight(exchange: Exchange) -> int:
    return _characters(exchange) + _IMAGE_CHARACTERS * sum(len(message.images) for message in exchange.messages)


def _most_tokens(message: Message) -> int:
    calls = sum(_FRAME_TOKENS + 4 * len(str(call).encode()) for call in message.tool_calls)
    return _FRAME_TOKENS + len(message.content.encode()) + len(message.reasoning.encode()) + calls


def _newest(history: History, length: int, size: Callable[[Exchange], int]) -> History:
    """The most exchanges from the end whose sizes add up to no more than `length`."""
    for place in reversed(range(len(history))):
        length -= size(history[place])
        if length < 0:
            return history[place + 1 :]
    return history
