"""Renders conversations through one template, and marks the places in them that are worth keeping."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache, partial
from itertools import takewhile
from typing import Any

from local_inference.chat.messages import Message
from local_inference.chat.prompts.dates import PromptStart, another_day, with_date_last
from local_inference.chat.prompts.declarations import Declarations
from local_inference.chat.prompts.habits import Habits, Seams
from local_inference.chat.prompts.images import IMAGE_MARKER, render_with_images, uncovered
from local_inference.chat.prompts.input_form import Data, InputForm
from local_inference.chat.prompts.layout import Layout
from local_inference.chat.prompts.shield import Shield, unguessable_digits
from local_inference.chat.prompts.template import Template
from local_inference.chat.prompts.text import TAG, common_length
from local_inference.chat.syntax.description import Syntax
from local_inference.chat.tools import Tool
from local_inference.core import exact_json
from local_inference.core.checks import check_type
from local_inference.core.errors import InvalidArgumentError
from local_inference.core.prompt import Prompt
from local_inference.engine.contract import SpecialTokens

UNKNOWN = unguessable_digits()
"""Stands for text that is yet to come."""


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
    """Everything besides the messages that a prompt depends on. `variables` is JSON, from `encode_variables`.

    With `date_last`, a date that the template prints before the tools is moved behind them.
    """

    tools: Sequence[Tool] = ()
    thinking: bool = False
    now: datetime = field(default_factory=today)
    variables: str = "{}"
    date_last: bool = False


def apply(
    template: Template,
    tokens: SpecialTokens,
    setting: Setting,
    messages: list[Any],
    tools: list[Any] | None,
    opened: bool,
) -> str:
    variables = {
        "messages": messages,
        "tools": tools,
        "documents": None,
        "add_generation_prompt": opened,
        "enable_thinking": setting.thinking,
        "bos_token": tokens.bos,
        "eos_token": tokens.eos,
        # MiroThinker's templates otherwise overwrite all but the last five results.
        "keep_tool_result": -1,
    }
    if {"functions", "datetime"} <= template.names:
        # FireFunction's names for the tools and the date.
        variables["functions"] = exact_json.dumps(tools or [], indent=4)
        variables["datetime"] = f"{setting.now:%b %d %Y}"
    return template.render(variables | json.loads(setting.variables), setting.now)


class Renderer:
    """Makes the prompts of one template, and remembers what probes have shown about it."""

    def __init__(self, template: Template, tokens: SpecialTokens, form: InputForm, syntax: Syntax) -> None:
        self._template = template
        self._tokens = tokens
        self._form = form
        self._syntax = syntax
        markers = {*TAG.findall(template.text), *syntax.markers, *syntax.end_tokens, tokens.bos, tokens.eos}
        # Other added tokens, such as runs of spaces or HTML tags, are how the model reads ordinary text.
        added = [token for token in tokens.added if token in markers or token in template.text]
        added += filter(IMAGE_MARKER.search, tokens.added)
        spelled = [*tokens.control, *added] if tokens.control else markers
        self._shield = Shield(spelled, markers, template.sought_texts, edits="replace" in template.text)
        self._cached_start = lru_cache(16)(self._find_start)
        self._cached_habits = lru_cache(32)(self._find_habits)
        self._cached_declarations = lru_cache(8)(self._find_declarations)

    def render(self, messages: Sequence[Message], setting: Setting, *, opened: bool = True) -> Prompt:
        """The prompt for a new reply or, if it is not `opened`, just the messages."""
        declarations = self._declare(setting)
        prompt = self._render(messages, declarations, setting, opened)
        text = prompt.text
        marks = []
        if opened:
            seams = self.seams(setting)
            marks.append(len(text) - (seams.dropped if text.endswith(seams.opening) else 0))
            if seams.dropped and messages and messages[-1].role == "tool":
                marks.insert(0, self._end_of_question(messages, declarations, setting, text) - seams.dropped)
        prompt = replace(prompt, marks=tuple(mark for mark in marks if mark > 0))
        return self._with_lasting(prompt, messages, declarations, setting)

    def extended(self, prompt: Prompt, markup: str, text: str = "") -> Prompt:
        """The prompt, then markup of ours, then someone's text."""
        start = prompt.text + markup
        spans = self._shield.uncover(self._shield.cover(text))[1]
        plain = tuple((len(start) + first, len(start) + last) for first, last in spans)
        return replace(prompt, text=start + text, plain=prompt.plain + plain)

    def lasting(self, messages: Sequence[Message], setting: Setting) -> Prompt:
        """The start of every prompt with this system message and these tools, up to the first user's text."""
        return self._lasting(messages, self._declare(setting), setting)

    def next_start(self, messages: Sequence[Message], setting: Setting) -> Prompt:
        """What is known of the next prompt, when `messages` ends with a reply."""
        calls = messages[-1].tool_calls if messages else ()
        following = [Message.tool(call, UNKNOWN) for call in calls] or [Message.user(UNKNOWN)]
        declarations = self._declare(setting)
        whole = self._render([*messages, *following], declarations, setting, True)
        # Spaces before the unknown text would join its first token.
        text = _before_unknown(whole.text).rstrip(" ")
        plain = tuple(span for span in whole.plain if span[1] <= len(text))
        images = tuple(placed for placed in whole.images if placed[0] < len(text))
        return self._with_lasting(Prompt(text, plain, images=images), messages, declarations, setting)

    def seams(self, setting: Setting) -> Seams:
        return self._cached_habits(setting.thinking, setting.variables, False, False).seams

    def _declare(self, setting: Setting) -> list[Data]:
        return self._cached_declarations(setting.thinking, setting.variables).of(setting.tools)

    def _find_declarations(self, thinking: bool, variables: str) -> Declarations:
        return Declarations(self._cached_habits(thinking, variables, True, False), self._shield)

    def _habits(self, messages: Sequence[Message], with_tools: bool, setting: Setting) -> Habits:
        with_calls = not with_tools and any(message.tool_calls for message in messages)
        return self._cached_habits(setting.thinking, setting.variables, with_tools, with_calls)

    def _find_habits(self, thinking: bool, variables: str, with_tools: bool, with_calls: bool) -> Habits:
        render = partial(apply, self._template, self._tokens, Setting((), thinking, variables=variables))
        return Habits(render, self._form, self._template.text, with_tools=with_tools, with_calls=with_calls)

    def _render(self, messages: Sequence[Message], declarations: list[Data], setting: Setting, opened: bool) -> Prompt:
        """The prompt, as yet without its marks and its lasting start."""
        text = self._covered(messages, declarations, setting, opened)
        if declarations and setting.date_last:
            start = self._start(messages, declarations, setting)
            if start.dated and text.startswith(start.original):
                text = start.lasting + start.dated + text[len(start.original) :]
        return uncovered(text, messages, self._shield)

    def _covered(self, messages: Sequence[Message], declarations: list[Data], setting: Setting, opened: bool) -> str:
        """The template's text, with the shield's wedges still in it."""
        habits = self._habits(messages, bool(declarations), setting)
        turns, tools = Layout(habits, self._syntax, self._shield).arrange(messages, declarations, opened)

        def render(given: list[Data]) -> str:
            return apply(self._template, self._tokens, setting, *self._form.apply(given, tools), opened)

        has_images = any(message.images for message in messages)
        text = render_with_images(turns, habits.image_markup, render) if has_images else render(turns)
        seams = self.seams(setting)
        if any("tool_calls" in turn for turn in turns) and habits.omits_headers:
            text = seams.with_headers(text)
        closed = bool(seams.after_user) and text.endswith(seams.after_user) and not text.endswith(seams.opening)
        return text + seams.opening if opened and closed and turns[-1]["role"] == "tool" else text

    def _end_of_question(
        self, messages: Sequence[Message], declarations: list[Data], setting: Setting, text: str
    ) -> int:
        """The end of this turn's first prompt: the next user message rewrites the whole turn from there."""
        end = max((index for index, message in enumerate(messages) if message.role == "user"), default=-1) + 1
        return common_length(self._render(messages[:end], declarations, setting, True).text, text) if end else 0

    def _with_lasting(
        self, prompt: Prompt, messages: Sequence[Message], declarations: list[Data], setting: Setting
    ) -> Prompt:
        return replace(prompt, lasting=common_length(self._lasting(messages, declarations, setting).text, prompt.text))

    def _lasting(self, messages: Sequence[Message], declarations: list[Data], setting: Setting) -> Prompt:
        text, plain = self._shield.uncover(self._start(messages, declarations, setting).lasting.rstrip(" "))
        return Prompt(text, plain, (), len(text))

    def _start(self, messages: Sequence[Message], declarations: list[Data], setting: Setting) -> PromptStart:
        system = tuple(takewhile(lambda message: message.role == "system", messages))
        return self._cached_start(system, exact_json.dumps(declarations), replace(setting, tools=()))

    def _find_start(self, system: tuple[Message, ...], declared: str, setting: Setting) -> PromptStart:
        declarations = exact_json.loads(declared)

        def start_on(day: datetime) -> str:
            # Many templates refuse a system message alone.
            messages = [*system, Message.user(UNKNOWN)]
            return _before_unknown(self._covered(messages, declarations, replace(setting, now=day), True))

        start = start_on(setting.now)
        if not (declarations and setting.date_last and self._template.names & {"strftime_now", "datetime"}):
            return PromptStart(start, start)
        names = [declaration.get("function", declaration)["name"] for declaration in declarations]
        return with_date_last(start, start_on(another_day(setting.now)), self.seams(setting).before_user, names)


def _before_unknown(text: str) -> str:
    return text[: max(text.find(UNKNOWN), 0)]
