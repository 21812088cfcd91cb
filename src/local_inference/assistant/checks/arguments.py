"""The review of a call's values, which finds those that the model has made up."""

import re
from collections.abc import Iterator
from dataclasses import replace

from local_inference.assistant.checks import (
    amounts,
    choices,
    directions,
    forms,
    guesses,
    measures,
    moments,
    origins,
    prose,
    scope,
    subjects,
)
from local_inference.assistant.checks.glosses import without_glosses
from local_inference.assistant.checks.lookups import lookups_for
from local_inference.assistant.checks.origins import Value
from local_inference.assistant.checks.records import RecordMatch
from local_inference.assistant.checks.review import REFERS_BACK, Review
from local_inference.assistant.checks.terms import terms
from local_inference.assistant.checks.tool_kinds import Use, alters, is_about_paging, names_verb, parameter_kind
from local_inference.assistant.conversation.texts import Texts
from local_inference.assistant.language.numbers import follows_from
from local_inference.assistant.language.plain_words import words
from local_inference.chat.json_values import json_text
from local_inference.schema.paths import leaves, shape_at

_EXAMPLES = re.compile(r"(?i)\b(?:e\.g\.|for example|such as|like)\W.*?(?:\. |$)")
_LEGEND = re.compile(r"""\b(\w+)['"]? (?:for|represents|means|stands for|=) ([^,;.]+)""")
_ACCENTED = re.compile(r"[À-ɏ]")
_LIKELY_OPTION = 0.5


def review_arguments(review: Review, glossed: str) -> None:
    """Keep, mend or reject each value. `glossed` is the request as the model has read it."""
    facts = review.facts
    required = review.tool.parameters.get("required", ())
    review.missing += [Value((name,), "") for name in required if _is_blank(review, name)]
    scope.with_whole_range(review)
    for value in review.values:
        if _is_the_named_use(review, value):
            continue
        if guesses.is_only_named(review, value) or scope.is_excepted(review, value):
            review.reject(value, was_given=True)
            continue
        if choices.is_blind_pick(review, value) or guesses.is_a_guess(review, value):
            review.reject(value, was_given=False)
            continue
        if amounts.is_a_step(review, value):
            review.reject(value, was_given=True)
            continue
        if _is_declared(review, value):
            continue
        record = RecordMatch(value, review)
        if subjects.is_a_description(review, value):
            review.reject(replace(value, is_key=True), was_given=True)
        elif subjects.is_no_name(review, value) or subjects.is_somebody_else(review, value):
            subjects.replace_name(review, value)
        elif moment := forms.declared_day(review, value) or value.moment(facts.now):
            moments.review_moment(review, value, moment)
        elif (key := record.meant_key()) is not None:
            review.mend(value, key)
        elif said := _miscopied_word(review, value) or subjects.without_padding(review, value):
            review.mend(value, said)
        elif not _has_origin(review, value) or record.is_unfounded():
            review.reject(value, was_given=value.number is not None and review.leaves_a_number())
        elif isinstance(value.value, str) and glossed != facts.request:
            review.set(value.path, without_glosses(value.value, glossed))
    _drop_made_up_objects(review)
    directions.review_direction(review)
    moments.add_unused_day(review)
    amounts.add_single_count(review)
    amounts.add_bare_answer(review)
    measures.convert_amounts(review)
    amounts.add_the_said_sign(review)
    amounts.convert_to_cents(review)
    amounts.note_unused_number(review)
    scope.note_a_slip(review)
    prose.add_quoted_text(review)
    choices.drop_unnamed_switches(review)
    _insist_on_a_change(review)
    choices.switch_on_for_a_level(review)
    choices.note_unused_choice(review)
    prose.note_unused_text(review)
    subjects.note_unused_name(review)
    moments.use_the_local_zone(review)
    forms.use_declared_forms(review)
    if review.missing and review.changes:
        # The answer completes the call, and by then nothing would show that its record was in doubt.
        sound = [value for value in review.values if value not in (*review.missing, *review.dropped)]
        review.missing += [value for value in sound if RecordMatch(value, review).is_a_guess()]


