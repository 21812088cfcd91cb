"""One chat request, worked out into what the engine is asked for."""

import copy
import re
from dataclasses import replace
from functools import cached_property
from itertools import takewhile
from typing import Any

from local_inference.chat.errors import MessageError
from local_inference.chat.messages import Message, ToolCall
from local_inference.chat.options import ChatOptions, check_options, choose, json_schema_of
from local_inference.chat.predict.predictor import ReplyPredictor
from local_inference.chat.profile import Profile
from local_inference.chat.prompts.instructions import describe_schema
from local_inference.chat.prompts.reasoning import switches
from local_inference.chat.prompts.renderer import Setting, encode_variables, today
from local_inference.chat.prompts.reply_start import Dialogue, ReplyStart, start_reply
from local_inference.chat.reply import Expectation
from local_inference.chat.syntax.writer import call_parts
from local_inference.core import exact_json
from local_inference.core.checks import string_tuple
from local_inference.core.errors import InvalidArgumentError
from local_inference.core.prompt import Prompt
from local_inference.core.sampling import Sampling
from local_inference.engine.contract import BaseEngine, EngineInfo
from local_inference.engine.request import Cutoff
from local_inference.schema.document import as_meant
from local_inference.schema.lowering import check_schema

_JSON_START = re.compile(r"\s*(```(json)?\s*)?[{\[]|\s*```(json)?\s*\Z")
# A model whose reasoning is cut in mid-sentence tends to write its call as prose.
_END_OF_THOUGHT = "\n\nI have thought enough, and will reply now."
# Greedy reasoning tends to loop. Where a model recommends nothing, these are Qwen's and DeepSeek's values.
_FOR_REASONING = {"temperature": 0.6, "top_k": 20, "top_p": 0.95}


