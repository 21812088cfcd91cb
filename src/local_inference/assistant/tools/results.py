"""What a tool is given, and what it may give back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter

from local_inference.assistant.conversation.items import Pick, Reply, as_reply
from local_inference.chat.messages import ToolCall
from local_inference.chat.signature import Injected
from local_inference.core import exact_json
from local_inference.core.checks import encode_text
from local_inference.core.errors import InvalidArgumentError
from local_inference.core.image import ImageSources, image_sources


@dataclass(frozen=True)
class ToolResult:
    """What a tool returns when a plain value is not enough.

    With a `collection`, `value` is a list, and becomes the collection's last. An error has a `code`.
    The model is shown `images`, besides any that are in `value`.
    """

    value: Any = None
    collection: str | None = None
    reply: Reply | str | None = None
    code: str | None = None
    message: str = ""
    images: ImageSources = field(default=(), repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "images", image_sources(self.images))
        encode_text("A result's code", "" if self.code is None else self.code)
        encode_text("A result's collection", self.collection or "")
        if self.collection and self.code is None and not isinstance(self.value, list | tuple):
            raise InvalidArgumentError(f"A result with a collection must be a list, not {type(self.value).__name__}.")
        as_reply(self.reply)

    @classmethod
    def error(cls, code: str, message: str, *, reply: Reply | str | None = None) -> ToolResult:
        return cls(code=code, message=message, reply=reply)


@dataclass(frozen=True)
class ToolContext(Injected):
    """Tells a tool about its call. A parameter of this type gets it, and the model does not see that parameter."""

    call: ToolCall
    conversation_id: str = ""
    picks: tuple[Pick, ...] = ()
    _cancelled: Callable[[], bool] = field(default=bool, repr=False)

    @property
    def cancelled(self) -> bool:
        """Whether the turn was stopped or the tool has timed out. Ending early is up to the tool."""
        return self._cancelled()

    def item(self, which: int | str | None = None, as_type: Any = None) -> Any:
        """The list item as the user saw it: its JSON value, or that value read into `as_type`.

        `which` is the item number or the name of its parameter. A call with one item number needs neither.
        """
        rows = {pick.row for pick in self.picks if which in (None, pick.number, pick.parameter)}
        if len(rows) != 1:
            known = ", ".join(f"{pick.parameter}={pick.number}" for pick in self.picks) or "none"
            raise InvalidArgumentError(
                f"item({which!r}) must name one item number of {self.call.name}. It has: {known}."
            )
        value = exact_json.loads(rows.pop())
        # Pydantic's own JSON reader would round a number on its way to a Decimal.
        return value if as_type is None else TypeAdapter(as_type).validate_python(value, strict=False)
