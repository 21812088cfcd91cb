"""What a call keeps when the model writes it again for the sake of one value, and so spoils another."""

from dataclasses import replace
from typing import Any

from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.checks.intent import is_from_request
from local_inference.assistant.checks.origins import Value, has_day, is_written
from local_inference.assistant.checks.parameters import Sort, sorts_of
from local_inference.assistant.checks.results import is_empty
from local_inference.assistant.checks.review import Review
from local_inference.assistant.checks.subjects import proper_names
from local_inference.assistant.checks.terms import terms
from local_inference.assistant.checks.tool_kinds import Use
from local_inference.assistant.conversation.items import CallItem
from local_inference.chat.json_values import json_text
from local_inference.chat.messages import ToolCall


def said_values(review: Review) -> dict[str, Any]:
    """The arguments that the call has from the request itself. A record's id is what a second try is for."""
    ids = {value.path[0] for value in review.values if value.kind == "id"}
    arguments = review.sound_call.arguments
    said = {name: part for name, part in arguments.items() if name not in ids and _is_said(name, part, review.facts)}
    return said | dict(review.tool.selection) if isinstance(review.tool, Use) else said


def with_said_values(call: ToolCall, said: dict[str, Any], facts: Facts) -> ToolCall:
    """The `call` with those `said` values back for which it has nothing else of the request's."""
    lost = {name: part for name, part in said.items() if not _may_replace(name, call.arguments.get(name), facts)}
    return replace(call, arguments=call.arguments | lost)


def aimed_lookup(lookup: ToolCall, said: dict[str, Any], facts: Facts) -> ToolCall:
    """The `lookup` for whom the request names, and with no choice or day that would hide the record.

    Those are the model's guesses, and the new values that were `said` for the change.
    """
    readings = [use for use in facts.readers if use.name == lookup.name and isinstance(use, Use)]
    if readings and facts.is_change(lookup):
        # Held to a tool that does several things, the model has written its change again.
        return replace(lookup, arguments=dict(readings[0].selection))
    sorts = sorts_of(facts.toolset.by_name[lookup.name], facts.toolset.tools)
    arguments = _without_guessed_filters(lookup, ("choice", "day"), said, facts)
    sought = [name for name, part in arguments.items() if sorts.get(name) in ("name", "text") and isinstance(part, str)]
    names = [name for name in proper_names(facts) if not is_written(name, json_text(said))]
    if len(sought) == len(names) == 1 and facts.request_terms.isdisjoint(terms(arguments[sought[0]])):
        is_from_earlier = is_written(arguments[sought[0]], facts.text)
        arguments |= {sought[0]: names[0]} if is_from_earlier else {}
    return replace(lookup, arguments=arguments)


def wider_search(item: CallItem, facts: Facts) -> ToolCall | None:
    """A search for a text that has found nothing, without the choices that the model had added of its own."""
    tool = facts.toolset.by_name.get(item.call.name)
    if tool is None or facts.is_change(item.call) or not is_empty(item.result):
        return None
    arguments = _without_guessed_filters(item.call, ("choice",), {}, facts)
    sorts = sorts_of(tool, facts.toolset.tools)
    has_a_text = any(part and sorts.get(name) in ("name", "text") for name, part in arguments.items())
    return ToolCall(tool.name, arguments) if has_a_text and arguments != item.call.arguments else None


def _without_guessed_filters(
    reading: ToolCall, filters: tuple[Sort, ...], said: dict[str, Any], facts: Facts
) -> dict[str, Any]:
    tool = facts.toolset.by_name[reading.name]
    sorts = sorts_of(tool, facts.toolset.tools)
    optional = [name for name in reading.arguments if name not in tool.parameters.get("required", ())]
    guessed = [
        name
        for name in optional
        if sorts.get(name) in filters
        and (reading.arguments[name] in said.values() or not _is_said(name, reading.arguments[name], facts))
    ]
    return {name: part for name, part in reading.arguments.items() if name not in guessed}


def _is_said(name: str, part: Any, facts: Facts) -> bool:
    if isinstance(part, bool) or not isinstance(part, str | int | float):
        return False
    value = Value((name,), part)
    if own := value.moment(facts.now):
        has_its_day = not own.days or any(has_day(moment, own.days[0]) for moment in facts.moments)
        has_its_time = not own.times or any(own.times[0] in moment.times for moment in facts.moments)
        return has_its_day and has_its_time
    return value.number in facts.numbers or is_written(str(part), facts.whole_request)


def _may_replace(name: str, part: Any, facts: Facts) -> bool:
    """With a result before it, the model may work out an amount or word a text better."""
    if part is None:
        return False
    if not isinstance(part, str | int | float):
        return True
    value = Value((name,), part)
    if value.moment(facts.now):
        return _is_said(name, part, facts)
    if isinstance(part, str) and value.number is None:
        return not terms(part).isdisjoint(facts.request_terms)
    return isinstance(part, bool) or is_from_request(value, facts)
