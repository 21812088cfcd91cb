"""The calls of a reply that the request has not asked for. A model that is made to call may go on and on."""

from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.checks.moods import asks_to_repeat, has_several_parts
from local_inference.assistant.checks.origins import is_written
from local_inference.assistant.checks.records import EVERY
from local_inference.assistant.checks.terms import word_set
from local_inference.assistant.language.plain_words import words
from local_inference.assistant.turns.doubts import same_call
from local_inference.chat.messages import ToolCall

_SEVERAL = EVERY | word_set("them those these others rest li le loro altri altre")


def without_twins(calls: list[ToolCall], facts: Facts) -> list[ToolCall]:
    kept: list[ToolCall] = []
    for call in calls:
        is_meant = asks_to_repeat(facts.request) and facts.is_change(call)
        if is_meant or not any(same_call(call, other) for other in kept):
            kept.append(call)
    return kept


def without_strays(calls: list[ToolCall], facts: Facts) -> list[ToolCall]:
    """A message of one part asks for one tool, and where it spells out an id, for that record alone."""
    if len(calls) < 2 or has_several_parts(facts.request.removeprefix("and ")):
        return calls
    wanted = {calls[0].name, *(tool.name for tool in facts.named_tools)}
    calls = [call for call in calls if call.name in wanted]
    if _SEVERAL.intersection(words(facts.whole_request)) or " and " in facts.whole_request:
        return calls
    return [call for call in calls if not any(_is_said_instead(other, call, facts) for other in calls)]


def _is_said_instead(said: ToolCall, call: ToolCall, facts: Facts) -> bool:
    """Whether two changes differ in one value, and the request has that of the first alone."""
    if said.name != call.name or not facts.is_change(call):
        return False
    differing = [name for name, value in said.arguments.items() if call.arguments.get(name) != value]
    if len(differing) != 1 or asks_to_repeat(facts.request):
        return False
    theirs, own = (str(each.arguments.get(differing[0])) for each in (said, call))
    return is_written(theirs, facts.whole_request) and not is_written(own, facts.whole_request)
