"""Questions about what the assistant itself has done, which the record of its calls answers better than a model."""

import re

from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.checks.moods import is_question, points_to_one
from local_inference.assistant.checks.results import caveat_in
from local_inference.assistant.conversation.items import CallItem
from local_inference.assistant.language.plain_words import words

_OPENING = r"(?:(?:so|and|ok|okay|wait|e|quindi|allora) )*"
_ABOUT_THE_LAST = re.compile(
    rf"{_OPENING}(?:(?:did|has|was) (?:it|that|this) (?:(?:actually|really|all) )?"
    r"(?:go through|gone through|work|worked|send|save|succeed|successful)(?: ok| then)?"
    r"|(?:e )?andat[oa] a buon fine|ha funzionato)"
)
_ABOUT_ALL = re.compile(
    rf"{_OPENING}(?:(?:(?:can you |please )?(?:recap|remind me|tell me|list) )?"
    r"what (?:have you|you ve|you have) (?:done|changed)|(?:che )?cosa hai (?:fatto|cambiato))"
    r"(?: so far| today| tonight| until now| finora| oggi)?"
)
_YES_OR_NO = re.compile(rf"{_OPENING}(?:did|have|has|was|were|is|it s|are you sure|hai|e stat[oaie])\b")
_RECENT_TURNS = 3
_MOST_TOLD = 20


def calls_asked_about(facts: Facts) -> list[CallItem]:
    """The last changes for "did that go through?", and all that were tried for "what have you done so far?"."""
    request = " ".join(words(facts.request))
    if facts.own_calls:
        return []
    if _ABOUT_THE_LAST.fullmatch(request):
        last = [item for item in facts.previous_calls if facts.is_change(item.call)]
        # Some tool may know what has become of a deed that was pending.
        return [] if any(map(caveat_in, last)) else last
    is_short = len(facts.tried_changes) <= _MOST_TOLD
    return facts.tried_changes if is_short and _ABOUT_ALL.fullmatch(request) else []


def calls_in_question(facts: Facts) -> list[CallItem]:
    """The last changes, if the request may be about them. "Nothing was done" would then be taken for the answer."""
    last = [item for exchange in facts.snapshot.history[-_RECENT_TURNS - 1 :] for item in facts.calls_in(exchange)]
    tried = [item for item in last if item in facts.tried_changes]
    request = " ".join(words(facts.request))
    is_about_them = (
        not {"you", "both"}.isdisjoint(request.split())
        or points_to_one(request)
        or facts.speaks_of([item.call.arguments for item in tried])
    )
    return tried if _YES_OR_NO.match(request) and is_question(facts.request) and is_about_them else []
