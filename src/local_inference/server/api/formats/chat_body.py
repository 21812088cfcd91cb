"""The body of a request for a chat completion, and the request that it stands for."""

import re
from dataclasses import replace
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, Field

from local_inference.chat.content import joined_parts
from local_inference.chat.messages import Message, as_messages
from local_inference.chat.options import ChatOptions
from local_inference.chat.prompts.renderer import encode_variables
from local_inference.core.errors import InvalidArgumentError
from local_inference.server.api.formats.bodies import Count, Filled, Items, StrictFields, SwitchedOff, param_at
from local_inference.server.api.formats.chat_constraints import ConstrainedBody
from local_inference.server.api.formats.content import check_image_count, read_parts
from local_inference.server.api.formats.openai import Alternatives
from local_inference.server.api.formats.settings import (
    REASONING_TOKENS,
    CountOrOff,
    Effort,
    ReasoningSettings,
    token_budget,
)
from local_inference.server.api.formats.tools import OfferedTools
from local_inference.server.api.request import ChatRequest
from local_inference.server.errors import invalid

_WORD = re.compile(r"[\w-]{0,64}")


class _FunctionName(BaseModel):
    """Names a tool. The rest of its definition may come too, and is not read: `tools` has the one that counts."""

    name: str


class _NamedTool(StrictFields):
    type: Literal["function"]
    function: _FunctionName


class _AllowedTools(StrictFields):
    mode: Literal["auto", "required"]
    tools: Filled[_NamedTool]


class _ToolSubset(StrictFields):
    type: Literal["allowed_tools"]
    allowed_tools: _AllowedTools


class _ThinkingSwitches(StrictFields):
    """The variables by which templates are told to reason. Any of them sets whichever this model's template reads."""

    enable_thinking: bool | None = None
    thinking: bool | None = None
    reasoning_effort: Effort | None = None


