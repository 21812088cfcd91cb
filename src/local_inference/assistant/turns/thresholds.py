"""The confidence that a call needs, which depends on what would come of it and on what the request says."""

from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.checks.intent import corrected_call
from local_inference.assistant.checks.moods import (
    asks_for_abilities,
    has_several_parts,
    is_question,
    is_remark,
    takes_back,
)
from local_inference.assistant.checks.terms import terms
from local_inference.assistant.checks.tool_kinds import changes, forbids, names_verb
from local_inference.assistant.turns.screening import Screened
from local_inference.chat.json_values import json_text
from local_inference.chat.tools import Tool

NEEDED = 0.2
NEEDED_AFTER_A_CLAIM = 0.1
"""For a call whose result the model would otherwise make up."""
NEEDED_TO_ASK = 0.12
"""For a call that lacks a value, and so only leads to a question or a lookup."""
_NEEDED_IF_ORDERED = 0.04
_NEEDED_UNBIDDEN = 0.6
_NEEDED_AGAINST_THE_WORDS = 0.97


def needed_confidence(screened: Screened, facts: Facts, usual: float) -> float:
    request = facts.request
    tool = screened.tool(facts)
    is_ordered = names_verb(request, tool)
    must_ask = bool(screened.lacking) and not screened.lookups
    was_asked = any(item.code == "missing_value" and item.call.name == tool.name for item in facts.previous_calls)
    if forbids(request, tool) or _is_one_deed_too_many(tool, facts) or (must_ask and was_asked and not is_ordered):
        return _NEEDED_AGAINST_THE_WORDS
    corrected = corrected_call(facts)
    is_taken_back = takes_back(request) and changes(tool) and not (is_ordered or facts.has_values or corrected)
    if asks_for_abilities(request) or (is_taken_back and tool not in facts.named_tools):
        return _NEEDED_AGAINST_THE_WORDS
    # "Hi, early start today" has a date, which is no reason to read anything.
    is_idle = facts.is_chat or (is_remark(request) and not facts.numbers and not changes(tool))
    # "I am curious about films by Leitch" is a statement that asks.
    looks_up_a_name = not changes(tool) and facts.names & terms(json_text(screened.draft.calls[0].arguments))
    is_chat = is_idle and not corrected and not looks_up_a_name
    # Where no tool only reads, as with one that runs commands, a question has no other to go to.
    has_a_reader = not all(map(changes, facts.toolset.tools))
    questions_a_change = is_question(request) and changes(tool) and has_a_reader
    if (is_chat or questions_a_change) and not is_ordered and not screened.lookups:
        if must_ask or any(step.doubts for step in screened.steps):
            return _NEEDED_AGAINST_THE_WORDS
        if tool not in facts.named_tools:
            return _NEEDED_UNBIDDEN
    if corrected and corrected.call.name == tool.name and facts.has_values:
        return _NEEDED_IF_ORDERED
    if screened.lacking and not questions_a_change:
        return _NEEDED_IF_ORDERED if is_ordered else min(usual, NEEDED_TO_ASK)
    return usual


def _is_one_deed_too_many(tool: Tool, facts: Facts) -> bool:
    """Whether the message asked for one thing, which is done. Small models go on calling in place of an answer."""
    is_done = bool(facts.deeds(facts.own_calls)) and not has_several_parts(facts.request)
    is_again = any(item.call.name == tool.name for item in facts.own_calls)
    return is_done and (is_again or tool not in facts.named_tools)
