"""Whether one value of a call has an origin in the conversation."""

import math
import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.checks.moods import is_italian
from local_inference.assistant.checks.terms import terms, word_set
from local_inference.assistant.checks.tool_kinds import ParameterKind, changes, parameter_kind
from local_inference.assistant.language.dates import Moment, find_moments
from local_inference.assistant.language.numbers import find_numbers, follows_from
from local_inference.assistant.language.operands import COUNT
from local_inference.assistant.language.plain_words import words
from local_inference.chat.json_values import json_text
from local_inference.chat.tools import Tool
from local_inference.chat.values.numerals import read_amount
from local_inference.schema.paths import Path

_LOCATOR = re.compile(r"[^\s@]+@[^\s@]+\.\w+|\w+://\S+")
_COUNTS = terms("quantity qty count copies units portions tickets page quantita")
SEVERAL = word_set("some few several more dei degli delle qualche alcuni alcune altri altre")
_LEVELS = word_set("level volume brightness percent percentage position speed power intensity offset livello")
_CALENDAR = terms("year month day date offset hour minute second time delay duration anno mese giorno ora minuti")
_PLACEHOLDERS = terms(
    "new untitled unknown none null na unspecified tbd placeholder string example your default john jane doe"
)
# "Mute it" and "full brightness" name an end of a scale, if the model is sure of that.
_ENDS_OF_A_SCALE = (0, 100)
_HALF_A_CENT = Decimal("0.005")
_YEARS = range(1001, 2100)
# Any long conversation has every number up to this one somewhere.
_SMALL = 12
_DECIMAL = re.compile(r"\d+\.\d+")
_NEGATIVE = re.compile(
    r"(?i)[-−–]|\b(?:minus|negative|below|down|less|fewer|lower|back|ago|earlier|reduce|decrease|subtract|remove|take"
    r"|used|sold|spent|lost|west|south|meno|sotto|togli)\b"
)
_ONE = re.compile(r"(?i)\b(?:1|one|uno|sol[oa]|prim[oa]|nott[ei]|persona|giorno)\b|\buna\W*$")
_SURE = 0.8
_LIKELY = 0.3
_LONGEST_MOMENT = 40
_LONGEST_NAME_WORDS = 3
_PROSE_WORDS = 6
_WHOLE_DAY = (time(0, 0), time(23, 59), time(23, 59, 59))


@dataclass(frozen=True)
class Value:
    """A number or a text among a call's arguments. `chance` is the model's for it, if the engine tells.

    One that `is_key` names a thing that some tool lists, whatever its parameter is called.
    """

    path: Path
    value: Any
    chance: float | None = None
    is_key: bool = False

    @property
    def name(self) -> str:
        return next(step for step in reversed(self.path) if isinstance(step, str))

    @property
    def kind(self) -> ParameterKind:
        if self.is_key or parameter_kind(self.name) == "id":
            return "id"
        if isinstance(self.value, str) and _LOCATOR.fullmatch(self.value):
            return "address"
        kind = parameter_kind(self.name)
        return "prose" if kind == "other" and len(str(self.value).split()) >= _PROSE_WORDS else kind

    @property
    def number(self) -> Decimal | None:
        """Its value as an amount, which an id or a telephone number does not have."""
        if self.kind != "other":
            return None
        return read_amount(self.value) if isinstance(self.value, str) else Decimal(str(self.value))

    @property
    def is_a_count(self) -> bool:
        return bool(_COUNTS & terms(self.name))

    @property
    def is_a_level(self) -> bool:
        return not _LEVELS.isdisjoint(words(self.name))

    def moment(self, now: datetime) -> Moment | None:
        """The date or time that the whole value spells."""
        if not isinstance(self.value, str) or self.kind == "prose" or len(self.value) > _LONGEST_MOMENT:
            return None
        found = find_moments(self.value, now)
        is_whole = len(found) == 1 and not re.search(
            r"[^\W\dTZ]", self.value[: found[0].start] + self.value[found[0].end :]
        )
        return found[0] if is_whole else None


def has_origin(value: Value, tool: Tool, facts: Facts, *, has_spare_words: bool) -> bool:
    """Whether a value that is no date or time was said, read or worked out.

    For a `tool` that only reads, the model may also supply what it knows well, such as a latitude.
    A name in other words than the user's can only be theirs if the request `has_spare_words` for it to come from.
    """
    strict = changes(tool)
    if (number := value.number) is not None:
        # A model makes up round numbers, and remembers those with decimals and years.
        is_remembered = (number != int(number) or int(number) in _YEARS) and _is_at_least(value, _LIKELY)
        return _is_known_number(number, value, facts) or (not strict and is_remembered)
    text = str(value.value)
    if "://" in text and not strict:
        # A declaration may give the pattern of a URL, and the user its parts.
        return terms(text) <= facts.known_terms | terms(json_text(tool.parameters))
    if value.kind == "id" or _LOCATOR.fullmatch(text):
        return is_written(text, facts.text) or _is_spelled_id(text, facts)
    own = terms(text)
    is_placeholder = own and own <= _PLACEHOLDERS | terms(value.name) and not is_written(text, facts.text)
    # "I want a new playlist" has not named it "New Playlist" or "My First Playlist".
    is_unnamed = strict and "new" in own and own <= terms(f"new {tool.name}")
    # "Dinner" is no dish for `plan_dinner`.
    is_echo = strict and own and own <= terms(tool.name) and own.isdisjoint(terms(facts.whole_request))
    own = own - terms(tool.name) or own
    if is_placeholder or is_unnamed or is_echo or not text.strip():
        return False
    if value.kind == "prose":
        return True
    digits = {term for term in own if term.isdigit()}
    if is_written(text, facts.text) or (own & facts.known_terms and _are_known(digits, facts)):
        return True
    if value.kind in ("address", "name") or (digits and strict):
        return False
    # "GBP" for "the pound" is the model's knowledge, and a city out of nowhere is its guess.
    is_likely = len(text.split()) > _LONGEST_NAME_WORDS or value.chance is None or _is_at_least(value, _LIKELY)
    return is_likely and has_spare_words


