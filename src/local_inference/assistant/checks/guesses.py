"""The values of a change that are somewhere in the conversation, but that the request neither gives nor points to."""

import re

from local_inference.assistant.checks.consent import is_agreement
from local_inference.assistant.checks.intent import is_from_request
from local_inference.assistant.checks.moods import PRONOUNS, goes_on
from local_inference.assistant.checks.origins import SEVERAL, Value, is_written
from local_inference.assistant.checks.review import REFERS_BACK, Review
from local_inference.assistant.checks.terms import terms, word_set
from local_inference.assistant.checks.tool_kinds import alters, subject_of
from local_inference.assistant.language.numbers import find_numbers, follows_from
from local_inference.assistant.language.plain_words import words
from local_inference.schema.paths import leaves

_SURE = 0.6
_LIKELY = 0.5
_NOTHING = word_set("off no none nothing free zero empty reset clear spegni nessun nessuno niente gratis azzera")
_NO_VALUE = terms("number amount value too also well numero importo valore anche")
_ANEW = re.compile(r"(?i)\b(?:a new|another|a different|some other|un[a' ]+(?:altr|nuov|divers)[oa]) (\w+)")
_DAY = terms("day date giorno data")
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
    if _only_says_new(review, value):
        return True
    if facts.awaits_a_value or is_from_request(value, facts):
        return False
    if value.kind in ("id", "name") and review.is_optional(value.path) and _is_an_unasked_edit(review, value):
        return True
    if value.number is not None:
        is_vague = not facts.numbers and not SEVERAL.isdisjoint(words(facts.request))
        return is_vague or (_is_unsure(value) and not _is_of_a_named_record(review, value))
    if value.moment(facts.now):
        return _is_unsure(value)
    return value.kind in ("name", "other") and not review.is_optional(value.path) and _is_a_bare_wish(review)


def is_only_named(review: Review, value: Value) -> bool:
    """Whether the request says what to change, as "a new price" and "change the price" do, and not to what."""
    facts = review.facts
    if not review.changes:
        return False
    if _only_names_an_amount(review, value):
        return not is_from_request(value, facts)
    is_a_moment = value.moment(facts.now)
    own = terms(value.name) | (_DAY if is_a_moment else frozenset())
    wanted_anew = terms(" ".join(_ANEW.findall(facts.request)))
    if own.isdisjoint(wanted_anew) or (value.kind == "id" and review.is_found(value)):
        return False
    if is_a_moment:
        return not facts.moments
    if value.number is not None:
        return not is_from_request(value, facts) and not re.search(r"(?i)\bone\b", facts.request) and not facts.moments
    return facts.request_terms.isdisjoint(terms(str(value.value)))


def is_unlikely(review: Review, value: Value) -> bool:
    """Whether the model would rather have written another value than this one, which the user has not spelled out."""
    facts = review.facts
    if value.kind == "prose" or value.chance is None or value.chance >= _LIKELY:
        return False
    is_replaced = any(other.path == value.path for other in (*review.mended, *review.dropped))
    is_said = is_written(str(value.value), facts.whole_request)
    is_worked_out = bool(facts.moments and value.moment(facts.now))
    if value.number is not None:
        is_worked_out = follows_from(value.number, facts.numbers, [])
    was_just_used = any(value.value in leaves(item.call.arguments) for item in facts.previous_calls)
    return not (is_replaced or is_said or is_worked_out or (was_just_used and facts.awaits_a_value))


def _only_names_an_amount(review: Review, value: Value) -> bool:
    facts = review.facts
    if value.number is None or not alters(review.tool) or facts.awaits_a_value or REFERS_BACK.search(facts.request):
        return False
    return bool(terms(value.name) & facts.request_terms) and review.spare_terms() <= _NO_VALUE


def _asks_for_zero(review: Review) -> bool:
    """Models write 0 for a number that they do not have, and any number less itself would account for that."""
    facts = review.facts
    said = f"{facts.previous_request} {facts.request}" if facts.awaits_a_value else facts.request
    has_zero = any(0 in number.values for number in find_numbers(said))
    is_on_the_hour = any(0 in (clock.hour, clock.minute) for moment in facts.moments for clock in moment.times)
    return has_zero or is_on_the_hour or not _NOTHING.isdisjoint(words(said))


def _only_says_new(review: Review, value: Value) -> bool:
    """Whether the request asks for "a new email", and the model has taken "New email" for the title that it needs."""
    request = review.facts.request
    is_a_title = value.kind == "prose" and not review.is_optional(value.path) and words(str(value.value))[:1] == ["new"]
    return is_a_title and "a new " in request.casefold() and not is_written(str(value.value), request)


def _is_an_unasked_edit(review: Review, value: Value) -> bool:
    """Whether the request says which fields of a record to change, and this is another."""
    has_a_record = any(other.kind == "id" and not review.is_optional(other.path) for other in review.values)
    is_another_named = review.names_another_option(value, review.parameters)
    return alters(review.tool) and has_a_record and is_another_named and not review.is_a_records_own(value)


def _is_unsure(value: Value) -> bool:
    is_single = value.number == 1 and value.is_a_count
    return value.chance is not None and value.chance < _SURE and not is_single


def _is_of_a_named_record(review: Review, value: Value) -> bool:
    """As what is owed is, in "pay off the florist"."""
    facts = review.facts
    if value.path[0] in facts.toolset.numbers[review.tool.name]:
        # Whether the words describe this item or another is checked when its number is bound.
        return bool(review.spare_terms())
    return facts.speaks_of(facts.records_with(value.value))


def _is_a_bare_wish(review: Review) -> bool:
    """Whether the request ends on "a new invoice", and so leaves open who or what that is for."""
    request = review.facts.request
    thing = _SOME_ONE.search(request)
    points_back = goes_on(request) or not PRONOUNS.isdisjoint(words(request))
    return bool(thing and terms(thing[1]) & subject_of(review.tool)) and not points_back and not review.facts.names
