"""What can go wrong between a conversation and an engine."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from local_inference.core import exact_json
from local_inference.core.errors import InvalidArgumentError

_SHOWN_CHARACTERS = 80


@dataclass(frozen=True)
class Misfit:
    """A value that was meant, and that a rule does not allow.

    `tool` is empty for a structured answer. `path` is like `items[0].qty`, and `rule` like "must be at most 1000".
    """

    tool: str
    path: str
    wanted: Any
    rule: str

    @property
    def shown(self) -> str:
        """The wanted value as JSON, cut short if it is long."""
        text = exact_json.dumps(self.wanted)
        return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}…"

    def __str__(self) -> str:
        return f"{self.path or 'The value'}: {self.shown} does not fit, since it {self.rule}"


class MessageError(InvalidArgumentError):
    """A message is malformed, or holds something other than text and images."""


class ToolDefinitionError(InvalidArgumentError):
    """A function or a declaration cannot be made into a tool."""


class ToolArgumentsError(InvalidArgumentError):
    """Arguments do not fit a tool's parameters. Each of the `problems` starts with the path of its value.

    `misfits` are those problems in which a rule stopped a value, as opposed to a missing or unknown parameter.
    """

    def __init__(self, tool: str, problems: tuple[str, ...], misfits: tuple[Misfit, ...] = ()) -> None:
        super().__init__(tool, problems, misfits)
        self.tool = tool
        self.problems = problems
        self.misfits = misfits

    def __str__(self) -> str:
        return f"Wrong arguments for {self.tool}: {'; '.join(self.problems)}"


class TemplateError(InvalidArgumentError):
    """A chat template is missing, broken or not accepted, or it refused the conversation."""


class TemplateLimitError(TemplateError):
    """A chat template ran for too long or made too much text."""
