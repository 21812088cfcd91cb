"""How likely a call is to be the one that the user wants, from the model's own probabilities and the user's words."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import astuple, dataclass

from local_inference.assistant.checks.moods import is_courtesy, is_question
from local_inference.assistant.checks.origins import Value
from local_inference.assistant.checks.parameters import Needs
from local_inference.assistant.checks.purposes import use_in
from local_inference.assistant.checks.request import RequestFacts
from local_inference.assistant.checks.routing import Route
from local_inference.assistant.checks.terms import terms
from local_inference.assistant.checks.tool_kinds import changes, key_parameters, own_terms
from local_inference.chat.json_values import json_text
from local_inference.chat.messages import Message, ToolCall
from local_inference.chat.result import ChatResult
from local_inference.chat.tools import Tool
from local_inference.schema.paths import parts

_LEAST_CHANCE = 0.01
_LEAST_IF_UNREAD = 0.4
_MOST_ODDS = 12.0
_SURE = 0.8
_MANY_TOOLS = 12
_NEARLY_ALL = 0.9
_RECORD = re.compile(r"\{[^{}]*\}")


@dataclass(frozen=True)
class Signals:
    """What speaks for a call or against it, or else a model's weight for each of these."""

    odds: float  # The logarithm of the model's odds for calling at all.
    name: float  # The logarithm of its chance for this tool's name,
    values: float  # and for the least likely of the values that were said.
    rival: float  # Whether it had picked another tool.
    route: float  # The logarithm of the chance that the request's words give this tool.
    lookup: float  # For a reading, the chance that they give a change that needs an id.
    cover: float  # The share of the request's words that the tool and the call account for.
    copied: float  # Whether a value comes from the request.
    figures: float  # 1 if the call takes up the request's numbers and dates, and -1 if it leaves them.
    record: float  # Whether an id is that of a record which the request describes.
    unsaid: float  # The share of the required values that are nowhere in the conversation, and unsure.
    misfit: float  # Whether a value breaks the tool's rules.
    repeated: float  # Whether the same change was made before.
    courtesy: float  # Whether the request only greets or thanks.
    # With few tools, the question is less which to call than whether to, and other signals answer that.
    few: float  # 1 for a single tool, falling to 0 for a dozen.
    odds_if_few: float
    route_if_few: float
    question_if_few: float
    quote_if_few: float  # Whether a text is a part of the request, word for word, and not the whole of it.
    constant: float = 1.0

    def confidence(self, weights: "Signals") -> float:
        total = sum(signal * weight for signal, weight in zip(astuple(self), astuple(weights), strict=True))
        return (1 + math.tanh(total / 2)) / 2


