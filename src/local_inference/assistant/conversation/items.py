"""What a transcript is made of, the questions that wait at its end, and the replies that an app writes."""

import secrets
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from local_inference.chat.json_values import encodable, json_text
from local_inference.chat.messages import ToolCall
from local_inference.core import exact_json
from local_inference.core.checks import check_type, encode_text
from local_inference.core.errors import InvalidArgumentError
from local_inference.core.image import Image

Origin = Literal["model", "follow_up", "offer", "host"]
CallStatus = Literal["asking", "running", "done", "error", "skipped", "declined", "unknown"]
"""`skipped` and `declined` calls never reached the function. An `unknown` one started, and its end was not seen."""


def new_id() -> str:
    return secrets.token_hex(8)


def describe(row: str) -> str:
    """A list item, given as JSON text, in one line for people."""
    value = exact_json.loads(row)
    text = _in_words(value)
    return " ".join((text[1:-1] if isinstance(value, dict) else text).splitlines())


def _in_words(value: object) -> str:
    if isinstance(value, dict):
        return f"({', '.join([f'{key}: {_in_words(part)}' for key, part in value.items()])})"
    return f"[{', '.join(map(_in_words, value))}]" if isinstance(value, list) else str(value)


@dataclass(frozen=True)
class Listing:
    """A list as it was shown. `rows` are its items as JSON text, of which the first `numbered` count from 1."""

    collection: str
    rows: tuple[str, ...]
    numbered: int
    id: str = field(default_factory=new_id)

    @property
    def items(self) -> list[Any]:
        return [exact_json.loads(row) for row in self.rows]

    @property
    def lines(self) -> list[str]:
        """One line for each item, after its number or, past the numbered ones, a dash."""
        return [
            f"{number}. {describe(row)}" if number <= self.numbered else f"- {describe(row)}"
            for number, row in enumerate(self.rows, 1)
        ]

    def row(self, number: int) -> str | None:
        return self.rows[number - 1] if 1 <= number <= min(self.numbered, len(self.rows)) else None


@dataclass(frozen=True)
class Pick:
    """The list item that an item number meant when the call was made."""

    parameter: str
    collection: str
    number: int
    row: str


@dataclass(frozen=True)
class Screen:
    """A request that the app show its screen `name`. `data` holds JSON values."""

    name: str
    data: dict[str, Any] = field(default_factory=dict)
    id: str = field(default_factory=new_id)


@dataclass(frozen=True)
class UserItem:
    """What the user sent. With `images`, the text may be empty."""

    id: int
    text: str
    kind: Literal["user"] = "user"
    images: tuple[Image, ...] = ()


@dataclass(frozen=True)
class ReplyItem:
    """What the assistant said. A question is one too."""

    id: int
    text: str
    reasoning: str = ""
    screen: Screen | None = None
    cut_off: bool = False
    kind: Literal["reply"] = "reply"


@dataclass(frozen=True)
class CallItem:
    """A call and what came of it. `result` is the text for the model; `code` names an error, or why it did not run.

    `confidence` is the chance, from 0 to 1, that a call of the model's is the one that the user wanted.
    `images` are those that the tool returned.
    """

    id: int
    call: ToolCall
    origin: Origin
    status: CallStatus
    result: str = ""
    code: str | None = None
    listing: Listing | None = None
    kind: Literal["call"] = "call"
    confidence: float | None = None
    images: tuple[Image, ...] = ()


@dataclass(frozen=True)
class NoticeItem:
    """A note in the transcript.

    Its `code` is that of a failed turn's error, or `recorded`, `moved`, `forgot` or `images_missing`.
    """

    id: int
    text: str
    code: str
    kind: Literal["notice"] = "notice"


Item: TypeAlias = UserItem | ReplyItem | CallItem | NoticeItem


def images_of(item: Item) -> tuple[Image, ...]:
    return item.images if isinstance(item, UserItem | CallItem) else ()


@dataclass(frozen=True)
class Action:
    """An answer to one question or offer. It does nothing to any other."""

    question_id: str
    yes: bool
    label: str = ""


@dataclass(frozen=True)
class Question:
    """A call that waits for a yes. `actions` are the yes and the no."""

    id: str
    text: str
    call: ToolCall
    actions: tuple[Action, ...]
    picks: tuple[Pick, ...] = ()


@dataclass(frozen=True)
class Reply:
    """What the app says about a result. Without `text`, the model answers.

    `follow_up` runs at once. `offer` runs if the user's next message is a yes, so `text` must put it to them.
    """

    text: str = ""
    follow_up: ToolCall | None = None
    offer: ToolCall | None = None
    screen: Screen | None = None

    def __post_init__(self) -> None:
        check_type("A reply's text", self.text, str)
        object.__setattr__(self, "text", encodable(self.text))
        if self.offer and (self.follow_up or not self.text):
            raise InvalidArgumentError("A reply with an offer needs a text that makes the offer, and no follow-up.")
        # Replies are saved, so they keep copies that hold JSON values only.
        for name in ("follow_up", "offer"):
            if (call := getattr(self, name)) is not None:
                check_type(f"A reply's {name}", call, ToolCall)
                object.__setattr__(self, name, ToolCall(call.name, json_object(call.arguments), call.id))
        if self.screen is not None:
            check_type("A reply's screen", self.screen, Screen)
            encode_text("A screen's name", self.screen.name)
            object.__setattr__(self, "screen", Screen(self.screen.name, json_object(self.screen.data), self.screen.id))


def as_reply(reply: Reply | str | None) -> Reply:
    if reply is None:
        return Reply()
    return reply if isinstance(reply, Reply) else Reply(reply)


def json_object(value: object) -> dict[str, Any]:
    plain = exact_json.loads(json_text(value))
    if not isinstance(plain, dict):
        raise InvalidArgumentError(f"{value!r:.60} cannot be written as a JSON object.")
    return plain