def describe_missing(review: Review, texts: Texts) -> Iterator[str]:
    """Each missing value's name in plain words, with its description."""
    for value in {value.name: value for value in review.missing}.values():
        name = " ".join(words(value.name)) or value.name
        about = str(review.schema_of(value.name).get("description", "")).partition(". ")[0].rstrip(".")
        if not about and "@" in str(value.value) and "mail" not in name:
            about = "email"
        if not about and value.is_a_count:
            about = texts.how_many
        name = texts.word_for(name)
        yield f"{name} ({about[0].lower()}{about[1:]})" if about else name


def _is_the_named_use(review: Review, value: Value) -> bool:
    """Whether it only picks what a tool does, which is to read, or what the request has a verb for."""
    tool = review.tool
    is_a_selection = isinstance(tool, Use) and value.name in tool.selection
    return is_a_selection and (not review.changes or names_verb(review.facts.whole_request, tool))


def _is_blank(review: Review, name: str) -> bool:
    """Whether a value is left out, or a change is for an empty list of records or people."""
    is_for_nobody = review.call.arguments.get(name) == [] and parameter_kind(name) in ("id", "name", "address")
    return name not in review.call.arguments or (is_for_nobody and review.changes and not _clears(review, name))


def _clears(review: Review, name: str) -> bool:
    """Whether an empty list is a record's new value, as its attendees may be."""
    return alters(review.tool) and review.parameters[:1] != [name]


def _drop_made_up_objects(review: Review) -> None:
    """An optional object, such as an address, is left out if the user gave none of its fields."""
    for name, part in review.call.arguments.items():
        fields = [value for value in review.values if value.path[0] == name]
        is_made_up = bool(fields) and all(value in (*review.missing, *review.dropped) for value in fields)
        if not (isinstance(part, dict) and is_made_up and review.is_optional((name,))):
            continue
        if review.facts.names <= terms(json_text(review.sound_call.arguments)):
            review.missing = [value for value in review.missing if value not in fields]
            review.reject(Value((name,), part), was_given=False)
            review.values = [value for value in review.values if value not in fields]


def _miscopied_word(review: Review, value: Value) -> str:
    """The request's word that the value has with another accented letter, as "Zörich" has "Zürich"."""
    text = value.value
    if not isinstance(text, str) or text.isascii() or text in review.facts.whole_request:
        return ""
    outline = _ACCENTED.sub("?", text)
    accented = [word for word in re.findall(r"\w+", review.facts.whole_request) if not word.isascii()]
    said = {word for word in accented if _ACCENTED.sub("?", word) == outline or words(word) == words(text)}
    return said.pop() if len(said) == 1 and outline.count("?") * 2 < len(outline) else ""


def _has_origin(review: Review, value: Value) -> bool:
    facts = review.facts
    # An option that the model is sure of does no harm to a reading.
    is_likely_option = value.kind == "other" and review.is_optional(value.path) and (value.chance or 0) > _LIKELY_OPTION
    # Without a large limit of its own, the model would take a first page for the whole.
    is_a_wide_limit = is_about_paging(value.name) and (value.number or 0) > 1
    if (is_likely_option or is_a_wide_limit) and not review.changes:
        return True
    is_follow_up = facts.has_just_called(review.tool)
    if not origins.has_origin(value, review.tool, facts, has_spare_words=is_follow_up or bool(review.spare_terms())):
        return False
    return not (_is_stale(review, value) or _is_twin(review, value))


def _is_declared(review: Review, value: Value) -> bool:
    """Whether the tool itself offers the value: as a choice, a default or the number of a list's item."""
    parameter = str(value.path[0])
    schema = review.schema_of(parameter)
    shape = shape_at(review.call.arguments, review.tool.shape, value.path)
    if value.value in shape.constants or parameter in review.facts.toolset.numbers[review.tool.name]:
        return True
    if value.value in leaves(schema.get("default")):
        return True
    return _is_described(review, value, str(schema.get("description", "")))


