"""The free texts of a call: those that the model has made up, and the user's own that it has left out."""

import re

from local_inference.assistant.checks.moods import is_order, is_remark
from local_inference.assistant.checks.origins import Value, is_written
from local_inference.assistant.checks.review import Review
from local_inference.assistant.checks.terms import terms, word_set
from local_inference.assistant.checks.tool_kinds import adds, parameter_kind
from local_inference.assistant.language.plain_words import words
from local_inference.chat.json_values import json_text

WORDS_FOR_A_TEXT = "message note text something"
_SOME_TEXT = re.compile(r"(?i)\b(?:a (?:message|note|text)|an email|un messaggio)(?: please)?\W*$")
_COMPOSING = terms("write draft compose invent poem summary summarize describe scrivi inventa")
_SOMETHING = word_set("something qualcosa")
_LONG_TEXT = 6
_ENDING = re.compile(r"(?:[,:;]| -) ([^\W\d][^,:;.?!\d]{0,200})[.!]?$")
_DICTATED = re.compile(r"(?i)\b(?:that|saying|to say|che) ([^,.;!?]+)")
_DENIAL = re.compile(r"\b(?:not|t|no|never|cannot|off|cancell?ed|non|annullat[oa])\b")
_SOFT_DENIAL = re.compile(r"\b(?:un\w{4,}|cancel\w*|postpon\w+|fail\w*|broken?|down|out|without|missing|stopped)\b")
_QUOTE = re.compile(r'(?<!\w)["“«]([^"”»\n]+)["”»]')


def only_wants_a_text(request: str) -> bool:
    """Whether it is for "a message", and does not have the model compose one."""
    return bool(_SOME_TEXT.search(request)) and _COMPOSING.isdisjoint(terms(request))


def is_an_echo(review: Review, value: Value) -> bool:
    """Whether a search is for its own declaration's words, as one for "photos" among the photos is."""
    own = terms(value.value)
    declared = terms(f"{review.tool.name} {' '.join(review.parameters)}")
    is_quoted = any(is_written(value.value, quote) for quote in _QUOTE.findall(review.facts.request))
    return not review.changes and bool(own) and own <= declared and len(review.values) > 1 and not is_quoted


def is_mostly_made_up(review: Review, value: Value) -> bool:
    """Whether a text that a change needs has few of the user's words, who has given it next to no subject."""
    facts = review.facts
    own = terms(str(value.value))
    if value.kind != "prose" or review.is_optional(value.path) or facts.has_images or _COMPOSING & facts.request_terms:
        return False
    if len(own) < _LONG_TEXT:
        # "Something is broken" does not say that it is the fridge.
        is_vague = not _SOMETHING.isdisjoint(words(facts.request))
        return is_vague and bool(own - facts.known_terms - terms(f"{review.tool.name} {review.tool.description}"))
    spare = facts.request_terms - terms(f"{review.tool.name} {review.tool.description} {WORDS_FOR_A_TEXT}")
    return len(spare) < _LONG_TEXT and len(own & facts.known_terms) * 2 < len(own)


def lacks_the_denial(review: Review, value: Value) -> bool:
    """Whether the user has dictated that something is off or not so, and the texts of the call have nothing of that."""
    dictated = _DICTATED.search(review.facts.request)
    texts = [other for other in review.values if other.kind == "prose"]
    if not dictated or value not in texts[-1:] or review.is_optional(value.path):
        return False
    said, written = (" ".join(words(text)) for text in (dictated[1], json_text([each.value for each in texts])))
    return bool(_DENIAL.search(said)) and not _DENIAL.search(written) and not _SOFT_DENIAL.search(written)


def add_quoted_text(review: Review) -> None:
    """A change that needs one text gets what the request has in quotes, if the model wrote words from elsewhere."""
    facts = review.facts
    needed = [name for name in review.tool.parameters.get("required", ()) if parameter_kind(name) == "prose"]
    quotes = _QUOTE.findall(facts.request)
    if not review.changes or len(needed) != 1 or len(quotes) != 1 or _COMPOSING & facts.request_terms:
        return
    is_a_records_name = any(is_written(quotes[0], json_text(row)) for row in facts.rows)
    is_used = not terms(quotes[0]).isdisjoint(terms(review.written))
    is_said = is_written(str(review.call.arguments.get(needed[0], "")), facts.whole_request)
    if terms(quotes[0]) and not (is_a_records_name or is_used or is_said):
        review.fill(needed[0], quotes[0])


def note_unused_text(review: Review) -> None:
    """Note the words that end the request, as in "log 3 hours, new banner", if the call leaves its one text unset."""
    notes = [name for name in review.parameters if parameter_kind(name) == "prose"]
    ending = _ENDING.search(review.facts.request)
    # A script tells no chances, and has no line for a second try.
    is_scripted = all(value.chance is None for value in review.values)
    if len(notes) != 1 or review.call.arguments.get(notes[0]) or not ending or is_scripted or review.unused:
        return
    text = ending[1]
    is_aside = is_order(text) or is_remark(text)
    if adds(review.tool) and len(terms(text)) > 1 and terms(text) <= review.spare_terms() and not is_aside:
        review.unused = text
        review.unset = notes
