"""All that a turn needs from outside its conversation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from local_inference.assistant.tools.results import ToolContext
from local_inference.assistant.turns.drafts import Draft
from local_inference.chat.messages import Message
from local_inference.chat.tools import Tool
from local_inference.core.image import Image
from local_inference.engine.contract import EngineInfo


@dataclass(frozen=True)
class Raised:
    """Stands for the value of an app's function that raised `error` instead."""

    error: BaseException


class TurnServices(Protocol):
    """A method blocks until its work is done, and raises `TurnFailed` if the turn cannot go on."""

    def is_stopped(self) -> bool:
        """Whether the user has stopped the turn."""

    def choose_tools(self, message: str, forced: str | None) -> None:
        """Decide which tools the model sees for the user's new `message`. One that is `forced` is among them."""

    def shown_tools(self) -> tuple[Tool, ...]:
        """The tools that the model sees."""

    def model_info(self) -> EngineInfo:
        """The model's name, and what it can do."""

    def prepare_to_see(self, image: Image) -> None:
        """Have the model's projector ready for `image`. The first time, that may be a download."""

    def generate(self, messages: list[Message], draft: Draft) -> None:
        """Have the model write into `draft`."""

    def anticipate(self, messages: list[Message]) -> None:
        """Let the engine read the next prompt's start while it is idle."""

    def run_tool(self, tool: Tool, context: ToolContext, arguments: dict[str, Any]) -> Any:
        """What the tool returned, or `Raised`. If its end was not seen, the error is an `OutcomeUnknownError`."""

    def run_hook(self, name: str, function: Callable[..., Any], *arguments: object, returns: Any) -> Any:
        """What the app's `function` returns, which must be of the type `returns`."""

    def claim(self, question_id: str) -> bool:
        """Spend a yes. True only the first time for a question, even across restores."""

    def save(self) -> None:
        """Write the conversation to the store, if there is one."""
