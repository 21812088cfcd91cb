"""The numbers in a text, in digits or in words."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Context, Decimal, localcontext
from functools import cache
from typing import NamedTuple

from local_inference.assistant.language.arithmetic import follows_from
from local_inference.assistant.language.operands import BARE, COUNT, FACTOR, LABEL, UNITS, Operand
from local_inference.assistant.language.spans import longest_first
from local_inference.assistant.language.spelled import spelled_numbers
from local_inference.assistant.language.tokens import (
    Phrasebook,
    Token,
    common_words,
    rank_languages,
    split_phrases,
    token_pattern,
    tokenize,
)
from local_inference.assistant.language.words import table_for
from local_inference.chat.values.numerals import NUMERAL, readings

__all__ = ["SaidNumber", "find_numbers", "follows_from"]

_TOKENS = token_pattern(NUMERAL.pattern)
_CONTEXT = Context(prec=40, traps=[])
_PARTS = {"half": 2, "third": 3, "quarter": 4}
# The kind of each number in "ten and twenty", if they are two and not a price.
_SEPARATE = "separate"
_SCALES = {100, 1000, 10**6, 10**9}
# What stands around the numerals of a code, a date or a time of day.
_CODE_BEFORE = re.compile(r"(?:[^\W\d]-?|#|[0-9][:/-])\Z")
_CODE_AFTER = re.compile(r"[:/-][0-9]")
_SPEAKER_AND = re.compile(r"(?i)\b(?:me|myself|io) (?:and|plus|e|più) (?:my |i miei |le mie |altri )?\Z")
_SPEAKER_ALONE = re.compile(r"(?i)\b(?:(?:just|only) (?:me|myself)|solo (?:io|me))\b(?! (?:and|plus|e)\b)")


@dataclass(frozen=True)
class SaidNumber:
    """A number at `text[start:end]`, with the values that it may have, likeliest first."""

    start: int
    end: int
    values: tuple[Decimal, ...]


class _Piece(NamedTuple):
    """A numeral, a number in words, a phrase of the language's table, or any other token."""

    start: int
    end: int
    role: str
    values: tuple[Decimal, ...] = ()


_NOTHING = _Piece(0, 0, "sign")


def find_numbers(text: str, languages: tuple[str, ...] = ("en", "it")) -> list[SaidNumber]:
    """The numbers of `text`, in order. Digits are read in any language."""
    tokens = tokenize(text, _TOKENS)
    found: list[SaidNumber] = []
    with localcontext(_CONTEXT):
        for language, is_main in rank_languages(tokens, languages or ("",)):
            found += _NumberReader(text, list(_pieces(tokens, language, is_main)))
    numbers = longest_first(found, len(text))
    return longest_first([*numbers, *_parties(text, numbers)], len(text))


def _parties(text: str, numbers: Sequence[SaidNumber]) -> Iterator[SaidNumber]:
    """The heads in "me and my two friends", which may or may not count the speaker, and in "just me"."""
    for said in numbers:
        if speaker := _SPEAKER_AND.search(text, max(0, said.start - 20), said.start):
            others = Decimal(said.values[0])
            yield SaidNumber(speaker.start(), said.end, _operands([(others + 1, COUNT), (others, COUNT)]))
    for alone in _SPEAKER_ALONE.finditer(text):
        yield SaidNumber(alone.start(), alone.end(), _operands([(Decimal(1), COUNT)]))


@cache
def _phrasebook(language: str) -> Phrasebook:
    book = Phrasebook()
    book.add_table(table_for(language).units)
    book.add_table(table_for(language).numbers)
    return book


