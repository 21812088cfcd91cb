"""Tools that do several things, and which of them a call or a message is for.

Such a tool has a parameter like `action`, or runs SQL, or gets a value unless it is given one to set.
"""

import re
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from local_inference.assistant.checks import sql
from local_inference.assistant.checks.moods import is_question, ordered_verbs
from local_inference.assistant.checks.terms import word_set
from local_inference.assistant.checks.tool_kinds import (
    Use,
    changes,
    is_a_changing_verb,
    is_a_reading_verb,
    names_verb,
    parameter_kind,
    verb_in,
)
from local_inference.assistant.language.plain_words import words
from local_inference.chat.tools import Tool
from local_inference.schema.paths import shape_at

_SELECTORS = ("action", "operation", "op", "command", "subcommand", "cmd", "method", "verb", "mode")
_LISTS_CHOICES = frozenset(("enum", "$ref"))
_READING = word_set(
    "get list search find show read fetch view lookup query status state history info describe count check"
)
_OF_ONE_RECORD = word_set("delete remove cancel update edit modify rename move complete close restore assign approve")
_STATEMENTS = ("sql", "query", "statement", "sql_query")
_SQL = re.compile(r"(?i)sql|postgres")
_SQL_VERBS = ("get", "insert", "update", "delete")
_SETS_TOO = re.compile(
    r"(?i)(?:get|read|show|view|check|return)s?(?: (?:or|and/or) |/)(?:set|change|update|write|create)s?\b"
    r"|(?:get|read|show|view|check|return)s? .*\b(?:or|and) (?:set|change|update|write|create)s? (?:it|them|one|an?)\b"
)
_SYNONYMS = {"put": "update", "patch": "update"}


def use_in(tool: Tool, arguments: Mapping[str, Any]) -> Tool:
    """The tool as a call with these `arguments` uses it. One that does a single thing is given as it is."""
    if selector := selector_of(tool):
        chosen = arguments.get(selector, _properties(tool)[selector].get("default"))
        return (
            _selected(tool, selector, chosen)
            if chosen in _choices(tool, selector)
            else _use(tool, _changing_verb_in(chosen))
        )
    if statement := statement_in(tool, arguments):
        return _use(tool, sql.verb_of(statement))
    if _gets_or_sets(tool):
        new = _new_values(tool)
        return _use(tool, "get" if new and all(arguments.get(name) is None for name in new) else "set")
    return tool


def uses_of(tool: Tool) -> list[Tool]:
    """All that it can be used for."""
    if selector := selector_of(tool):
        return [_selected(tool, selector, choice) for choice in _choices(tool, selector)]
    if _statement_parameter(tool):
        return [_use(tool, verb) for verb in _SQL_VERBS] if changes(tool) else [tool]
    return [_use(tool, "get"), _use(tool, "set")] if _gets_or_sets(tool) else [tool]


def likeliest_use(tool: Tool, message: str) -> Tool:
    """The one whose verb the message has, or else a reading for a question."""
    uses = uses_of(tool)
    if len(uses) == 1:
        return uses[0]
    readings = [use for use in uses if not changes(use)]
    named = [use for use in uses if changes(use) and names_verb(message, use)]
    asks = is_question(message) or not _READING.isdisjoint(words(message)[:1])
    if readings and asks:
        return readings[0]
    return next(iter(named), next((use for use in uses if changes(use)), uses[0]))


def as_meant(tool: Tool, arguments: Mapping[str, Any], message: str) -> dict[str, Any]:
    """The arguments for the use that the message spells out, where the model has written none or a blind one."""
    meant = likeliest_use(tool, message)
    selector = selector_of(tool)
    if selector and arguments.get(selector) not in _choices(tool, selector) and isinstance(meant, Use):
        is_the_only_one = [changes(use) and names_verb(message, use) for use in uses_of(tool)].count(True) == 1
        is_no_command = len(str(arguments.get(selector, "")).split()) <= 1
        if is_the_only_one and is_no_command and changes(meant):
            return {**arguments, **meant.selection}
    if _gets_or_sets(tool) and is_question(message) and not ordered_verbs(message):
        return {name: part for name, part in arguments.items() if name not in _new_values(tool)}
    return dict(arguments)


