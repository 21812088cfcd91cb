"""The tools that can find an id or an address which a call lacks."""

import re

from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.checks.origins import Value
from local_inference.assistant.checks.terms import terms
from local_inference.assistant.checks.tool_kinds import Use, adds, changes, key_parameters, parameter_kind, subject_of
from local_inference.assistant.language.plain_words import words
from local_inference.chat.json_values import json_text
from local_inference.chat.tools import Tool

_MOST_LOOKUPS = 3
_ID_WORDS = terms("id ids number")
_OWNER = re.compile(r"(\w+)['’]s\b")


def lookups_for(missing: list[Value], tool: Tool, facts: Facts) -> list[Tool]:
    """The tools that may give a `missing` id or address of a call of `tool`, and have not been tried.

    For a tool that only reads, they are also those that read the same things without the missing value.
    """
    things = frozenset[str]().union(*(sought_terms(value, tool) for value in missing))
    others = [reader for reader in facts.readers if changes(tool) or reader.name != tool.name]
    tried = {item.call.name for item in facts.own_calls}
    readers = [reader for reader in others if reader.name not in tried and _can_be_called(reader)]
    readers = [reader for reader in readers if not _needs_an_id(reader, missing, facts)]
    found = [reader for reader in readers if things & _terms_of(reader)]
    if not any(things & _terms_of(other) for other in others):
        other_words = _other_words_for(missing, tool)
        found = [reader for reader in readers if other_words & subject_of(reader)]
    # A date in the request is more often where a thing should go than where it is.
    found = [reader for reader in found if not _needs_a_date(reader)] or (found if facts.moments else [])
    named = terms(" ".join(value.name for value in missing[:1])) - _ID_WORDS
    # "Email" is in the description of many a tool that gives no address.
    if missing and missing[0].kind != "address":
        found = [reader for reader in found if named & _terms_of(reader)] or found
    found = [reader for reader in found if things & subject_of(reader)] or found
    # What a search has not found, another tool for the same things could only give by chance.
    searched = [reader for reader in others if reader.name in tried and _is_a_search(reader.name)]
    if any(subject_of(reader) & (named or things) for reader in searched):
        return []
    # A tool that takes no query may well give some other record than the one that the user has named.
    searches = [reader for reader in found if facts.names and _is_a_search(reader.name)]
    return (searches or found)[:_MOST_LOOKUPS]


def sought_terms(value: Value, tool: Tool) -> frozenset[str]:
    """The terms for the kind of thing that `value` stands for."""
    # What a tool is about to add cannot be found yet.
    subject = frozenset() if adds(tool) else subject_of(tool)
    if value.kind == "id":
        # A bare `number` is of whatever the tool's description speaks of.
        return (terms(value.name) - _ID_WORDS or terms(tool.description) | subject_of(tool)) | subject - _ID_WORDS
    if value.kind == "name" and wants_an_email(tool):
        return terms("email contact")
    if value.kind == "address":
        declared = tool.parameters.get("properties", {}).get(value.name)
        owner = terms(" ".join(_OWNER.findall(json_text(declared)))) if subject else frozenset()
        return subject | owner | terms(value.name) | terms("email contact" if "@" in str(value.value) else "contact")
    return frozenset() if changes(tool) else subject_of(tool)


def _other_words_for(missing: list[Value], tool: Tool) -> frozenset[str]:
    """For an id whose name no tool has: an `entity_id` is of what the description speaks of, a `sku` of a product."""
    names = terms(" ".join(value.name for value in missing if value.kind == "id"))
    if not names:
        return frozenset()
    things = terms("product item" if "sku" in names else tool.description)
    return things - subject_of(tool) if adds(tool) else things


def wants_an_email(tool: Tool) -> bool:
    """Whether its recipient is an address, for which a person's name will not do."""
    declared = words(f"{tool.name} {tool.description} {json_text(tool.parameters.get('properties', {}))}")
    return "address" in declared and not {"email", "mail"}.isdisjoint(declared)


def _can_be_called(reader: Tool) -> bool:
    """A model cannot be held to one use of a tool, so that use must need no value of the model's."""
    return not isinstance(reader, Use) or set(reader.parameters.get("required", ())) <= reader.selection.keys()


def _is_a_search(name: str) -> bool:
    return not {"search", "find", "lookup"}.isdisjoint(words(name))


def _terms_of(reader: Tool) -> frozenset[str]:
    return terms(f"{reader.name} {reader.description}")


def _needs_an_id(reader: Tool, missing: list[Value], facts: Facts) -> bool:
    keys = key_parameters(reader, facts.toolset.tools) & {value.name for value in missing}
    return any(name in keys or parameter_kind(name) == "id" for name in reader.parameters.get("required", ()))


def _needs_a_date(reader: Tool) -> bool:
    properties = reader.parameters.get("properties", {})
    declared = [f"{name} {json_text(properties.get(name, ''))}" for name in reader.parameters.get("required", ())]
    return bool(terms("date day") & terms(" ".join(declared)))
