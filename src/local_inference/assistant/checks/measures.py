"""The unit that a parameter takes, and the amounts of a request that are in another."""

import re
from decimal import Decimal
from typing import NamedTuple

from local_inference.assistant.checks.origins import Value
from local_inference.assistant.checks.parameters import takes_a_fraction, takes_a_number
from local_inference.assistant.checks.review import Review
from local_inference.assistant.checks.terms import terms
from local_inference.assistant.checks.tool_kinds import parameter_kind
from local_inference.assistant.language.numbers import SaidNumber, find_numbers
from local_inference.assistant.language.operands import unit_of
from local_inference.assistant.language.plain_words import words
from local_inference.chat.json_values import json_text


class Scale(NamedTuple):
    """A unit of `size` times that of what it `measures`. Temperatures differ in their reading at `freezing` too."""

    measures: str
    size: int | Decimal
    freezing: int = 0


# These are kept apart from the common units, in any of which a value counts as said. Grams and centimetres are 1.
_SCALES = {
    "lb lbs pound pounds": Scale("weight", Decimal("453.59237")),
    "oz ounce ounces": Scale("weight", Decimal("28.349523125")),
    "stone": Scale("weight", Decimal("6350.29318")),
    "mi mile miles": Scale("length", Decimal("160934.4")),
    "yd yard yards": Scale("length", Decimal("91.44")),
    "ft foot feet": Scale("length", Decimal("30.48")),
    "inch inches": Scale("length", Decimal("2.54")),
    "c celsius centigrade": Scale("temperature", 9),
    "f fahrenheit": Scale("temperature", 5, 32),
}
_SCALE_OF = {word: scale for spellings, scale in _SCALES.items() for word in spellings.split()}
_CURRENCIES = [
    re.compile(rf"(?i){sign}|(?<![a-z])(?:{names})(?![a-z])")
    for sign, names in ((r"\$", "usd|dollars?|dollari"), ("€", "eur|euros?"), ("£", "gbp|pounds?|sterline"))
]
_WORD_AFTER = re.compile(r"(?i)[ -]?(?:° ?|degrees? |gradi )?([a-z]+)")
_DESCRIBED_UNIT = re.compile(r"(?i)\bin (?:degrees )?([a-z]{2,})")
_PLACES = 2
_CLOSE = Decimal("0.01")


def convert_amounts(review: Review) -> None:
    """Give a parameter such as `minutes` or `weight_kg` the amount that the user gave for it, in its own unit."""
    said_numbers = review.facts.said_numbers
    scales = {name: own for name in review.parameters if said_numbers and (own := _scale_of_parameter(review, name))}
    amounts = list(map(_amount_of, said_numbers))
    for said, amount in zip(said_numbers, amounts, strict=True):
        for name, own in scales.items():
            scale = _scale_of_said(review, said, own.measures)
            if scale is None or scale.measures != own.measures or own.measures == "money":
                continue
            is_left_out = name not in review.sound_call.arguments and not review.has_taken(said)
            is_unconverted = own != scale and review.call.arguments.get(name) == amount and amounts.count(amount) == 1
            if (is_left_out or is_unconverted) and _fill_converted(review, name, amount, scale, own):
                return


def is_of_another_measure(review: Review, value: Value) -> bool:
    """Whether a parameter with a unit has a number that was said of something else: "4 bowls", "40 dollars"."""
    facts = review.facts
    matching = [said for said in facts.said_numbers if value.number in said.values]
    own = _scale_of_parameter(review, value.name)
    if len(matching) != 1 or own is None or value.value != review.call.arguments.get(value.name):
        return False
    (said,) = matching
    after = _word_after(review, said)
    if own.measures == "money":
        declared = f"{value.name} {json_text(review.schema_of(value.name))}"
        given = f"{facts.request[max(said.start - 1, 0) : said.start]} {after}"
        named = [[bool(currency.search(text)) for currency in _CURRENCIES] for text in (declared, given)]
        return all(map(any, named)) and named[0] != named[1]
    if scale := _scale_of_said(review, said, own.measures):
        return scale != own
    is_a_thing = after.endswith("s") and after != "degrees" and bool(terms(after))
    return is_a_thing and not terms(after) & terms(f"{review.tool.name} {review.tool.description} {review.written}")


def _amount_of(said: SaidNumber) -> Decimal:
    """A dash before a number may be no minus, but before a temperature it is."""
    return -said.values[0] if -said.values[0] in said.values and unit_of(said.values[0]) is None else said.values[0]


def _fill_converted(review: Review, name: str, amount: Decimal, scale: Scale, own: Scale) -> bool:
    exact = (amount - scale.freezing) * scale.size / own.size + own.freezing
    if {scale, own}.isdisjoint(_SCALES.values()):
        return review.fill_number(name, exact)
    rounded = Decimal(f"{exact:.{_PLACES if takes_a_fraction(review.schema_of(name)) else 0}f}")
    is_close = own.measures == "temperature" or abs(rounded - exact) <= abs(exact) * _CLOSE
    return is_close and review.fill_number(name, rounded)


def _scale_of_said(review: Review, said: SaidNumber, wanted: str) -> Scale | None:
    """Pounds are a weight where one is `wanted`, and else money."""
    scale = _SCALE_OF.get(_word_after(review, said))
    unit = unit_of(said.values[0])
    return Scale(*unit) if unit and not (scale and scale.measures == wanted) else scale


def _word_after(review: Review, said: SaidNumber) -> str:
    found = _WORD_AFTER.match(review.facts.request, said.end)
    return found[1].casefold() if found else ""


def _scale_of_parameter(review: Review, name: str) -> Scale | None:
    """That of its name's last word, or the one that its description gives, or the tool's for its only number."""
    schema = review.schema_of(name)
    is_told_the_unit = not terms(" ".join(review.parameters)).isdisjoint(terms("unit scale currency"))
    if not takes_a_number(schema) or parameter_kind(name) == "id":
        return None
    is_the_only_number = [takes_a_number(review.schema_of(other)) for other in review.parameters].count(True) == 1
    described = schema.get("description") or (review.tool.description if is_the_only_number else "")
    described = "" if is_told_the_unit else described
    *before, last = words(name) or [""]
    # A single letter is as often a variable, and "min" the opposite of "max".
    is_telling = (len(last) > 1 or bool(terms(" ".join(before)) & terms("temp temperature"))) and last != "min"
    spellings = [*([last] if is_telling else []), *_DESCRIBED_UNIT.findall(str(described).casefold())[:1]]
    return next(filter(None, map(_scale_of_word, spellings)), None)


def _scale_of_word(word: str) -> Scale | None:
    """In any spelling that a user's number may have after it."""
    if word in ("ms", "millis", "milliseconds"):
        return Scale("time", Decimal("0.001"))
    unit = next((unit_of(said.values[0]) for said in find_numbers(f"2 {word.replace('night', 'day')}")), None)
    return Scale(*unit) if unit else _SCALE_OF.get(word)
