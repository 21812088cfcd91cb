"""The chance that a message is meant for each tool, or for none, from its words alone."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from local_inference.assistant.checks.clues import ClueFinder, Clues, Setting
from local_inference.assistant.checks.moods import has_a_courtesy, has_a_wish, orders_a_deed, parts_of
from local_inference.assistant.checks.phrasing import CHAT
from local_inference.assistant.checks.purposes import likeliest_use
from local_inference.assistant.checks.request import RequestFacts
from local_inference.assistant.checks.shipped import shipped
from local_inference.chat.messages import Message
from local_inference.chat.tools import Tool

_READ_CHARACTERS = 1000
_NONE = ""
_LIKELY = 0.5
_UNLIKELY = 0.35
_FEW_TOOLS = 4


class Part(NamedTuple):
    """One of the things that a message asks for, with its likeliest `tool` and the `chance` of that."""

    text: str
    tool: Tool
    chance: float


class Route:
    """For the `request` that the last user message of `messages` stands for.

    A model errs in other ways than the words do, so the two together choose better than either.
    """

    def __init__(self, request: str, messages: Sequence[Message], tools: Sequence[Tool], now: datetime) -> None:
        last = max((place for place, message in enumerate(messages) if message.role == "user"), default=0)
        self.said = RequestFacts(request[:_READ_CHARACTERS], now)
        self._setting = Setting([likeliest_use(tool, self.said.request) for tool in tools], messages[:last])
        self._whole = self._chances(self.said)
        # In another language, the words speak against no tool, unless they greet or thank.
        self.is_unread = self.said.is_foreign and not has_a_courtesy(self.said.request)

    @property
    def chance_of_none(self) -> float:
        return min(self._whole[_NONE], _UNLIKELY) if self.is_unread else self._whole[_NONE]

    @cached_property
    def chance_of_chat(self) -> float:
        """That it asks nothing of the app, not even what no tool does."""
        if self.is_unread or (has_a_wish(self.said.request) and orders_a_deed(self.said.request)):
            return 0
        return self.chance_of_none / (1 + math.exp(-self.said.phrasing.score({CHAT})))

    def chance_of(self, tool: Tool) -> float:
        """That of the whole message, or of the part of it that speaks most for the tool."""
        return max(chances.get(tool.name, 0.0) for chances in (self._whole, *self._of_parts.values()))

    def favours(self, tool: Tool) -> bool:
        return self.chance_of(tool) >= _LIKELY

    @property
    def is_idle(self) -> bool:
        """Whether the message is more likely for no tool than for any."""
        return self.chance_of_none >= _LIKELY

    @property
    def is_surely_for_a_tool(self) -> bool:
        """Whether the doubt is only about which."""
        return self.chance_of_none < _UNLIKELY and self.has_many_tools

    @property
    def has_many_tools(self) -> bool:
        """Whether the tools make up an app. One of few may just as well be a near miss."""
        return len(self._setting.tools) > _FEW_TOOLS

    def ranked(self) -> list[Tool]:
        """The tools, the likeliest for the whole message first."""
        return sorted(self._setting.tools, key=lambda tool: self._whole[tool.name], reverse=True)

    def parts(self) -> Iterator[Part]:
        """Those of a message that asks for several things."""
        for text, chances in self._of_parts.items():
            tool = max(self._setting.tools, key=lambda tool: chances[tool.name])
            yield Part(text, tool, chances[tool.name])

    @cached_property
    def _of_parts(self) -> dict[str, dict[str, float]]:
        return {part: self._chances(RequestFacts(part, self.said.now)) for part in parts_of(self.said.request)}

    def _chances(self, said: RequestFacts) -> dict[str, float]:
        scores = [_score(clues) for clues in ClueFinder(said, self._setting).all()]
        shares = [math.exp(score) for score in scores]
        names = [*(tool.name for tool in self._setting.tools), _NONE]
        return {name: share / sum(shares) for name, share in zip(names, shares, strict=True)}


def _score(clues: Clues) -> float:
    weights: Clues = shipped("clue_weights.json")
    return sum(weights[name] * strength for name, strength in clues.items())
