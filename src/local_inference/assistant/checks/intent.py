"""The tool that a message goes on with, when it answers a question, amends a call or corrects a deed."""

import re
from dataclasses import replace
from typing import NamedTuple

from local_inference.assistant.checks.confidence import WrittenCall
from local_inference.assistant.checks.consent import is_agreement, is_refusal
from local_inference.assistant.checks.facts import Facts, has_found_nothing
from local_inference.assistant.checks.moods import is_italian, is_order, is_remark
from local_inference.assistant.checks.origins import Value, is_written
from local_inference.assistant.checks.terms import terms
from local_inference.assistant.checks.tool_kinds import adds, alters, changes, names_verb, subject_of
from local_inference.assistant.conversation.items import CallItem
from local_inference.assistant.language.plain_words import words
from local_inference.chat.json_values import json_text
from local_inference.chat.messages import ToolCall
from local_inference.chat.tools import Tool

_CORRECTION = re.compile(
    r"(?i)\b(?:oops|whoops|sorry|i meant?|actually|instead|rather|make (?:it|that)|my (?:bad|mistake)|correction"
    r"|anzi|invece|scusa|intendevo|facciamo)\b|^no\b"
)


class Sequel(NamedTuple):
    """The message probably calls for `tool`, in place of the call `earlier`."""

    tool: str
    earlier: CallItem


def find_sequel(facts: Facts) -> Sequel | None:
    request = facts.request
    if not facts.previous_calls or request.rstrip().endswith("?"):
        return None
    last = facts.previous_calls[-1]
    tool = facts.toolset.by_name.get(last.call.name)
    has_values = bool(facts.moments or facts.numbers)
    if tool is None or (is_refusal(request) and not facts.has_values):
        return None
    first = words(request)[:1]
    if first != words(tool.name)[:1] and any(words(other.name)[:1] == first for other in facts.toolset.tools):
        return None
    is_amendment = is_agreement(request) or (has_values and (_CORRECTION.search(request) or len(request.split()) <= 4))
    if last.code == "missing_value" or (last.status == "declined" and is_amendment):
        return Sequel(tool.name, last)
    if corrected_call(facts) and has_values:
        if not adds(tool):
            return Sequel(tool.name, last)
        editors = [other for other in facts.toolset.tools if alters(other) and _handled_by(other) & subject_of(tool)]
        return Sequel(editors[0].name, last) if len(editors) == 1 else None
    return None


def awaits_its_deed(facts: Facts, favoured: list[Tool]) -> bool:
    """Whether the request orders a change by its verb, and so far only readings have been made for it."""
    tools = facts.toolset.by_name
    calls = facts.own_calls
    are_readings = all(item.call.name in tools and not changes(tools[item.call.name]) for item in calls)
    has_found = bool(calls) and not has_found_nothing(calls[-1])
    ordered = [tool for tool in favoured if changes(tool) and names_verb(facts.request, tool)]
    return are_readings and has_found and bool(ordered) and is_order(facts.request)


def completed(call: ToolCall, values: list[Value], earlier: ToolCall, facts: Facts) -> ToolCall:
    """The `call` with the values that the `earlier` one had already, wherever the request gives no new one.

    A choice or a switch stays as the model has it now, since the user may have changed it in any words.
    """
    properties = facts.toolset.by_name[call.name].parameters.get("properties", {})
    choices = {name for name in properties if re.search(r'"(?:enum|boolean|\$ref)"', json_text(properties[name]))}
    answers = [str(value.value) for value in values if value.path[0] not in earlier.arguments]
    said = {value.path[0] for value in values if is_from_request(value, facts) and str(value.value) not in answers}
    kept = {name: value for name, value in earlier.arguments.items() if name not in said | choices}
    return replace(call, arguments=call.arguments | kept)


def corrected_call(facts: Facts) -> CallItem | None:
    """The deed of the turn before, if the message takes it back or corrects it."""
    done = facts.deeds(facts.previous_calls)
    return done[-1] if done and _CORRECTION.search(facts.request) else None


def speaks_of(written: WrittenCall, facts: Facts) -> bool:
    """Whether the request has anything of a call: its tool, its verb, a value or a record, or goes on from one like it.

    A model that is made to call will write something, so a change needs at least this much.
    """
    tool = facts.toolset.by_name[written.call.name]
    if tool in facts.named_tools or names_verb(facts.request, tool) or is_agreement(facts.request):
        return True
    if is_remark(facts.request):
        # "That's me done for today" has a date, and asks for nothing.
        return any(not value.moment(facts.now) and is_from_request(value, facts) for value in written.values)
    is_follow_up = facts.has_just_called(tool)
    return is_follow_up or is_italian(facts.request) or any(is_from_request(value, facts) for value in written.values)


def has_news(values: list[Value], earlier: ToolCall, facts: Facts, *, in_prose: bool) -> bool:
    """Whether some value that the `earlier` call lacks comes from the request. Free text counts only `in_prose`."""
    old = json_text(earlier.arguments)
    for value in values:
        if value.kind == "prose":
            if (
                in_prose
                and (terms(value.value if isinstance(value.value, str) else "") - terms(old)) & facts.request_terms
            ):
                return True
        elif value.value != earlier.arguments.get(str(value.path[0])) and is_from_request(value, facts):
            return True
    return False


def _handled_by(tool: Tool) -> frozenset[str]:
    return subject_of(tool) | terms(" ".join(tool.parameters.get("required", ())))


def is_from_request(value: Value, facts: Facts) -> bool:
    if value.moment(facts.now):
        return bool(facts.moments or facts.numbers)
    if value.number is not None:
        return bool(facts.numbers)
    text = str(value.value)
    is_named_record = any(
        is_written(text, json_text(row)) and terms(json_text(row)) & facts.request_terms for row in facts.rows
    )
    return is_written(text, facts.request) or bool(terms(text) & facts.request_terms) or is_named_record
