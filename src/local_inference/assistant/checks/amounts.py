"""The numbers of a request that a call has left out, or has not converted to its parameter's unit."""

import re

from local_inference.assistant.checks.review import Review
from local_inference.assistant.language.numbers import find_numbers
from local_inference.assistant.language.operands import FACTOR, LABEL, UNITS, Operand, Unit
from local_inference.assistant.language.plain_words import words
from local_inference.chat.json_values import json_text

_NUMERIC = re.compile(r'"type": [^}]*"(?:integer|number)"')


def add_unused_amount(review: Review) -> None:
    """Fill a parameter that is named after a unit, such as `minutes`, with the amount that the user gave for it."""
    arguments = review.call.arguments
    said_numbers = review.facts.said_numbers
    for said in said_numbers:
        amount = said.values[0]
        unit = UNITS.get(amount.kind) if isinstance(amount, Operand) else None
        if unit is None:
            continue
        for name in review.parameters:
            own = _unit_of(name)
            if own is None or own.measures != unit.measures or own.measures == "money":
                continue
            is_left_out = name not in arguments and not review.has_taken(said)
            is_said_once = [each.values[0] for each in said_numbers].count(amount) == 1
            is_unconverted = own != unit and arguments.get(name) == amount and is_said_once
            value = amount * unit.size / own.size
            is_whole = value == int(value)
            if (is_left_out or is_unconverted) and (is_whole or _takes_fractions(review, name)):
                review.fill(name, int(value) if is_whole else float(value))
                return


def _unit_of(parameter: str) -> Unit | None:
    """The unit that its last word names, in any spelling that a user's number may have after it."""
    word = "".join(words(parameter)[-1:])
    # A single letter is as often a variable, and "min" the opposite of "max".
    if len(word) < 2 or word == "min":
        return None
    amounts = [amount for said in find_numbers(f"2 {word}") for amount in said.values if isinstance(amount, Operand)]
    return UNITS.get(amounts[0].kind) if amounts else None


def _takes_fractions(review: Review, name: str) -> bool:
    return '"number"' in json_text(review.schema_of(name))


def note_unused_number(review: Review) -> None:
    facts = review.facts
    if not review.changes or any(not isinstance(value.value, str) for value in review.mended):
        return
    for name in review.parameters:
        schema = review.schema_of(name)
        if _NUMERIC.search(json_text(schema)) and review.call.arguments.get(name) in (None, schema.get("default")):
            review.unset.append(name)
    for said in facts.said_numbers if review.unset else ():
        amount = said.values[0]
        is_label = isinstance(amount, Operand) and amount.kind in (LABEL, FACTOR)
        if amount > 1 and not is_label and not review.has_taken(said) and not review.has_amount_from_request():
            review.unused = facts.request[said.start : said.end]
