"""The choices and switches of a call, which the model may pick only if the request gives it something to go on."""

import re
from difflib import get_close_matches

from local_inference.assistant.checks import prose
from local_inference.assistant.checks.consent import is_agreement
from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.checks.moods import (
    EVERY,
    PRONOUNS,
    goes_on,
    has_a_wish,
    has_several_parts,
)
from local_inference.assistant.checks.origins import Value, is_written
from local_inference.assistant.checks.results import cells_of
from local_inference.assistant.checks.review import REFERS_BACK, Review
from local_inference.assistant.checks.terms import terms, word_set
from local_inference.assistant.checks.tool_kinds import adds, alters, names_verb
from local_inference.assistant.language.plain_words import words
from local_inference.schema.paths import parts, shape_at

_SURE_OF_A_CHOICE = 0.7
_SURE_ENOUGH_TO_CHANGE = 0.9
_OFF = re.compile(
    r"\b(?:off|disabl\w+|deactivat\w+|un(?:lock|block|freez|mut|pin|star|mark)\w*|spegn\w+|disattiv\w+)\b"
)
_NEGATION = re.compile(
    r"\b(?:t|not?|never|cannot|out|down|back|again|stop|end|clos\w+|open|remov\w+|cancel\w*|declin\w+|gone|finished"
    r"|un\w{4,}|non|togli\w*|finit[oaie]|esaurit[oaie]|chiudi|apri|s(?:blocc|congel)\w+|riattiv\w+)\b"
)
_POWER = word_set("on enabled power active")
_ALIKE = 0.75
_SHORTEST_ALIKE = 5
_READ_CHARACTERS = 1000


def is_blind_pick(review: Review, value: Value) -> bool:
    """Whether a change needs a choice or a text, and neither the request nor what came before has a word for it."""
    facts = review.facts
    choices = shape_at(review.call.arguments, review.tool.shape, value.path).constants
    is_text = isinstance(value.value, str) and (value.kind == "prose" or len(choices) > 1)
    if not is_text or facts.has_images:
        return False
    if review.is_optional(value.path):
        return _is_unasked_option(review, value) if choices else prose.is_an_echo(review, value)
    if not review.changes:
        return False
    # "I need to open a ticket" is the wish for one, and not its title.
    is_wish = facts.names_tool(review.tool) and names_verb(facts.request, review.tool)
    if not choices and (is_wish or has_a_wish(facts.request)) and words(value.value) == words(facts.request):
        return True
    # "New caption for photo 205" only says what the request says of the tool and the record.
    keys = " ".join(str(other.value) for other in review.values if other.kind == "id")
    own = terms(value.value) - terms(f"new {review.tool.name} {review.tool.description} {keys}")
    said = f"{facts.system} {facts.previous_request} {facts.request}"
    if choices and (own & terms(said) or is_written(value.value, said) or not own):
        return False
    if own & terms(facts.whole_request) or is_agreement(facts.request) or REFERS_BACK.search(facts.request):
        return False
    if choices and value.chance is not None and value.chance < _needed_for_a_choice(facts):
        return not _is_alike(value.value, facts.request)
    if choices and own & facts.known_terms:
        return False
    if value.kind == "prose" and (review.is_spent(value) or prose.only_wants_a_text(facts.request)):
        return True
    has_a_subject = review.spare_terms() - terms(f"{facts.date_words} {prose.WORDS_FOR_A_TEXT}") or PRONOUNS & word_set(
        facts.request
    )
    return not has_a_subject and not facts.has_just_called(review.tool)


def _needed_for_a_choice(facts: Facts) -> float:
    """A model is less sure of a choice that it translates, or of which of several comes first."""
    is_given = not facts.is_english or not EVERY.isdisjoint(words(facts.request))
    return _SURE_OF_A_CHOICE if is_given else _SURE_ENOUGH_TO_CHANGE


def _is_unasked_option(review: Review, value: Value) -> bool:
    """Whether a choice that was not said would narrow a reading on a whim, or would edit more than was asked for."""
    facts = review.facts
    is_said = terms(value.value) & terms(facts.whole_request) or _is_alike(value.value, facts.request)
    if is_said or value.value == review.schema_of(value.name).get("default"):
        return False
    if not review.changes:
        is_a_strange_name = value.value.istitle() and not is_written(value.value, facts.text)
        needed = _SURE_ENOUGH_TO_CHANGE if is_a_strange_name else _SURE_OF_A_CHOICE
        has_no_ground = not review.spare_terms() and not goes_on(facts.request) and not facts.awaits_a_value
        return value.chance is not None and (value.chance < needed or has_no_ground)
    records = cells_of(review.own_records())
    spare = review.spare_terms() - terms(f"{facts.date_words} {' '.join(review.parameters)} {records}")
    is_explained = review.names_another_option(value, review.call.arguments) or not spare
    others = [other for other in review.values if other is not value and other not in review.keys]
    has_a_change = facts.has_values or any(is_written(str(other.value), facts.request) for other in others)
    return alters(review.tool) and has_a_change and is_explained and not review.is_a_records_own(value)


