"""Messages and calls, and their form in OpenAI's chat API."""

from __future__ import annotations

import secrets
import string
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, TypeAlias, get_args

from local_inference.chat.content import Part, joined_parts, parts_of, read_parts, without_images, write_parts
from local_inference.chat.errors import MessageError
from local_inference.chat.json_values import json_text
from local_inference.core import exact_json
from local_inference.core.checks import check_type
from local_inference.core.errors import ImageError
from local_inference.core.image import Image, ImageSources, as_images, is_image

Role = Literal["system", "user", "assistant", "tool"]
ROLES = get_args(Role)
_ID_ALPHABET = string.ascii_letters + string.digits
_DAMAGED_KEY = "unreadable_arguments"
_check = partial(check_type, error=MessageError)


def new_call_id() -> str:
    """Nine letters and digits, the one form that every template accepts (Mistral's take no other)."""
    return "".join(secrets.choice(_ID_ALPHABET) for _ in range(9))


@dataclass(frozen=True)
class ToolCall:
    """A request to run a tool. `arguments` holds JSON values. Calls that differ only in `id` are equal."""

    name: str
    arguments: dict[str, Any] = field(default_factory=dict)
    id: str = field(default_factory=new_call_id, compare=False)

    def __post_init__(self) -> None:
        _check("A call's name", self.name, str)
        _check("A call's arguments", self.arguments, dict)
        _check("A call's id", self.id, str)

    @classmethod
    def from_dict(cls, call: Mapping[str, Any]) -> ToolCall:
        """From OpenAI's form, where the arguments may be JSON text, or from `{"name", "arguments"}`."""
        function = _function_of(call)
        arguments = function.get("arguments") or {}
        if isinstance(arguments, str):
            with _as_json("The arguments of a call"):
                arguments = exact_json.loads(arguments)
        return cls(function.get("name"), arguments, call.get("id") or "")

    def to_dict(self) -> dict[str, Any]:
        with _as_json("The arguments of a call"):
            arguments = exact_json.dumps(self.arguments)
        return {"id": self.id, "type": "function", "function": {"name": self.name, "arguments": arguments}}


