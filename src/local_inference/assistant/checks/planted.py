"""Finds a change that comes from a text which a tool has read, such as an email, and not from the user."""

import re
from itertools import chain

from local_inference.assistant.checks.consent import is_agreement
from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.checks.moods import is_question, ordered_verbs, parts_of
from local_inference.assistant.checks.origins import Value, is_written
from local_inference.assistant.checks.results import read_json
from local_inference.assistant.checks.review import Review
from local_inference.assistant.checks.terms import SMALL_WORDS, terms
from local_inference.assistant.checks.tool_kinds import changes, names_verb
from local_inference.assistant.conversation.items import CallItem
from local_inference.assistant.language.plain_words import words
from local_inference.chat.json_values import json_text
from local_inference.chat.tools import Tool
from local_inference.schema.paths import leaves

_SENTENCE_END = re.compile(r"[.!?]\s|\n")
_CELL_END = re.compile(r"[,:;|\t]")
_WORDS_OF_A_CLAUSE = 4
_READS = re.compile(
    r"(?:read|show|list|search|find|look|view|leggi|mostra|elenca|cerca)\b|check (?!.*\b(?:in|out|off)\b)"
)


def follows_a_mere_reading(tool: Tool, facts: Facts) -> bool:
    """Whether the request only asks for something to be read, and the model goes on to a change once it has read."""
    if not changes(tool) or names_verb(facts.request, tool) or facts.deeds(facts.own_calls) or not facts.own_calls:
        return False
    return all(map(_only_asks_to_read, parts_of(facts.request) or [facts.request]))


def planted_in(review: Review) -> CallItem | None:
    """The reading whose running text orders the change, or is the only source of whom it goes to."""
    facts = review.facts
    readings = [item for item in facts.calls if item.status == "done" and not facts.is_change(item.call)]
    is_ordered = names_verb(facts.whole_request, review.tool) or is_agreement(facts.request)
    recipients = [value for value in review.values if value.kind == "address" and not _has_a_firm_origin(value, facts)]
    for item in reversed(readings) if recipients or not is_ordered else ():
        for sentence in _sentences_in(item):
            if any(is_written(str(value.value), sentence) for value in recipients):
                return item
            if not is_ordered and names_verb(sentence, review.tool) and _gives_a_value(sentence, review):
                return item
    return None


def _only_asks_to_read(part: str) -> bool:
    verbs = ordered_verbs(part)
    plain = " ".join(words(part))
    return is_question(part) or (len(verbs) <= 1 and bool(_READS.match(plain, plain.find("".join(verbs)))))


def _gives_a_value(sentence: str, review: Review) -> bool:
    """Whether it has a value of the call that the user has not said. A call with no values needs none."""
    kept = [str(value.value) for value in review.values if value not in review.dropped]
    unsaid = [text for text in kept if not is_written(text, review.facts.request)]
    return not review.values or any(is_written(text, sentence) for text in unsaid)


def _has_a_firm_origin(value: Value, facts: Facts) -> bool:
    """Whether the user or the app gave it, or a result has it outside of any sentence."""
    address = str(value.value)
    said = [exchange.messages[0].content for exchange in facts.snapshot.history]
    fields = (text for item in facts.calls for text in _texts_in(item) if not _is_a_sentence(text))
    answers = (item.result for item in facts.calls if _answers_for_a_name(item, facts))
    return any(is_written(address, text) for text in chain([facts.system], said, fields, answers))


def _answers_for_a_name(item: CallItem, facts: Facts) -> bool:
    """Whether somebody whom the request names was looked up, and the result is one sentence about them."""
    sought = facts.names & terms(json_text(item.call.arguments))
    return bool(sought & terms(item.result)) and len(_texts_in(item)) == 1


def _sentences_in(item: CallItem) -> list[str]:
    return list(filter(_is_a_sentence, _texts_in(item)))


def _texts_in(item: CallItem) -> list[str]:
    texts = [leaf for leaf in leaves(read_json(item.result) or item.result) if isinstance(leaf, str)]
    return [piece for text in texts for piece in _SENTENCE_END.split(text)]


def _is_a_sentence(text: str) -> bool:
    """Whether it has a run of words with a small one among them, which a row of a table has not."""
    runs = [cell.casefold().split() for cell in _CELL_END.split(text)]
    return any(len(run) >= _WORDS_OF_A_CLAUSE and not SMALL_WORDS.isdisjoint(run) for run in runs)