@dataclass(frozen=True)
class WrittenCall:
    """A call with the model's chance for its name and for each of its values."""

    call: ToolCall
    name_chance: float
    values: list[Value]
    is_rival: bool = False
    is_misfit: bool = False

    def signals(self, odds: float, route: Route, messages: Sequence[Message]) -> Signals:
        """`messages` are all that the model has read."""
        request = route.said.request
        tools = route.ranked()
        tool = use_in(next(tool for tool in tools if tool.name == self.call.name), self.call.arguments)
        context = " ".join(message.content for message in messages if message.role != "assistant")
        known = terms(context)
        said = terms(request)
        # A text can take up any message, and so says nothing for a tool that would store it.
        telling = [value for value in self.values if value.kind != "prose" or not changes(tool)]
        written = terms(json_text([value.value for value in telling]))
        described = own_terms(tool)
        declared = described | terms(json_text(tool.parameters.get("properties", {})))
        sourced = [value for value in self.values if terms(str(value.value)) & known]
        chances = [value.chance for value in sourced if value.chance is not None and value.kind != "prose"]
        required = [value for value in self.values if value.path[0] in tool.parameters.get("required", ())]
        guessed = [value for value in required if value not in sourced and (value.chance or 0) < _SURE]
        earlier = [(call.name, call.arguments) for message in messages for call in message.tool_calls]
        odds = max(-_MOST_ODDS, min(odds, _MOST_ODDS))
        by_the_words = math.log(max(route.chance_of(tool), _LEAST_IF_UNREAD if route.is_unread else _LEAST_CHANCE))
        few = 1 - math.log(min(len(tools), _MANY_TOOLS), _MANY_TOOLS)
        return Signals(
            odds=odds,
            name=math.log(max(self.name_chance, _LEAST_CHANCE)),
            values=math.log(max(min(chances, default=1.0), _LEAST_CHANCE)),
            rival=1 if self.is_rival else 0,
            route=by_the_words,
            lookup=route.chance_of(tools[0]) if _may_look_up(tool, tools[0], tools) else 0,
            cover=len(said & (declared | written)) / max(len(said), 1),
            copied=min(len(said & written), 1),
            figures=self._use_of_figures(route.said),
            record=1 if said & self._record_terms(context) else 0,
            unsaid=len(guessed) / max(len(required), 1),
            misfit=1 if self.is_misfit else 0,
            repeated=1 if changes(tool) and (self.call.name, self.call.arguments) in earlier else 0,
            courtesy=1 if is_courtesy(request) and not said & described else 0,
            few=few,
            odds_if_few=odds * few,
            route_if_few=by_the_words * few,
            question_if_few=few if is_question(request) else 0,
            quote_if_few=few if self._quotes(request) else 0,
        )

    def _quotes(self, request: str) -> bool:
        texts = [str(value.value).casefold() for value in self.values if value.kind == "prose"]
        return any(text in request.casefold() and 0 < len(text) < _NEARLY_ALL * len(request) for text in texts)

    def _use_of_figures(self, said: RequestFacts) -> float:
        written = json_text(self.call.arguments)
        moments = said.moments
        spellings = [[*map(str, moment.days), *(f"{clock:%H:%M}" for clock in moment.times)] for moment in moments]
        for number in said.said_numbers:
            if max(number.values) > 1:
                spellings.append([f"{value.normalize():f}" for value in number.values])
        used = [1 if any(spelling in written for spelling in options) else -1 for options in spellings]
        return sum(used) / max(len(used), 1)

    def _record_terms(self, context: str) -> frozenset[str]:
        """The terms of the records that the call's ids and addresses come from."""
        keys = [str(value.value) for value in self.values if value.kind in ("id", "address")]
        return terms(" ".join(record for record in _RECORD.findall(context) if any(key in record for key in keys)))


def written_calls(result: ChatResult, tools: Sequence[Tool]) -> list[WrittenCall]:
    """The reply's calls, each found again in the raw text that the chances belong to."""
    # Reasoning may mention the calls before they are written.
    place = result.raw.find(result.reasoning) + len(result.reasoning) if result.reasoning else 0
    written = []
    for call in result.tool_calls:
        name_chance, place = _chance_of(call.name, result, place)
        keys = key_parameters(next(tool for tool in tools if tool.name == call.name), tools)
        values = []
        for path, part in parts(call.arguments):
            if part is not None and not isinstance(part, bool | dict | list):
                key = next(step for step in reversed(path) if isinstance(step, str))
                start = max(result.raw.find(key, place), place - len(key)) + len(key)
                spelling = json.dumps(part, ensure_ascii=False).strip('"').removesuffix(".0")
                values.append(Value(path, part, _chance_of(spelling, result, start)[0], key in keys))
        written.append(WrittenCall(call, 1.0 if name_chance is None else name_chance, values))
    return written


def _may_look_up(reader: Tool, wanted: Tool, tools: Sequence[Tool]) -> bool:
    needs_an_id = changes(wanted) and "id" in Needs.of(wanted, tools).required
    return needs_an_id and not changes(reader) and "id" not in Needs.of(reader, tools).required


def _chance_of(text: str, result: ChatResult, start: int) -> tuple[float | None, int]:
    """The chance of the first `text` from `start` on, and where it ends. A respelled value is not found."""
    place = result.raw.find(text, start)
    if place < 0 or not (result.certainty and result.certainty.tokens):
        return None, start
    return result.certainty.chance_between(place, place + len(text)), place + len(text)
