"""The name of who or what a call is about, where the model has written a pronoun or another value in its place."""

import re

from local_inference.assistant.checks.facts import has_failed
from local_inference.assistant.checks.moods import PRONOUNS
from local_inference.assistant.checks.origins import Value, is_written
from local_inference.assistant.checks.parameters import Needs, sorts_of
from local_inference.assistant.checks.review import Review
from local_inference.assistant.checks.terms import terms
from local_inference.assistant.language.plain_words import words

_CAPITALIZED = re.compile(r"^[A-Z][a-zà-ÿ]+|(?<= )[A-Z][a-zà-ÿ]+(?: [A-Z][a-zà-ÿ]+)*")
_LONGEST_NAME = 5


def is_no_name(review: Review, value: Value) -> bool:
    """Whether a tool's first parameter takes a name, and has a pronoun, a choice or another parameter's number."""
    tools = review.facts.toolset.tools
    is_first = [value.path] == [(name,) for name in review.tool.parameters.get("required", ())[:1]]
    if not is_first or not isinstance(value.value, str) or sorts_of(review.tool, tools).get(value.name) != "name":
        return False
    text = value.value
    is_a_choice = text.islower() and bool(terms(text)) and terms(text) <= Needs.of(review.tool, tools).choices
    numbers = [str(other.value) for other in review.values if not isinstance(other.value, str)]
    # A parameter that is known to take a person has no use for a day, a whole sentence or any other value either.
    others = [str(other.value).casefold() for other in review.values if other is not value]
    is_no_person = text.casefold() in others or value.moment(review.facts.now) or len(text.split()) > _LONGEST_NAME
    is_misplaced = is_a_choice or text in numbers or (value.kind == "name" and bool(is_no_person))
    return text.casefold() in PRONOUNS or (review.changes and is_misplaced)


def replace_name(review: Review, value: Value) -> None:
    if name := _meant_name(review, value):
        review.mend(value, name)
    else:
        review.reject(value, was_given=True)


def _meant_name(review: Review, value: Value) -> str:
    """The one name that the request has to spare, or with none, the one that the turn before gave this parameter."""
    facts = review.facts
    ordinary = terms(" ".join(f"{tool.name} {tool.description}" for tool in facts.toolset.tools))
    found = [name for name in _CAPITALIZED.findall(facts.whole_request) if not is_written(name, review.written)]
    named = [name for name in found if terms(name) & facts.names]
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