def _pieces(tokens: Sequence[Token], language: str, is_main: bool) -> Iterator[_Piece]:
    spelled = spelled_numbers(tokens, language)
    foreign = [] if is_main else split_phrases(table_for(language).foreign)
    index = 0
    while index < len(tokens):
        token = tokens[index]
        length, role = _phrasebook(language).match(tokens, index)
        values: Sequence[Decimal] = ()
        number = spelled.get(index)
        if NUMERAL.fullmatch(token.written):
            values = readings(token.written)
            role = "digits" if values else "code"
            values = values or [Decimal(part) for part in re.findall("[0-9]+", token.written)]
        elif number and (number.length > length or role == "second") and token.folded not in foreign:
            length = number.length
            role = "ordinal" if number.is_ordinal else "spelled"
            values = [number.value]
            if number.is_ordinal and tokens[index + length - 1].folded == "second":
                role = "ordinal/second"
        elif not role:
            is_noun = token.folded.isalpha() and token.folded not in common_words(language)
            role = "noun" if is_noun else "sign"
        last = tokens[index + max(length, 1) - 1]
        if token.written != "-":
            yield _Piece(token.start, last.end, role, tuple(values))
        index += max(length, 1)


def _operands(meanings: Sequence[tuple[Decimal, str]]) -> tuple[Operand, ...]:
    place = object()
    return tuple(
        Operand(value, COUNT) if kind == _SEPARATE else Operand(value, kind, place)
        for value, kind in dict.fromkeys(meanings)
    )


