"""The tool that a message goes on with, when it answers a question, amends a call or corrects a deed."""

import re
from dataclasses import replace
from typing import NamedTuple

from local_inference.assistant.checks.confidence import WrittenCall
from local_inference.assistant.checks.consent import is_agreement, is_refusal, reason_after_a_yes
from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.checks.moods import (
    corrects,
    has_a_wish,
    is_courtesy,
    is_order,
    is_question,
    is_remark,
    ordered_verbs,
    takes_back,
)
from local_inference.assistant.checks.origins import Value, is_written
from local_inference.assistant.checks.parameters import Needs
from local_inference.assistant.checks.results import has_found_nothing, records_in
from local_inference.assistant.checks.routing import Part
from local_inference.assistant.checks.terms import terms
from local_inference.assistant.checks.tool_kinds import (
    alters,
    changes,
    forbids,
    makes_a_record,
    names_verb,
    parameter_kind,
    subject_of,
    verb_in,
    verb_of,
)
from local_inference.assistant.conversation.items import CallItem
from local_inference.assistant.language.numbers import follows_from
from local_inference.assistant.language.plain_words import words
from local_inference.chat.json_values import json_text
from local_inference.chat.messages import ToolCall
from local_inference.chat.tools import Tool
from local_inference.schema.paths import leaves


class Sequel(NamedTuple):
    """The message probably calls for `tool`, in place of the call `earlier`."""

    tool: str
    earlier: CallItem


def find_sequel(facts: Facts) -> Sequel | None:
    request = facts.request
    if not facts.previous_calls or request.rstrip().endswith("?") or ("?" in request and is_question(request)):
        return None
    last = facts.previous_calls[-1]
    if last.call.name not in facts.toolset.by_name or (is_refusal(request) and not facts.has_values):
        return None
    tool = facts.tool_of(last.call)
    first = words(request)[:1]
    if first != [verb_of(tool)] and any([verb_of(other)] == first for other in facts.uses):
        return None
    is_amendment = is_agreement(request) or (facts.has_values and (corrects(request) or len(request.split()) <= 4))
    if last.code == "missing_value" or (last.status == "declined" and is_amendment):
        return Sequel(tool.name, last)
    if corrected_call(facts) and (facts.moments or facts.numbers):
        if not has_made_a_record(last, facts):
            return Sequel(tool.name, last)
        editors = [other for other in facts.uses if not facts.is_call_of(other, last.call) and _edits(other, last)]
        return Sequel(editors[0].name, last) if len(editors) == 1 else None
    return None


def awaits_a_text(sequel: Sequel, facts: Facts) -> bool:
    """Whether the user was asked for a text and nothing else, and has written something that may be one."""
    tool = facts.tool_of(sequel.earlier.call)
    lacking = set(tool.parameters.get("required", ())) - sequel.earlier.call.arguments.keys()
    wants_a_text = bool(lacking) and all(parameter_kind(name) == "prose" for name in lacking)
    is_aside = is_courtesy(facts.request) or takes_back(facts.request) or has_a_wish(facts.request)
    return sequel.earlier.code == "missing_value" and wants_a_text and not is_aside


def awaited_tools(facts: Facts) -> list[Tool]:
    """The changes that the request orders by their verb, if so far only readings have been made for it."""
    calls = facts.own_calls
    are_readings = not any(facts.is_change(item.call) for item in calls)
    has_found = bool(calls) and not has_found_nothing(calls[-1])
    if not (are_readings and has_found and is_order(facts.request)):
        return []
    return [tool for tool in facts.uses if changes(tool) and names_verb(facts.request, tool)]


def is_passed_over(part: Part, calls: list[ToolCall]) -> bool:
    """Whether none of the `calls` is of the part's tool, or has taken up what the part says."""
    written = terms(" ".join(f"{call.name} {json_text(call.arguments)}" for call in calls))
    said = terms(part.text) - terms(" ".join(ordered_verbs(part.text)))
    is_taken_up = len(said & written) * 2 > len(said)
    return not is_taken_up and not forbids(part.text, part.tool) and all(call.name != part.tool.name for call in calls)


def confirms_with_a_reason(call: ToolCall, facts: Facts) -> bool:
    """Whether the request is a firm yes to `call`, and a reason that speaks of no value and of no other record."""
    reason = reason_after_a_yes(facts.request)
    tool = facts.toolset.by_name.get(call.name)
    if not reason or tool is None or facts.has_values or facts.names - terms(json_text(call.arguments)):
        return False
    keys = list(leaves(call.arguments))
    others = [list(row.values()) for row in facts.rows if not any(key in row.values() for key in keys)]
    amendable = Needs.of(tool, [tool]).choices | terms(" ".join(tool.parameters.get("properties", {})))
    return terms(reason).isdisjoint(amendable | terms(json_text(others)))


