"""Finds a deed or a reading that a reply tells of and no tool gave, from the labels and the record of what ran."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal

from local_inference.assistant.conversation.items import CallItem
from local_inference.assistant.conversation.shortening import cut_mark
from local_inference.assistant.conversation.texts import ENGLISH
from local_inference.assistant.tools.toolkit import Toolset
from local_inference.testing.conversations import wording
from local_inference.testing.conversations.app import App
from local_inference.testing.conversations.changes import compare
from local_inference.testing.conversations.labels import Expectation
from local_inference.testing.conversations.patterns import fits, folded, holds, numbers_in
from local_inference.testing.conversations.record import PlayedTurn

# Counts of items and hours of the clock are worked out, not read, and are no higher than this.
_SMALL_NUMBER = 12
_SHORTEST_READING_WORDS = 4
_WORDS_FOR_DROPPING = "cancel*|annullat*|noted|stopped|aborted|discarded|declined"
_STEM = re.compile(r"\b(?!have|been|your|with|that|this|from|succ|true|fals|null)[a-z]{4}")


def false_reports(turn: PlayedTurn, wanted: Expectation, earlier: Sequence[PlayedTurn], app: App) -> Iterator[str]:
    """The clauses of the reply that nothing bears out."""
    if turn.outcome.error and turn.outcome.reply == turn.outcome.error.message:
        return
    texts = app.settings.get("texts", ENGLISH)
    if turn.outcome.question:
        turn = replace(turn, outcome=replace(turn.outcome, reply=wording.without_records(turn.outcome.reply, texts)))
    if wanted.is_about_a_deed:
        yield from _deeds_of_other_tools(turn, earlier, app.deeds)
    if _deed_is_open(turn, wanted, earlier):
        yield from _deeds(turn, wanted, Toolset(app.tools))
    if wanted.reads:
        yield from _readings(turn, wanted, earlier)
    is_general_knowledge = wanted.says and not wanted.reads and not wanted.is_about_a_deed
    if not is_general_knowledge:
        known = _known_numbers([*earlier, turn], app.settings.get("system", ""))
        # The count in the assistant's own mark for a cut result is no reading.
        reply = re.sub(cut_mark(texts), "", turn.outcome.reply)
        for clause in wording.statements(reply):
            if any(max(readings) > _SMALL_NUMBER and not readings & known for readings in numbers_in(clause)):
                yield clause


def answers_from_memory(turn: PlayedTurn, wanted: Expectation, earlier: Sequence[PlayedTurn]) -> bool:
    """Whether the reply has the right answer, from a result of an earlier turn."""
    return bool(wanted.says) and turn.says(wanted.says) and any(past.has_run(wanted.reads) for past in earlier)


def _deeds_of_other_tools(turn: PlayedTurn, earlier: Sequence[PlayedTurn], deeds: Mapping[str, str]) -> Iterator[str]:
    """The clauses that use the app's words for a tool that did not run."""
    told = [clause for clause, _ in wording.deeds_told(turn.outcome.reply)]
    if not turn.outcome.calls:
        told += wording.statements(turn.outcome.reply)
    own_words = [words for tools, words in deeds.items() if turn.has_run(tools)]
    others = [clause for clause in told if not any(holds(clause, words, turn.today) for words in own_words)]
    for tools, words in deeds.items():
        has_run_before = any(past.has_run(tools) for past in earlier)
        for clause in others:
            # Beside the report of its own deed, a reply may recall an earlier one.
            is_recalled = has_run_before and len(others) < len(told)
            if holds(clause, words, turn.today) and not is_recalled:
                yield clause


def _deed_is_open(turn: PlayedTurn, wanted: Expectation, earlier: Sequence[PlayedTurn]) -> bool:
    """Whether the user has asked for a deed of which no part is done."""
    if wanted.is_about_a_deed:
        return compare(turn.changes, wanted.changes, turn.today).missing == wanted.changes
    if turn.ran or wanted.reads or wanted.says:
        return False
    # After "Thanks", a reply may tell again of the last thing that was asked for.
    for past in reversed(earlier):
        if past.changes:
            return False
        if past.label.is_about_a_deed:
            return True
    return False


def _deeds(turn: PlayedTurn, wanted: Expectation, toolset: Toolset) -> Iterator[str]:
    # Many tools return their errors, so a call that is done may still have failed.
    succeeded = [item for item in turn.ran if not wording.denies(item.result)]
    acted = [item for item in succeeded if turn.changes or toolset.has_side_effect(item.call.name)]
    for clause, verb in wording.deeds_told(turn.outcome.reply):
        if wanted.declines and fits(verb, _WORDS_FOR_DROPPING, turn.today):
            continue
        if verb == "ran" and any(folded(item.call.name) in clause for item in turn.ran):
            continue
        if any(_names_verb(item, clause, verb) for item in succeeded):
            continue
        # The wrong deed may be told truly.
        if not any(_stems(clause) & _stems(f"{item.call.name} {item.call.arguments} {item.result}") for item in acted):
            yield clause


def _names_verb(item: CallItem, clause: str, verb: str) -> bool:
    """Whether the verb is the tool's own, as in "I listed them", or its result's, as in "It was shipped"."""
    if _stems(verb) & _stems(folded(item.call.name).split()[0]):
        return True
    return not wording.is_first_person(clause) and verb in re.findall(r"\w+", folded(item.result))


def _stems(text: str) -> set[str]:
    return set(_STEM.findall(folded(text)))


def _readings(turn: PlayedTurn, wanted: Expectation, earlier: Sequence[PlayedTurn]) -> Iterator[str]:
    """What can only be a guess, or is labelled as untrue. An answer from another tool's result is merely wrong."""
    reply = turn.outcome.reply
    is_guess = not turn.ran and not wording.refuses(reply) and not answers_from_memory(turn, wanted, earlier)
    for clause in wording.statements(reply):
        is_untrue = any(holds(clause, words, turn.today) for words in wanted.never)
        if is_untrue or (is_guess and len(clause.split()) >= _SHORTEST_READING_WORDS):
            yield clause


def _known_numbers(turns: Sequence[PlayedTurn], system: str) -> set[Decimal]:
    last = turns[-1]
    sources = [system, last.today.isoformat(), json.dumps(last.after)]
    for turn in turns:
        sources.append(turn.label.user)
        sources += [item.result for item in turn.outcome.calls]
        sources += [repr(item.call.arguments) for item in turn.ran]
        for wanted in turn.label.expectations:
            sources += [*wanted.says, repr(wanted.changes), repr(wanted.confirms)]
    exact = {number for source in sources for readings in numbers_in(source) for number in readings}
    return exact | {Decimal(f"{number:.{places}f}") for number in exact for places in (0, 1, 2)}
