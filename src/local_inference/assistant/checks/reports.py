"""Holds back each sentence of a reply until it is known to tell of nothing that no tool gave."""

import re
from decimal import Decimal
from typing import Any, Literal

from local_inference.assistant.checks import deeds
from local_inference.assistant.checks.attribution import ReadRecords, field_totals
from local_inference.assistant.checks.facts import Facts
from local_inference.assistant.checks.moods import (
    PRONOUNS,
    asks_for_knowledge,
    has_several_parts,
    is_question,
    is_remark,
    parts_of,
)
from local_inference.assistant.checks.origins import is_written
from local_inference.assistant.checks.results import (
    caveat_in,
    has_failed,
    is_qualified,
    is_unclear,
    numerals_in,
    read_json,
    records_in,
    without_opaque_ids,
)
from local_inference.assistant.checks.terms import terms
from local_inference.assistant.conversation.items import CallItem
from local_inference.assistant.language.dates import find_moments
from local_inference.assistant.language.numbers import follows_from
from local_inference.assistant.language.plain_words import words
from local_inference.chat.json_values import json_text
from local_inference.chat.values.numerals import readings
from local_inference.schema.paths import parts

Fault = Literal[
    "babble",
    "false_deed",
    "false_reading",
    "promise",
    "call_as_text",
    "hidden_failure",
    "needless_refusal",
    "going_along",
    "beside_the_point",
]
Due = Literal["anything", "answer", "reading", "new_reading", "talk", "refusal"]
_READINGS = ("reading", "new_reading")

_SENTENCE_END = re.compile(r"(?<=[.!?…])[\"”)]?\s+|\n+")
_LIST_NUMBER = re.compile(r"^\s*\d{1,2}[.)]\s*")
_ABOUT_THE_USER = re.compile(
    r"(?i)\b(?:y?our|(?:you|we) have|you've|you spent|current(?:ly)?|right now|tu[oae]i?|hai)\b"
)
_ABOUT_ME = re.compile(r"(?i)\b(?:my|our|(?:have|do|did|am|are) (?:i|we)|mi[oae]|miei|ho|abbiamo)\b")
_PROMPT_WORDS = re.compile(
    r"(?i)\b(?:access to the following (?:tools|functions)|XML tags?|the user query)\b"
    r"|^Not done \(|^(?:Assistant|User): "
)
_JSON = re.compile(r"""(?:^|[{\[])\s*(["'])\w+\1: """)
_WISH_FOR_CODE = re.compile(r"(?i)json|code|script|python|(?<![.@])example|schema|raw|\{")
_ABOUT_ITSELF = re.compile(r"(?i)\b(?:I|sorry|please|non posso|dispiace|per favore)\b")
_NO_FACT = re.compile(r"(?i)\?\s*$|\b(?:e\.g|for example|such as|ad esempio)\b")
_MARKUP = re.compile(r"</?(?:tool|function|think)_?\w*>|\{\s*\"(?:name|tool|function)\"\s*:")
_REFUSAL = re.compile(
    r"(?i)\b(?:I (?:can['’]t|cannot|could(?:n['’]t| not)(?! find)|did not do|do(?:n['’]t| not) have|can only)"
    r"|(?:unable|not able) to|non posso)\b"
)
_GOING_ALONG = re.compile(
    r"(?i)\?|\b(?:please|per favore|need to know|I can(?! only))\b"
    r"|^\W*(?:sure|of course|ok|okay|all right|no problem|certo|sì)\b"
)
_WHICH_ONE = re.compile(r"(?i)\W*(?:and |e )?(?:who|whose|which|chi|qual[ei]?)\b")
_MOST_OPERANDS = 12
_LONGEST_GOING_ALONG = 200
_SHORTEST_COPY = 12
# "Sure!" alone would promise what the next sentence may not be allowed to say.
_LEAST_SHOWN = 24


