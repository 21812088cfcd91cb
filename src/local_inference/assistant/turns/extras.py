"""The calls of a reply that the request has not asked for. A model that is made to call may go on and on."""

import re
from dataclasses import replace

from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.checks.intent import is_from_request
from local_inference.assistant.checks.moods import EVERY, asks_to_repeat, has_several_parts, parts_of
from local_inference.assistant.checks.origins import Value, is_written
from local_inference.assistant.checks.review import Review
from local_inference.assistant.checks.scope import is_ruled_out
from local_inference.assistant.checks.terms import terms, word_set
from local_inference.assistant.language.plain_words import words
from local_inference.assistant.turns.doubts import same_call
from local_inference.chat.messages import ToolCall
from local_inference.schema.paths import leaves

_SEVERAL = EVERY | word_set("them those these others rest li le loro altri altre")
_BOTH = word_set("both entrambi entrambe")
_JOINED = re.compile(r"(?i) (?:and|e|plus|&) ")
_EXAMPLE = re.compile(r"(?i)\bsame (?:\w+ )?as (\w+)")


def without_twins(calls: list[ToolCall], facts: Facts) -> list[ToolCall]:
    kept: list[ToolCall] = []
    for call in calls:
        if _may_repeat(call, facts) or not any(same_call(call, other) for other in kept):
            kept.append(call)
    return kept


def _may_repeat(call: ToolCall, facts: Facts) -> bool:
    """Whether the request has a count for it. That of "two coffees" is none if the call has it as a value."""
    own = [str(leaf) for leaf in leaves(call.arguments)]
    rest = facts.request
    for said in reversed(facts.said_numbers):
        if any(is_written(f"{amount:f}", text.removesuffix(".0")) for amount in said.values for text in own):
            rest = rest[: said.start] + rest[said.end :]
    return facts.is_change(call) and asks_to_repeat(rest)


def without_strays(calls: list[ToolCall], facts: Facts) -> list[ToolCall]:
    """A message of one part asks for one tool, and where it spells out an id, for that record alone."""
    calls = [call for call in calls if not is_ruled_out(call, facts)] or calls
    if len(calls) < 2 or has_several_parts(facts.request.removeprefix("and ")):
        return calls
    wanted = {calls[0].name, *(tool.name for tool in facts.named_tools)}
    calls = [call for call in calls if call.name in wanted]
    if _SEVERAL.intersection(words(facts.whole_request)) or " and " in facts.whole_request:
        return calls
    return [call for call in calls if not any(_is_said_instead(other, call, facts) for other in calls)]


def is_one_too_many(review: Review) -> bool:
    """Whether a change is one of several by its tool, and the request neither names it nor speaks of so many."""
    facts = review.facts
    alike = [other.arguments for other in review.others if other.name == review.call.name]
    own = [value for value in review.values if any(value.value not in leaves(other) for other in alike)]
    said = set(words(facts.whole_request))
    is_unasked = bool(own) and not any(_is_meant(value, facts) for value in own)
    if alike and is_unasked and _was_done_before(review):
        return True
    if said & _BOTH and not parts_of(facts.request):
        return len(alike) > 1
    is_plural = said & _SEVERAL or _JOINED.search(facts.whole_request) or asks_to_repeat(facts.request)
    return is_unasked and not is_plural


def _was_done_before(review: Review) -> bool:
    """Whether an earlier turn has made the same change."""
    facts = review.facts
    earlier = [item.call for item in facts.deeds(facts.calls) if item not in facts.own_calls]
    return any(same_call(_without_nulls(call), _without_nulls(review.call)) for call in earlier)


def _without_nulls(call: ToolCall) -> ToolCall:
    return replace(call, arguments={name: value for name, value in call.arguments.items() if value is not None})


def _is_meant(value: Value, facts: Facts) -> bool:
    """Whether the request has the value, or a word of the record that has it."""
    if any(is_written(example, str(value.value)) for example in _EXAMPLE.findall(facts.request)):
        return False
    holders = facts.records_with(value.value)
    return facts.speaks_of(holders) if holders else is_from_request(value, facts)


def _is_said_instead(said: ToolCall, call: ToolCall, facts: Facts) -> bool:
    """Whether two changes differ in one value, and the request has that of the first alone."""
    if said.name != call.name or not facts.is_change(call):
        return False
    differing = [name for name, value in said.arguments.items() if call.arguments.get(name) != value]
    if len(differing) != 1 or asks_to_repeat(facts.request):
        return False
    theirs, own = (str(each.arguments.get(differing[0])) for each in (said, call))
    return _is_said(theirs, facts) and not _is_said(own, facts) and terms(own).isdisjoint(facts.names)


def _is_said(value: str, facts: Facts) -> bool:
    """A text may lack the request's small words."""
    has_its_words = " " in value and terms(value) <= terms(facts.whole_request)
    return has_its_words or is_written(value, facts.whole_request)
