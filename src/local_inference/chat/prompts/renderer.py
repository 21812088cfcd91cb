"""Renders conversations through one template, and marks the places in them that are worth keeping."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from itertools import takewhile
from typing import Any

from local_inference.chat.errors import MessageError
from local_inference.chat.messages import Message
from local_inference.chat.prompts.habits import Data, Habits
from local_inference.chat.prompts.layout import Layout
from local_inference.chat.prompts.shield import Shield, unguessable_digits
from local_inference.chat.prompts.template import Template
from local_inference.chat.syntax.description import Syntax
from local_inference.chat.tools import Tool
from local_inference.core.checks import check_type
from local_inference.core.errors import InvalidArgumentError
from local_inference.core.prompt import Prompt
from local_inference.core.protocol import SpecialTokens

UNKNOWN = unguessable_digits()
"""Stands for text that is yet to come."""
_TAG = re.compile(r"""<[^<>\s'"{}]{1,60}>|\[/?[A-Z_]{3,30}\]""")


def today() -> datetime:
    """The default clock. It stands still all day, so that a template that prints the time does not spoil the cache."""
    return datetime.now().replace(hour=0, minute=0, second=0, microsecond=0)


def encode_variables(variables: Mapping[str, Any]) -> str:
    check_type("Template variables", variables, Mapping)
    if reserved := variables.keys() & {"messages", "tools", "add_generation_prompt"}:
        raise InvalidArgumentError(f"{min(reserved)} cannot be set as a template variable.")
    try:
        return json.dumps(dict(variables))
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidArgumentError(f"Template variables must be JSON values: {error}") from None


@dataclass(frozen=True)
class Setting:
    """Everything besides the messages that a prompt depends on. `variables` is JSON, from `encode_variables`."""

    tools: Sequence[Tool] = ()
    thinking: bool = False
    now: datetime = field(default_factory=today)
    variables: str = "{}"


@dataclass(frozen=True)
class Seams:
    """The text between turns. `dropped` counts the characters of the `opening` that later prompts leave out."""

    after_user: str
    opening: str
    dropped: int
    after_reply: str


def apply(
    template: Template,
    tokens: SpecialTokens,
    turns: list[Data],
    tools: list[Data] | None,
    opened: bool,
    setting: Setting,
) -> str:
    variables = {
        "messages": turns,
        "tools": tools,
        "documents": None,
        "add_generation_prompt": opened,
        "enable_thinking": setting.thinking,
        "bos_token": tokens.bos,
        "eos_token": tokens.eos,
    }
    if {"functions", "datetime"} <= template.names:
        # FireFunction's names for the tools and the date.
        variables["functions"] = json.dumps(tools or [], indent=4, ensure_ascii=False)
        variables["datetime"] = f"{setting.now:%b %d %Y}"
    return template.render(variables | json.loads(setting.variables), setting.now)


class Renderer:
    def __init__(self, template: Template, tokens: SpecialTokens, habits: Habits, syntax: Syntax) -> None:
        self._template, self._tokens = template, tokens
        markers = {*_TAG.findall(template.text), *syntax.markers, *syntax.end_tokens, tokens.bos, tokens.eos}
        edits = "replace" in template.text
        if tokens.control:
            # Other added tokens, such as runs of spaces or HTML tags, are how the model reads ordinary text.
            added = [token for token in tokens.added if token in markers or token in template.text]
            self._shield = Shield([*tokens.control, *added], markers, edits=edits)
        else:
            self._shield = Shield(markers, (), edits=edits)
        self._layout = Layout(habits, syntax, self._shield)
        self._start = lru_cache(16)(self._find_start)
        self._seams = lru_cache(16)(self._find_seams)

    def render(self, messages: Sequence[Message], setting: Setting, *, opened: bool = True) -> Prompt:
        if not messages:
            raise MessageError("messages is empty.")
        declarations = self._layout.declare(setting.tools)
        text, plain = self._render(messages, declarations, setting, opened)
        marks = []
        if opened:
            seams = self.seams(setting)
            ending = seams.after_user
            if messages[-1].role == "tool" and ending and text.endswith(ending) and not text.endswith(seams.opening):
                # The template closed the turn after a result, and opened no new one.
                text += seams.opening
            marks.append(len(text) - (seams.dropped if text.endswith(seams.opening) else 0))
            if seams.dropped and messages[-1].role == "tool":
                marks.insert(0, self._end_of_question(messages, declarations, setting, text) - seams.dropped)
        lasting = _common_length(self._lasting(messages, declarations, setting).text, text)
        return Prompt(text, plain, tuple(mark for mark in marks if mark > 0), lasting)

    def lasting(self, messages: Sequence[Message], setting: Setting) -> Prompt:
        """The start of every prompt with this system message and these tools, up to the first user's text."""
        return self._lasting(messages, self._layout.declare(setting.tools), setting)

    def next_start(self, messages: Sequence[Message], setting: Setting) -> Prompt:
        """What is known of the next prompt, when `messages` ends with a reply."""
        calls = messages[-1].tool_calls if messages else ()
        following = [Message.tool(call, UNKNOWN) for call in calls] or [Message.user(UNKNOWN)]
        declarations = self._layout.declare(setting.tools)
        text, plain = _known(*self._render([*messages, *following], declarations, setting, True))
        return Prompt(text, plain, (), _common_length(self._lasting(messages, declarations, setting).text, text))

    def seams(self, setting: Setting) -> Seams:
        return self._seams(setting.thinking, setting.variables)

    def _render(
        self, messages: Sequence[Message], declarations: list[Data], setting: Setting, opened: bool
    ) -> tuple[str, tuple[tuple[int, int], ...]]:
        turns, tools = self._layout.arrange(messages, declarations)
        return self._shield.uncover(apply(self._template, self._tokens, turns, tools, opened, setting))

    def _end_of_question(
        self, messages: Sequence[Message], declarations: list[Data], setting: Setting, text: str
    ) -> int:
        """The end of this turn's first prompt: the next user message rewrites the whole turn from there."""
        end = max((index for index, message in enumerate(messages) if message.role == "user"), default=-1) + 1
        return _common_length(self._render(messages[:end], declarations, setting, True)[0], text) if end else 0

    def _lasting(self, messages: Sequence[Message], declarations: list[Data], setting: Setting) -> Prompt:
        system = tuple(takewhile(lambda message: message.role == "system", messages))
        return self._start(system, json.dumps(declarations), setting.thinking, setting.now, setting.variables)

    def _find_start(
        self, system: tuple[Message, ...], declarations: str, thinking: bool, now: datetime, variables: str
    ) -> Prompt:
        # Many templates refuse a system message alone.
        setting = Setting((), thinking, now, variables)
        text, plain = _known(*self._render([*system, Message.user(UNKNOWN)], json.loads(declarations), setting, True))
        return Prompt(text, plain, (), len(text))

    def _find_seams(self, thinking: bool, variables: str) -> Seams:
        setting = Setting((), thinking, variables=variables)
        question, answer = Message.user(UNKNOWN), Message.assistant(UNKNOWN)

        def after_question(messages: list[Message], opened: bool) -> str:
            return self._render(messages, [], setting, opened)[0].partition(UNKNOWN)[2]

        closed, opened = after_question([question], False), after_question([question], True)
        after_user = closed[: _common_length(closed, opened)]
        kept = _common_length(opened, after_question([question, answer, question], True))
        after_reply = after_question([question, answer], False).partition(UNKNOWN)[2]
        return Seams(after_user, opened[len(after_user) :], len(opened) - max(kept, len(after_user)), after_reply)


def _known(text: str, plain: tuple[tuple[int, int], ...]) -> tuple[str, tuple[tuple[int, int], ...]]:
    """The text before the unknown part, less the spaces that would join its first token."""
    known = text[: max(text.find(UNKNOWN), 0)].rstrip(" ")
    return known, tuple(span for span in plain if span[1] <= len(known))


def _common_length(first: str, second: str) -> int:
    if second.startswith(first):
        return len(first)
    return len(os.path.commonprefix([first, second]))  # noqa: RUF071 (these are not paths)