def is_written(text: str, within: str) -> bool:
    """Whether `text` stands in `within`, whatever the letter case, and the spaces and marks inside it."""
    within = within.casefold().replace(" at ", "@").replace(" dot ", ".") if "@" in text else within.casefold()
    characters = [re.escape(character) for character in text.casefold() if character.isalnum()][:200]
    pattern = r"[\W_]{0,3}".join(characters)
    if _DECIMAL.fullmatch(text):  # Without its point, 1.5 would be found in 15.
        pattern = text.replace(".", "[.,:]")
    # A part of a longer number or word is another value.
    before = r"(?<![\d])(?<!\d[.,])" if text[:1].isdigit() else r"(?<![^\W_])"
    if "@" in text:
        before = r"(?<![\w.])"
    return bool(characters) and re.search(rf"{before}{pattern}(?![^\W_]|[.,]\d)", within) is not None


def is_known_day(day: date, facts: Facts) -> bool:
    if any(has_day(moment, day) for moment in facts.moments):
        return True
    lengths = [int(number) * unit for number in facts.numbers if 0 < number < 400 for unit in (1, 7)]
    # "The day after" and "for three nights" count from a day that is known.
    steps = {0, *lengths, *(length - 1 for length in lengths), *([1, -1] if _is_relative(facts.request) else [])}
    starts = [day - timedelta(step) for step in steps if date.min + timedelta(3000) < day < date.max - timedelta(1)]
    return any(has_day(moment, start) for moment in facts.known_moments() for start in starts)


def is_known_time(clock: time, facts: Facts) -> bool:
    """Whether the time was said, is a bare hour that was said, or is a said length before or after a known time."""
    bare = [number for number in facts.numbers if number and getattr(number, "kind", None) != COUNT]
    if clock.minute == 0 and any(number in (clock.hour, clock.hour - 12) for number in bare):
        return True
    if re.search(rf"\b(?:{clock.hour}|{clock.hour - 12})[.,]{clock.minute:02}\b", facts.request):
        return True
    lengths = [float(number) * unit for number in bare for unit in (1, 60, -1, -60)]
    if re.search(r"(?i)\b(?:an hour|un'ora)\b", facts.request):
        lengths += [60, -60]
    for moment in facts.known_moments():
        # A tool's "12:00" is never midnight.
        for known in (each for each in moment.times if each.hour or len(moment.times) == 1):
            apart = (clock.hour - known.hour) * 60 + clock.minute - known.minute
            if any(math.isclose(apart, length) for length in (0, *lengths)):
                return True
    return False


def has_day(moment: Moment, day: date) -> bool:
    return moment.days[0] <= day <= moment.days[-1] if moment.is_range and moment.days else day in moment.days


def time_of(moment: Moment) -> time | None:
    """The time of day that a value states. The midnight that completes a date states none."""
    if not moment.times or (moment.days and moment.times[0] in _WHOLE_DAY):
        return None
    return moment.times[0]


def _is_known_number(number: Decimal, value: Value, facts: Facts) -> bool:
    if number < 0 and not _NEGATIVE.search(facts.request) and number not in facts.known_numbers:
        return False
    if number == 1 and value.is_a_count and not _ONE.search(facts.request):
        return SEVERAL.isdisjoint(words(facts.request))
    # The Italian article is also the number, which it means only before the thing that is counted.
    if number == 1 and is_italian(facts.request) and not _ONE.search(facts.whole_request):
        return bool(terms(value.name) & facts.request_terms)
    if follows_from(number, facts.numbers, facts.known_numbers):
        return True
    # A tool's 13.700000000000001 is the model's 13.7.
    is_small = number == int(number) and abs(number) <= _SMALL
    sources = facts.near_numbers if is_small else facts.known_numbers
    if any(abs(abs(known) - abs(number)) <= min(_HALF_A_CENT, abs(number) / 1000) for known in sources):
        return True
    if number in _ENDS_OF_A_SCALE and not facts.numbers and value.is_a_level and _is_at_least(value, _SURE):
        return True
    # A tool may take a date or a time in parts.
    parts: set[int] = set()
    for moment in facts.moments if _CALENDAR & terms(value.name) else ():
        parts.update(
            part for day in moment.days for part in (day.year, day.month, day.day, (day - facts.now.date()).days)
        )
        parts.update(part for clock in moment.times for part in (clock.hour, clock.minute))
        said = facts.request[moment.start : moment.end]
        if follows_from(number, [each for found in find_numbers(said) for each in found.values], []):
            return True
    return number in parts


def _is_spelled_id(text: str, facts: Facts) -> bool:
    """Whether a numeric id was said in words, as in "ticket twelve". "The one" is no number."""
    return text.isdecimal() and text != "1" and Decimal(text) in facts.numbers


def _are_known(digits: set[str], facts: Facts) -> bool:
    return all(run in facts.known_terms or Decimal(run) in facts.known_numbers for run in digits)


def _is_relative(request: str) -> bool:
    return bool(
        re.search(
            r"(?i)\b(?:(?:next|following|previous) day|day (?:after|before|later|earlier)|giorno (?:dopo|prima))",
            request,
        )
    )


def _is_at_least(value: Value, chance: float) -> bool:
    return value.chance is not None and value.chance >= chance
