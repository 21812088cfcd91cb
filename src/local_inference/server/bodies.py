"""The bodies of OpenAI's requests. A field that is not listed here is refused by name."""

import codecs
import re
from dataclasses import replace
from typing import Annotated, Any, Literal, TypeVar

import pydantic_core
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from local_inference.chat.options import ChatOptions
from local_inference.chat.tools import as_tools
from local_inference.core.checks import INT32_MAX
from local_inference.core.errors import GrammarError
from local_inference.core.sampling import MAX_PENALTY_WINDOW, Sampling
from local_inference.server.errors import ApiError

MAX_CHOICES = 128
MAX_EMBEDDING_INPUTS = 2048
_MAX_TOP_LOGPROBS = 20
_REASONING_TOKENS = {"none": 0, "minimal": 128, "low": 512, "medium": 2048, "high": 8192, "xhigh": 32768, "max": 131072}
_Body = TypeVar("_Body", bound="Body")
_Item = TypeVar("_Item")
# Without fail_fast, a list of a million wrong items would make a million errors.
_Items = Annotated[list[_Item], Field(fail_fast=True)]
_Filled = Annotated[list[_Item], Field(fail_fast=True, min_length=1)]
_Count = Annotated[int, Field(ge=0, le=INT32_MAX)]
_Fraction = Annotated[float, Field(ge=0, le=1)]
_Penalty = Annotated[float, Field(ge=-2, le=2)]
_Alternatives = Annotated[int, Field(ge=0, le=_MAX_TOP_LOGPROBS)]


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _trimmed(cls, fields: Any) -> Any:
        """Without nulls, and with one unknown field at most, since each would cost an error of its own."""
        if not isinstance(fields, dict):
            return fields
        known = {field.alias or name for name, field in cls.model_fields.items()}
        given = [name for name, value in fields.items() if value is not None]
        unknown = [name for name in given if name not in known]
        return {name: fields[name] for name in unknown[:1] + [name for name in given if name in known]}


class Body(_Strict):
    """`model` selects nothing and loads nothing: the server answers with the model that it was started with."""

    model: str = ""
    user: str = ""

    @classmethod
    def read(cls: type[_Body], data: bytes) -> _Body:
        try:
            fields = pydantic_core.from_json(data.removeprefix(codecs.BOM_UTF8), allow_inf_nan=False)
        except ValueError as error:
            raise ApiError(400, f"The body is not valid JSON in UTF-8: {error}.", code="invalid_json") from None
        if not isinstance(fields, dict):
            raise ApiError(400, "The body must be a JSON object.", code="invalid_json")
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise _first_problem(error) from None


class _StreamOptions(_Strict):
    include_usage: bool = False
    include_obfuscation: Literal[False] = False


class GenerationBody(Body):
    stream: bool = False
    stream_options: _StreamOptions = _StreamOptions()
    n: Annotated[int, Field(ge=1, le=MAX_CHOICES)] = 1
    max_tokens: _Count | None = None
    stop: str | _Items[str] | None = None
    seed: Annotated[int, Field(ge=-(2**63), lt=2**63)] | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: _Fraction | None = None
    top_k: _Count | None = None
    min_p: _Fraction | None = None
    frequency_penalty: _Penalty | None = None
    presence_penalty: _Penalty | None = None
    repeat_penalty: Annotated[float, Field(ge=0.01, le=100)] | None = None
    logit_bias: dict[str, Any] = {}

    @field_validator("logit_bias")
    @classmethod
    def _check_biases(cls, biases: dict[str, Any]) -> dict[str, Any]:
        for token, bias in biases.items():
            if not re.fullmatch("[0-9]{1,9}", token) or type(bias) not in (int, float) or not -100 <= bias <= 100:
                raise invalid("logit_bias", f"it maps token ids to numbers from -100 to 100, unlike at {token!r:.40}")
        return biases

    def sampling(self, choice: int, defaults: Sampling, max_tokens: int) -> Sampling:
        given = {name: value for name in vars(defaults) if (value := getattr(self, name, None)) is not None}
        given["logit_bias"] = {int(token): bias for token, bias in self.logit_bias.items()}
        if self.seed is not None:
            given["seed"] = self.seed + choice
        if self.frequency_penalty or self.presence_penalty:  # OpenAI's have no window.
            given["penalty_window"] = min(max_tokens, MAX_PENALTY_WINDOW)
        # These would do nothing to a greedy reply, so they bring OpenAI's default temperature with them.
        if not defaults.temperature and (self.n > 1 or self.top_k or self.min_p or self.top_p not in (None, 1)):
            given.setdefault("temperature", 1.0)
        return replace(defaults, **given)


class CompletionBody(GenerationBody):
    prompt: str | _Filled[str] | _Filled[int] | _Filled[_Filled[int]]
    max_tokens: _Count = 16
    logprobs: _Alternatives | None = None
    echo: bool = False
    best_of: Literal[1] = 1
    suffix: Literal[""] = ""

    def prompts(self) -> list[Any]:
        prompts = [self.prompt] if isinstance(self.prompt, str) or isinstance(self.prompt[0], int) else self.prompt
        if len(prompts) * self.n > MAX_CHOICES:
            raise invalid("prompt", f"the number of prompts times n may be {MAX_CHOICES} at most")
        if self.echo and (self.logprobs is not None or not isinstance(prompts[0], str)):
            raise invalid("echo", "it works with text prompts, and without logprobs")
        return list(prompts)


class _NamedSchema(_Strict):
    name: str | None = None
    description: str | None = None
    strict: bool | None = None
    definition: dict[str, Any] | None = Field(None, alias="schema")


