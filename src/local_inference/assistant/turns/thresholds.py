"""The confidence that a call needs, which depends on what would come of it and on what the request says."""

from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.checks.intent import corrected_call
from local_inference.assistant.checks.moods import (
    asks_for_abilities,
    has_several_parts,
    is_question,
    takes_back,
)
from local_inference.assistant.checks.planted import follows_a_mere_reading
from local_inference.assistant.checks.results import read_json
from local_inference.assistant.checks.terms import terms
from local_inference.assistant.checks.tool_kinds import changes, forbids, is_surely_a_change, names_verb
from local_inference.assistant.turns.screening import Screened
from local_inference.chat.json_values import json_text
from local_inference.schema.paths import leaves

NEEDED = 0.4
NEEDED_AFTER_A_CLAIM = 0.25
"""For a call whose result the model would otherwise make up."""
NEEDED_FOR_A_FACT = 0.12
"""For a reading, if the model would otherwise make up the answer to a question."""
# For a call that the message has the verb of, and that only leads to a question or a lookup, or for a correction.
_NEEDED_IF_ORDERED = 0.15
# For a reading, a lookup or a question.
_NEEDED_IF_HARMLESS = 0.3
_NEEDED_IF_IDLE = 0.7
_NEEDED_AGAINST_THE_WORDS = 0.995


def needed_confidence(screened: Screened, facts: Facts, usual: float) -> float:
    request = facts.request
    tool = screened.tool(facts)
    is_ordered = names_verb(request, tool)
    must_ask = bool(screened.lacking) and not screened.lookups
    was_asked = any(item.code == "missing_value" and item.call.name == tool.name for item in facts.previous_calls)
    if forbids(request, tool) or _is_one_deed_too_many(screened, facts) or (must_ask and was_asked and not is_ordered):
        return _NEEDED_AGAINST_THE_WORDS
    if follows_a_mere_reading(tool, facts) or screened.is_unmeant:
        return _NEEDED_AGAINST_THE_WORDS
    corrected = corrected_call(facts)
    is_taken_back = takes_back(request) and changes(tool) and not (is_ordered or facts.has_values or corrected)
    if asks_for_abilities(request) or (is_taken_back and not facts.names_tool(tool)):
        return _NEEDED_AGAINST_THE_WORDS
    if facts.only_declines and not (is_ordered or facts.names_tool(tool) or facts.has_just_called(tool)):
        return _NEEDED_AGAINST_THE_WORDS
    # Who only remarks or asks to know something is not asked about a change.
    is_idle = (facts.is_chat or is_question(request)) and changes(tool) and not (is_ordered or corrected)
    if is_idle and (must_ask or any(step.doubts for step in screened.steps)):
        return _NEEDED_AGAINST_THE_WORDS if is_question(request) and is_surely_a_change(tool) else _NEEDED_IF_IDLE
    # The model gets a try at answering from the system message, and the call runs only if that fails.
    if usual == NEEDED and facts.briefed_answer and not (facts.asks_a_tool or facts.own_calls):
        return _NEEDED_IF_IDLE
    if corrected and corrected.call.name == tool.name and facts.has_values:
        return _NEEDED_IF_ORDERED
    if screened.lacking and is_ordered and not is_question(request) and not _orders_another_thing(screened, facts):
        return _NEEDED_IF_ORDERED
    return usual if changes(tool) and screened.steps else min(usual, _NEEDED_IF_HARMLESS)


def _orders_another_thing(screened: Screened, facts: Facts) -> bool:
    """Whether only a kindred verb speaks for the tool, as "book" does for `add_payee` in "book a flight"."""
    tool = screened.tool(facts)
    return facts.request_terms.isdisjoint(terms(f"{tool.name} {tool.description}")) and facts.is_english


def _is_one_deed_too_many(screened: Screened, facts: Facts) -> bool:
    """Whether what the message asked for is done, or has failed. Small models go on calling in place of an answer."""
    tool = screened.tool(facts)
    done = facts.deeds(facts.own_calls)
    alike = [item for item in done if facts.is_call_of(tool, item.call)]
    if done and not has_several_parts(facts.request):
        return bool(alike) or not facts.names_tool(tool)
    tried = {item.call.name for item in facts.own_calls if item in facts.tried_changes}
    if tried and not has_several_parts(facts.request):
        return changes(tool) and tool.name not in tried and not facts.names_tool(tool)
    # "Northwind Books", from the result, is the "Northwind" of the call that gave it.
    known = terms(" ".join(f"{json_text(item.call.arguments)} {item.result}" for item in alike))
    texts = [leaf for leaf in leaves(screened.draft.calls[0].arguments) if isinstance(leaf, str)]
    numbers = [leaf for leaf in leaves(screened.draft.calls[0].arguments) if not isinstance(leaf, str)]
    used = [leaf for item in alike for leaf in leaves([item.call.arguments, read_json(item.result)])]
    has_news = not terms(" ".join(texts)) <= known or any(number not in used for number in numbers)
    return bool(alike) and not has_news