class ReportGate:
    """Takes a reply in pieces, and gives back what may be shown. The first `fault` ends that, at `culprit`.

    Once a tool has run, or if a reading was `due`, every number needs a source. Where a new reading is, not even an
    old result will do. The reply may tell again of an earlier turn's deed, unless the model `may_call` and the request
    could be an order to repeat it. Where mere talk is due there is nothing to refuse, and where a refusal is, the reply
    may not go along.
    """

    def __init__(self, facts: Facts, *, may_call: bool, due: Due = "anything") -> None:
        self.fault: Fault | None = None
        self.culprit = ""
        self.passed = ""
        self._facts = facts
        self._records = ReadRecords(facts)
        self._done = facts.deeds(facts.own_calls)
        points_back = not PRONOUNS.isdisjoint(words(facts.request))
        asks_on = bool(facts.previous_calls) and is_question(facts.request) and points_back
        if due == "talk":
            # Knowledge that was asked for has numbers, but the answer to a greeting has no use for new ones.
            self._needs_sources = is_remark(facts.request) and not asks_for_knowledge(facts.request)
        else:
            self._needs_sources = due in _READINGS or facts.asks_a_tool or asks_on or bool(facts.own_calls)
        self._recalls = not may_call or is_question(facts.request) or is_remark(facts.request)
        self._due = due
        self._pending = ""
        self._shown = 0
        last = facts.own_calls[-1:]
        self._has_failure = any(map(has_failed, last))
        self._qualified = list(filter(is_qualified, self._done))
        is_due = last and not self._done and _WHICH_ONE.match(facts.request) and facts.news_in(last[0])
        self._news = frozenset[str]().union(*map(facts.news_in, facts.own_calls if is_due else ()))

    @property
    def is_hopeless(self) -> bool:
        """Whether the rest need not be written. A promise may still be kept by a call in the same reply."""
        return self.fault not in (None, "promise")

    def feed(self, piece: str) -> str:
        self._pending += piece
        while end := _SENTENCE_END.search(self._pending):
            self._take(self._pending[: end.end()])
            self._pending = self._pending[end.end() :]
        is_open = self._has_failure or self._qualified or self._may_go_along() or self._names_nothing_read()
        if self.fault or is_open or len(self.passed) < _LEAST_SHOWN:
            return ""
        return self._release()

    def close(self) -> str:
        self._take(self._pending)
        self._pending = ""
        if not self.fault and (fault := self._fault_of_the_whole()):
            self.fault = fault
            self.culprit = self.passed
        return "" if self.fault else self._release()

    def _fault_of_the_whole(self) -> Fault | None:
        if self._has_failure and self.passed and not self._admits_failure():
            return "hidden_failure"
        if self.passed and not all(map(self._qualifies, self._qualified)):
            return "hidden_failure"
        if self._may_go_along() and self._goes_along():
            return "going_along"
        return "beside_the_point" if self.passed and self._names_nothing_read() else None

    def _names_nothing_read(self) -> bool:
        """Whether the user has asked who or which, and the answer has nothing of the records that were read."""
        return bool(self._news) and self._news.isdisjoint(terms(self.passed))

    def _may_go_along(self) -> bool:
        return self._due == "refusal" and len(self.passed) < _LONGEST_GOING_ALONG and not deeds.denies(self.passed)

    def _goes_along(self) -> bool:
        """Whether the reply only agrees, asks on or echoes, so that the user would take the deed to be under way."""
        is_echo = terms(self.passed) <= self._facts.request_terms or self._is_copied(self.passed)
        return is_echo or bool(_GOING_ALONG.search(self.passed))

    def _is_needless(self, refusal: str) -> bool:
        """Whether there is nothing to refuse, or the model only repeats itself where it should answer."""
        calls = self._facts.own_calls
        is_answerable = self._due in ("answer", *_READINGS) or (bool(calls) and not any(map(has_failed, calls)))
        return self._due == "talk" or (is_answerable and (self._is_copied(refusal) or self._denies_a_deed(refusal)))

    def _denies_a_deed(self, refusal: str) -> bool:
        """Whether the reply begins by refusing what has just been done."""
        is_about_it = bool(terms(refusal) & terms(" ".join(item.call.name for item in self._done)))
        request = self._facts.request
        is_all_done = not has_several_parts(request) or len(self._done) >= len(parts_of(request)) > 1
        return bool(self._done) and not self.passed and (is_about_it or is_all_done)

    def _is_copied(self, sentence: str) -> bool:
        """Whether an earlier reply, to another message, began with this sentence."""
        *earlier, current = self._facts.snapshot.history
        others = [exchange for exchange in earlier if exchange.messages[0] != current.messages[0]]
        start = sentence.strip()
        return len(start) > _SHORTEST_COPY and any(other.messages[-1].content.startswith(start) for other in others)

    def _release(self) -> str:
        released = self.passed.rstrip()[self._shown :]
        self._shown += len(released)
        return released

    def _take(self, sentence: str) -> None:
        if self.fault:
            return
        self.fault = self._fault_of(sentence)
        if self.fault:
            self.culprit = sentence.strip()
        else:
            self.passed += sentence

    def _fault_of(self, sentence: str) -> Fault | None:
        facts = self._facts
        if _MARKUP.search(sentence) or any(_spells_call(name, sentence) for name in facts.toolset.by_name):
            return "call_as_text"
        is_data = _JSON.search(sentence) and not _WISH_FOR_CODE.search(f"{facts.system} {facts.request}")
        if is_data or _PROMPT_WORDS.search(sentence) or self._goes_in_circles(sentence):
            return "babble"
        # Small models answer a hint in brackets with a remark in brackets.
        if not self.passed and self._due != "anything" and sentence.lstrip().startswith("("):
            return "babble"
        if not self.passed and sentence.rstrip().endswith("?") and facts.own_calls and self._is_copied(sentence):
            return "babble"
        for deed in deeds.told_deeds(sentence, facts):
            if not deeds.is_borne_out(deed, self._done, facts) and not (
                self._recalls and deeds.is_recalled(deed, facts)
            ):
                return "false_deed"
        refusal = _REFUSAL.search(sentence)
        if refusal and not (self._done and is_written(refusal[0], facts.request)) and self._is_needless(sentence):
            return "needless_refusal"
        # In mere talk, "Let's get cooking!" announces no call.
        is_cheer = self._due == "talk" and words(sentence)[:2] == ["let", "s"]
        if not self._done and not is_cheer and deeds.is_promise(sentence, facts):
            return "promise"
        if deeds.tells_of_a_reading(sentence) and all(map(has_failed, (*facts.own_calls, *facts.previous_calls))):
            return "false_reading"
        is_reading = self._needs_sources or (_ABOUT_THE_USER.search(sentence) and self._is_about_the_app())
        if is_reading and not facts.has_images and not _NO_FACT.search(sentence) and not self._has_sources(sentence):
            return "false_reading"
        is_unread = self._due in _READINGS and self._is_unread(sentence)
        is_a_reading = not self._done and not deeds.denies(sentence)
        is_confused = is_a_reading and self._records.are_confused_in(sentence, self.passed)
        return "false_reading" if is_unread or is_confused or self._records.tells_cents_as_a_sum(sentence) else None

    def _goes_in_circles(self, sentence: str) -> bool:
        """Whether it comes a third time. A line such as "Company: Acme" may come as often as the results have it."""
        count = self.passed.count(sentence) if len(sentence) > _SHORTEST_COPY else 0
        cell = sentence.rpartition(":")[2].strip(" *`.\n")
        return count > 1 and not (cell and sum(item.result.count(cell) for item in self._facts.own_calls) > count)

    def _is_unread(self, sentence: str) -> bool:
        """Whether it states something of the request's subject, of which no tool has told anything."""
        facts = self._facts
        stated = terms(sentence)
        is_aside = _NO_FACT.search(sentence) or _ABOUT_ITSELF.search(sentence)
        if is_aside or facts.has_images or not stated & facts.request_terms:
            return False
        if self._due == "new_reading":
            return True
        read = terms(" ".join([facts.system, *(item.result for item in facts.calls if item.status == "done")]))
        keys = {term for term in facts.request_terms if term.isdigit()} | facts.names
        return not stated & read or bool(stated & keys - read - terms(facts.date_words))

    def _is_about_the_app(self) -> bool:
        facts = self._facts
        if facts.readers and _ABOUT_ME.search(facts.request):
            return True
        return bool(facts.named_tools)

    def _admits_failure(self) -> bool:
        """Whether the reply says that it failed, with something of the reason."""
        reason = terms(self._facts.own_calls[-1].result) - terms("error not done") - self._facts.request_terms
        return deeds.denies(self.passed) and (not reason or bool(reason & terms(self.passed)))

    def _qualifies(self, deed: CallItem) -> bool:
        caveat = caveat_in(deed)
        return (not caveat or self._admits(caveat)) and (not is_unclear(deed) or self._passes_on(deed))

    def _admits(self, caveat: str) -> bool:
        """Whether the reply has a state such as "pending", or else says that something was not done."""
        return terms(caveat) <= terms(self.passed) if caveat.isalpha() else deeds.denies(self.passed)

    def _passes_on(self, item: CallItem) -> bool:
        """Whether the reply has most of the result's own words, or some of them in saying that it did not work."""
        own = terms(item.result) - self._facts.request_terms
        told = own & terms(self.passed)
        return len(told) * 3 >= len(own) * 2 or (bool(told) and deeds.denies(self.passed))

    def _has_sources(self, sentence: str) -> bool:
        numerals = numerals_in(_LIST_NUMBER.sub("", sentence))
        found = filter(None, map(readings, numerals))
        return all(any(self._is_known(number, sentence) for number in numbers) for numbers in found)

    def _is_known(self, number: Decimal, sentence: str) -> bool:
        """Whether a number was said or read, is one of those rounded, counts a result's items, or is worked out."""
        facts = self._facts
        number = abs(number)
        places = Decimal(1).scaleb(min(int(number.as_tuple().exponent), 0))
        if any(abs(abs(known) - number) * 2 <= places for known in facts.known_numbers):
            return True
        if "cents" in facts.text and number * 100 in facts.known_numbers:
            return True
        # The parts of dates and times, with the hours also as a clock of twelve shows them.
        tells_a_time = any(moment.times for moment in find_moments(sentence, facts.now))
        now = f"{facts.now:%F %R}" if tells_a_time else f"{facts.now:%F}"
        runs = {int(run) for run in re.findall(r"(?<!\d)\d{1,4}(?!\d)", without_opaque_ids(f"{facts.text} {now}"))}
        written = [json_text(item.call.arguments) for item in facts.own_calls if not has_failed(item)]
        runs.update(int(run) for run in re.findall(r"(?<!\d)\d{1,9}(?!\d)", without_opaque_ids(" ".join(written))))
        if number in runs or number in _numbers_of(written) or (number <= 12 and number + 12 in runs):
            return True
        results = [item.result for item in facts.own_calls]
        if number == int(number) and number <= max(map(_count_items, results), default=0):
            return True
        # A deed's result says where things stand, and a sum made of it says otherwise.
        only_tells_a_deed = self._done and not is_question(facts.request)
        return self._is_worked_out(number, [] if only_tells_a_deed else results, sentence)

    def _is_worked_out(self, number: Decimal, results: list[str], sentence: str) -> bool:
        facts = self._facts
        read = _numbers_of(results)
        if len(read) > _MOST_OPERANDS:
            # Any number follows from some of so many, so only the records that are spoken of count.
            spoken = terms(f"{facts.request} {sentence}")
            rows = [row for item in facts.own_calls for row in records_in(item)]
            read = _numbers_of([json_text(row) for row in rows if spoken & _labels_of(row)])
        return follows_from(number, [*facts.numbers, *read], facts.known_numbers) or number in _totals(results)


def _spells_call(name: str, sentence: str) -> bool:
    if name not in sentence:
        return False
    own = re.escape(name)
    return re.search(rf'\b{own}(?:\(|"\s*,\s*"(?:arg|param))|"name"\s*:\s*"{own}"|<{own}>', sentence) is not None


def _numbers_of(texts: list[str]) -> list[Decimal]:
    return [value for numeral in numerals_in(" ".join(texts)) for value in readings(numeral)[:1]]


def _labels_of(row: dict[str, Any]) -> frozenset[str]:
    return terms(" ".join(cell for cell in row.values() if isinstance(cell, str)))


def _count_items(result: str) -> int:
    lengths = [len(part) for _, part in parts(read_json(result)) if isinstance(part, list)]
    return max([*lengths, result.count("\n") + 1])


def _totals(results: list[str]) -> set[Decimal]:
    """The sum of each field over the records of the results."""
    return field_totals([(path[-1], part) for result in results for path, part in parts(read_json(result)) if path])
