"""The rules for times of day: "7pm", "18:45", "half past three", "alle 8 e mezza"."""

from __future__ import annotations

import re
from datetime import datetime, time, timedelta

from local_inference.assistant.language.rules import NOT_A_COUNT, PART_OF_DAY, Phrase, Reading, Rule
from local_inference.assistant.language.words import table_for

_MINUTES = {"half": 30, "quarter": 15}
_NAMED_HOURS = {"noon": 12, "midnight": 0}
_HOURS_OF = {
    "am": range(12),
    "pm": range(12, 24),
    "morning": range(1, 13),
    "afternoon": range(12, 21),
    "evening": (*range(15, 24), 0),
    "night": (*range(18, 24), *range(6)),
}
_HOUR = r"(?P<hour>\d\d?|noon|midnight)"
_DIGITS = r"(?:(?P<gap>[:.,])(?P<minute>\d\d)(?::(?P<second>\d\d))?)? "
_SPOKEN = r"half|quarter|[0-5]?\d"
_SUFFIX = rf"(?P<oclock>oclock )?(?:(?P<half>am|pm) )?(?:(?P<during>during )?(?P<part>{PART_OF_DAY}) )?"
_TO = "(?:to|-|by|and|or) "
_COUNTED = "(?:measure|n?th|/|second|minute|hour|day|week|month|year) "
# What a bare hour may follow: "by 5", "move it to 5", "from 9 to 5".
_HOUR_CUES = rf"from|by|before|after|around|move (?:.* )?to|(?:(?:at|from) [\d.]+|[ap]m|\d+:\d+) {_TO.strip()}"


def within(times: tuple[time, ...], part_of_day: str) -> tuple[time, ...]:
    """The times that fall in a part of the day, or all if none does."""
    return tuple(each for each in times if each.hour in _HOURS_OF.get(part_of_day, ())) or times


def _times(phrase: Phrase, minutes: int) -> tuple[time, ...]:
    """The times that are `minutes` after the phrase's hour, likeliest first."""
    written = phrase["hour"]
    hour = _NAMED_HOURS[written] if written in _NAMED_HOURS else int(written)
    hours = [0 if hour == 24 else hour]
    if written.isdigit() and 1 <= hour <= 12 and (written[0] != "0" or phrase["half"] or phrase["part"]):
        # Few plans are made for the small hours, other than to wake up.
        is_early = hour >= 7 or phrase.follows("wake(?: .*)?")
        hours = [hour, (hour + 12) % 24] if is_early else [hour + 12, hour]
    on_the_hour = within(tuple(map(time, hours)), phrase["half"] or phrase["part"])
    shift = timedelta(minutes=minutes, seconds=int(phrase["second"] or 0))
    return tuple((datetime.combine(phrase.today, each) + shift).time() for each in on_the_hour)


def _spoken_minutes(words: str) -> int:
    return _MINUTES.get(words) or int(words or 0)


def _hour_first(phrase: Phrase) -> Reading | None:
    minutes = int(phrase["minute"] or 0) + _spoken_minutes(phrase["plus"]) - _spoken_minutes(phrase["minus"])
    if minutes >= 60 or int(phrase["second"] or 0) >= 60:
        return None
    is_marked = phrase["oclock"] or phrase["half"] or phrase["hour"] in _NAMED_HOURS or phrase["gap"] == ":"
    if is_marked or phrase["during"] or (phrase["part"] and phrase["at"]):
        return Reading(times=_times(phrase, minutes))
    if phrase["part"] or phrase.precedes(_COUNTED):
        return None
    is_level = not table_for(phrase.gloss.language).has_24_hours and int(phrase["hour"]) > 12 and not phrase["gap"]
    if not phrase["at"]:
        is_cued = phrase.follows(_HOUR_CUES) and phrase.precedes(NOT_A_COUNT) and not is_level
        return Reading(times=_times(phrase, minutes), needs_company=True) if is_cued else None
    # Before a noun it may be a count, as in "at 3 shops", unless it opens the sentence: "At 7 water the plants".
    opens_sentence = re.search(r"(?:^|\.) \Z", phrase.gloss.before(phrase.match.start()))
    may_count = phrase.precedes("(?:noun|of|- noun) ") and not opens_sentence and not phrase["gap"]
    return Reading(times=_times(phrase, minutes), needs_company=is_level or may_count)


def _hour_and_minutes(phrase: Phrase) -> Reading | None:
    return _hour_first(phrase) if table_for(phrase.gloss.language).adds_minutes_with_and else None


def _minutes_first(phrase: Phrase) -> Reading | None:
    is_count = phrase["minutes"].isdigit()
    if is_count and not (phrase["at"] or phrase["unit"] or phrase["way"] == "past"):
        return None
    if is_count and phrase["way"] == "to" and not phrase["unit"] and int(phrase["minutes"]) % 5:
        return None
    if not (phrase["half"] or phrase["part"] or phrase.precedes(NOT_A_COUNT)):
        return None
    minutes = _spoken_minutes(phrase["minutes"])
    return Reading(times=_times(phrase, minutes if phrase["way"] == "past" else -minutes))


def _british_half(phrase: Phrase) -> Reading | None:
    """In Britain, "half ten" is half past ten."""
    return Reading(times=_times(phrase, 30)) if phrase["part"] or phrase.precedes(NOT_A_COUNT) else None


def _start_of_span(phrase: Phrase) -> Reading | None:
    """The 2 of "from 2 to 4pm", which is the last such time before the end."""
    if not phrase["dash"] and not phrase.follows("from|at"):
        return None
    end = int(phrase["end"]) % 12 + (12 if phrase["end_half"] == "pm" else 0)
    times = _times(phrase, int(phrase["minute"] or 0))
    return Reading(times=tuple(sorted(times, key=lambda each: (end - each.hour) % 24)))


_AT = "(?P<at>at |hour )?"
_MINUTES_END = "(?:minute )?(?!noun|measure|month|n?th )"
RULES = (
    Rule(
        rf"(?P<own>{_HOUR}{_DIGITS})(?:(?P<dash>-) |{_TO})(?P<end>\d\d?)(?:[:.]\d\d)? (?P<end_half>am|pm) ",
        _start_of_span,
    ),
    Rule(rf"{_AT}{_HOUR}{_DIGITS}(?:noon |midnight )?{_SUFFIX}", _hour_first),
    Rule(
        rf"{_AT}{_HOUR} (?:(?:oh |(?=\d\d ))(?P<plus>[0-5]?\d)|minus (?P<minus>{_SPOKEN})) {_MINUTES_END}{_SUFFIX}",
        _hour_first,
    ),
    Rule(rf"{_AT}{_HOUR} and (?P<plus>{_SPOKEN}) {_MINUTES_END}(?![ap]m ){_SUFFIX}", _hour_and_minutes),
    Rule(
        rf"(?P<at>at )?(?P<minutes>{_SPOKEN}) (?P<unit>minute )?(?:- )?(?P<way>past|to) {_HOUR} {_SUFFIX}",
        _minutes_first,
    ),
    Rule(rf"(?P<at>at )?half (?P<hour>[1-9]|1[0-2]) {_SUFFIX}", _british_half),
)
