"""Calls and questions as people read them."""

import json
import string
from collections import defaultdict
from decimal import Decimal
from typing import Any

import regex

from local_inference.assistant.conversation.items import Pick, describe
from local_inference.assistant.conversation.shortening import shorten
from local_inference.assistant.conversation.texts import Texts
from local_inference.assistant.tools.results import ToolContext
from local_inference.chat.json_values import json_text
from local_inference.chat.messages import ToolCall
from local_inference.chat.tools import Tool
from local_inference.core import exact_json

_SHOWN_CHARACTERS = 300
_UNSEEN = regex.compile(r"(?![\t\n])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]")


def spell(call: ToolCall, picks: tuple[Pick, ...] = ()) -> str:
    """A call in full, for people, with the item beside each item number."""

    def argument(name: str, value: Any) -> str:
        items = "; ".join(describe(pick.row) for pick in picks if pick.parameter == name)
        return f"{name}={json_text(value)}" + (f" [{items}]" if items else "")

    return visible(f"{call.name}({', '.join(argument(name, value) for name, value in call.arguments.items())})")


def show_record(row: dict[str, Any], texts: Texts) -> str:
    return visible(shorten(describe(json_text(row)), _SHOWN_CHARACTERS, texts))


def visible(text: str) -> str:
    """Spell out what cannot be seen, so that the user confirms the call that will run."""
    return str(_UNSEEN.sub(lambda unseen: json.dumps(unseen[0])[1:-1], text))


def fill_question(tool: Tool, context: ToolContext) -> str:
    """The tool's own question, with the call's values in its fields."""
    properties = tool.parameters.get("properties", {})
    values: dict[str, Any] = defaultdict(str)
    values |= {name: schema["default"] for name, schema in properties.items() if "default" in schema}
    rows = [pick.row for pick in context.picks]
    if len(rows) == 1 and rows[0].startswith("{"):
        values["item"] = _ShownItem(exact_json.loads(rows[0]))
    elif rows:
        values["item"] = "; ".join(map(describe, rows))
    return _QuestionFormatter().vformat(str(tool.question), (), values | context.call.arguments)


class _QuestionFormatter(string.Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec and isinstance(value, exact_json.WrittenNumber):
            value = Decimal(repr(value))  # As a float, it would be formatted without its last digits.
        return visible(format(value, format_spec))


class _ShownItem(dict[str, Any]):
    """Lets a question use `{item}` as well as `{item[name]}`."""

    def __str__(self) -> str:
        return describe(json_text(self))
