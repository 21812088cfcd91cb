"""Which of the records that were just read a text is about, and whether it gives them another's amounts."""

import re
from collections import Counter
from decimal import Decimal
from functools import cached_property
from typing import Any

from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.checks.results import numerals_in, records_in
from local_inference.assistant.checks.terms import terms
from local_inference.assistant.checks.tool_kinds import is_in_cents
from local_inference.assistant.conversation.items import CallItem
from local_inference.chat.json_values import json_text
from local_inference.chat.values.numerals import read_amount, readings
from local_inference.schema.paths import leaves

_NAME = re.compile(r"\b[A-Z][a-zà-ÿ]{2,}")
_THING = re.compile(r"(?i)\b(?:at|on|for|from|to|in) (?:the|my|our) (\w+)")
_OVERALL = re.compile(r"(?i)\b(?:total\w*|in all|altogether|overall|sum|in tutto)\b")
_COMPARED = re.compile(r"(?i)\b(?:others?|rest|than|altr[ie])\b")
# Smaller numbers are counts, days and hours, which every record has.
_SMALL = 31
_KEY = "key"


class ReadRecords:
    """The records of the lists that this turn's calls gave."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        lists = [item for item in facts.own_calls if not facts.is_change(item.call)]
        self._rows = [row for item in lists for row in _entries(item)]

    def named_in(self, text: str) -> list[dict[str, Any]]:
        """Those that the text has a name of, unless all have it."""
        said = terms(text)
        telling = {name for name, count in self._spread.items() if count < len(self._rows)} & said
        return [row for row, names in zip(self._rows, self._names, strict=True) if names & telling]

    def are_confused_in(self, sentence: str, before: str) -> bool:
        """Whether the sentence gives an amount of the list to a record, or to another thing, that does not have it.

        `before` is the reply so far.
        """
        amounts = {amount for amount in _numbers_in(sentence) if amount > _SMALL} - set(self._facts.numbers)
        if len(self._rows) < 2 or not amounts or _COMPARED.search(sentence):
            return False
        listed = {read_amount(str(cell)) for row in self._rows for cell in leaves(list(row.values())[1:])}
        named = self.named_in(sentence)
        asked = self.named_in(self._facts.request)
        if _OVERALL.search(sentence):
            # "Colin owes 3,605 in total" gives him the sum of all.
            is_about_one = len(named) == 1 and named == asked
            return is_about_one and amounts <= _totals(self._rows) - _numbers_in(json_text(named))
        if not named and len(asked) == 1 and _KEY in asked[0] and self.named_in(before) in ([], asked):
            named = asked
        if not named:
            return bool(amounts & listed) and self._is_about_nothing_read(sentence, amounts)
        own = _numbers_in(json_text(named)) | _totals(named)
        return bool(amounts & (listed | _totals(self._rows)) - own)

    def tells_cents_as_a_sum(self, sentence: str) -> bool:
        """Whether it gives what a field such as `amount_cents` holds, and does not say that those are cents."""
        is_told = _numbers_in(sentence) & self._only_in_cents - set(self._facts.numbers)
        return bool(is_told) and not is_in_cents(sentence)

    @cached_property
    def _only_in_cents(self) -> set[Decimal]:
        """The amounts of fields in cents that no field has as a whole sum."""
        cells = [(field, read_amount(str(cell))) for row in self._rows for field, cell in row.items()]
        in_cents = {amount for field, amount in cells if amount and is_in_cents(field)}
        return in_cents - {amount / 100 if amount and is_in_cents(field) else amount for field, amount in cells}

    def _is_about_nothing_read(self, sentence: str, amounts: set[Decimal]) -> bool:
        """Whether its subject is from the request and unknown to the app, as "at the pharmacy" may be."""
        facts = self._facts
        declared = [f"{tool.name} {tool.description}" for tool in facts.toolset.tools]
        known = terms(" ".join([facts.system, *declared, *(item.result for item in facts.calls)]))
        stated = {term for term in terms(sentence) if not term.isdigit()}
        unknown = stated & (terms(" ".join(_THING.findall(facts.request))) | facts.names) - known
        holders = [json_text(list(row.values())) for row in self._rows if amounts & _numbers_in(json_text(row))]
        return bool(unknown) and facts.is_english and stated.isdisjoint(terms(" ".join(holders)))

    @cached_property
    def _names(self) -> list[frozenset[str]]:
        capitalized = [" ".join(_NAME.findall(json_text(list(row.values())))) for row in self._rows]
        return [terms(f"{row.get(_KEY, '')} {names}") for row, names in zip(self._rows, capitalized, strict=True)]

    @cached_property
    def _spread(self) -> Counter[str]:
        return Counter(name for names in self._names for name in names)


def _entries(item: CallItem) -> list[dict[str, Any]]:
    """The records of a result. Where an object holds several alike by their names, each gets its name as a field."""
    rows = records_in(item)
    for row in rows:
        records = list(row.values())
        if len(records) > 1 and all(isinstance(each, dict) and each.keys() & records[0].keys() for each in records):
            return [{_KEY: name} | record for name, record in row.items()]
    return [row for row in rows if not _holds_records(row)]


def _holds_records(row: dict[str, Any]) -> bool:
    cells = [part for cell in row.values() for part in (cell if isinstance(cell, list) else [cell])]
    return any(isinstance(cell, dict) for cell in cells)


def _numbers_in(text: str) -> set[Decimal]:
    return {amount for numeral in numerals_in(text) for amount in readings(numeral)}


def _totals(rows: list[dict[str, Any]]) -> set[Decimal]:
    return field_totals([(field, cell) for row in rows for field, cell in row.items()])


def field_totals(cells: list[tuple[object, Any]]) -> set[Decimal]:
    """The sum of the amounts of each field."""
    totals: dict[object, Decimal] = {}
    for field, cell in cells:
        if (amount := read_amount(str(cell))) is not None:
            totals[field] = totals.get(field, Decimal(0)) + amount
    return set(map(abs, totals.values()))