def selector_of(tool: Tool) -> str:
    """The parameter that says what a call does, if there is one."""
    return next((name for name, schema in _properties(tool).items() if _is_a_selector(tool, name, schema)), "")


def _is_a_selector(tool: Tool, name: str, schema: object) -> bool:
    if not isinstance(schema, dict) or (name not in _SELECTORS and _LISTS_CHOICES.isdisjoint(schema)):
        return False
    choices = _choices(tool, name)
    reads = any(map(_only_reads, choices))
    has_a_deed = any(is_a_changing_verb(_verb_of(choice)) for choice in choices)
    verb = verb_in(tool.name)
    if name in _SELECTORS:
        return (reads and (has_a_deed or not is_a_reading_verb(verb))) or (has_a_deed and changes(tool))
    # Where the tool's name has the verb, the choices are what it works on, as the kinds of a log's events are.
    return reads and has_a_deed and not (is_a_reading_verb(verb) or is_a_changing_verb(verb))


def statement_in(tool: Tool, arguments: Mapping[str, Any]) -> str:
    """The SQL that a call would run, if any."""
    statement = arguments.get(_statement_parameter(tool))
    return statement if isinstance(statement, str) else ""


def _statement_parameter(tool: Tool) -> str:
    names = [name for name in _STATEMENTS if name in _properties(tool)]
    return names[0] if names and _SQL.search(f"{tool.name} {tool.description} {_properties(tool)}") else ""


def _gets_or_sets(tool: Tool) -> bool:
    return bool(_SETS_TOO.match(tool.description[:200]) or _SETS_TOO.match(tool.name.replace("_", " ")))


def _new_values(tool: Tool) -> list[str]:
    """The parameters that make a call set. The first of several says what is to be got."""
    names = list(_properties(tool))
    return [name for name in names[1:] or names if name not in tool.parameters.get("required", ())]


def _choices(tool: Tool, selector: str) -> list[str]:
    """Those of the schema, or else the verbs that the declaration lists."""
    if isinstance(listed := _properties(tool)[selector].get("enum"), list):
        return [choice for choice in listed if isinstance(choice, str)]
    shape = shape_at({selector: None}, tool.shape, (selector,))
    if not shape.strings:
        return [choice for choice in shape.constants if isinstance(choice, str)]
    described = words(f"{_properties(tool)[selector].get('description', '')} {tool.description}")
    return [word for word in dict.fromkeys(described) if word in _READING or is_a_changing_verb(word)]


def _selected(tool: Tool, selector: str, choice: str) -> Tool:
    use = _use(tool, "get" if _only_reads(choice) else _verb_of(choice), {selector: choice})
    # The schema cannot require what only some of the choices need.
    required = list(dict.fromkeys([*tool.parameters.get("required", ()), *_needed_by(use, choice, selector)]))
    return replace(use, parameters={**tool.parameters, "required": required})


def _needed_by(use: Tool, choice: str, selector: str) -> list[str]:
    """The only id for what acts on one record, and the only other parameter for what adds one."""
    ids = [name for name in _properties(use) if parameter_kind(name) == "id"]
    others = [name for name in _properties(use) if name not in (selector, *ids)]
    if _verb_of(choice) == "add":
        return others if len(others) == 1 and not ids else []
    return ids if len(ids) == 1 and _verb_of(choice) in _OF_ONE_RECORD and "all" not in words(choice) else []


def _changing_verb_in(command: object) -> str:
    """What is not among the choices may do anything, even if it begins as a reading does."""
    verb = verb_in(str(command))
    return "run" if verb in _READING or not isinstance(command, str) else verb


def _only_reads(choice: str) -> bool:
    first, *rest = words(choice) or [""]
    return first in _READING and not any(word in ("in", "out", "off") or is_a_changing_verb(word) for word in rest)


def _verb_of(choice: str) -> str:
    verb = verb_in(choice)
    return _SYNONYMS.get(verb, verb)


def _use(tool: Tool, verb: str, selection: Mapping[str, str] | None = None) -> Tool:
    declared = {field.name: getattr(tool, field.name) for field in fields(Tool)}
    return Use(**declared, verb=verb, selection=selection or {})


def _properties(tool: Tool) -> Mapping[str, Any]:
    properties: Mapping[str, Any] = tool.parameters.get("properties", {})
    return properties
