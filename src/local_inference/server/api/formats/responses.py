"""OpenAI's Responses API."""

import json
import secrets
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count

from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from local_inference.chat.result import ChatEvent, ChatResult
from local_inference.chat.syntax.types import ReasoningDelta
from local_inference.server.api.choices import Choices, passages
from local_inference.server.api.endpoint import Cancellation, Dialect, Json, WireAnswer
from local_inference.server.api.errors import as_api_error
from local_inference.server.api.formats.openai import logprob_entries
from local_inference.server.api.formats.responses_body import ResponsesBody
from local_inference.server.api.formats.responses_input import PlacedItem, gather_items, stored_form
from local_inference.server.api.formats.responses_output import OutputWriter
from local_inference.server.api.formats.responses_tools import ResponsesTools
from local_inference.server.api.response_store import ResponseStore, not_stored
from local_inference.server.api.writer import ServedWriter
from local_inference.server.errors import ApiError, invalid
from local_inference.server.stack import event_frame


def _error_frame(error: ApiError, frames_sent: int) -> bytes:
    """The specification has the error's fields in the event itself, but OpenAI's client raises only at an `error`."""
    event = {"type": "error", "code": error.code, "message": error.message, "param": error.param}
    return _frame({**event, **json.loads(error.body())}, frames_sent)


DIALECT = Dialect(ApiError.body, _error_frame, b"")


def answer(writer: ServedWriter, store: ResponseStore, data: bytes, cancellation: Cancellation) -> WireAnswer:
    body, items, tools = _read(writer, store, data)
    choices = writer.chat(body.request(items, tools), cancellation)
    events = _ResponseRun(body, items, tools, choices, store).events(writer.name)
    if body.stream:
        return map(_frame, events, count())
    response: Json = deque(events, maxlen=1)[0]["response"]
    return response


def count_tokens(writer: ServedWriter, store: ResponseStore, data: bytes, _: Cancellation) -> Json:
    body, items, tools = _read(writer, store, data)
    return {"object": "response.input_tokens", "input_tokens": writer.count_tokens(body.request(items, tools))}


async def stored_response(store: ResponseStore, request: Request) -> Response:
    """Give a stored response again, or with DELETE forget it."""
    response_id = request.path_params["id"]
    if request.query_params.get("stream") == "true":
        raise invalid("stream", "a stored response can only be sent whole")
    deleting = request.method == "DELETE"
    stored = store.remove(response_id) if deleting else store.get(response_id)
    if stored is None:
        raise not_stored(404, response_id, code="response_not_found")
    if deleting:
        return JSONResponse({"id": response_id, "object": "response", "deleted": True})
    return Response(stored.response, media_type="application/json")


def _read(
    writer: ServedWriter, store: ResponseStore, data: bytes
) -> tuple[ResponsesBody, list[PlacedItem], ResponsesTools]:
    body = ResponsesBody.read(writer.within_reach(data))
    items = gather_items(store, body.previous_response_id, body.input)
    return body, items, body.read_tools(items)


@dataclass
class _ResponseRun:
    """One response, from its first event to its place in the store. The last event holds all of it."""

    body: ResponsesBody
    items: list[PlacedItem]
    tools: ResponsesTools
    choices: Choices[ChatEvent, ChatResult]
    store: ResponseStore

    def events(self, model: str) -> Iterator[Json]:
        [(index, stream)] = self.choices
        begun = self._begun(model)
        yield {"type": "response.created", "response": begun}
        yield {"type": "response.in_progress", "response": begun}
        output = OutputWriter(begun["id"])
        try:
            for kind, pieces in passages(stream):
                # Nobody reads the events of a whole response, so each passage needs only one.
                parts: Iterable[str] = pieces if self.body.stream else ["".join(pieces)]
                yield from output.add_reasoning(parts) if kind is ReasoningDelta else output.add_text(parts)
            result = self.choices.result(index, stream)
        except Exception as cause:
            error = as_api_error(cause, "input")
            failure = {"status": "failed", "error": {"code": "server_error", "message": error.message}}
            yield {"type": "response.failed", "response": {**begun, **failure, "output": output.items}}
            raise error from None
        ending = _ending(result)
        if not (result.text or result.tool_calls or (result.cut_off and result.reasoning)):
            yield from output.add_text([])
        yield from output.close(ending["status"], logprob_entries(result.logprobs))
        for call in result.tool_calls:
            yield from output.add_call(call, self.tools.names_of(call.name))
        response = {**begun, **ending, "output": output.items, "usage": self._usage()}
        if self.body.store:
            self.store.add(response["id"], stored_form(self.items, response))
        yield {"type": f"response.{response['status']}", "response": response}

    def _begun(self, model: str) -> Json:
        return {
            "id": f"resp_{secrets.token_hex(16)}",
            "object": "response",
            "created_at": int(time.time()),
            "model": model,
            "status": "in_progress",
            "error": None,
            "incomplete_details": None,
            "output": [],
            "usage": None,
            "tools": self.tools.declared,
            **self.body.repeated(),
            **self.choices.warnings(),
        }

    def _usage(self) -> Json:
        choices = self.choices
        return {
            "input_tokens": choices.prompt_tokens,
            "input_tokens_details": {"cached_tokens": choices.cached_tokens, "cache_write_tokens": 0},
            "output_tokens": choices.new_tokens,
            "output_tokens_details": {"reasoning_tokens": choices.reasoning_tokens},
            "total_tokens": choices.prompt_tokens + choices.new_tokens,
        }


def _ending(result: ChatResult) -> Json:
    if result.finish_reason == "unknown":  # A response must end in some status, and "completed" would be a promise.
        return {"status": "incomplete", "incomplete_details": {"reason": "unknown"}}
    if result.cut_off:  # The API has no other reason for a reply that fills the context.
        return {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    return {"status": "completed", "completed_at": int(time.time())}


def _frame(event: Json, number: int) -> bytes:
    event["sequence_number"] = number
    return event_frame(to_json(event), event["type"])