class ChatBody(ConstrainedBody):
    hints = ConstrainedBody.hints | {"store", "verbosity", "prediction", "guided_decoding_backend"}
    switched_off: ClassVar[SwitchedOff] = {
        **ConstrainedBody.switched_off,
        "modalities": ([], ["text"]),
        "echo": (False,),
        "add_special_tokens": (False,),
    }

    messages: Filled[dict[str, Any]]
    tools: Items[dict[str, Any]] = Field(default_factory=list)
    tool_choice: Literal["auto", "required", "none"] | _NamedTool | _ToolSubset = "auto"
    parallel_tool_calls: bool = True
    max_completion_tokens: CountOrOff | None = None
    logprobs: bool = False
    top_logprobs: Alternatives = 0
    reasoning_effort: Effort | None = None
    # What OpenAI had before tools.
    functions: Items[dict[str, Any]] = Field(default_factory=list)
    function_call: Literal["auto", "none"] | _FunctionName | None = None
    # Those of other servers.
    reasoning: ReasoningSettings = ReasoningSettings()
    thinking_token_budget: Count | None = None
    chat_template_kwargs: dict[str, Any] = Field(default_factory=dict)
    add_generation_prompt: bool | None = None
    continue_final_message: bool | None = None

    def request(self) -> ChatRequest:
        if self.top_logprobs and not self.logprobs:
            raise invalid("top_logprobs", "it needs logprobs to be true")
        tools = OfferedTools()
        constraint = self.constraint()
        thinking_field, thinking = self._thinking()
        options: ChatOptions = {
            "max_tokens": token_budget(self.max_completion_tokens, self.max_tokens, self.n_predict),
            "schema": constraint.schema,
            "thinking": thinking,
            "stop": self.stop,
            "logprobs": self.top_logprobs if self.logprobs else None,
            "template_variables": self._template_variables(),
            **(self._function_options(tools) if self.functions else self._tool_options(tools)),
        }
        return ChatRequest(
            self._conversation(),
            options,
            self.sampling(),
            count=self.n,
            grammar=constraint.grammar,
            thinking_field=thinking_field,
            schema_field=constraint.field,
            omissions=tools.omissions,
        )

    def _conversation(self) -> list[Message]:
        messages = _read_messages(self.messages)
        if self.continue_final_message or self.add_generation_prompt is False:
            if messages[-1].role != "assistant" or self.add_generation_prompt:
                field = "continue_final_message" if self.continue_final_message else "add_generation_prompt"
                raise invalid(field, "only a last message from the assistant can be continued, with no new turn")
            return messages
        opens_a_turn = self.add_generation_prompt or self.continue_final_message is False
        return [*messages, Message.assistant()] if opens_a_turn else messages

    def _thinking(self) -> tuple[str, int]:
        """The field that decides whether the model reasons, and for how many tokens it may."""
        given = {name: self.chat_template_kwargs.get(name) for name in _ThinkingSwitches.model_fields}
        switches = _ThinkingSwitches.of(given, "chat_template_kwargs")
        as_effort = {None: None, True: "medium", False: "none"}
        efforts = {
            "reasoning_effort": self.reasoning_effort,
            "reasoning.effort": self.reasoning.effort,
            "chat_template_kwargs.reasoning_effort": switches.reasoning_effort,
            "chat_template_kwargs.enable_thinking": as_effort[switches.enable_thinking],
            "chat_template_kwargs.thinking": as_effort[switches.thinking],
        }
        field, effort = next(((field, effort) for field, effort in efforts.items() if effort), ("", None))
        if self.thinking_token_budget is not None and effort != "none":
            return "thinking_token_budget", self.thinking_token_budget
        return field, REASONING_TOKENS[effort or "none"]

    def _template_variables(self) -> dict[str, Any]:
        variables = {}
        for name, value in self.chat_template_kwargs.items():
            if name in _ThinkingSwitches.model_fields or value is None:
                continue
            param = param_at("chat_template_kwargs", name)
            # A template prints its variables unshielded, so longer text could spell the model's markers.
            if not (isinstance(value, int | float) or (isinstance(value, str) and _WORD.fullmatch(value))):
                raise invalid(param, "a variable must be true, false, a number or one word")
            try:
                encode_variables({name: value})
            except InvalidArgumentError as error:
                raise invalid(param, str(error).rstrip(".")) from None
            variables[name] = value
        return variables

    def _tool_options(self, tools: OfferedTools) -> ChatOptions:
        if isinstance(self.function_call, _FunctionName):
            raise invalid("function_call", "it names one of 'functions', and there are none")
        for index, declaration in enumerate(self.tools):
            tools.add(param_at("tools", index), declaration)
        choice = self.tool_choice
        if isinstance(choice, str):
            return tools.options(choice, parallel=self.parallel_tool_calls)
        if isinstance(choice, _NamedTool):
            return tools.options_to_call(choice.function.name)
        names = [tool.function.name for tool in choice.allowed_tools.tools]
        return tools.options(choice.allowed_tools.mode, parallel=self.parallel_tool_calls, among=names)

    def _function_options(self, tools: OfferedTools) -> ChatOptions:
        """The older form has room for one call in a reply."""
        if self.tools or self.tool_choice != "auto":
            raise invalid("functions", "it is the older form of 'tools' and 'tool_choice', so send one or the other")
        for index, function in enumerate(self.functions):
            tools.add(param_at("functions", index), {"type": "function", "function": function})
        if isinstance(self.function_call, _FunctionName):
            return tools.options_to_call(self.function_call.name)
        return tools.options(self.function_call or "auto", parallel=False)


def _read_messages(given: list[dict[str, Any]]) -> list[Message]:
    check_image_count((message.get("content") for message in given), "messages")
    plain = list(map(_in_present_form, given))
    shown = {}
    for index, message in enumerate(plain):
        if isinstance(message.get("content"), list):
            parts = read_parts(message.get("role"), message["content"], "messages", index, "content")
            message["content"], images, offsets = joined_parts(parts)
            shown[index] = images, offsets
    messages = as_messages(plain)
    for index, (images, offsets) in shown.items():
        messages[index] = replace(messages[index], images=images, image_offsets=offsets)
    return messages


def _in_present_form(message: dict[str, Any]) -> dict[str, Any]:
    """A copy of the message, with a function's call or result as a tool's."""
    plain = dict(message)
    if message.get("role") == "function":
        plain["role"] = "tool"
    if message.get("function_call") and not message.get("tool_calls"):
        plain["tool_calls"] = [{"function": plain.pop("function_call")}]
    return plain
