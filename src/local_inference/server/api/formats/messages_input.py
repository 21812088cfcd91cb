"""Reads the system prompt and the messages of Anthropic's Messages API as a conversation."""

import base64
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal

from local_inference.chat.content import Part
from local_inference.chat.messages import Message, ToolCall
from local_inference.server.api.formats.bodies import BodyFields, Items
from local_inference.server.api.formats.content import (
    check_image_count,
    joined,
    read_part,
    read_parts,
    read_text_or_image,
)

# Claude Code puts this line first. It is meant for Anthropic's accounts, and changes in every request, so with it in
# the prompt no cache would ever serve.
_BILLING_LINE = "x-anthropic-billing-header:"
_SIGNATURE_START = "local-inference:"


class WireMessage(BodyFields):
    role: Literal["user", "assistant", "system"]
    content: str | Items[dict[str, Any]] = ""
    clear_at: Literal["next_user_message", "never"] = "never"


class _ToolUse(BodyFields):
    id: str
    name: str
    input: dict[str, Any]


class _ToolResult(BodyFields):
    tool_use_id: str
    content: Any = None
    is_error: bool = False
    status: Literal["completed", "failed"] = "completed"


class _Thinking(BodyFields):
    thinking: str = ""
    signature: str = ""


def signature_of(hidden_reasoning: str) -> str:
    """A thinking block's signature, without which clients drop the block. It carries what the block does not show."""
    return _SIGNATURE_START + base64.b64encode(hidden_reasoning.encode()).decode()


def read_conversation(system: str | list[dict[str, Any]], messages: Sequence[WireMessage]) -> list[Message]:
    check_image_count((message.content for message in messages), "messages")
    conversation = [Message.system(text)] if (text := _system_text(system)) else []
    last_question = max((index for index, message in enumerate(messages) if message.role == "user"), default=0)
    for index, message in enumerate(messages):
        if message.clear_at == "next_user_message" and index < last_question:
            continue
        if isinstance(message.content, str):
            conversation.append(Message(message.role, message.content))
        elif message.role == "assistant":
            conversation.append(_reply(message.content, index))
        else:
            conversation.extend(_results_and_text(message.role, message.content, index))
    return conversation


def _system_text(system: str | list[dict[str, Any]]) -> str:
    if isinstance(system, str):
        return system
    texts = (read_part(block, "system", number) for number, block in enumerate(system))
    return joined([text for text in texts if not text.startswith(_BILLING_LINE) or "\n" in text.strip()])


def _reply(blocks: list[dict[str, Any]], index: int) -> Message:
    texts = []
    thoughts = []
    calls = []
    for number, block in enumerate(blocks):
        place = ("messages", index, "content", number)
        if block.get("type") == "tool_use":
            use = _ToolUse.of(block, *place)
            calls.append(ToolCall(use.name, use.input, use.id))
        elif block.get("type") == "thinking":
            thinking = _Thinking.of(block, *place)
            thoughts.append(thinking.thinking or _hidden_in(thinking.signature))
        elif block.get("type") != "redacted_thinking":  # Only Anthropic can read that.
            texts.append(read_part(block, *place))
    return Message.assistant(joined(texts), calls, joined(thoughts))


def _results_and_text(role: Literal["user", "system"], blocks: list[dict[str, Any]], index: int) -> Iterator[Message]:
    parts = []
    for number, block in enumerate(blocks):
        place = ("messages", index, "content", number)
        if block.get("type") == "tool_result":
            result = _ToolResult.of(block, *place)
            returned = read_parts("tool", result.content, *place, "content")
            if result.is_error or result.status == "failed":
                returned = _as_failure(returned)
            yield Message.from_parts("tool", returned, tool_call_id=result.tool_use_id)
        else:
            parts.append(read_text_or_image(role, block, *place))
    if parts or not blocks:
        yield Message.from_parts(role, parts)


def _as_failure(parts: list[Part]) -> list[Part]:
    """No template has a place for the flag, and a failure must not read as a success."""
    if parts and isinstance(parts[0], str):
        return [f"Error: {parts[0]}", *parts[1:]]
    return ["Error: ", *parts]


def _hidden_in(signature: str) -> str:
    if signature.startswith(_SIGNATURE_START):
        with suppress(ValueError):
            return base64.b64decode(signature.removeprefix(_SIGNATURE_START)).decode()
    return ""
