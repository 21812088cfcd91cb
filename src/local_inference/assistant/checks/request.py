"""What the user's message holds, read by itself."""

import re
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import cached_property

from local_inference.assistant.checks.foreign import is_foreign
from local_inference.assistant.checks.moods import is_italian, is_remark
from local_inference.assistant.checks.phrasing import Phrasing
from local_inference.assistant.checks.terms import terms
from local_inference.assistant.language.dates import Moment, find_moments
from local_inference.assistant.language.numbers import SaidNumber, find_numbers

_PROPER_NAME = re.compile(
    r"(?<=[a-z,] )[A-Z][a-z]{2,}|^[A-Z][a-z]{2,}(?=['’]s| (?:is|was|has|can|will|would|wants|needs|just|said|called)\b)"
)
_ONE_AS_A_PRONOUN = re.compile(
    r"(?i)\b(?:the|that|this|new|other|another|which) (?:(?!to |by |for |at )\w+ )?(?P<one>one)\b"
)
_EXCEPTION = re.compile(
    r"(?i)\b(?:except(?:ing)?|excluding|other than|apart from|aside from|skipping|but (?:not|keep|leave|skip)"
    r"|(?:(?<=all )|(?<=thing )|(?<=one ))but|tranne|eccetto|a parte|esclus[oaie])\b[^,;.:!?\n]{1,100}"
)
_CODE = re.compile(r"\b[A-Z]+-?\d+\b|\b\d+[A-Z]\b|\b[A-Z]+-[A-Z]+\b")


@dataclass
class RequestFacts:
    """The `request` is the user's message, which was sent `now`."""

    request: str
    now: datetime

    @cached_property
    def request_terms(self) -> frozenset[str]:
        return terms(self.request)

    @cached_property
    def phrasing(self) -> Phrasing:
        return Phrasing(self.request)

    @cached_property
    def is_foreign(self) -> bool:
        return is_foreign(self.request)

    @cached_property
    def is_english(self) -> bool:
        """If it is not, a word of a tool's may be in it and not be seen."""
        return not (self.is_foreign or is_italian(self.request))

    @cached_property
    def names(self) -> frozenset[str]:
        """The terms of the request's proper names, but for those of days and months."""
        found = _PROPER_NAME.finditer(self.request)
        return terms(" ".join(name[0] for name in found if not self._is_in_a_moment(name.start())))

    @cached_property
    def codes(self) -> list[str]:
        """The words that look like ids, as PX5307 and 9C do."""
        return [code[0] for code in _CODE.finditer(self.request) if not self._is_in_a_moment(code.start())]

    @cached_property
    def exception(self) -> str:
        """The words that leave something out, as "except the kitchen" does."""
        found = _EXCEPTION.search(self.request)
        return found[0].strip() if found else ""

    @cached_property
    def moments(self) -> list[Moment]:
        """The dates and times in the request."""
        return find_moments(self.request, self.now)

    @cached_property
    def said_numbers(self) -> list[SaidNumber]:
        """The numbers in the request, but for those in its dates and times."""
        # Otto is somebody and not the Italian for 8, and "the blue one" counts nothing.
        others = {name.start() for name in _PROPER_NAME.finditer(self.request)}
        others |= {pronoun.start("one") for pronoun in _ONE_AS_A_PRONOUN.finditer(self.request)}
        numbers = [number for number in find_numbers(self.request) if number.start not in others]
        return [number for number in numbers if not self._is_in_a_moment(number.start)]

    @cached_property
    def numbers(self) -> list[Decimal]:
        return [value for number in self.said_numbers for value in number.values]

    @cached_property
    def date_words(self) -> str:
        """The request's own words for its dates and times."""
        return " ".join(self.request[moment.start : moment.end] for moment in self.moments)

    @cached_property
    def has_values(self) -> bool:
        """Whether the request has a date, a time or a number. "One" and "first" seldom are numbers."""
        return bool(self.moments) or any(number > 1 for number in self.numbers) or any(map(str.isdigit, self.request))

    @cached_property
    def is_chat(self) -> bool:
        """Whether the request is a remark with no number and no date, but for that of "that's it for today"."""
        says_only_today = self.date_words.casefold() in ("today", "oggi") and not self.numbers
        return is_remark(self.request) and (says_only_today or not self.has_values)

    def _is_in_a_moment(self, place: int) -> bool:
        return any(moment.start <= place < moment.end for moment in self.moments)
