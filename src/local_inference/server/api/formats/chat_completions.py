"""OpenAI's chat completions."""

from collections.abc import Iterator

from local_inference.chat.result import ChatEvent, ChatResult
from local_inference.chat.syntax.types import ReasoningDelta, TextDelta
from local_inference.server.api.choices import Choices
from local_inference.server.api.endpoint import Cancellation, Json, WireAnswer
from local_inference.server.api.formats.chat_body import ChatBody
from local_inference.server.api.formats.openai import choice, chunks, finish_name, heading, logprob_entries, whole
from local_inference.server.api.writer import ServedWriter


def answer(writer: ServedWriter, data: bytes, cancellation: Cancellation) -> WireAnswer:
    body = ChatBody.read(writer.within_reach(data))
    choices = writer.chat(body.request(), cancellation)
    if body.stream:
        return chunks(heading("chatcmpl", "chat.completion.chunk", writer.name), _deltas(choices, body), choices, body)
    return whole(heading("chatcmpl", "chat.completion", writer.name), _messages(choices, body), choices)


def _messages(choices: Choices[ChatEvent, ChatResult], body: ChatBody) -> Iterator[Json]:
    for index, stream in choices:
        result = choices.result(index, stream)
        message = {**result.message.to_dict(), "refusal": None}
        if result.tool_calls and not result.text:
            message["content"] = None
        if result.tool_calls and body.functions:
            del message["tool_calls"]
            message["function_call"] = result.tool_calls[0].to_dict()["function"]
        yield choice(index, _finish_reason(result, body), _logprobs(result, body), message=message)


def _deltas(choices: Choices[ChatEvent, ChatResult], body: ChatBody) -> Iterator[Json]:
    for index, stream in choices:
        yield choice(index, delta={"role": "assistant", "content": None})
        for event in stream:
            if isinstance(event, TextDelta):
                yield choice(index, delta={"content": event.text})
            elif isinstance(event, ReasoningDelta):
                yield choice(index, delta={"reasoning_content": event.text})
        result = choices.result(index, stream)
        # Calls wait until the reply is whole and valid: clients run what was streamed, whatever the finish reason.
        for number, call in enumerate(result.tool_calls):
            if body.functions:
                yield choice(index, delta={"function_call": call.to_dict()["function"]})
            else:
                yield choice(index, delta={"tool_calls": [{"index": number, **call.to_dict()}]})
        if body.logprobs or not (result.text or result.tool_calls):
            yield choice(index, None, _logprobs(result, body), delta={} if result.tool_calls else {"content": ""})
        yield choice(index, _finish_reason(result, body), delta={})


def _finish_reason(result: ChatResult, body: ChatBody) -> str:
    if result.cut_off:
        return "length"
    if result.tool_calls:
        return "function_call" if body.functions else "tool_calls"
    return finish_name(result.finish_reason)


def _logprobs(result: ChatResult, body: ChatBody) -> Json | None:
    return {"content": logprob_entries(result.logprobs), "refusal": None} if body.logprobs else None