def contrary_switch(review: Review) -> str:
    """The one switch that is needed or named, if it is off with no word for that, or on against an "off"."""
    switches = _switches(review)
    meant = [each for each in switches if not review.is_optional(each.path)] or _named(switches, review)
    if len(meant) != 1 or review.facts.is_foreign:
        return ""
    (switch,) = meant
    said = " ".join(words(review.facts.whole_request))
    if switch.value:
        return switch.name if _OFF.search(said) and not _OFF.search(" ".join(words(switch.name))) else ""
    return "" if _OFF.search(said) or _NEGATION.search(said) else switch.name


def drop_unnamed_switches(review: Review) -> None:
    """An update that is to set one switch leaves the others alone: "star it" does not mark it as unread."""
    optional = [switch for switch in _switches(review) if review.is_optional(switch.path)]
    named = _named(optional, review)
    if alters(review.tool) and named and not has_several_parts(review.facts.request):
        for switch in optional:
            if switch not in named and switch.value != review.schema_of(switch.name).get("default"):
                review.reject(switch, was_given=False)


def _switches(review: Review) -> list[Value]:
    found = [(path, part) for path, part in parts(review.call.arguments) if isinstance(part, bool)]
    return [Value(path, part) for path, part in found if all(isinstance(step, str) for step in path)]


def _named(switches: list[Value], review: Review) -> list[Value]:
    said = terms(" ".join(word.removeprefix("un") for word in words(review.facts.whole_request)))
    return [switch for switch in switches if terms(switch.name) & (said | review.facts.request_terms)]


def switch_on_for_a_level(review: Review) -> None:
    """Nobody gives a level to what they want off, as in "dim it to 25"."""
    switch = contrary_switch(review)
    levels = [value.number for value in review.values if value.is_a_level and value.number]
    is_given = any(level in review.facts.numbers for level in levels)
    if is_given and review.call.arguments.get(switch) is False and not _POWER.isdisjoint(words(switch)):
        review.fill(switch, True)


def note_unused_choice(review: Review) -> None:
    """Note a choice that the request spells out for a parameter, where the call has another or none.

    One that the user would be asked for is filled in.
    """
    request = review.facts.whole_request
    for name in review.parameters if review.changes and not review.unused else ():
        own = str(review.call.arguments.get(name, ""))
        if is_written(own, request) or _is_alike(own, request):
            continue
        is_missing = any(value.path == (name,) for value in review.missing)
        choices = [choice for choice in _choices_for(review, name) if isinstance(choice, str) and terms(choice)]
        said = [choice for choice in choices if is_written(choice, request)]
        # A likeness is enough to doubt the model's pick, and never to make one.
        if own and not is_missing:
            said = said or [choice for choice in choices if _is_alike(choice, request)]
        unused = [choice for choice in said if not terms(choice) & terms(f"{review.tool.name} {review.written}")]
        if len(unused) != 1 or unused[0] == review.schema_of(name).get("default"):
            continue
        # For a new thing, a choice in the request cannot be what tells which record is meant.
        if is_missing or (own and adds(review.tool) and is_written(unused[0], request)):
            review.fill(name, unused[0])
        else:
            review.unused = unused[0]
            review.unset = [name]


def _is_alike(choice: str, request: str) -> bool:
    """Whether the request has a word much like the choice, as "assente" is like "absent"."""
    if len(choice) < _SHORTEST_ALIKE:
        return False
    return bool(get_close_matches(choice, words(request[:_READ_CHARACTERS]), 1, _ALIKE))


def _choices_for(review: Review, name: str) -> list[object]:
    """Those of the schema, or else the keys of a result that lists things by name, if the value is one of them."""
    own = review.call.arguments.get(name)
    if choices := shape_at(review.call.arguments | {name: own}, review.tool.shape, (name,)).constants:
        return list(choices)
    return [key for row in review.facts.rows if isinstance(own, str) and own in row for key in row]