class _ResponseFormat(_Strict):
    type: Literal["text", "json_object", "json_schema"] = "text"
    json_schema: _NamedSchema | None = None

    def definition(self) -> dict[str, Any] | None:
        named = self.json_schema
        if (self.type == "json_schema") != (named is not None):
            raise invalid("response_format.json_schema", "it goes with the type 'json_schema', which needs it")
        if self.type == "text":
            return None
        schema = named.definition if named and named.definition is not None else {"type": "object"}
        return {"description": named.description, **schema} if named and named.description else schema


class _Name(BaseModel):
    """The rest of a definition may come with it, and is not read: `tools` has the one that counts."""

    name: str


class _NamedTool(_Strict):
    type: Literal["function"]
    function: _Name


class _AllowedTools(_Strict):
    mode: Literal["auto", "required"]
    tools: _Filled[_NamedTool]


class _ToolSubset(_Strict):
    type: Literal["allowed_tools"]
    allowed_tools: _AllowedTools


class _TemplateSwitches(_Strict):
    enable_thinking: bool = False


class ChatBody(GenerationBody):
    messages: _Filled[dict[str, Any]]
    tools: _Items[dict[str, Any]] = []
    tool_choice: Literal["auto", "required", "none"] | _NamedTool | _ToolSubset = "auto"
    parallel_tool_calls: bool = True
    response_format: _ResponseFormat = _ResponseFormat()
    max_completion_tokens: _Count | None = None
    logprobs: bool = False
    top_logprobs: _Alternatives = 0
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    chat_template_kwargs: _TemplateSwitches = _TemplateSwitches()
    # Accepted at the values that describe this server.
    modalities: _Items[Literal["text"]] = []
    store: Literal[False] = False
    verbosity: Literal["medium"] = "medium"
    service_tier: Literal["auto", "default"] = "auto"
    prompt_cache_retention: Literal["in_memory"] = "in_memory"
    # Labels, which change no reply.
    metadata: dict[str, Any] = {}
    safety_identifier: str = ""
    prompt_cache_key: str = ""

    @property
    def reasoning_tokens(self) -> int:
        usual = "medium" if self.chat_template_kwargs.enable_thinking else "none"
        return _REASONING_TOKENS[self.reasoning_effort or usual]

    def budget(self, default_max_tokens: int) -> int:
        budgets = (self.max_completion_tokens, self.max_tokens, default_max_tokens + self.reasoning_tokens)
        return next(budget for budget in budgets if budget is not None)

    def options(self) -> ChatOptions:
        if self.top_logprobs and not self.logprobs:
            raise invalid("top_logprobs", "it needs logprobs to be true")
        return {
            "max_calls": None if self.parallel_tool_calls else 1,
            "schema": self.response_format.definition(),
            "thinking": self.reasoning_tokens or False,
            "stop": self.stop,
            "logprobs": self.top_logprobs if self.logprobs else None,
            "store_prefix": False,
            **self._tool_options(),
        }

    def _tool_options(self) -> ChatOptions:
        try:
            tools, choice = as_tools(self.tools), self.tool_choice
        except GrammarError as error:
            raise invalid("tools", str(error).rstrip(".")) from None
        if isinstance(choice, str):
            if choice == "required" and not tools:
                raise invalid("tool_choice", "it asks for a call, but there are no tools")
            return {"tools": tools, "tool_choice": choice}
        named = [choice] if isinstance(choice, _NamedTool) else choice.allowed_tools.tools
        names = {tool.function.name for tool in named}
        chosen = [tool for tool in tools if tool.name in names]
        if unknown := names.difference(tool.name for tool in chosen):
            raise invalid("tool_choice", f"{min(unknown)!r:.80} is not among the tools")
        if isinstance(choice, _NamedTool):
            return {"tools": tools, "tool_choice": chosen[0], "max_calls": 1}
        return {"tools": chosen, "tool_choice": choice.allowed_tools.mode}


class EmbeddingBody(Body):
    input: str | Annotated[_Filled[Any], Field(max_length=MAX_EMBEDDING_INPUTS)]
    encoding_format: Literal["float", "base64"] = "float"
    dimensions: int | None = None

    def texts(self) -> list[str]:
        texts = [self.input] if isinstance(self.input, str) else self.input
        if not all(isinstance(text, str) and text for text in texts):
            raise invalid("input", "send texts that are not empty. Token ids are refused, since clients use OpenAI's")
        return texts


def invalid(param: str, reason: str) -> ApiError:
    return ApiError(400, f"Invalid '{param}': {reason}.", code="invalid_value", param=param)


def _first_problem(error: ValidationError) -> ApiError:
    """Of a union's branches, the one that fitted furthest says the most."""
    problems = error.errors(include_url=False, include_context=False, include_input=False)
    field = problems[0]["loc"][:1]
    problem = max((problem for problem in problems if problem["loc"][:1] == field), key=lambda p: len(p["loc"]))
    *parents, last = map(str, problem["loc"])
    path = [part for part in parents if not _is_branch_label(part)]
    if problem["type"] == "extra_forbidden" or not _is_branch_label(last):
        path.append(last)
    param = ".".join(path)[:100]
    if problem["type"] == "missing":
        return ApiError(400, f"'{param}' is required.", code="missing_required_parameter", param=param)
    if problem["type"] == "extra_forbidden":
        return ApiError(400, f"This server does not support '{param}'.", code="unsupported_parameter", param=param)
    return invalid(param, "Input should be an object" if problem["type"] == "model_type" else problem["msg"])


def _is_branch_label(part: str) -> bool:
    return part == "str" or part.startswith("_") or "[" in part
