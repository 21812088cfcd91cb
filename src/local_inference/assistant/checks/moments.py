"""The review of a call's dates and times: those that the model made up, got wrong or left out."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, time

from local_inference.assistant.checks import origins
from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.checks.moods import corrects
from local_inference.assistant.checks.origins import Value
from local_inference.assistant.checks.review import REFERS_BACK, Review
from local_inference.assistant.checks.terms import terms
from local_inference.assistant.checks.tool_kinds import adds, alters, names_verb, own_terms, records_the_past
from local_inference.assistant.language.dates import Moment
from local_inference.assistant.language.operands import unit_of
from local_inference.chat.json_values import json_text
from local_inference.chat.messages import ToolCall
from local_inference.schema.paths import parts

_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_UTC_STAMP = re.compile(r"(?P<day>\d{4}-\d\d-\d\d)T(?P<clock>\d\d:\d\d)(?::[\d.]+)?(?P<zone>Z|\+00:00)")
# A schema's pattern may insist on the "Z".
_ZONE = re.compile(
    r'\b(?:UTC|GMT|[PMCE][SD]?T|[CE]ES?T|[BIJ]ST)\b|\d ?(?:[ap]m )?[A-Z][\w ]{2,20} time\b|(?i:time.?zone)|"pattern"'
)
_CLOCK = re.compile(r"(?<![\d:+-])\d\d?:\d\d")
_PART_OF_THE_DAY = re.compile(r"(?i)morning|noon|evening|night|mattin|pomerig|sera|nott|\b0\d")
_WAKING = re.compile(r"(?i)\bwake (?:me|us)\b|\bsveglia[mc]i\b")
_FIRST_RISING_HOUR = 5
_NEAR_HOURS = 3
_FIRST_WAKING_HOUR = 8
_BARE_DAY = re.compile(r"(?i)(?:on )?(?:the |il |l')?\d\d?(?:st|nd|rd|th)?")
_THAT_DAY = re.compile(r"(?i)\b(?:day|date|before|after|for (?:it|that|then)|giorno|data)\b")


def review_moment(review: Review, value: Value, moment: Moment) -> None:
    """Give a value that spells a `moment` the day and the time that the user meant, or reject it."""
    text = value.value
    if origins.is_written(text, review.facts.request) and not _lost_its_evening(review, moment):
        return
    if value.name == "time" and not origins.time_of(moment) and _has_the_day_elsewhere(review, value, moment):
        review.reject(value, was_given=False)
        return
    if moment.days:
        day = _meant_day(review, moment.days[0], value)
        if day is None or (day != moment.days[0] and not _ISO_DAY.search(text)):
            review.reject(value, was_given=bool(_unused_days(review)))
            return
        text = _ISO_DAY.sub(day.isoformat(), text, count=1)
    if written := origins.time_of(moment):
        clock = _meant_time(review, moment.times, value)
        if clock is None or (clock not in moment.times and re.search("(?i)[ap]m", text)):
            review.reject(value, was_given=bool(_unused_days(review)))
            return
        if _lost_its_evening(review, moment):
            text = _CLOCK.sub(f"{max(moment.times):%H:%M}", text, count=1)
        elif (near := _half_of_the_day(review, clock)) and near != written:
            text = _CLOCK.sub(f"{near:%H:%M}", text, count=1)
        elif clock not in (written, *moment.times):
            text = _CLOCK.sub(f"{clock:%H:%M}", text, count=1)
    # Beside a parameter for the day, one that is called "time" takes only that.
    day_text, _, clock_text = text.replace("T", " ").partition(" ")
    if value.name == "time" and clock_text and day_text in review.call.arguments.values():
        text = clock_text
    if text != value.value:
        review.mend(value, text)


def add_unused_day(review: Review) -> None:
    """Fill the one date parameter that was left out with the one day that the user named.

    A past day more often tells which thing is meant, unless the tool keeps a record of what has happened.
    """
    facts = review.facts
    dates = [name for name in review.parameters if _takes_a_date(review.schema_of(name))]
    unused = _unused_days(review)
    if len(dates) != 1 or review.call.arguments.get(dates[0]) is not None or len(unused) != 1:
        return
    said = next(moment for moment in facts.moments if moment.days[:1] == (unused[0],))
    phrase = facts.request[said.start : said.end]
    # "Friday's party" names a thing, and words that a title has taken are its own.
    is_to_come = unused[0] > facts.now.date() and not re.search("['’]s$", phrase)
    is_to_record = unused[0] < facts.now.date() and records_the_past(review.tool)
    if (is_to_come or is_to_record) and phrase not in review.written:
        review.fill(dates[0], unused[0].isoformat())


def use_the_local_zone(review: Review) -> None:
    """A time that the user gave is on their own clock. Models end it with the "Z" of the examples that they know."""
    facts = review.facts
    said = {f"{clock:%H:%M}" for moment in facts.moments for clock in moment.times}
    declared = f"{facts.system} {facts.whole_request} {review.tool.description} {json_text(review.tool.parameters)}"
    texts = [(path, part) for path, part in parts(review.call.arguments) if isinstance(part, str)]
    zoned = [(path, stamp) for path, text in texts if (stamp := _UTC_STAMP.fullmatch(text))]
    if _ZONE.search(declared) or not any(stamp["clock"] in said for _, stamp in zoned):
        return
    # An end that was worked out from the start moves with it.
    for path, stamp in zoned:
        with suppress(ValueError, OverflowError, OSError):
            local = datetime.fromisoformat(f"{stamp['day']}T{stamp['clock']}").astimezone()
            if local.utcoffset():
                review.mend(Value(path, stamp[0]), stamp[0].removesuffix(stamp["zone"]) + local.isoformat()[-6:])


def with_days_spelled_out(call: ToolCall, parameters: list[str], facts: Facts) -> ToolCall | None:
    """The call with ISO dates in these `parameters`, if each takes a date and holds words for one day.

    Digits that the user wrote are left alone, since 02/01 has two readings.
    """
    properties = facts.toolset.by_name[call.name].parameters.get("properties", {})
    days = {}
    for name in parameters:
        text = call.arguments.get(name)
        moment = Value((name,), text).moment(facts.now)
        if moment is None or moment.is_range or moment.times or not moment.days:
            return None
        is_in_digits = not any(map(str.isalpha, str(text)))
        if not _takes_a_date(properties.get(name)) or (is_in_digits and origins.is_written(str(text), facts.text)):
            return None
        days[name] = moment.days[0].isoformat()
    return replace(call, arguments=call.arguments | days) if days else None


def _has_the_day_elsewhere(review: Review, value: Value, moment: Moment) -> bool:
    return any(other is not value and other.value in map(str, moment.days) for other in review.values)


def _takes_a_date(schema: object) -> bool:
    return '"format": "date"' in json_text(schema)


def _meant_day(review: Review, day: date, value: Value) -> date | None:
    facts = review.facts
    if corrected := _corrected_day(review, value):
        return corrected
    for moment in facts.moments:
        if origins.has_day(moment, day):
            # Small models write a year from their training, which "30 June" may happen to allow.
            likeliest = moment.days[0]
            is_old_year = (day.month, day.day) == (likeliest.month, likeliest.day) and day < likeliest
            return likeliest if is_old_year and review.changes and not moment.is_range else day
    if any(day.isoformat() in item.result for item in facts.own_calls) and not review.is_a_records_own(value):
        return day
    unused = _unused_days(review)
    if len(unused) == 1:
        return unused[0]
    is_for_something_else = review.is_spent(value) or _is_left_over(review, value) or _was_only_read(review, day)
    if not unused and origins.is_known_day(day, facts) and not is_for_something_else:
        return day
    if unused or review.is_optional(value.path):
        return None
    if clocks := [moment.times[0] for moment in facts.moments if moment.times]:
        # A time with no day is today's, unless the conversation has a day.
        known = next((moment.days[0] for moment in facts.known_moments() if moment.days), None)
        return facts.now.date() if known is None and clocks[0] > facts.now.time() else None
    return None if review.changes or len(review.values) > 1 else facts.now.date()


def _corrected_day(review: Review, value: Value) -> date | None:
    """The day that "I meant the 16th" names, which is in the month of the date that it corrects."""
    facts = review.facts
    if len(facts.moments) != 1 or not facts.moments[0].days or not facts.has_just_called(review.tool):
        return None
    (said,) = facts.moments
    earlier = _ISO_DAY.match(str(facts.previous_calls[-1].call.arguments.get(value.name)))
    if not earlier or not _BARE_DAY.fullmatch(facts.request[said.start : said.end]):
        return None
    try:
        day = date.fromisoformat(earlier[0]).replace(day=said.days[0].day)
    except ValueError:
        return None
    return day if day >= facts.now.date() else None


def _meant_time(review: Review, readings: tuple[time, ...], value: Value) -> time | None:
    said = [moment for moment in review.facts.moments if moment.times]
    if fitting := [clock for clock in readings if any(clock in moment.times for moment in said)]:
        return fitting[0]
    unused = [moment for moment in said if not any(f"{clock:%H:%M}" in review.written for clock in moment.times)]
    if len(unused) == 1:
        # Morning or evening is still the model's choice.
        near = [clock for clock in unused[0].times if abs(clock.hour - readings[0].hour) <= 1]
        meant = near or unused[0].times
        return meant[0] if len(meant) == 1 else None
    known = [clock for clock in readings if origins.is_known_time(clock, review.facts)]
    return known[0] if known and not unused and not review.is_spent(value) else None


def _half_of_the_day(review: Review, clock: time) -> time | None:
    """The half of the day for "make it 6.15" or "wake me tomorrow at 7", if the old time or that decides it."""
    facts = review.facts
    readings = next((moment.times for moment in facts.moments if clock in moment.times), ())
    bare_hours = [int(number) for number in facts.numbers if unit_of(number) is None and 0 < number < 12]
    if not readings and clock.hour % 12 in bare_hours:
        readings = (clock.replace(hour=clock.hour % 12), clock.replace(hour=clock.hour % 12 + 12))
    if len(readings) != 2 or _PART_OF_THE_DAY.search(facts.request):
        return None
    if _is_for_getting_up(review, min(readings)):
        return min(readings)
    old = review.own_records() if alters(review.tool) else []
    earlier = [[item.call.arguments, item.result] for item in facts.previous_calls if corrects(facts.request)]
    hours = {int(found.partition(":")[0]) for found in _CLOCK.findall(json_text(old[-1:] or earlier))}
    if not hours:
        return None
    near = [each for each in readings if all(abs(each.hour - hour) <= _NEAR_HOURS for hour in hours)]
    # Nobody moves an afternoon's appointment to dawn without a word for that.
    stays_after_noon = min(hours) >= 12 and 0 < min(readings).hour < _FIRST_WAKING_HOUR
    return max(readings) if stays_after_noon else next(iter(near), None)


def _is_for_getting_up(review: Review, morning: time) -> bool:
    """Whether the one time of the request is for an alarm on another day, and so not for the end of a nap."""
    facts = review.facts
    is_an_alarm = _WAKING.search(facts.whole_request) and terms("alarm wake") & own_terms(review.tool)
    is_the_only_time = len([moment for moment in facts.moments if moment.times]) == 1
    says_tomorrow = re.search(r"(?i)\b(?:tomorrow|domani)\b", facts.whole_request)
    return bool(is_an_alarm and says_tomorrow) and is_the_only_time and morning.hour >= _FIRST_RISING_HOUR


def _lost_its_evening(review: Review, written: Moment) -> bool:
    """Whether the user said "10:30 pm" and the value is a bare "10:30", which a tool takes for the morning."""
    said = [moment.times for moment in review.facts.moments]
    if len(written.times) != 2 or min(written.times).hour == 0 or any(min(written.times) in times for times in said):
        return False
    return (max(written.times),) in said


def _unused_days(review: Review) -> list[date]:
    """The days that the request names and no value has taken."""
    moments = [moment for moment in review.facts.moments if moment.days and not moment.is_range]
    return [moment.days[0] for moment in moments if not any(str(day) in review.written for day in moment.days)]


def _is_left_over(review: Review, value: Value) -> bool:
    """Whether an optional date is one that was said for something else."""
    facts = review.facts
    if not review.changes or not review.is_optional(value.path) or facts.moments or facts.numbers:
        return False
    is_open = not facts.deeds(facts.previous_calls) and not names_verb(facts.request, review.tool)
    return not (is_open or review.is_a_records_own(value) or REFERS_BACK.search(facts.request))


def _was_only_read(review: Review, day: date) -> bool:
    """Whether a new thing gets the day of some earlier result, which the user has neither named nor pointed to."""
    facts = review.facts
    if not adds(review.tool) or facts.moments or REFERS_BACK.search(facts.request) or _THAT_DAY.search(facts.request):
        return False
    holders = [item for item in facts.calls if day.isoformat() in item.result]
    was_named = any(day.isoformat() in json_text(item.call.arguments) for item in facts.calls)
    said = [exchange.messages[0].content for exchange in facts.snapshot.history]
    return bool(holders) and not was_named and not any(day.isoformat() in text for text in said)