def _is_described(review: Review, value: Value, description: str) -> bool:
    """Whether a parameter's description gives the value as its default, or as a code: "1 for Bangkok"."""
    text = str(value.value)
    said = review.facts.request_terms - terms(f"{review.tool.name} {review.tool.description}")
    # An example is no origin, unless it comes with what it stands for.
    meanings = [meaning for code, meaning in _LEGEND.findall(description) if code == text]
    if terms(" ".join(meanings)) & review.facts.request_terms - terms(f"{review.tool.name} {value.name}"):
        return True
    description = _EXAMPLES.sub("", description)
    # Codes that are listed are choices, and a wrong one does no harm to a reading.
    codes = re.findall(r"\b\d+\b", description)
    if not review.changes and text in codes and len(codes) > 1:
        return True
    for part in re.split(r"[,;] |\. ", description):
        if origins.is_written(text, part) and ("default" in part.lower() or said & terms(part)):
            return True
    return False


def _is_twin(review: Review, value: Value) -> bool:
    """Whether the model has filled an id and another parameter from the same words, and this is the wrong one."""
    keys = [str(other.value) for other in review.values if other.kind in ("id", "address")]
    text = str(value.value)
    if isinstance(value.value, str) and (value.kind == "other" or (value.kind == "prose" and review.changes)):
        return text in keys
    if value.kind == "id" and not text.isdigit():
        before = review.values[: review.values.index(value)]
        is_taken = any(other.kind == "id" and other.name != value.name and other.value == text for other in before)
        # Two ids may well be equal, so this only has the second looked up.
        return is_taken and bool(lookups_for([value], review.tool, review.facts))
    if not review.changes or text == "1" or words(review.facts.whole_request).count(text) != 1:
        return False
    labels = re.findall(rf"\b{re.escape(text)}[A-Z]\b", review.facts.request)
    keys += [label for label in labels if any(label in leaves(tool.parameters) for tool in review.facts.toolset.tools)]
    # A number that has never been an id is more likely the amount, unless it is a part of one, as in BP-20 or 9C.
    is_an_amount = text in keys and not any(text in map(str, row.values()) for row in review.facts.rows)
    if value.kind == "id":
        return is_an_amount and any(other.kind == "other" and str(other.value) == text for other in review.values)
    return value.kind == "other" and not is_an_amount and any(text in words(key) for key in keys)


def _is_stale(review: Review, value: Value) -> bool:
    """Whether a change has an amount from earlier, where the request gives another or does not mean that one."""
    facts = review.facts
    number = value.number
    if not review.changes or number is None or follows_from(number, facts.numbers, facts.known_numbers):
        return False
    is_unasked = alters(review.tool) and review.is_optional(value.path) and not facts.said_numbers
    if is_unasked and facts.moments and not REFERS_BACK.search(facts.request):
        return not review.is_a_records_own(value)
    if review.leaves_a_number():
        return not (number == 1 and value.is_a_count) and not review.has_amount_from_request()
    return review.is_spent(value) or (number != 1 and _is_for_somebody_else(review, value))


def _is_for_somebody_else(review: Review, value: Value) -> bool:
    """Whether the request names someone, and has no word in common with the texts that hold the amount."""
    facts = review.facts
    holders = [text for text in facts.sources if origins.is_written(str(value.value), text)]
    if not facts.names or not holders or facts.system in holders or facts.awaits_a_value:
        return False
    own_words = facts.request_terms - terms(f"{review.tool.name} {review.tool.description}")
    return not own_words & terms(" ".join(holders)) and not review.may_use_again(value)


def _insist_on_a_change(review: Review) -> None:
    """An update with no new value would do nothing and be told as done, so the values are asked for."""
    facts = review.facts
    if not alters(review.tool) or review.missing or any(value.kind != "id" for value in review.mended):
        return
    keys = review.keys
    # Beside a required id, an optional one that was said is a new value, as the folder is that a file moves to.
    said = [key for key in keys if review.is_optional(key.path) and origins.is_written(str(key.value), facts.request)]
    keys = [key for key in keys if key not in said] or keys
    kept = [value for value in review.values if value not in (*keys, *review.dropped)]
    is_named = any(terms(str(value.value)) & facts.request_terms for value in kept)
    is_asked_for = facts.moments or facts.numbers or is_named
    ids = {value.path[0] for value in keys}
    others = [name for name in review.call.arguments if name not in ids]
    if not others and not review.dropped:
        review.missing = [Value((name,), "") for name in review.parameters if name not in ids]
    elif not others or (len(kept) == len(others) and all(map(review.is_a_records_own, kept)) and not is_asked_for):
        review.missing = [*review.dropped, *kept]
        review.dropped = []
