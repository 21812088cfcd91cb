"""Anthropic's Messages API."""

import secrets
from collections.abc import Iterable, Iterator
from itertools import count

from pydantic_core import to_json

from local_inference.chat.messages import ToolCall
from local_inference.chat.result import ChatEvent, ChatResult
from local_inference.chat.syntax.types import ReasoningDelta
from local_inference.core import exact_json
from local_inference.server.api.choices import Choices, passages
from local_inference.server.api.endpoint import Cancellation, Json, WireAnswer
from local_inference.server.api.formats.messages_body import MessagesBody
from local_inference.server.api.formats.messages_input import signature_of
from local_inference.server.api.request import ChatRequest
from local_inference.server.api.writer import ServedWriter
from local_inference.server.stack import event_frame

# Anthropic has no word for an unknown end, but its types allow a null.
_STOP_REASONS = {"max_tokens": "max_tokens", "context_full": "model_context_window_exceeded", "unknown": None}


def answer(writer: ServedWriter, data: bytes, cancellation: Cancellation) -> WireAnswer:
    body = MessagesBody.read(writer.within_reach(data))
    request = body.request()
    choices = writer.chat(request, cancellation)
    head = {"id": f"msg_{secrets.token_hex(12)}", "type": "message", "role": "assistant", "model": writer.name}
    head |= choices.warnings()
    if body.stream:
        return _events(head, choices, body, writer, request)
    [(index, stream)] = choices
    result = choices.result(index, stream)
    message = {**head, "content": _blocks(result, body), **_ending(result), "usage": _usage(choices)}
    # A call's input is an object, whose numbers `to_json` would round.
    return exact_json.dumps(message).encode() if result.tool_calls else message


def count_tokens(writer: ServedWriter, data: bytes, _: Cancellation) -> Json:
    return {"input_tokens": writer.count_tokens(MessagesBody.read(writer.within_reach(data)).request())}


def _blocks(result: ChatResult, body: MessagesBody) -> list[Json]:
    blocks: list[Json] = []
    if result.reasoning and body.thinking.display == "omitted":
        blocks.append({"type": "thinking", "thinking": "", "signature": signature_of(result.reasoning)})
    elif result.reasoning:
        blocks.append({"type": "thinking", "thinking": result.reasoning, "signature": signature_of("")})
    if result.text:
        blocks.append({"type": "text", "text": result.text})
    return blocks + [_tool_use(call, call.arguments) for call in result.tool_calls]


def _events(
    head: Json, choices: Choices[ChatEvent, ChatResult], body: MessagesBody, writer: ServedWriter, request: ChatRequest
) -> Iterator[bytes]:
    [(index, stream)] = choices
    # Some clients read the prompt's size only here. How much of it was cached is known at the end.
    usage = {"input_tokens": writer.count_tokens(request), "output_tokens": 0}
    opening: Json = {**head, "content": [], "stop_reason": None, "stop_sequence": None, "usage": usage}
    yield _frame("message_start", message=opening)
    numbers = count()
    for kind, pieces in passages(stream):
        if kind is ReasoningDelta:
            block = {"type": "thinking", "thinking": "", "signature": ""}
            yield from _block_events(next(numbers), block, _thinking_deltas(pieces, body))
        else:
            deltas = ({"type": "text_delta", "text": piece} for piece in pieces)
            yield from _block_events(next(numbers), {"type": "text", "text": ""}, deltas)
    result = choices.result(index, stream)
    for call in result.tool_calls:
        delta = {"type": "input_json_delta", "partial_json": exact_json.dumps(call.arguments)}
        yield from _block_events(next(numbers), _tool_use(call, {}), [delta])
    yield _frame("message_delta", delta=_ending(result), usage=_usage(choices))
    yield _frame("message_stop")


def _thinking_deltas(pieces: Iterator[str], body: MessagesBody) -> Iterator[Json]:
    hidden = ""
    if body.thinking.display == "omitted":
        hidden = "".join(pieces)
    else:
        yield from ({"type": "thinking_delta", "thinking": piece} for piece in pieces)
    yield {"type": "signature_delta", "signature": signature_of(hidden)}


def _block_events(number: int, block: Json, deltas: Iterable[Json]) -> Iterator[bytes]:
    yield _frame("content_block_start", index=number, content_block=block)
    for delta in deltas:
        yield _frame("content_block_delta", index=number, delta=delta)
    yield _frame("content_block_stop", index=number)


def _frame(kind: str, **fields: object) -> bytes:
    return event_frame(to_json({"type": kind, **fields}), kind)


def _tool_use(call: ToolCall, arguments: Json) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}


def _ending(result: ChatResult) -> Json:
    if result.tool_calls:
        return {"stop_reason": "tool_use", "stop_sequence": None}
    if result.finish_reason == "stop_string":
        return {"stop_reason": "stop_sequence", "stop_sequence": result.stop}
    return {"stop_reason": _STOP_REASONS.get(result.finish_reason, "end_turn"), "stop_sequence": None}


def _usage(choices: Choices[ChatEvent, ChatResult]) -> Json:
    """Unlike OpenAI's, these `input_tokens` leave out the ones that came from the cache."""
    return {
        "input_tokens": choices.prompt_tokens - choices.cached_tokens,
        "cache_read_input_tokens": choices.cached_tokens,
        "cache_creation_input_tokens": 0,
        "output_tokens": choices.new_tokens,
        "output_tokens_details": {"thinking_tokens": choices.reasoning_tokens},
    }
