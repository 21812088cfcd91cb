"""The sorts of value that a tool takes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from local_inference.assistant.checks.terms import terms
from local_inference.assistant.checks.tool_kinds import key_parameters, parameter_kind
from local_inference.assistant.language.plain_words import words
from local_inference.chat.json_values import json_text
from local_inference.chat.tools import Tool
from local_inference.schema.paths import parts

Sort = Literal["id", "choice", "switch", "day", "time", "amount", "text", "name"]

_DAYS = terms("date day due when weekday until arrival giorno data")
_NUMERIC = re.compile(r'"type": [^}]*"(?:integer|number)"')


@dataclass(frozen=True)
class Needs:
    """The sorts that a tool's parameters have `taken`, those that are `required`, and the terms of its `choices`."""

    taken: frozenset[Sort]
    required: frozenset[Sort]
    choices: frozenset[str]

    @classmethod
    def of(cls, tool: Tool, tools: Sequence[Tool]) -> "Needs":
        sorts = sorts_of(tool, tools)
        required = [sort for name, sort in sorts.items() if name in tool.parameters.get("required", ())]
        choices = [str(part) for path, part in parts(dict(tool.parameters)) if path[-2:-1] == ("enum",)]
        return cls(frozenset(sorts.values()), frozenset(required), terms(" ".join(choices)))


def sorts_of(tool: Tool, tools: Sequence[Tool]) -> dict[str, Sort]:
    """The sort of each parameter of `tool`, which is one of an app's `tools`."""
    keys = key_parameters(tool, tools)
    properties = tool.parameters.get("properties", {})
    return {name: "id" if name in keys else _sort_of(name, schema) for name, schema in properties.items()}


def takes_an_email(tool: Tool) -> bool:
    return not {"email", "mail"}.isdisjoint(words(f"{tool.name} {' '.join(tool.parameters.get('properties', {}))}"))


def takes_a_number(schema: object) -> bool:
    return bool(_NUMERIC.search(json_text(schema)))


def takes_a_fraction(schema: object) -> bool:
    return '"number"' in json_text(schema)


def _sort_of(name: str, schema: object) -> Sort:
    declared = json_text(schema)
    kind = parameter_kind(name)
    if '"enum"' in declared or '"$ref"' in declared:
        return "choice"
    if '"boolean"' in declared:
        return "switch"
    if kind == "id":
        return "id"
    if takes_a_number(schema):
        return "amount"
    if '"format": "date' in declared or terms(name) & _DAYS:
        return "day"
    if '"format": "time"' in declared or "time" in words(name) or "HH:MM" in declared:
        return "time"
    return "text" if kind == "prose" else "name"
