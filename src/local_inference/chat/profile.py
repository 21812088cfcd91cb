"""What a chat template says about its model: how to prompt it, hold it to a grammar, and read its replies."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from local_inference.chat.errors import TemplateError
from local_inference.chat.messages import Conversation, as_messages
from local_inference.chat.options import Schema, ToolChoice, check_options, choose, json_schema_of
from local_inference.chat.prompts.habits import Data, find_habits
from local_inference.chat.prompts.renderer import Setting, apply, encode_variables, today
from local_inference.chat.prompts.splice import SplicingRenderer
from local_inference.chat.prompts.template import Template
from local_inference.chat.reply import Expectation, ReplyReader
from local_inference.chat.result import ChatResult
from local_inference.chat.syntax.description import Syntax
from local_inference.chat.syntax.detect import detect, syntax_named
from local_inference.chat.syntax.grammar import build_grammar
from local_inference.chat.syntax.types import GrammarOptions, Mode, Thinking
from local_inference.chat.tools import Tool, ToolLike, as_tools
from local_inference.core.checks import check_type
from local_inference.core.grammar import Grammar
from local_inference.core.prompt import Prompt
from local_inference.core.protocol import SpecialTokens
from local_inference.core.result import GenerationResult


class Profile:
    """One template and its call syntax. It needs no model: make one with `detect`.

    `prompted` is true where the template does not show tools, so they are described in the system message.
    `supports_tools` is false where it shows them, or calls, in a syntax that is not known.
    """

    def __init__(self, template: Template, tokens: SpecialTokens, syntax: Syntax | None) -> None:
        def render(messages: list[Data], tools: list[Data] | None, opened: bool) -> str:
            return apply(template, tokens, messages, tools, opened, Setting())

        def render_calls(messages: list[Data], tools: list[Data], opened: bool) -> str:
            messages = [habits.with_calls(message) if message.get("tool_calls") else message for message in messages]
            return render(messages, tools if tools or habits.needs_tool_list else None, opened)

        habits = find_habits(render, template.text)
        syntax = syntax or detect(render_calls, template.text)
        self.template = template.text
        self.sha256 = template_hash(template.text)
        self.prompted = not habits.shows_tools
        self.supports_tools = syntax is not None or not (habits.shows_tools or habits.shows_calls)
        self.syntax = syntax or _prompted_syntax(template.text)
        self.renderer = SplicingRenderer(template, tokens, habits, self.syntax)

    @classmethod
    def detect(
        cls,
        template: str,
        *,
        bos_token: str = "",
        eos_token: str = "",
        special_tokens: SpecialTokens | None = None,
        syntax: Syntax | str | None = None,
    ) -> Profile:
        """Find out, by rendering through it, how a template writes calls. `syntax` overrides what is found.

        With a model's `special_tokens`, exactly its markers are kept out of users' text; without them,
        every tag that the template spells is.
        """
        check_type("A chat template", template, str)
        tokens = special_tokens or SpecialTokens()
        check_type("special_tokens", tokens, SpecialTokens)
        tokens = replace(tokens, bos=bos_token or tokens.bos, eos=eos_token or tokens.eos)
        check_type("bos_token", tokens.bos, str)
        check_type("eos_token", tokens.eos, str)
        chosen = syntax if isinstance(syntax, Syntax | None) else syntax_named(syntax)
        return cls(Template(template.removeprefix("\ufeff")), tokens, chosen)

    @property
    def family(self) -> str:
        """The name of the call syntax."""
        return self.syntax.name if self.supports_tools else "unknown"

    def render(
        self,
        messages: Conversation,
        *,
        tools: Iterable[ToolLike] | None = None,
        add_generation_prompt: bool = True,
        thinking: bool = False,
        now: datetime | None = None,
        variables: Mapping[str, Any] | None = None,
    ) -> Prompt:
        """What transformers' `apply_chat_template` gives with `enable_thinking=thinking` and these `variables`."""
        check_options({"now": now})
        setting = Setting(self.usable(tools), bool(thinking), now or today(), encode_variables(variables or {}))
        return self.renderer.render(as_messages(messages), setting, opened=add_generation_prompt)

    def grammar(
        self,
        tools: Iterable[ToolLike] | None = None,
        tool_choice: ToolChoice | None = "auto",
        *,
        max_calls: int | None = None,
        schema: Schema | None = None,
        thinking: bool = False,
        options: GrammarOptions | None = None,
    ) -> Grammar:
        """The grammar of a reply to a prompt from `render`."""
        check_options({"max_calls": max_calls, "grammar_options": options})
        mode, allowed = choose(self.usable(tools), tool_choice)
        return grammar_of(Expectation(self.syntax, allowed, mode, self._start(thinking), max_calls, schema), options)

    def parse(self, raw: str, *, tools: Iterable[ToolLike] | None = None, thinking: bool = False) -> ChatResult:
        """Read a whole reply. An unsound call raises `CallParseError` or `ToolArgumentsError`."""
        check_type("A reply", raw, str)
        mode: Mode = "auto" if self.supports_tools else "none"
        reader = ReplyReader(Expectation(self.syntax, self.usable(tools), mode, self._start(thinking)))
        list(reader.feed(raw))
        _, result = reader.finish(GenerationResult(raw, "stop_token"))
        if result.error:
            raise result.error
        return result

    def usable(self, tools: Iterable[ToolLike] | None) -> Sequence[Tool]:
        """The tools as `Tool`s, if this template can be given any."""
        usable = as_tools(tools)
        if usable and not self.supports_tools:
            raise TemplateError(
                "This chat template writes tool calls in no known syntax. "
                "Name one with syntax=, or describe it with register_syntax."
            )
        return usable

    def _start(self, thinking: bool) -> Thinking:
        seams = self.renderer.seams(Setting(thinking=bool(thinking)))
        return self.syntax.thinking_after(seams.after_user + seams.opening, bool(thinking))


def grammar_of(expected: Expectation, options: GrammarOptions | None) -> Grammar:
    return build_grammar(
        expected.syntax,
        expected.tools,
        mode=expected.mode,
        max_calls=expected.max_calls,
        response_schema=None if expected.schema is None else json_schema_of(expected.schema),
        thinking=expected.thinking,
        budgeted=expected.budgeted,
        options=options,
    )


def template_hash(template: str) -> str:
    return hashlib.sha256(template.removeprefix("\ufeff").encode(errors="replace")).hexdigest()


def _prompted_syntax(template: str) -> Syntax:
    """SmolLM2 was trained on a list of calls, though its template does not show it. Hermes' tags are the best known."""
    return syntax_named("smollm2" if "SmolLM" in template and "<think>" not in template else "hermes")
