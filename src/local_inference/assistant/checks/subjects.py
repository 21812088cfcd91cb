"""The name of who or what a call is about, where the model has added to it or written something else."""

import re
from dataclasses import replace
from decimal import Decimal

from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.checks.lookups import lookups_for
from local_inference.assistant.checks.moods import PRONOUNS
from local_inference.assistant.checks.origins import Value, is_written
from local_inference.assistant.checks.parameters import Needs, sorts_of
from local_inference.assistant.checks.results import has_failed
from local_inference.assistant.checks.review import Review
from local_inference.assistant.checks.terms import terms
from local_inference.assistant.language.plain_words import words
from local_inference.chat.json_values import json_text

_CAPITALIZED = re.compile(r"^[A-Z][a-zà-ÿ]+|(?<= )[A-Z][a-zà-ÿ]+(?: [A-Z][a-zà-ÿ]+)*")
_FULL_NAME = re.compile(r"[A-Z][a-zà-ÿ]+(?: [A-Z][a-zà-ÿ]+){1,2}")
_SOMEBODYS = re.compile(r"[A-Z][\w ]+['’]s ([a-z]+)")
_COUNTED = re.compile(r"(\d+(?:\.\d+)?) ?(?:[a-z]+ (?:of|di) |(?<= ))([a-z]\D*)")
_ADDRESS = re.compile(r"[\w.+-]+@[\w.-]+")
_LONGEST_NAME = 5
_KNOWN_NAME = 0.8


def proper_names(facts: Facts) -> list[str]:
    """Those that the request may be about. In "the same as Ann", she is only the example."""
    named = [name for name in _CAPITALIZED.findall(facts.whole_request) if terms(name) & facts.names]
    return [name for name in named if f"same as {name}".casefold() not in facts.request.casefold()]


def without_padding(review: Review, value: Value) -> str:
    """The name without a surname that nobody gave, or without the count that another parameter has. Else nothing."""
    facts = review.facts
    text = value.value
    if not isinstance(text, str) or value.kind not in ("name", "other") or _was_read(review, text):
        return ""
    if counted := _COUNTED.fullmatch(text):
        counts = [other.number for other in review.values if other.is_a_count or other.name == "amount"]
        return counted[2] if Decimal(counted[1]) in counts and review.changes else ""
    if _FULL_NAME.fullmatch(text) and (value.kind == "name" or "name" in words(value.name)):
        first, *rest = text.split()
        is_said = is_written(first, facts.request)
        # The model knows the whole name of a place or of a famous person, and is sure of it.
        if is_said and terms(" ".join(rest)).isdisjoint(facts.known_terms) and (value.chance or 0) < _KNOWN_NAME:
            return first
    return ""


def is_a_description(review: Review, value: Value) -> bool:
    """Whether a record is named as "Laura's dog" is, while some tool could find what it is called."""
    described = _SOMEBODYS.fullmatch(str(value.value))
    if not described or (value.kind != "name" and described[1] != value.name) or _was_read(review, described[0]):
        return False
    return bool(lookups_for([replace(value, is_key=True)], review.tool, review.facts))


def _was_read(review: Review, text: str) -> bool:
    return any(is_written(text, item.result) for item in review.facts.calls if not has_failed(item))


def _takes_a_name(review: Review, value: Value) -> bool:
    """Whether the value is that of the tool's first parameter, which says who or what the call is about."""
    is_first = [value.path] == [(name,) for name in review.tool.parameters.get("required", ())[:1]]
    sort = sorts_of(review.tool, review.facts.toolset.tools).get(value.name)
    return is_first and isinstance(value.value, str) and sort == "name"


def is_no_name(review: Review, value: Value) -> bool:
    """Whether a tool's first parameter takes a name, and has a pronoun, a choice or another parameter's number."""
    if not _takes_a_name(review, value):
        return False
    tools = review.facts.toolset.tools
    text = value.value
    is_a_choice = text.islower() and bool(terms(text)) and terms(text) <= Needs.of(review.tool, tools).choices
    numbers = [str(other.value) for other in review.values if not isinstance(other.value, str)]
    # A parameter that is known to take a person has no use for a day, a whole sentence or any other value either.
    others = [str(other.value).casefold() for other in review.values if other is not value]
    is_no_person = text.casefold() in others or value.moment(review.facts.now) or len(text.split()) > _LONGEST_NAME
    is_misplaced = is_a_choice or text in numbers or (value.kind == "name" and bool(is_no_person))
    return text.casefold() in PRONOUNS or (review.changes and is_misplaced)


def is_somebody_else(review: Review, value: Value) -> bool:
    """Whether a change has a name from an earlier turn, while the request names a person that no value has."""
    # A name that no record and no address has may be that of anything.
    others = _names_passed_over(review, value)
    return any(is_written(name, f"{review.written} {json_text(review.facts.rows)}") for name in others)


def note_unused_name(review: Review) -> None:
    """Note the one name that a change has passed over, although nothing shows it to be a person's."""
    if review.unused:
        return
    for value in review.values:
        is_kept = review.call.arguments.get(value.name) == value.value and value not in review.missing
        if is_kept and len(others := _names_passed_over(review, value)) == 1:
            review.unused = others[0]
            review.unset = [value.name]


def _names_passed_over(review: Review, value: Value) -> list[str]:
    """Those of the request, if a change is about somebody from an earlier turn, to whom nothing points."""
    facts = review.facts
    text = str(value.value)
    if not review.changes or not _takes_a_name(review, value) or not _CAPITALIZED.match(text):
        return []
    if terms(text) & terms(facts.whole_request) or review.is_found(value):
        return []
    if not PRONOUNS.isdisjoint(words(facts.request)):
        # In "discharge Mochi and book her recheck", the pronoun is for the name before it.
        given = [other.arguments.get(value.name) for other in review.others if other.name != review.call.name]
        return [name for name in given if isinstance(name, str) and is_written(name, facts.request)]
    return [name for name in _spare_names(review) if _is_foreign_to(name, text, facts)]


def _spare_names(review: Review) -> list[str]:
    """The request's proper names that no value has. An address may well spell its owner's."""
    written = _ADDRESS.sub("", review.written)
    return [name for name in proper_names(review.facts) if not is_written(name, written)]


def _is_foreign_to(name: str, other: str, facts: Facts) -> bool:
    """Whether the `name` is not one by which the record of the `other` is known, as its town or its owner's is."""
    rows = [json_text(row) for row in facts.rows if other in row.values()]
    return not any(is_written(name, row) for row in rows)


def replace_name(review: Review, value: Value) -> None:
    if name := _meant_name(review, value):
        review.mend(value, name)
    else:
        review.reject(value, was_given=True)


def _meant_name(review: Review, value: Value) -> str:
    """The one name that the request has to spare, or with none, the one that the turn before gave this parameter."""
    facts = review.facts
    ordinary = terms(" ".join(f"{tool.name} {tool.description}" for tool in facts.toolset.tools))
    named = _spare_names(review)
    # A capital at the start is no sign of a name, unless a verb follows it.
    opening = re.match(r"([A-Z][a-z]+) [a-z]+(?:s|ed)\b", facts.whole_request)
    if not named and opening and terms(opening[1]) - ordinary:
        named = [opening[1]]
    if named:
        return str(named[0]) if len(named) == 1 else ""
    given = [item.call.arguments.get(value.name) for item in facts.previous_calls if not has_failed(item)]
    earlier = {name for name in given if isinstance(name, str)}
    is_pointed_to = not PRONOUNS.isdisjoint(words(facts.whole_request))
    return earlier.pop() if len(earlier) == 1 and is_pointed_to else ""
