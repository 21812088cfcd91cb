"""What a conversation has said, as opposed to what the model made up."""

from __future__ import annotations

import re
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any

from local_inference.chat.messages import Message
from local_inference.chat.values.numerals import DECIMAL_COMMA, NUMERAL, readings
from local_inference.core import exact_json
from local_inference.schema.paths import leaves

WORD = re.compile(r"[^\W_]+")
# A value that ran past its limit was cut somewhere in its last word.
_COMPARED_WORDS = 8


class Said:
    """The text of everyone but the model: the app, the user and the tools.

    What an image says is not known here, so beside one any value may have been said.
    """

    def __init__(self, messages: Sequence[Message]) -> None:
        self._messages = messages
        self.has_images = any(message.images for message in messages)

    @cached_property
    def text(self) -> str:
        return "\n".join(message.content for message in self._messages if message.role != "assistant")

    @cached_property
    def request(self) -> str:
        """The user's last message."""
        return next((message.content for message in reversed(self._messages) if message.role == "user"), "")

    @cached_property
    def numbers(self) -> dict[Decimal, set[str]]:
        """Each number that was said, with its spellings, which differ in the zeros at their end."""
        spellings: dict[Decimal, set[str]] = {}
        for numeral in set(NUMERAL.findall(self.text)):
            for value in readings(numeral):
                spellings.setdefault(value, set()).add(str(value))
        return spellings

    @cached_property
    def has_exponents(self) -> bool:
        return any("e" in numeral.lower() for numeral in NUMERAL.findall(self.request))

    @cached_property
    def has_digit_commas(self) -> bool:
        return self.has_images or re.search("[0-9],[0-9]", self.text) is not None

    @cached_property
    def has_decimal_commas(self) -> bool:
        return DECIMAL_COMMA.search(self.text) is not None

    def own_spelling(self, scalar: Any) -> Any:
        """`scalar` with the zeros that the model dropped from the end of a number that was said, as from 19.90."""
        if type(scalar) is not float or scalar.is_integer():
            return scalar
        spellings = self.numbers.get(Decimal(str(scalar)), ())
        return exact_json.read_float(min(spellings)) if len(spellings) == 1 else scalar

    def has(self, value: Any) -> bool:
        """Whether a value, or any part of a container, was said."""
        return any(map(self._has_scalar, leaves(value)))

    def _has_scalar(self, value: Any) -> bool:
        if value is None or isinstance(value, bool):
            return False
        if self.has_images:
            return True
        if isinstance(value, str):
            words = WORD.findall(value.casefold())[:_COMPARED_WORDS]
            return bool(words) and f" {' '.join(words)} " in self._words
        number = Decimal(str(value))
        return number in self.numbers or -number in self.numbers

    @cached_property
    def _words(self) -> str:
        return f" {' '.join(WORD.findall(self.text.casefold()))} "
