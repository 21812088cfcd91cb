"""What the turn logic asks its driver to do. It yields one of these, and is sent the result or thrown the error."""

from __future__ import annotations

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from local_inference.assistant.items import Pick
from local_inference.assistant.state import FailureCode
from local_inference.chat.messages import Message, ToolCall
from local_inference.chat.tools import Tool


@dataclass(frozen=True)
class Generate:
    """Gives the `ChatResult`, and whether the model began a call."""

    messages: list[Message]
    may_call: bool
    show_text: bool


@dataclass(frozen=True)
class CountTokens:
    messages: list[Message]


@dataclass(frozen=True)
class RunTool:
    """Gives what the function returned, or `Raised`, or `Unknown`."""

    tool: Tool
    call: ToolCall
    arguments: dict[str, Any]
    picks: tuple[Pick, ...]


@dataclass(frozen=True)
class Raised:
    """Fails the turn, unless the model is to be told."""

    error: BaseException
    tell: bool = False


@dataclass(frozen=True)
class Unknown:
    """The tool had not ended when the wait did, or could not tell what it had done."""

    cause: BaseException | None = None


@dataclass(frozen=True)
class Hook:
    """Gives what the app's `function` returns, which must be one of `returns`."""

    name: str
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    returns: Any


@dataclass(frozen=True)
class Claim:
    """Gives True only the first time for a question, even across restores."""

    question_id: str


class Save:
    """Writes the conversation to the store, if there is one."""


class Stopped:
    """Gives whether the user has stopped the turn."""


class TurnFailed(Exception):
    """Ends a turn. It becomes the outcome's `Failure`."""

    def __init__(self, code: FailureCode, cause: BaseException | None = None, tool: str = "") -> None:
        self.code, self.cause, self.tool = code, cause, tool


_T = TypeVar("_T")
Effect: TypeAlias = Generate | CountTokens | RunTool | Hook | Claim | Save | Stopped
Logic: TypeAlias = Generator[Effect, Any, _T]
