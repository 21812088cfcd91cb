"""Why the user must see a change before it is made: its tool may be the wrong one, or one of its values."""

import re
from dataclasses import dataclass, field

from local_inference.assistant.checks import intent
from local_inference.assistant.checks.amounts import adds_up, may_be_a_loss, may_not_be_cents
from local_inference.assistant.checks.calibration import Calibration
from local_inference.assistant.checks.choices import contrary_switch
from local_inference.assistant.checks.confidence import WrittenCall
from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.checks.guesses import is_unlikely
from local_inference.assistant.checks.measures import is_of_another_measure
from local_inference.assistant.checks.moods import is_order, is_question, is_remark
from local_inference.assistant.checks.planted import follows_a_mere_reading, planted_in
from local_inference.assistant.checks.prose import is_mostly_made_up, lacks_the_denial
from local_inference.assistant.checks.records import RecordMatch
from local_inference.assistant.checks.review import Review
from local_inference.assistant.checks.scope import is_a_loose_statement, is_one_of_two, is_ruled_out, unheeded_exception
from local_inference.assistant.checks.terms import terms
from local_inference.assistant.checks.tool_kinds import (
    adds,
    alters,
    is_surely_a_change,
    names_verb,
    subject_of,
)
from local_inference.assistant.conversation.items import CallItem
from local_inference.assistant.conversation.texts import Texts
from local_inference.assistant.turns.drafts import Draft
from local_inference.assistant.turns.wording import show_record, spell, visible
from local_inference.chat.json_values import json_text
from local_inference.chat.tools import Tool

# A change with less confidence than this is made only after a yes, even if the message names its tool.
_NEEDED_UNASKED = 0.5
_SURE_OF_THE_TOOL = 0.6
_CERTAIN_OF_THE_TOOL = 0.95
_PLACE = re.compile(r"(?i)\b(?:to|into|onto) (?:my|our|the|an?) (\w+(?: \w+)?)")


@dataclass
class ValueDoubts:
    """The `reasons`, worded for the user. With the `hint`, the model may write the call better."""

    reasons: list[str] = field(default_factory=list)
    hint: str = ""


def doubts_about_values(review: Review, texts: Texts) -> ValueDoubts:
    facts = review.facts
    doubts = ValueDoubts()
    if review.unchecked:
        names = ", ".join(dict.fromkeys(value.name for value in review.unchecked))
        doubts.reasons.append(texts.from_image.format(parameters=visible(names)))
    for value in review.values:
        match = RecordMatch(value, review)
        if value not in review.dropped and (row := match.doubted_record()):
            if meant := match.meant_record():
                doubts.hint = texts.record_hint.format(item=json_text(meant))
                # If the model does not take the hint, the question is at least about the likelier record.
                if (key := match.key_in(meant)) not in (None, value.value) and not review.others:
                    review.mend(value, key)
                    row = meant
            doubts.reasons.append(texts.doubtful_record.format(item=show_record(row, texts)))
    made_up = [value.name for value in review.values if is_mostly_made_up(review, value)]
    unlikely = [value.name for value in review.values if not doubts.reasons and is_unlikely(review, value)]
    tests = (may_not_be_cents, may_be_a_loss, is_of_another_measure, is_one_of_two, lacks_the_denial)
    misread = [value.name for value in review.values if any(test(review, value) for test in tests)]
    # "Link 3 to 7" may be no range.
    misread += [value.name for value in review.mended if isinstance(value.value, list)]
    for name in dict.fromkeys(filter(None, [contrary_switch(review), *made_up, *unlikely, *misread])):
        doubts.reasons.append(texts.doubtful_value.format(parameter=visible(name)))
    if is_ruled_out(review.call, facts):
        doubts.reasons.append(texts.unsure)
    if exception := unheeded_exception(review):
        doubts.reasons.append(texts.unused_number.format(number=visible(exception)))
    if reading := planted_in(review):
        doubts.reasons.append(texts.planted.format(tool=reading.call.name))
    if is_a_loose_statement(review):
        doubts.reasons.append(texts.unsure)
    corrected = intent.corrected_call(facts, past_a_question=True)
    if corrected and _comes_on_top(review, corrected):
        doubts.reasons.append(texts.second_call.format(call=spell(corrected.call)))
    return doubts


def _comes_on_top(review: Review, deed: CallItem) -> bool:
    """Whether the call would add to the `deed` that it is meant to correct."""
    return review.facts.is_call_of(review.tool, deed.call) and (
        intent.has_made_a_record(deed, review.facts) or adds_up(review)
    )


def is_unprompted(written: WrittenCall, draft: Draft, facts: Facts, calibration: Calibration) -> bool:
    """Whether neither the app, nor the message, nor a model that may be wiser than its words speaks for the call."""
    if draft.is_chosen or draft.result.certainty is None:
        return False
    if draft.is_reluctant and not calibration.is_measured:
        return True
    return (draft.was_pushed or calibration.is_measured) and not intent.speaks_of(written, facts)


def is_unsure(written: WrittenCall, confidence: float, facts: Facts, calibration: Calibration) -> bool:
    tool = facts.tool_of(written.call)
    needed = _NEEDED_UNASKED if intent.is_plainly_for(tool, facts) else calibration.sure
    only_asks = is_question(facts.request) and not names_verb(facts.request, tool)
    if follows_a_mere_reading(tool, facts):
        return True
    is_no_answer = only_asks and (bool(facts.readers) or is_surely_a_change(tool))
    is_astray = calibration.is_measured and _names_another_place(written, tool, facts)
    return confidence < needed or is_no_answer or is_astray or _fits_anything(written, tool, facts)


def _names_another_place(written: WrittenCall, tool: Tool, facts: Facts) -> bool:
    """Whether the request sends a thing "to the gift registry", of which the app knows nothing, and not to the tool."""
    places = [terms(place) for place in _PLACE.findall(facts.request)]
    is_the_tool = subject_of(tool) & facts.request_terms or len(facts.toolset.tools) == 1
    if is_the_tool or not (places and adds(tool) and is_order(facts.request)):
        return False
    declared = [f"{each.name} {each.description} {json_text(each.parameters)}" for each in facts.toolset.tools]
    read = [item.result for item in facts.calls]
    known = terms(" ".join([facts.system, facts.date_words, json_text(written.call.arguments), *declared, *read]))
    return any(place and place.isdisjoint(known) for place in places)


def _fits_anything(written: WrittenCall, tool: Tool, facts: Facts) -> bool:
    """Whether the tool takes any text, and so fits any message, while this message does not speak of it."""
    others = [value for value in written.values if value.kind != "prose"]
    # Nearly every tool for a record takes its id, so naming the record does not speak for this one.
    telling = [value for value in others if value.kind != "id" or written.name_chance >= _CERTAIN_OF_THE_TOOL]
    if len(others) == len(written.values) or any(intent.is_from_request(value, facts) for value in telling):
        return False
    # Nearly any wish can be worded as "change" or "set".
    if facts.names_tool(tool) or (names_verb(facts.request, tool) and not (others and alters(tool))):
        return False
    if facts.has_just_called(tool):
        return is_remark(facts.request) and not facts.awaits_a_value
    return is_remark(facts.request) or adds(tool) or bool(others) or written.name_chance < _SURE_OF_THE_TOOL