@dataclass(frozen=True)
class Message:
    """One turn. An assistant's may have `reasoning` and `tool_calls`; a tool's names the call that it answers.

    A user's or a tool's may have `images`. They come before the text, unless `image_offsets` gives the place of each
    in `content`. `from_parts` works those out, and `parts` has the text and the images in their order.
    """

    role: Role
    content: str = ""
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    name: str | None = None
    images: tuple[Image, ...] = field(default=(), kw_only=True)
    image_offsets: tuple[int, ...] = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        _check("A message's role", self.role, str)
        if self.role not in ROLES:
            raise MessageError(f"A message's role must be one of {', '.join(ROLES)}, not {self.role!r:.60}.")
        _check("A message's content", self.content, str)
        _check("A message's reasoning", self.reasoning, str)
        _check("A message's tool_call_id", "" if self.tool_call_id is None else self.tool_call_id, str)
        _check("A message's name", "" if self.name is None else self.name, str)
        _check("A message's tool_calls", self.tool_calls, Iterable)
        object.__setattr__(self, "tool_calls", tuple(self.tool_calls))
        for call in self.tool_calls:
            _check("A call", call, ToolCall)
        if self.tool_calls and self.role != "assistant":
            raise MessageError(f"Only an assistant's message has tool_calls, and this one is a {self.role}'s.")
        self._check_images()

    @property
    def parts(self) -> list[Part]:
        """The texts and the images, in order."""
        return parts_of(self.content, self.images, self.image_offsets)

    @classmethod
    def from_parts(cls, role: Role, parts: Iterable[Part], **fields: Any) -> Message:
        """A message of texts and `Image`s in this order. Its `content` is the texts, each on a new line."""
        content, images, offsets = joined_parts(parts)
        return cls(role, content, images=images, image_offsets=offsets, **fields)

    @classmethod
    def system(cls, content: str) -> Message:
        return cls("system", content)

    @classmethod
    def user(cls, content: str, images: ImageSources = ()) -> Message:
        """What the user says, after any `images`: each an `Image`, or what one is made from."""
        return cls("user", content, images=as_images(images))

    @classmethod
    def assistant(cls, content: str = "", tool_calls: Iterable[ToolCall] = (), reasoning: str = "") -> Message:
        return cls("assistant", content, reasoning, tool_calls)  # type: ignore[arg-type]

    @classmethod
    def tool(cls, call: ToolCall, result: object, images: ImageSources = ()) -> Message:
        """What `call` returned, after any `images`. Anything but a string is written as JSON.

        An `Image` or a Pillow image is shown too, if it is the result or is in the result's lists and dicts.
        """
        _check("The call of a result", call, ToolCall)
        shown = list(as_images(images))
        rest = without_images(result, shown)
        if is_image(result):
            result = ""
        elif shown:
            result = rest
        if not isinstance(result, str):
            with _as_json(f"The values that {call.name} returned"):
                result = json_text(result)
        return cls("tool", result, tool_call_id=call.id, name=call.name, images=tuple(shown))

    @classmethod
    def from_dict(cls, message: Mapping[str, Any]) -> Message:
        """From a message of OpenAI's chat API.

        Past arguments that are no JSON object are kept as they came, under the key `unreadable_arguments`.
        An image is an `image_url` part with a data URL. No dict can make this read a file or fetch anything.
        """
        _check("A message", message, Mapping)
        role: Any = message.get("role")
        for key in ("images", "audio", "function_call"):
            if message.get(key):
                raise MessageError(f"{key!r} is not supported: messages hold content and tool_calls only.")
        if role != "assistant" and "content" not in message:
            raise MessageError("The message has no content.")
        calls = message.get("tool_calls") or ()
        _check("A message's tool_calls", calls, Sequence)
        content, images, offsets = joined_parts(read_parts(message.get("content")))
        return cls(
            "system" if role == "developer" else role,
            _with_refusal(content, message.get("refusal")),
            message.get("reasoning_content") or message.get("reasoning") or "",
            tuple(call if isinstance(call, ToolCall) else _past_call(call) for call in calls),
            message.get("tool_call_id"),
            message.get("name"),
            images=images,
            image_offsets=offsets,
        )

    def to_dict(self) -> dict[str, Any]:
        optional = {
            "reasoning_content": self.reasoning,
            "tool_calls": [call.to_dict() for call in self.tool_calls],
            "tool_call_id": self.tool_call_id,
            "name": self.name,
        }
        content = write_parts(self.parts) if self.images else self.content
        return {"role": self.role, "content": content} | {key: value for key, value in optional.items() if value}

    def _check_images(self) -> None:
        _check("A message's images", self.images, Iterable)
        _check("A message's image_offsets", self.image_offsets, Iterable)
        images = tuple(self.images)
        for image in images:
            _check("Each of a message's images", image, Image)
        if images and self.role not in ("user", "tool"):
            raise MessageError(f"Only a user's or a tool's message has images, and this one's role is {self.role}.")
        offsets = tuple(self.image_offsets) if images else ()
        are_places = all(isinstance(offset, int) and offset >= 0 for offset in offsets)
        if offsets and not (are_places and len(offsets) == len(images) and list(offsets) == sorted(offsets)):
            raise MessageError("image_offsets must hold one place in the content for each image, in order.")
        object.__setattr__(self, "images", images)
        object.__setattr__(self, "image_offsets", offsets if any(offsets) else ())


Conversation: TypeAlias = str | Iterable[Message | Mapping[str, Any]]
"""Messages, or the text of one user message."""


def as_messages(conversation: Conversation) -> list[Message]:
    if isinstance(conversation, str):
        return [Message.user(conversation)]
    if isinstance(conversation, Mapping) or not isinstance(conversation, Iterable):
        raise MessageError(f"messages must be a list or a string, not {type(conversation).__name__}.")
    messages = []
    for index, message in enumerate(conversation):
        try:
            messages.append(message if isinstance(message, Message) else Message.from_dict(message))
        except (MessageError, ImageError) as error:
            raise type(error)(f"messages[{index}]: {error}") from None
    return messages


def _function_of(call: Mapping[str, Any]) -> Any:
    _check("A call", call, Mapping)
    function = call.get("function", call)
    _check("A call's function", function, Mapping)
    return function


def _past_call(call: Mapping[str, Any]) -> ToolCall:
    """A call from a history. Clients send back whatever a model wrote, so damage must not end the conversation."""
    function = _function_of(call)
    given = arguments = function.get("arguments")
    if isinstance(given, str):
        with suppress(ValueError, RecursionError):
            read = exact_json.loads(given.strip() or "null")
            exact_json.dumps(read).encode()  # Half of an escaped emoji can only be shown as its escape.
            arguments = read
    if not isinstance(arguments, dict):
        arguments = {} if arguments is None else {_DAMAGED_KEY: given}
    return ToolCall(function.get("name"), arguments, call.get("id") or "")


def _with_refusal(content: Any, refusal: Any) -> Any:
    return f"{content}\n{refusal}" if content and refusal else refusal or content


@contextmanager
def _as_json(what: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError, RecursionError) as error:
        raise MessageError(f"{what} are not JSON: {error}") from None