class _NumberReader:
    """Joins the pieces of one language into numbers."""

    def __init__(self, text: str, pieces: Sequence[_Piece]) -> None:
        self._text = text
        self._pieces = pieces
        self._index = 0

    def __iter__(self) -> Iterator[SaidNumber]:
        while self._index < len(self._pieces):
            first = self._index
            before = self._peek(-1)
            if meanings := self._number():
                start = self._pieces[first].start
                end = self._peek(-1).end
                if before.role == "minus":
                    meanings += [(-value, kind) for value, kind in meanings]
                yield SaidNumber(start, end, _operands(meanings))
            else:
                self._index = first + 1

    def _peek(self, ahead: int = 0) -> _Piece:
        index = self._index + ahead
        return self._pieces[index] if 0 <= index < len(self._pieces) else _NOTHING

    def _take(self, *roles: str) -> bool:
        """Step over pieces with these roles, if they come next."""
        if any(self._peek(ahead).role != role for ahead, role in enumerate(roles)):
            return False
        self._index += len(roles)
        return True

    def _number(self) -> list[tuple[Decimal, str]]:
        """The values and kinds of the number that begins here."""
        before = self._peek(-1)
        head = self._peek()
        self._index += 1
        if head.role in ("digits", "spelled"):
            return self._label(head) or self._with_cents(head) or self._amount(head.values, before)
        if head.role in ("ordinal", "code"):
            return [(value, LABEL) for value in head.values]
        if head.role == "ordinal/second":
            # "A thirty second timer" is read by the library as the 32nd.
            seconds = [(head.values[0] - 2, "second")] if head.values[0] > 2 else []
            return [] if before.role in ("digits", "a") and not seconds else [(head.values[0], LABEL), *seconds]
        if head.role.startswith("times"):
            return [(Decimal(head.role.split()[1]), FACTOR)]
        if head.role.isdigit():
            return self._of_something(Decimal(head.role), COUNT)
        if head.role == "half hour":
            return [(Decimal("0.5"), "hour")]
        if head.role in _PARTS:
            share = Decimal(1) / _PARTS[head.role]
            # "Dim it to half" is 50 on a scale of 100, but "pay my half" is not 50.
            level = [(share * 100, "percent")] if before.role == "to" and not self._unit() else []
            return self._of_something(share) + level
        if head.role == "a":
            return self._after_article(before)
        return [(Decimal(12), COUNT)] if head.role == "scale 12" else []

    def _after_article(self, before: _Piece) -> list[tuple[Decimal, str]]:
        """An article is a number in "a hundred and five", "a dozen" and "an hour", but not in "a payment"."""
        following = self._peek()
        if following.role == "spelled" and following.values[0] >= 100:
            self._index += 1
            return self._amount(following.values, before)
        if following.role == "2":
            return self._number()
        if self._scale() or self._part() or following.role == "and" or self._unit() not in ("", "second"):
            return self._amount([Decimal(1)], before)
        return []

    def _label(self, head: _Piece) -> list[tuple[Decimal, str]]:
        """The values of a numeral in a code, a date, a time of day or a fraction such as 1/2."""
        slash = self._peek()
        below = self._peek(1)
        is_inside_code = _CODE_BEFORE.search(self._text, max(0, head.start - 2), head.start)
        is_quotient = below.role == "digits" and self._text[slash.start : below.start] == "/" and not is_inside_code
        if is_quotient and 0 < head.values[0] < below.values[0] <= 8 and not _CODE_AFTER.match(self._text, below.end):
            self._index += 2
            parts = [(head.values[0], LABEL), (below.values[0], LABEL)]
            return self._of_something(head.values[0] / below.values[0]) + parts
        is_code = head.role == "digits" and (is_inside_code or _CODE_AFTER.match(self._text, head.end))
        if is_code or self._take("th") or self._peek().role == "label":
            return [(value, LABEL) for value in head.values]
        return []

    def _with_cents(self, head: _Piece) -> list[tuple[Decimal, str]]:
        """The values of "twelve fifty", "dodici e cinquanta" and "12 euro e 50"."""
        gaps: list[tuple[str, ...]] = [("money",), ("money", "and")]
        if head.role == "spelled":
            gaps += [(), ("and",)]
        for gap in gaps:
            cents = self._peek(len(gap))
            after = self._peek(len(gap) + 1).role
            is_other_amount = after in UNITS and ("money" in gap or after != "money")
            fits = cents.role == head.role and 10 <= cents.values[0] < 100 and not is_other_amount
            if fits and self._take(*gap, head.role):
                whole = head.values[0]
                joined = [(whole + cents.values[0] / 100, "money")]
                if not gap:
                    joined.append((whole * 100 + cents.values[0], COUNT))
                return [*joined, (whole, _SEPARATE), (cents.values[0], _SEPARATE)]
        return []

    def _amount(self, values: Sequence[Decimal], before: _Piece) -> list[tuple[Decimal, str]]:
        if part := self._part():
            self._index += 1
            return self._of_something(values[0] / part)
        extra = self._added_fraction()
        # The half of "due milioni e mezzo" is half a million.
        values = [value + extra * (10**6 if value % 10**6 == 0 else 1) for value in values]
        if scale := self._scale():
            self._index += 1
            extra = self._added_fraction()
            values = [(value + extra) * scale for value in values]
        unit = "money" if before.role == "money" and self._peek(-1).end - before.end < 16 else ""
        unit = self._unit() or unit
        if self._unit() and self._peek(1).role == "and":
            self._index += 1
            extra = self._added_fraction()
            values = [value + extra for value in values]
            if not extra:
                self._index -= 1
        # As 500 cents, the 5 of "pay invoice 5" would let a made-up amount pass.
        is_name = before.role == "noun" and before is not self._pieces[0] and values[0] in range(11)
        kind = unit or (COUNT if is_name or self._peek().role == "noun" else BARE)
        return [(value, kind) for value in values]

    def _of_something(self, value: Decimal, otherwise: str = FACTOR) -> list[tuple[Decimal, str]]:
        """The meaning of a number, given what it is of: "half a dozen", "half an hour", "a couple of days"."""
        end = self._index
        if not self._take("of"):
            self._take("a")
        if scale := self._scale():
            self._index += 1
            return [(value * scale, self._unit() or COUNT)]
        unit = self._unit()
        if not unit:
            self._index = end
        return [(value, unit or otherwise)]

    def _added_fraction(self) -> Decimal:
        """Step over "and a half" and its like, and give its value."""
        start = self._index
        if self._take("and"):
            self._take("a")
            if part := self._part():
                self._index += 1
                return Decimal(1) / part
        self._index = start
        return Decimal(0)

    def _part(self) -> int:
        """The denominator that comes next, or 0."""
        piece = self._peek()
        if piece.role == "ordinal" and piece.values[0] in (3, 4) and self._peek(1).role != "noun":
            return int(piece.values[0])
        return _PARTS.get(piece.role, 0)

    def _scale(self) -> int:
        """The multiplier that comes next, as in "2k" and "1.5 million", or 0."""
        piece = self._peek()
        if piece.role == "spelled" and piece.values[0] in _SCALES and self._peek(-1).role != "spelled":
            return int(piece.values[0])
        return int(piece.role.split()[1]) if piece.role.startswith("scale") else 0

    def _unit(self) -> str:
        role = self._peek().role.removeprefix("ordinal/")
        return role if role in UNITS else ""
