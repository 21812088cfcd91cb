"""The values of a change that are somewhere in the conversation, but that the request neither gives nor points to."""

import re

from local_inference.assistant.checks.consent import is_agreement
from local_inference.assistant.checks.intent import is_from_request
from local_inference.assistant.checks.moods import PRONOUNS, goes_on
from local_inference.assistant.checks.origins import SEVERAL, Value, is_written
from local_inference.assistant.checks.review import REFERS_BACK, Review
from local_inference.assistant.checks.terms import terms, word_set
from local_inference.assistant.checks.tool_kinds import alters, subject_of
from local_inference.assistant.language.numbers import find_numbers
from local_inference.assistant.language.plain_words import words
from local_inference.chat.json_values import json_text

_SURE = 0.6
_NOTHING = word_set("off no none nothing free zero empty reset clear spegni nessun nessuno niente gratis azzera")
_AN_AMOUNT = terms("number amount value numero importo valore")
_SOME_ONE = re.compile(r"(?i)\b(?:an?|un[oa]?) (?:new |nuov[oa] )?(\w+)\W*$")


def is_a_guess(review: Review, value: Value) -> bool:
    facts = review.facts
    if not review.changes or is_agreement(facts.request) or REFERS_BACK.search(facts.request):
        return False
    if value.value == review.schema_of(value.name).get("default"):
        return False
    if is_written(str(value.value), " ".join(item.result for item in facts.own_calls)):
        return False
    if value.number == 0 and not value.is_a_level:
        return not _asks_for_zero(review)
    if facts.awaits_a_value or is_from_request(value, facts):
        return False
    if value.number is not None:
        is_vague = not facts.numbers and not SEVERAL.isdisjoint(words(facts.request))
        return is_vague or (_is_unsure(value) and not _is_of_a_named_record(review, value))
    if value.moment(facts.now):
        return _is_unsure(value)
    return value.kind in ("name", "other") and not review.is_optional(value.path) and _is_a_bare_wish(review)


def is_only_named(review: Review, value: Value) -> bool:
    """Whether the request says which amount to change, and has no word for what it should be."""
    facts = review.facts
    if value.number is None or not alters(review.tool) or facts.awaits_a_value or REFERS_BACK.search(facts.request):
        return False
    is_named = bool(terms(value.name) & facts.request_terms)
    return is_named and review.spare_terms() <= _AN_AMOUNT and not is_from_request(value, facts)


def _asks_for_zero(review: Review) -> bool:
    """Models write 0 for a number that they do not have, and any number less itself would account for that."""
    facts = review.facts
    said = f"{facts.previous_request} {facts.request}" if facts.awaits_a_value else facts.request
    has_zero = any(0 in number.values for number in find_numbers(said))
    is_on_the_hour = any(0 in (clock.hour, clock.minute) for moment in facts.moments for clock in moment.times)
    return has_zero or is_on_the_hour or not _NOTHING.isdisjoint(words(said))


def _is_unsure(value: Value) -> bool:
    is_single = value.number == 1 and value.is_a_count
    return value.chance is not None and value.chance < _SURE and not is_single


def _is_of_a_named_record(review: Review, value: Value) -> bool:
    """As what is owed is, in "pay off the florist"."""
    facts = review.facts
    if value.path[0] in facts.toolset.numbers[review.tool.name]:
        # Whether the words describe this item or another is checked when its number is bound.
        return bool(review.spare_terms())
    holders = [list(row.values()) for row in facts.rows if value.value in row.values()]
    return not facts.request_terms.isdisjoint(terms(json_text(holders)))


def _is_a_bare_wish(review: Review) -> bool:
    """Whether the request ends on "a new invoice", and so leaves open who or what that is for."""
    request = review.facts.request
    thing = _SOME_ONE.search(request)
    points_back = goes_on(request) or not PRONOUNS.isdisjoint(words(request))
    return bool(thing and terms(thing[1]) & subject_of(review.tool)) and not points_back and not review.facts.names
