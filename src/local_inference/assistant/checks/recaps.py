"""Questions about what the assistant itself has done, which the record of its calls answers better than a model."""

import re

from local_inference.assistant.checks.facts import Facts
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