def completed(call: ToolCall, values: list[Value], earlier: ToolCall, facts: Facts) -> ToolCall:
    """The `call` with the values that the `earlier` one had already, wherever the request gives no new one.

    A choice or a switch stays as the model has it now, since the user may have changed it in any words.
    """
    properties = facts.toolset.by_name[call.name].parameters.get("properties", {})
    choices = {name for name in properties if re.search(r'"(?:enum|boolean|\$ref)"', json_text(properties[name]))}
    answers = [str(value.value).casefold() for value in values if value.path[0] not in earlier.arguments]
    # The start of an address that was asked for is no new name.
    answers += [answer.partition("@")[0] for answer in answers]
    news = [value for value in values if is_from_request(value, facts) and str(value.value).casefold() not in answers]
    said = {value.path[0] for value in news}
    kept = {name: value for name, value in earlier.arguments.items() if name not in said | choices}
    return replace(call, arguments=call.arguments | kept)


def corrected_call(facts: Facts, *, past_a_question: bool = False) -> CallItem | None:
    """The deed of the turn before, if the message takes it back or corrects it. A question may have come between."""
    done = facts.deeds(facts.previous_calls)
    if past_a_question and not done and is_question(facts.previous_request):
        done = facts.deeds([item for exchange in facts.snapshot.history[-3:-2] for item in facts.calls_in(exchange)])
    is_a_correction = corrects(facts.request) or (takes_back(facts.request) and facts.has_values)
    return done[-1] if done and is_a_correction else None


def has_made_a_record(deed: CallItem, facts: Facts) -> bool:
    """Whether calling its tool again would make a second thing, going by its declaration or by the id that it gave."""
    tools = facts.toolset.tools
    tool = facts.tool_of(deed.call)
    takes_an_id = "id" in map(parameter_kind, deed.call.arguments)
    return makes_a_record(tool, tools) or (bool(_new_ids(deed)) and not takes_an_id and not alters(tool))


def is_plainly_for(tool: Tool, facts: Facts) -> bool:
    """Whether the request has the verb and the subject of the tool's name, or there is no other tool to mean.

    The correction of a deed is as plain.
    """
    subject = subject_of(tool)
    has_its_words = names_verb(facts.request, tool) and (not subject or bool(facts.request_terms & subject))
    corrected = corrected_call(facts)
    is_a_correction = corrected is not None and (corrected.call.name == tool.name or _edits(tool, corrected))
    return has_its_words or is_a_correction or len(facts.toolset.tools) == 1


def speaks_of(written: WrittenCall, facts: Facts) -> bool:
    """Whether the request has anything of a call: its tool, its verb, a value or a record, or goes on from one like it.

    A small model calls on any message, so a change needs at least this much.
    """
    tool = facts.tool_of(written.call)
    if facts.names_tool(tool) or names_verb(facts.request, tool) or is_agreement(facts.request):
        return True
    if is_remark(facts.request) and not (facts.awaits_a_value and facts.has_just_called(tool)):
        # "That's me done for today" has a date, and asks for nothing.
        return any(not value.moment(facts.now) and is_from_request(value, facts) for value in written.values)
    is_follow_up = facts.has_just_called(tool)
    return is_follow_up or not facts.is_english or any(is_from_request(value, facts) for value in written.values)


def has_news(values: list[Value], earlier: ToolCall, facts: Facts, *, in_prose: bool) -> bool:
    """Whether some value that the `earlier` call lacks comes from the request.

    In free text, only a number counts, unless the news may be `in_prose`.
    """
    old = json_text(earlier.arguments)
    for value in values:
        if value.kind == "prose":
            # An answer that the model has stored whole, in place of the earlier text, amends nothing.
            is_echo = value.name in earlier.arguments and words(str(value.value)) == words(facts.request)
            news = frozenset() if is_echo else (terms(str(value.value)) - terms(old)) & facts.request_terms
            if any(in_prose or term.isdigit() for term in news):
                return True
        elif value.number == 0 and facts.numbers and 0 not in facts.numbers:
            continue  # Any number less itself would account for it.
        elif value.value != earlier.arguments.get(str(value.path[0])) and is_from_request(value, facts):
            return True
    return False


def _edits(tool: Tool, deed: CallItem) -> bool:
    """Whether the tool alters what the `deed` has made: it is named after that, or takes the id that it gave."""
    required = tool.parameters.get("required", ())
    made = terms(deed.call.name) - terms(verb_in(deed.call.name))
    takes_its_id = not _new_ids(deed).isdisjoint(required)
    return alters(tool) and (takes_its_id or bool(made & (subject_of(tool) | terms(" ".join(required)))))


def _new_ids(deed: CallItem) -> set[str]:
    """The fields of its result that hold an id which it did not take."""
    fields = {field for row in records_in(deed) for field in row} - deed.call.arguments.keys()
    return {field for field in fields if parameter_kind(field) == "id"}


def is_from_request(value: Value, facts: Facts) -> bool:
    if value.moment(facts.now):
        return bool(facts.moments or facts.numbers)
    if value.number is not None:
        return follows_from(value.number, facts.numbers, facts.known_numbers)
    text = str(value.value)
    is_named_record = any(
        is_written(text, json_text(row)) and terms(json_text(row)) & facts.request_terms for row in facts.rows
    )
    return is_written(text, facts.request) or bool(terms(text) & facts.request_terms) or is_named_record
