"""The shape in which one template wants its messages and tools."""

from dataclasses import dataclass
from typing import Any, TypeAlias

from local_inference.chat.prompts.sandbox import EditableRecord
from local_inference.core import exact_json

Data: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class InputForm:
    """How a template's input differs from OpenAI's messages with their arguments as objects."""

    roles_with_parts: frozenset[str] = frozenset()
    arguments_as_text: bool = False
    calls_without_content: bool = False
    empty_tool_list: bool = False
    tools_in_system_message: bool = False
    editable: bool = False

    def apply(self, turns: list[Data], tools: list[Data]) -> tuple[list[Any], list[Any] | None]:
        """The template's `messages` and `tools`."""
        if tools and self.tools_in_system_message:
            turns = with_system_turn(turns)
            turns[0] = turns[0] | {"tools": exact_json.dumps([tool.get("function", tool) for tool in tools])}
        messages: list[Any] = list(map(self._message, turns))
        declarations: list[Any] = tools
        if self.editable:
            messages = list(map(EditableRecord, messages))
            declarations = list(map(EditableRecord, tools))
        return messages, declarations if tools or self.empty_tool_list else None

    def _message(self, turn: Data) -> Data:
        if "tool_calls" in turn and self.arguments_as_text:
            turn = turn | {"tool_calls": list(map(_with_arguments_as_text, turn["tool_calls"]))}
        if "tool_calls" in turn and self.calls_without_content:
            return turn | {"content": None}
        if turn["role"] in self.roles_with_parts and isinstance(turn["content"], str):
            return turn | {"content": [{"type": "text", "text": turn["content"]}]}
        return turn


def with_system_turn(turns: list[Data]) -> list[Data]:
    """A new list that begins with a system turn, which is empty if there was none."""
    return list(turns) if turns and turns[0]["role"] == "system" else [{"role": "system", "content": ""}, *turns]


def _with_arguments_as_text(call: Data) -> Data:
    function = call["function"]
    return call | {"function": function | {"arguments": exact_json.dumps(function["arguments"])}}
