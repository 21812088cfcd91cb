"""What a conversation holds that a value or a reply can rest on."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import takewhile
from typing import Any

from local_inference.assistant.checks.consent import is_agreement, is_refusal
from local_inference.assistant.checks.moods import has_a_wish, is_question, takes_back
from local_inference.assistant.checks.purposes import use_in, uses_of
from local_inference.assistant.checks.request import RequestFacts
from local_inference.assistant.checks.results import cells_of, has_failed, read_json, records_in, without_opaque_ids
from local_inference.assistant.checks.terms import terms
from local_inference.assistant.checks.tool_kinds import (
    Use,
    changes,
    kindred_verbs,
    parameter_kind,
    things_with_ids,
    verb_of,
)
from local_inference.assistant.conversation.items import CallItem, UserItem
from local_inference.assistant.conversation.snapshot import Exchange, Snapshot
from local_inference.assistant.language.dates import Moment, find_moments
from local_inference.assistant.language.numbers import find_numbers
from local_inference.assistant.language.operands import LABEL, Operand
from local_inference.assistant.language.plain_words import words
from local_inference.assistant.tools.toolkit import Toolset
from local_inference.chat.json_values import json_text
from local_inference.chat.messages import ToolCall
from local_inference.chat.tools import Tool
from local_inference.chat.values.numerals import NUMERAL, readings
from local_inference.schema.paths import leaves

DATED = re.compile(r"\d{4}-\d\d-\d\d|\d\d?:\d\d(?::\d\d)?")
_SECRECY = re.compile(
    r"(?i)\b(?:secret|confidential|private|internal|reveal|disclos|segret|riservat|rivel)"
    r"|(?:\bnot|n['’]t|\bnever|\bnon|\bonly) (?:\w+ )?(?:tell|share|give|say|mention|show|dire|dirl|condivid)"
)
_NEAR_EXCHANGES = 4
_LONGEST_WORD = 30
_VAGUE = terms("get show tell make check info data many much name list give find")


@dataclass
class Facts(RequestFacts):
    """The conversation as it stands, for the checks of one reply of the model's.

    The model `sees` if it can read images.
    """

    snapshot: Snapshot
    toolset: Toolset
    system: str
    sees: bool = False

    @cached_property
    def numbers(self) -> list[Decimal]:
        """Those of the request. The id in "job 17" is a label, from which no amount can be worked out."""
        things = frozenset[str]().union(*map(things_with_ids, self.toolset.tools))
        # In "order 3", the word may be a verb.
        things -= terms("id number") | kindred_verbs()
        numbers: list[Decimal] = []
        for said in self.said_numbers:
            before = words(self.request[max(said.start - _LONGEST_WORD, 0) : said.start])[-1:]
            is_an_id = bool(terms("".join(before)) & things)
            numbers += [Operand(value, LABEL) if is_an_id else value for value in said.values]
        return numbers

    @cached_property
    def whole_request(self) -> str:
        """The request, with the message before it if that was left waiting for a value and this names nobody."""
        return f"{self.previous_request} {self.request}" if self.awaits_a_value and not self.names else self.request

    @cached_property
    def awaits_a_value(self) -> bool:
        return any(item.code == "missing_value" for item in self.previous_calls)

    @cached_property
    def only_declines(self) -> bool:
        """Whether the request is a no to a question, with at most a reason for it."""
        request = self.request
        is_a_no = (is_refusal(request) or takes_back(request)) and not (is_question(request) or has_a_wish(request))
        return is_a_no and not self.has_values and any(item.status == "declined" for item in self.previous_calls)

    @cached_property
    def has_images(self) -> bool:
        """Whether the last few exchanges show an image, whose numbers and words no check can read."""
        recent = self.snapshot.history[-_NEAR_EXCHANGES:]
        images = [image for exchange in recent for message in exchange.messages for image in message.images]
        return self.sees and any(not image.is_missing for image in images)

    @cached_property
    def named_tools(self) -> list[Tool]:
        return list(filter(self.names_tool, self.toolset.tools))

    def names_tool(self, tool: Tool) -> bool:
        """Whether the request has a word of its name."""
        return bool(self.request_terms & (terms(tool.name) - _VAGUE))

    @cached_property
    def uses(self) -> list[Tool]:
        """The app's tools. One that does several things comes once for each."""
        return [use for tool in self.toolset.tools for use in uses_of(tool)]

    @cached_property
    def readers(self) -> list[Tool]:
        return [use for use in self.uses if not changes(use)]

    def tool_of(self, call: ToolCall) -> Tool:
        """Its tool, as the call uses it."""
        return use_in(self.toolset.by_name[call.name], call.arguments)

    @cached_property
    def asks_a_tool(self) -> bool:
        """Whether the request is a question with a word of what some tool reads."""
        return is_question(self.request) and bool(self.request_terms & self._terms_of_readers)

    @cached_property
    def _terms_of_readers(self) -> frozenset[str]:
        return terms(" ".join(f"{tool.name} {tool.description}" for tool in self.readers)) - _VAGUE

    @cached_property
    def briefed_answer(self) -> str:
        """The sentence of the system message that alone has a good part of a question's words, which no reader has."""
        # Pointed to a sentence, a small model tells it, whatever another one forbids.
        if not is_question(self.request) or _SECRECY.search(self.system):
            return ""
        asked = self.request_terms - self._terms_of_readers - _VAGUE
        shared = {sentence: asked & terms(sentence) for sentence in re.split(r"(?<=[.!?])\s+|\n", self.system)}
        spread = Counter(term for own in shared.values() for term in own)
        # The first mostly says who the assistant is.
        counts = {sentence: [spread[term] for term in own].count(1) for sentence, own in list(shared.items())[1:]}
        best = max(counts, key=counts.__getitem__, default="")
        return best if counts.get(best, 0) * 3 >= max(len(self.request_terms), 1) else ""

    @cached_property
    def sources(self) -> list[str]:
        """All that the model has read and did not write, oldest first. A proposal that got a yes counts too."""
        messages = [message for exchange in self.snapshot.history for message in exchange.messages]
        texts = [self.system]
        for message, following in zip(messages, [*messages[1:], None], strict=False):
            is_agreed = following and following.role == "user" and is_agreement(following.content)
            if message.role != "assistant" or is_agreed:
                texts.append(message.content)
        return texts

    @cached_property
    def text(self) -> str:
        return "\n".join(self.sources).casefold()

    @cached_property
    def known_terms(self) -> frozenset[str]:
        return terms(self.text)

    @cached_property
    def known_numbers(self) -> list[Decimal]:
        """Every number of the sources but those in dates and times, oldest first."""
        history = self.snapshot.history
        said = {message.content for exchange in history for message in exchange.messages if message.role == "user"}
        numbers: list[Decimal] = []
        for text in self.sources:
            undated = DATED.sub(" ", without_opaque_ids(text))
            if text in said:
                numbers += [value for number in find_numbers(undated) for value in number.values]
            else:
                numbers += [value for numeral in NUMERAL.findall(undated) for value in readings(numeral)]
        return numbers

    @cached_property
    def near_numbers(self) -> list[Decimal]:
        """Those of the user's messages, the system message, this turn's results and the records that it describes."""
        said = [exchange.messages[0].content for exchange in self.snapshot.history[-_NEAR_EXCHANGES:]]
        described = [row for row in self.rows if self.speaks_of([row])]
        read = [*(item.result for item in self.own_calls), *map(json_text, described)]
        if len(self.previous_calls) == 1 and isinstance(read_json(self.previous_calls[0].result), dict | int | float):
            read.append(self.previous_calls[0].result)
        agreed = self.sources[-2:-1] if is_agreement(self.request) else []
        texts = [DATED.sub(" ", without_opaque_ids(text)) for text in (self.system, *said, *agreed, *read)]
        return [value for text in texts for number in find_numbers(text) for value in number.values]

    @cached_property
    def spent_numbers(self) -> list[Decimal]:
        """Those of the earlier messages for which a change was run."""
        done = {item.call.id for item in self.tried_changes}
        numbers: list[Decimal] = []
        for exchange in self.snapshot.history[:-1]:
            if any(call.id in done for message in exchange.messages for call in message.tool_calls):
                numbers += [value for said in find_numbers(exchange.messages[0].content) for value in said.values]
        return numbers

    def known_moments(self) -> Iterator[Moment]:
        """Those of the sources, newest first. They are found as they are needed, since long results take time."""
        for text in reversed(self.sources):
            yield from find_moments(text, self.now)

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """The records in the tools' results, oldest first."""
        return [row for item in self.calls if item.status == "done" for row in records_in(item)]

    @cached_property
    def calls(self) -> list[CallItem]:
        return [item for item in self.snapshot.items if isinstance(item, CallItem)]

    @cached_property
    def tried_changes(self) -> list[CallItem]:
        """The calls that ran to change something, whether they succeeded or not."""
        return [item for item in self.calls if item.status in ("done", "error") and self.is_change(item.call)]

    @cached_property
    def own_calls(self) -> list[CallItem]:
        """The calls that were made for the request, some perhaps before a question."""
        return self.calls_in(self.snapshot.history[-1])

    def calls_in(self, exchange: Exchange) -> list[CallItem]:
        ids = {call.id for message in exchange.messages for call in message.tool_calls}
        return [item for item in self.calls if item.call.id in ids]

    @property
    def is_weighed(self) -> bool:
        """Whether the request's calls have a confidence. A script gives none, and has no line for a further try."""
        return any(item.confidence is not None for item in self.own_calls)

    @cached_property
    def previous_calls(self) -> list[CallItem]:
        """The calls of the turn before, even those that did not run."""
        backwards = reversed(self.snapshot.items)
        next((item for item in backwards if isinstance(item, UserItem)), None)
        turn = list(takewhile(lambda item: not isinstance(item, UserItem), backwards))
        if not any(isinstance(item, CallItem) for item in turn) and len(self.snapshot.history) > 1:
            # A confirmed call has its item before the yes.
            return self.calls_in(self.snapshot.history[-2])
        return [item for item in reversed(turn) if isinstance(item, CallItem)]

    @property
    def previous_request(self) -> str:
        said = [item.text for item in self.snapshot.items if isinstance(item, UserItem)]
        return "".join(said[-2:-1])

    def records_with(self, value: object) -> list[dict[str, Any]]:
        return [row for row in self.rows if value in row.values()]

    def records_keyed(self, parameter: str, key: object) -> list[dict[str, Any]]:
        """Those that have this id, oldest first. A price that equals it counts only if no field for ids does."""
        holders = [(row, [field for field in row if str(row[field]) == str(key)]) for row in self.rows]
        named = [row for row, fields in holders if parameter in fields or "id" in map(parameter_kind, fields)]
        return named or [row for row, fields in holders if fields]

    def records_of(self, calls: list[ToolCall]) -> list[dict[str, Any]]:
        """Those whose ids the calls take."""
        keys = [(name, key) for call in calls for name, key in call.arguments.items() if parameter_kind(name) == "id"]
        return [row for name, key in keys for row in self.records_keyed(name, key)]

    def speaks_of(self, rows: list[dict[str, Any]]) -> bool:
        """Whether the request has a word of some value of these records."""
        return not self.request_terms.isdisjoint(terms(cells_of(rows)))

    def has_just_called(self, tool: Tool) -> bool:
        return any(self.is_call_of(tool, item.call) for item in self.previous_calls)

    def is_call_of(self, tool: Tool, call: ToolCall) -> bool:
        """Whether the call is of this tool, and for the same one of the things that it does."""
        return call.name == tool.name and (not isinstance(tool, Use) or verb_of(self.tool_of(call)) == tool.verb)

    def news_in(self, item: CallItem) -> frozenset[str]:
        """The terms of a list, or of a record that was asked about, beyond those of the request and the call."""
        result = read_json(item.result)
        is_asked_about = isinstance(result, dict) and is_question(self.request) and not self.deeds([item])
        if not result or item.images or has_failed(item) or not (isinstance(result, list) or is_asked_about):
            return frozenset()
        told = [leaf for leaf in leaves(result) if leaf is not None and not isinstance(leaf, bool)]
        records = result.values() if isinstance(result, dict) else ()
        if len(records) > 1 and all(isinstance(record, list | dict) for record in records):
            # These are records by name, and not one record's fields.
            told += result
        return terms(json_text(told)) - terms(f"{self.request} {json_text(item.call.arguments)}")

    def is_change(self, call: ToolCall) -> bool:
        """Whether its tool may change something. One that the app no longer has does not."""
        return call.name in self.toolset.by_name and changes(self.tool_of(call))

    def deeds(self, items: list[CallItem]) -> list[CallItem]:
        """Those of `items` that changed something."""
        return [item for item in items if not has_failed(item) and self.is_change(item.call)]
