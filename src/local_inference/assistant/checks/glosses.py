"""What the model reads beside the user's words, so that it need not work out a date or a spelled number."""

import re
from datetime import datetime

from local_inference.assistant.language.dates import Moment, find_moments
from local_inference.assistant.language.numbers import find_numbers

# A longer text is a pasted one, whose "tomorrow" is not ours.
_MOST_CHARACTERS = 1000
_QUOTED = re.compile(r""""[^"\n]*"|“[^”\n]*”|«[^»\n]*»|`[^`]*`|(?<!\w)'[^'\n]*'(?!\w)""")
_SPELLS_NOTHING = re.compile(r"(?i)\b(?:grazie mille|mille grazie|thanks a (?:million|thousand))\b")
_LEAST_GLOSSED_NUMBER = 13
_ABOUT_THE_CLOCK = re.compile(
    r"(?i)\b(?:what(?:'s|’s| is)?|which|current|today['’]s|tell me) (?:the )?(?:\w+ )?(?:time|date|day|month|year)\b"
    r"(?!['’]s (?!it\b)| (?:does|do|did|was|will|should|is (?!it|today)"
    r"|is it (?:from|for|due|on|at)\b))|\b(?:che or[ae]|che giorno|che anno|che mese|la data)\b"
    r"|\bhow (?:long|many (?:days|weeks|months|years)) (?:\w+ ){0,3}(?:until|till|since|ago)\b"
    r"|\bquanti (?:giorni|anni)\b"
)
_GLOSS = re.compile(r" \((?:\d{4}-\d\d-\d\d|\d\d:\d\d|\d+)(?:(?:, | to )[\d:-]+)?\)")


def with_glosses(message: str, now: datetime) -> str:
    """The message with each date, time and spelled number also in digits: "tomorrow (2027-01-03)"."""
    if len(message) > _MOST_CHARACTERS:
        return message
    moments = find_moments(message, now)
    glosses = [(moment.start, moment.end, _in_digits(moment)) for moment in moments]
    for number in find_numbers(message):
        is_spelled = not any(map(str.isdigit, message[number.start : number.end]))
        in_moment = any(moment.start <= number.start < moment.end for moment in moments)
        if is_spelled and not in_moment and len(number.values) == 1 and number.values[0] >= _LEAST_GLOSSED_NUMBER:
            glosses.append((number.start, number.end, f"{number.values[0]:f}"))
    verbatim = [match.span() for pattern in (_QUOTED, _SPELLS_NOTHING) for match in pattern.finditer(message)]
    for start, end, gloss in sorted(glosses, reverse=True):
        if gloss not in message[start:end] and not any(first <= start < last for first, last in verbatim):
            message = f"{message[:end]} ({gloss}){message[end:]}"
    return message


def without_glosses(text: str, glossed: str) -> str:
    """`text`, which the model may have copied from the message `glossed`, without what was added to that."""
    for gloss in _GLOSS.findall(glossed):
        text = text.replace(gloss, "")
    return text


def asks_about_the_clock(message: str) -> bool:
    return bool(_ABOUT_THE_CLOCK.search(message[:_MOST_CHARACTERS]))


def _in_digits(moment: Moment) -> str:
    if moment.is_range and moment.days:
        return f"{moment.days[0]} to {moment.days[-1]}"
    day = [moment.days[0].isoformat()] if moment.days else []
    # Whether "at 7" is in the morning is left to the model, which knows what it is for.
    clock = [f"{moment.times[0]:%H:%M}"] if len(moment.times) == 1 else []
    return ", ".join(day + clock)
