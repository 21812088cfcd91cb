"""The two ends of a move, such as `from_account` and `to_account`, which small models swap or make the same."""

import re

from local_inference.assistant.checks.moods import is_italian
from local_inference.assistant.checks.origins import Value
from local_inference.assistant.checks.review import Review
from local_inference.assistant.checks.terms import word_set
from local_inference.assistant.language.plain_words import words

_STARTS = word_set("from source src origin")
_ENDS = word_set("to target destination dest dst")
_FROM = r"from|out of|off|da|dal|dall[ao]?"
_TO = r"to|into|onto|verso|al|all[ao]?|sul"
_ITALIAN_TO = r"a|ad|in|su"
_BETWEEN = r"(?: (?:the|my|our|his|her|mio|mia|conto))*"


def review_direction(review: Review) -> None:
    starts, ends = (_named_with(marks, review) for marks in (_STARTS, _ENDS))
    if len(starts) != 1 or len(ends) != 1:
        return
    (start,), (end,) = starts, ends
    said_of_start, said_of_end = (_side_of(value, review.facts.whole_request) for value in (start, end))
    if start.value == end.value and review.changes:
        unfounded = [value for value, side in ((start, "from"), (end, "to")) if side != said_of_start]
        for value in unfounded:
            review.reject(value, was_given=True)
    elif (said_of_start, said_of_end) in (("to", "from"), ("to", ""), ("", "from")):
        review.mend(start, end.value)
        review.mend(end, start.value)


def _named_with(marks: frozenset[str], review: Review) -> list[Value]:
    """The untouched values of such parameters. The ends of a span of time may well be the same."""
    touched = [value.path for value in (*review.missing, *review.dropped, *review.mended)]
    named = [value for value in review.values if len(value.path) == 1 and not marks.isdisjoint(words(value.name))]
    return [value for value in named if value.path not in touched and not value.moment(review.facts.now)]


def _side_of(value: Value, request: str) -> str:
    """Whether the request has the value only after "from" or only after "to", if either."""
    text = " ".join(words(request))
    to = f"{_TO}|{_ITALIAN_TO}" if is_italian(request) else _TO
    own = re.escape(" ".join(words(str(value.value))))
    sides = [
        side for side, marks in (("from", _FROM), ("to", to)) if re.search(rf"\b(?:{marks}){_BETWEEN} {own}\b", text)
    ]
    return sides[0] if len(sides) == 1 else ""