class ChatPlan:
    """The prompt, the expected reply and the engine's settings for one request. Bad options raise at once."""

    def __init__(self, profile: Profile, engine: BaseEngine, messages: list[Message], options: ChatOptions) -> None:
        check_options(options)
        self._profile = profile
        self._engine = engine
        self.options = options
        self.stop = string_tuple("stop", options.get("stop"))
        thinking = options.get("thinking", False)
        self._budget = None if isinstance(thinking, bool) or not thinking else thinking
        variables = encode_variables({**switches(bool(thinking)), **(options.get("template_variables") or {})})
        tools = profile.usable(options.get("tools"))
        self._mode, self._allowed = choose(tools, options.get("tool_choice"))
        _check_abilities(engine.info, options, may_call=self._mode != "none")
        self._has_grammars = engine.info.capabilities.grammars
        if self._mode == "none" and not self._has_grammars:
            # Nothing else keeps the model from calling them.
            tools = ()
        self._setting = Setting(tools, bool(thinking), options.get("now") or today(), variables, date_last=True)
        self.messages = messages
        """The caller's, without the instruction that a schema adds."""
        self._messages = messages
        if (schema := options.get("schema")) is not None:
            check_schema(json_schema_of(schema))
            self._messages = _with_instruction(messages, describe_schema(as_meant(json_schema_of(schema))))

    @cached_property
    def prompt(self) -> Prompt:
        return self._stored_or_not(self._start.prompt)

    @property
    def lasting(self) -> Prompt:
        return self._stored_or_not(self._profile.renderer.lasting(self._messages, self._setting))

    def next_start(self, reply: Message | None = None) -> Prompt:
        messages = self._messages if reply is None else self._dialogue.finished_by(reply)
        return self._stored_or_not(self._profile.renderer.next_start(messages, self._setting))

    @cached_property
    def expected(self) -> Expectation:
        _, syntax, thinking = self._start
        budgeted = bool(self._budget) and thinking == "open"
        return Expectation(
            syntax,
            self._allowed,
            self._mode,
            thinking,
            self.options.get("max_calls"),
            self.options.get("schema"),
            budgeted,
        )

    @property
    def may_decline(self) -> bool:
        """Whether the syntax lets the model say "no call" and nothing else, as SmolLM2 does with an empty list."""
        declinable = self._profile.syntax.empty_section or self._profile.syntax.no_call_tool is not None
        return declinable and self._mode == "auto" and self.options.get("constrain", True)

    @property
    def lead_in(self) -> str:
        """The start of a required call, which we write for the model where no grammar can make it."""
        if self._has_grammars or self._mode != "required" or self.expected.thinking != "off":
            return ""
        syntax = self.expected.syntax
        name = self._allowed[0].name
        parts = takewhile(lambda part: part.kind != "name", call_parts(syntax, [ToolCall(name, {}, id="")]))
        opening = syntax.lead + "".join(part.text for part in parts)
        # A space belongs to the token after it.
        return opening + name if len(self._allowed) == 1 else opening.rstrip(" ")

    def without_calls(self) -> "ChatPlan":
        if not self._has_grammars:
            options: ChatOptions = {**self.options, "tools": self._allowed, "stop": self.stop, "tool_choice": "none"}
            return ChatPlan(self._profile, self._engine, self.messages, options)
        plan = copy.copy(self)
        plan.expected = replace(self.expected, mode="none")
        return plan

    @property
    def predictor(self) -> ReplyPredictor:
        return ReplyPredictor(self.expected, self._messages)

    @property
    def cutoff(self) -> Cutoff | None:
        reasoning = self._profile.syntax.reasoning
        if not (self._budget and reasoning and self.expected.budgeted):
            return None
        return Cutoff(self._budget, reasoning.closing, "" if self._mode == "none" else _END_OF_THOUGHT)

    @property
    def sampling(self) -> Sampling | None:
        reasons = self._setting.thinking and self.expected.thinking != "off" and self._profile.reasons != "no"
        if reasons and self.options.get("sampling") is None:
            return reasoning_sampling(self._engine.info)
        return self.options.get("sampling")

    @cached_property
    def end_tokens(self) -> list[str]:
        """The family's own, and the token with which the template ends a reply."""
        special = self._engine.special_tokens
        tokens = [
            token for token in self._profile.syntax.end_tokens if token in special.control or token in special.added
        ]
        ending = self._profile.renderer.seams(self._setting).after_reply.strip()
        first = ending[: ending.find(">") + 1]
        if first in special.control and first not in tokens and first not in self._profile.syntax.markers:
            tokens.append(first)
        return tokens

    @property
    def kept_tokens(self) -> list[str]:
        control = self._engine.special_tokens.control
        return [
            marker for marker in self._profile.syntax.markers if marker in control and marker not in self.end_tokens
        ]

    @cached_property
    def _start(self) -> ReplyStart:
        if not self.messages:
            raise MessageError("messages is empty.")
        # A budget can only end a block that is sure to be open, and begun text must follow one that has ended.
        wanted = self._setting.thinking and bool(self._budget or self._dialogue.begun.content)
        needs_block = wanted and self._profile.reasons == "yes"
        return start_reply(
            self._profile.renderer, self._profile.syntax, self._dialogue, self._setting, needs_block=needs_block
        )

    @cached_property
    def _dialogue(self) -> Dialogue:
        """The history and the begun reply. JSON or a required call cannot go on from text, and so begins anew."""
        dialogue = Dialogue.of(self._messages)
        text = dialogue.begun.content
        has_schema = self.options.get("schema") is not None
        if not (text and (has_schema or self._mode == "required")):
            return dialogue
        if has_schema and _is_unfinished_json(text):
            raise MessageError(
                "The last message begins the assistant's JSON, and a reply with a schema cannot continue it. "
                "Leave out that message or the schema."
            )
        return Dialogue(self._messages)

    def _stored_or_not(self, prompt: Prompt) -> Prompt:
        if self.options.get("store_prefix", True) or not prompt.lasting:
            return prompt
        return replace(prompt, marks=(prompt.lasting, *prompt.marks), lasting=0)


def _check_abilities(info: EngineInfo, options: ChatOptions, *, may_call: bool) -> None:
    able = info.capabilities
    if may_call and not able.known_ends:
        raise InvalidArgumentError(
            f"{info.name} cannot be given tools: a reply that was cut off cannot be told from a finished one, "
            f"so only a part of its calls might run. The cause is that {info.why_ends_are_unknown}."
        )
    if options.get("constrain", options.get("schema") is not None) and not able.grammars:
        asked = "constrain=True" if options.get("schema") is None else "a schema"
        raise InvalidArgumentError(
            f"{info.name} runs on {info.runtime_id}, which cannot take a grammar, and {asked} needs one. "
            "Use a GGUF model or, in Python, pass constrain=False to have the reply only validated."
        )


def _is_unfinished_json(text: str) -> bool:
    try:
        exact_json.loads(text)
    except (ValueError, RecursionError):
        return _JSON_START.match(text) is not None
    return False


def _with_instruction(messages: list[Message], text: str) -> list[Message]:
    if messages and messages[0].role == "system":
        return [replace(messages[0], content=f"{messages[0].content}\n\n{text}".lstrip()), *messages[1:]]
    return [Message.system(text), *messages]


def reasoning_sampling(info: EngineInfo) -> Sampling:
    """How to sample while a model reasons: as its makers recommend, where they do and their values are sound."""
    try:
        recommended = {name: max(value, 0) for name, value in info.recommended_sampling.items()}
        settings: dict[str, Any] = _FOR_REASONING | recommended
        settings["top_k"] = int(settings["top_k"])
        return Sampling(**settings)
    except (ValueError, OverflowError):
        return reasoning_sampling(replace(info, recommended_sampling={}))
