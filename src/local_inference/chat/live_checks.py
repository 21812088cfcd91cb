"""Checks, on real weights, that a model works with everything that the chat layer offers."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from local_inference.chat.messages import Message, ToolCall
from local_inference.chat.model import ChatModel
from local_inference.chat.result import ChatResult
from local_inference.chat.tools import Tool, tool
from local_inference.core.errors import LocalInferenceError

_VERBATIM = 'Todo: say "hi", fix <div>a</div>'
_QUESTION = "What is the temperature in Rome right now?"


@dataclass(frozen=True)
class CheckResult:
    name: str
    passed: bool
    detail: str


@tool
def get_temperature(city: str) -> dict[str, object]:
    """Get the current temperature in a city.

    Args:
        city: The name of the city.
    """
    return {"city": city, "celsius": 23}


@tool
def save_note(text: str) -> None:
    """Save a note.

    Args:
        text: The exact text of the note.
    """


_TOOLS: list[Tool] = [get_temperature, save_note]


def run_checks(load: Callable[[], ChatModel]) -> Iterator[CheckResult]:
    """Run every check. Where the engine stores prefixes, `load` is called twice, for one store that starts empty."""
    with load() as model:
        profile = model.profile
        yield CheckResult(
            "template", profile.supports_tools, profile.family + (", prompted" if profile.prompted else "")
        )
        with_grammars = [_response_schema] if model.engine.info.capabilities.grammars else []
        for check in (_speeds, _plain_chat, *with_grammars, _auto_call, _required_call, _verbatim_string, _tool_round):
            yield _attempt(check, model)
        if not model.engine.info.capabilities.stored_prefixes:
            return
        _attempt(_prefix_restore, model)
    with load() as model:
        yield _attempt(_prefix_restore, model)


def _attempt(check: Callable[[ChatModel], tuple[bool, str]], model: ChatModel) -> CheckResult:
    name = check.__name__.replace("_", " ").strip()
    try:
        return CheckResult(name, *check(model))
    except LocalInferenceError as error:
        return CheckResult(name, False, str(error))


def _shown(result: ChatResult) -> str:
    return repr(result.raw) + (f" ({result.error})" if result.error else "")


def _speeds(model: ChatModel) -> tuple[bool, str]:
    text = " ".join(f"On day {day} the keeper lit the lamp and watched the sea." for day in range(1, 13))
    stats = model.chat(f"{text}\nContinue this story.", max_tokens=48, anticipate=False).stats
    rates = f"prefill {stats.prefill_rate:.0f} tokens/s, decode {stats.decode_rate:.1f} tokens/s"
    return stats.new_tokens > 1, f"{rates} ({stats.prompt_tokens} + {stats.new_tokens} tokens)"


def _plain_chat(model: ChatModel) -> tuple[bool, str]:
    result = model.chat("What is the capital of France? Answer in one word.", max_tokens=100)
    return "paris" in result.text.lower() and not result.cut_off, _shown(result)


def _response_schema(model: ChatModel) -> tuple[bool, str]:
    properties = {"name": {"type": "string"}, "age": {"type": "integer"}}
    value = model.extract(
        "Ada is 36 years old.", {"type": "object", "properties": properties, "required": [*properties]}
    )
    return value == {"name": "Ada", "age": 36}, repr(value)


def _call(model: ChatModel, tool_choice: str) -> tuple[bool, str]:
    result = model.chat(_QUESTION, tools=_TOOLS, tool_choice=tool_choice, max_tokens=150)
    return result.tool_calls == (ToolCall("get_temperature", {"city": "Rome"}),), _shown(result)


def _auto_call(model: ChatModel) -> tuple[bool, str]:
    return _call(model, "auto")


def _required_call(model: ChatModel) -> tuple[bool, str]:
    return _call(model, "required")


def _verbatim_string(model: ChatModel) -> tuple[bool, str]:
    request = f"Save a note with exactly this text:\n{_VERBATIM}"
    result = model.chat(request, tools=_TOOLS, tool_choice="save_note", max_tokens=150)
    return result.tool_calls == (ToolCall("save_note", {"text": _VERBATIM}),), _shown(result)


def _tool_round(model: ChatModel) -> tuple[bool, str]:
    call = ToolCall("get_temperature", {"city": "Rome"})
    messages = [Message.user(_QUESTION), Message.assistant("", [call]), Message.tool(call, get_temperature("Rome"))]
    result = model.chat(messages, tools=_TOOLS, max_tokens=150)
    return "23" in result.text and not result.tool_calls, _shown(result)


def _prefix_restore(model: ChatModel) -> tuple[bool, str]:
    stats = model.prepare_prefix(tools=_TOOLS)
    return (
        stats.reused_from == "disk",
        f"{stats.reused_tokens} of {stats.prompt_tokens} tokens from {stats.reused_from}",
    )
