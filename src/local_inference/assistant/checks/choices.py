"""The choices and texts of a change, which the model may pick or write only if the request gives it something."""

from difflib import get_close_matches

from local_inference.assistant.checks.consent import is_agreement
from local_inference.assistant.checks.origins import Value, is_written
from local_inference.assistant.checks.review import REFERS_BACK, Review
from local_inference.assistant.checks.terms import terms, word_set
from local_inference.assistant.language.plain_words import words
from local_inference.schema.paths import shape_at

_WORDS_FOR_A_TEXT = "message note text something"
_POINTING = word_set("it that this them")
_ALIKE = 0.75
_SHORTEST_ALIKE = 5
_READ_CHARACTERS = 1000


def is_blind_pick(review: Review, value: Value) -> bool:
    """Whether a change needs a choice or a text, and neither the request nor what came before has a word for it."""
    facts = review.facts
    choices = shape_at(review.call.arguments, review.tool.shape, value.path).constants
    is_text = isinstance(value.value, str) and (value.kind == "prose" or len(choices) > 1)
    if not (is_text and review.changes) or review.is_optional(value.path) or facts.has_images:
        return False
    # "New caption for photo 205" only says what the request says of the tool and the record.
    keys = " ".join(str(other.value) for other in review.values if other.kind == "id")
    own = terms(value.value) - terms(f"new {review.tool.name} {review.tool.description} {keys}")
    if choices and (own & facts.known_terms or is_written(value.value, facts.text) or not own):
        return False
    if own & terms(facts.whole_request) or is_agreement(facts.request) or REFERS_BACK.search(facts.request):
        return False
    if value.kind == "prose" and review.is_spent(value):
        return True
    dates = " ".join(facts.request[moment.start : moment.end] for moment in facts.moments)
    has_a_subject = review.spare_terms() - terms(f"{dates} {_WORDS_FOR_A_TEXT}") or _POINTING & word_set(facts.request)
    return not has_a_subject and not facts.has_just_called(review.tool)


def note_unused_choice(review: Review) -> None:
    """Note a choice that the request spells out for a parameter, where the call has another or none.

    One that the user would be asked for is filled in.
    """
    request = review.facts.request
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
        if is_missing:
            review.missing = [value for value in review.missing if value.path != (name,)]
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
